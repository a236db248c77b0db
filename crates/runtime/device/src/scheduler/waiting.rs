//! How a thread waits for a stream: for its work to end, or for room in it.

use super::{Locked, Scheduler, State};
use crate::{Failure, Point, Stream};
use std::cell::Cell;
use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, PoisonError};
use std::time::{Duration, Instant};

/// A thread that is about to sleep looks for so long first. Waking one costs more than a short kernel.
const SPIN: Duration = Duration::from_micros(50);
/// A program that queues work faster than it runs is held back at this depth, or its queue would fill memory.
const DEEPEST_QUEUE: u64 = 4096;
/// It goes on if the stream stands still for so long, since the stream may be waiting for it. A kernel gets longer.
const PATIENCE: [Duration; 2] = [Duration::from_millis(10), Duration::from_secs(1)];

thread_local! {
    /// The id of the stream whose callback this thread runs, or 0.
    pub(super) static IN_CALLBACK_OF: Cell<u64> = const { Cell::new(0) };
}

/// A condition variable that makes no system call while no one sleeps. It is used only under the scheduler's lock.
#[derive(Default)]
pub(super) struct ConditionVariable {
    variable: Condvar,
    sleepers: AtomicUsize,
    /// Those of the sleepers that have been woken and do not have the lock yet.
    woken: AtomicUsize,
}

impl ConditionVariable {
    pub fn sleep<'s>(&self, state: Locked<'s>, most: Option<Duration>) -> Locked<'s> {
        self.sleepers.fetch_add(1, Relaxed);
        let state = match most {
            Some(most) => self.variable.wait_timeout(state, most).unwrap_or_else(PoisonError::into_inner).0,
            None => self.variable.wait(state).unwrap_or_else(PoisonError::into_inner),
        };
        self.sleepers.fetch_sub(1, Relaxed);
        self.woken.store(self.woken.load(Relaxed).saturating_sub(1), Relaxed);
        state
    }

    /// Tells whether there was one.
    pub fn wake_one(&self) -> bool {
        let has_sleeper = self.sleepers.load(Relaxed) > self.woken.load(Relaxed);
        if has_sleeper {
            self.woken.fetch_add(1, Relaxed);
            self.variable.notify_one();
        }
        has_sleeper
    }

    fn wake_all(&self) {
        self.variable.notify_all();
    }
}

impl Scheduler {
    /// The stream has done so many commands.
    pub(super) fn progress(&self, count: u64, stream: &Stream) {
        if count >= stream.awaited.load(Relaxed) {
            stream.awaited.store(u64::MAX, Relaxed);
            self.progressed.wake_all();
        }
    }

    fn sleep_until<'s>(&self, state: Locked<'s>, point: &Point, most: Option<Duration>) -> Locked<'s> {
        point.stream.awaited.fetch_min(point.count, Relaxed);
        self.progressed.sleep(state, most)
    }

    pub fn wait(&self, point: &Point) -> Result<(), Failure> {
        if spin_until(|| point.is_reached()) {
            return Ok(());
        }
        let mut state = self.lock();
        let own = IN_CALLBACK_OF.get();
        // To a callback, its stream has come as far as the callback itself.
        if point.stream.id == own && point.count == point.stream.completed.load(Relaxed) + 1 {
            return Ok(());
        }
        if own != 0 && state.comes_after(point, own) {
            rukh_report::error("a stream's callback asked to wait for work that comes after the callback");
            return Err(Failure::Deadlock);
        }
        while !point.is_reached() {
            state = self.sleep_until(state, point, None);
        }
        Ok(())
    }

    pub(super) fn hold_back<'s>(&'s self, mut state: Locked<'s>, end: &Point) {
        let completed = || end.stream.completed.load(Relaxed);
        if !end.count.is_multiple_of(DEEPEST_QUEUE / 2)
            || end.count - completed() < DEEPEST_QUEUE
            || IN_CALLBACK_OF.get() != 0
        {
            return;
        }
        let halfway = Point { stream: end.stream.clone(), count: end.count - DEEPEST_QUEUE / 2 };
        let mut seen = completed();
        let mut since = Instant::now();
        while !halfway.is_reached() && since.elapsed() < PATIENCE[usize::from(!state.jobs.is_empty())] {
            state = self.sleep_until(state, &halfway, Some(PATIENCE[0]));
            if completed() != seen {
                seen = completed();
                since = Instant::now();
            }
        }
    }
}

impl State {
    /// Whether the point cannot be reached until the running command of the stream with this id is done.
    fn comes_after(&self, point: &Point, id: u64) -> bool {
        // For each stream, the first count that cannot be reached.
        let mut blocked: HashMap<u64, u64> = HashMap::new();
        let is_blocked = |blocked: &HashMap<_, _>, point: &Point| {
            blocked.get(&point.stream.id).is_some_and(|&first| point.count >= first)
        };
        loop {
            let before = blocked.clone();
            for queue in self.queues.values() {
                let next = queue.stream.completed.load(Relaxed) + 1;
                let waits =
                    queue.commands.iter().position(|(_, after)| after.iter().any(|point| is_blocked(&blocked, point)));
                let first = waits.map(|at| next + u64::from(queue.is_running) + at as u64);
                blocked.extend((queue.stream.id == id).then_some(next).or(first).map(|first| (queue.stream.id, first)));
            }
            if blocked == before {
                return is_blocked(&blocked, point);
            }
        }
    }
}

/// Tells whether the condition came true in time.
pub fn spin_until(condition: impl Fn() -> bool) -> bool {
    let mut start = None;
    loop {
        for _ in 0..64 {
            if condition() {
                return true;
            }
            std::hint::spin_loop();
        }
        if start.get_or_insert_with(Instant::now).elapsed() > SPIN {
            return false;
        }
        // Whoever could make it true may be waiting for this core.
        std::thread::yield_now();
    }
}
