//! How a thread sleeps until a signal changes. Kernels and programs may write a signal's value directly, without waking
//! anyone, so a sleeper also polls: soon at first, and then less often.

use rukh_device::spin_until;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

const FIRST_POLL: Duration = Duration::from_micros(200);
const SLOWEST_POLL: Duration = Duration::from_millis(20);

/// For the threads that wait for several signals. It is notified whenever any signal changes.
pub static ANY_SIGNAL: ConditionVariable = ConditionVariable::new();
/// Signals share these.
static SHARED: [ConditionVariable; 63] = [const { ConditionVariable::new() }; 63];

pub struct ConditionVariable {
    lock: Mutex<()>,
    variable: Condvar,
    sleepers: AtomicUsize,
}

pub fn for_signal(number: usize) -> &'static ConditionVariable {
    &SHARED[number % SHARED.len()]
}

pub fn notify_every_sleeper() {
    ANY_SIGNAL.notify();
    SHARED.iter().for_each(ConditionVariable::notify);
}

impl ConditionVariable {
    const fn new() -> Self {
        Self { lock: Mutex::new(()), variable: Condvar::new(), sleepers: AtomicUsize::new(0) }
    }

    pub fn notify(&self) {
        if self.sleepers.load(SeqCst) > 0 {
            drop(self.lock.lock());
            self.variable.notify_all();
        }
    }

    /// Tells whether the condition came true in time. It may not notify or wait itself.
    pub fn wait(&self, timeout: Option<Duration>, holds: impl Fn() -> bool) -> bool {
        let start = Instant::now();
        if holds() || timeout != Some(Duration::ZERO) && spin_until(&holds) {
            return true;
        }
        let mut interval = FIRST_POLL;
        self.sleepers.fetch_add(1, SeqCst);
        let mut lock = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
        let came_true = loop {
            let came_true = holds();
            let left = timeout.map_or(Duration::MAX, |timeout| timeout.saturating_sub(start.elapsed()));
            if came_true || left.is_zero() {
                break came_true;
            }
            lock = self.variable.wait_timeout(lock, interval.min(left)).unwrap_or_else(PoisonError::into_inner).0;
            interval = SLOWEST_POLL.min(2 * interval);
        };
        self.sleepers.fetch_sub(1, SeqCst);
        came_true
    }
}
