//! The threads that an operation may use. They are the caller's, so nothing here starts one, or outlives a call.

use faer::Par;
use rayon_core::ThreadPoolBuilder;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Mutex, mpsc};

pub type Task<'t> = &'t (dyn Fn(usize) + Sync);

#[derive(Clone, Copy)]
pub struct Threads<'a> {
    /// How many to plan for. Fewer may come.
    pub count: usize,
    /// Runs a task on each number below a count, starting them in order, and returns when all are done.
    pub share: &'a (dyn Fn(usize, Task) + Sync),
}

impl Threads<'_> {
    /// Only the calling thread, as within a task.
    pub const ONE: Threads<'static> = Threads { count: 1, share: &|count, task| (0..count).for_each(task) };

    #[inline]
    pub fn for_each(self, count: usize, task: Task) {
        if self.count == 1 { (0..count).for_each(task) } else { (self.share)(count, task) }
    }

    /// faer shares its work through a pool of rayon's. The threads serve as the workers of a new one, until the
    /// operation is done. A worker that starts only after that has nothing to do.
    pub(crate) fn lend<R: Send + 'static>(self, operation: impl FnOnce(Par) -> R + Send + 'static) -> R {
        let count = self.count;
        if count == 1 {
            return operation(Par::Seq);
        }
        let mut workers = Vec::new();
        let builder = ThreadPoolBuilder::new().num_threads(count).spawn_handler(|worker| {
            workers.push(worker);
            Ok(())
        });
        let pool = builder.build().expect("no thread has to start");
        let (sender, receiver) = mpsc::channel();
        // rayon would abort the program on a panic.
        pool.spawn(move || drop(sender.send(catch_unwind(AssertUnwindSafe(|| operation(Par::rayon(count)))))));
        drop(pool);
        let workers = Mutex::new(workers);
        self.for_each(count, &|_| {
            let worker = workers.lock().ok().and_then(|mut workers| workers.pop());
            worker.into_iter().for_each(|worker| worker.run());
        });
        receiver.try_recv().expect("the workers have run it").unwrap_or_else(|panic| resume_unwind(panic))
    }
}
