//! The threads that share one operation. They are the caller's: one leads, and any number help.
#![allow(unsafe_code, reason = "helpers run a closure that borrows from the leader's stack")]

use crate::Simd;
use parking_lot::RwLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

pub struct Team {
    pub simd: Simd,
    /// How many threads to plan for. Fewer may come.
    pub threads: usize,
    /// A helper holds the lock for as long as it uses the round.
    round: RwLock<Option<Round>>,
    rounds_begun: AtomicUsize,
    has_leader: AtomicBool,
    is_finished: AtomicBool,
}

struct Round {
    task: &'static (dyn Fn(usize) + Sync),
    count: usize,
    next: AtomicUsize,
}

/// Runs when it is dropped, so also after a panic.
struct Finally<F: FnMut()>(F);

impl<F: FnMut()> Drop for Finally<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

impl Team {
    pub fn new(simd: Simd, threads: usize) -> Self {
        Self {
            simd,
            threads,
            round: RwLock::new(None),
            rounds_begun: AtomicUsize::new(0),
            has_leader: AtomicBool::new(false),
            is_finished: AtomicBool::new(false),
        }
    }

    /// For an operation within a task.
    pub fn alone(&self) -> Self {
        Self::new(self.simd, 1)
    }

    /// The first thread to join runs the operation. The others help until it is done.
    pub fn join(&self, operation: impl FnOnce(&Self)) {
        if !self.has_leader.swap(true, Relaxed) {
            let _finish = Finally(|| self.is_finished.store(true, Relaxed));
            return operation(self);
        }
        while !self.is_finished.load(Relaxed) {
            let seen = self.rounds_begun.load(Relaxed);
            self.take_tasks();
            wait_until(|| self.rounds_begun.load(Relaxed) != seen || self.is_finished.load(Relaxed));
        }
    }

    /// Whether another thread would be of use.
    pub fn wants_a_thread(&self) -> bool {
        !self.has_leader.load(Relaxed) || self.threads > 1 && !self.is_finished.load(Relaxed)
    }

    /// Runs `task` on each number below `count`, and returns when all are done. A task may not call it.
    pub fn for_each(&self, count: usize, task: impl Fn(usize) + Sync) {
        if count <= 1 || self.threads == 1 {
            return (0..count).for_each(task);
        }
        // SAFETY: the round is withdrawn, under the lock, before this function returns or unwinds.
        let task = unsafe { std::mem::transmute::<&(dyn Fn(usize) + Sync), &'static (dyn Fn(usize) + Sync)>(&task) };
        *self.round.write() = Some(Round { task, count, next: AtomicUsize::new(0) });
        let _withdraw = Finally(|| wait_until(|| self.round.try_write().map(|mut round| *round = None).is_some()));
        self.rounds_begun.fetch_add(1, Relaxed);
        self.take_tasks();
    }

    /// For tasks that can use a team themselves. They get this one if they are too few to keep it busy.
    pub fn share_out(&self, count: usize, task: impl Fn(&Self, usize) + Sync) {
        if count < self.enough_tasks() {
            (0..count).for_each(|index| task(self, index));
        } else {
            self.for_each(count, |index| task(&self.alone(), index));
        }
    }

    /// The results of `task`, in order.
    pub fn map<T: Send>(&self, count: usize, task: impl Fn(usize) -> T + Sync) -> Vec<T> {
        let results: Vec<_> = (0..count).map(|_| parking_lot::Mutex::new(None)).collect();
        self.for_each(count, |index| *results[index].lock() = Some(task(index)));
        results.into_iter().map(|result| result.into_inner().expect("a helper failed")).collect()
    }

    fn take_tasks(&self) {
        let round = self.round.read();
        let Some(Round { task, count, next }) = &*round else { return };
        std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|index| index < count).for_each(task);
    }

    /// How many tasks keep the threads busy to the end, although some start late or run slowly.
    pub fn enough_tasks(&self) -> usize {
        if self.threads == 1 { 1 } else { 3 * self.threads }
    }
}

/// The waits are no longer than a task, and most are far shorter than waking a thread.
fn wait_until(mut condition: impl FnMut() -> bool) {
    const BUSY: Duration = Duration::from_micros(500);
    let start = Instant::now();
    while !condition() {
        if start.elapsed() < BUSY { std::thread::yield_now() } else { std::thread::sleep(BUSY / 10) }
    }
}
