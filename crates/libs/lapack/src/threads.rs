//! The threads that an operation may use. They are the caller's, so nothing here starts one, or outlives a call.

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

    pub(crate) fn for_each(self, count: usize, task: Task) {
        (self.share)(count, task);
    }
}
