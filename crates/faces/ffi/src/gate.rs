//! What every call of every face passes through. It stops panics, and lets a fork find the library at rest.

use rukh_runtime::{host, process};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// New calls wait.
const FORKING: usize = 1 << 62;
/// This process is a child, and locks or work of threads that it lacks came with it.
const BROKEN: usize = 1 << 63;
/// How long a fork waits for the calls of other threads to end.
const PATIENCE: Duration = Duration::from_millis(100);

/// The number of calls under way, and the two flags.
static CALLS: AtomicUsize = AtomicUsize::new(0);
static IS_AT_REST: AtomicBool = AtomicBool::new(false);

pub enum Refusal {
    Forked,
    Panicked,
}

#[inline]
pub fn pass<T>(name: &str, body: impl FnOnce() -> T) -> Result<T, Refusal> {
    if CALLS.fetch_add(1, SeqCst) >= FORKING {
        wait_for_fork(name)?;
    }
    let result = catch_unwind(AssertUnwindSafe(body));
    CALLS.fetch_sub(1, SeqCst);
    result.map_err(|_| Refusal::Panicked)
}

#[cold]
fn wait_for_fork(name: &str) -> Result<(), Refusal> {
    loop {
        if CALLS.fetch_sub(1, SeqCst) & BROKEN != 0 {
            // The compiler's own calls come from every child that exits.
            if !name.starts_with("__") {
                rukh_report::error(
                    "this process was forked while its parent's devices were at work, so it cannot use them",
                );
            }
            return Err(Refusal::Forked);
        }
        while CALLS.load(SeqCst) & FORKING != 0 {
            std::thread::sleep(Duration::from_micros(100));
        }
        if CALLS.fetch_add(1, SeqCst) < FORKING {
            return Ok(());
        }
    }
}

/// For when the library is loaded.
pub fn install() {
    host::own_directory();
    // SAFETY: the handlers keep to their contract, and this library is never unloaded.
    unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
}

extern "C" fn before_fork() {
    while CALLS.fetch_or(FORKING, SeqCst) & FORKING != 0 {
        std::thread::yield_now();
    }
    let start = Instant::now();
    let mut is_at_rest = false;
    while !is_at_rest && CALLS.load(SeqCst) & BROKEN == 0 && !process::has_own_threads() && start.elapsed() < PATIENCE {
        // With no call under way, no work can be added.
        is_at_rest = CALLS.load(SeqCst) == FORKING
            && !process::has_own_threads()
            && process::started().is_none_or(|platform| platform.is_at_rest());
        if !is_at_rest {
            std::thread::sleep(Duration::from_micros(100));
        }
    }
    IS_AT_REST.store(is_at_rest, SeqCst);
}

extern "C" fn in_parent() {
    CALLS.fetch_and(!FORKING, SeqCst);
}

extern "C" fn in_child() {
    if IS_AT_REST.load(SeqCst) {
        process::started().inspect(|platform| platform.restart());
        CALLS.store(0, SeqCst);
    } else {
        // Calls that this thread is inside of still count down.
        CALLS.store(BROKEN | CALLS.load(SeqCst) & !FORKING, SeqCst);
    }
}
