//! What every call of every face passes through. It stops panics, and lets a fork find the library at rest.

use rukh_runtime::{host, process};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// New calls wait.
const FORKING: u8 = 1;
/// This process is a child, and locks or work of threads that it lacks came with it.
const BROKEN: u8 = 2;
/// How long a fork waits for the calls of other threads to end.
const PATIENCE: Duration = Duration::from_millis(100);

/// A number of calls under way, in a cache line of its own.
#[repr(align(128))]
struct Counter(AtomicUsize);

/// Threads count apart, so that their calls write no memory in common.
static CALLS: [Counter; 64] = [const { Counter(AtomicUsize::new(0)) }; 64];
static FLAGS: AtomicU8 = AtomicU8::new(0);
static IS_AT_REST: AtomicBool = AtomicBool::new(false);

pub enum Refusal {
    Forked,
    Panicked,
}

#[inline]
fn own_counter() -> &'static AtomicUsize {
    static THREADS: AtomicUsize = AtomicUsize::new(0);
    thread_local!(static NUMBER: usize = THREADS.fetch_add(1, SeqCst));
    &CALLS[NUMBER.with(|number| number % CALLS.len())].0
}

/// A call counts itself and then reads the flags, and a fork sets its flag and then reads the counts. So at least one
/// of the two sees the other.
#[inline]
pub fn pass<T>(name: &str, body: impl FnOnce() -> T) -> Result<T, Refusal> {
    let calls = own_counter();
    calls.fetch_add(1, SeqCst);
    if FLAGS.load(SeqCst) != 0 {
        wait_for_fork(name, calls)?;
    }
    let result = catch_unwind(AssertUnwindSafe(body));
    calls.fetch_sub(1, SeqCst);
    result.map_err(|_| Refusal::Panicked)
}

#[cold]
fn wait_for_fork(name: &str, calls: &AtomicUsize) -> Result<(), Refusal> {
    while FLAGS.load(SeqCst) != 0 {
        calls.fetch_sub(1, SeqCst);
        if FLAGS.load(SeqCst) & BROKEN != 0 {
            // The compiler's own calls come from every child that exits.
            if !name.starts_with("__") {
                rukh_report::error(
                    "this process was forked while its parent's devices were at work, so it cannot use them",
                );
            }
            return Err(Refusal::Forked);
        }
        while FLAGS.load(SeqCst) & FORKING != 0 {
            std::thread::sleep(Duration::from_micros(100));
        }
        calls.fetch_add(1, SeqCst);
    }
    Ok(())
}

/// For when the library is loaded.
pub fn install() {
    host::own_directory();
    // SAFETY: the handlers keep to their contract, and this library is never unloaded.
    unsafe { libc::pthread_atfork(Some(before_fork), Some(in_parent), Some(in_child)) };
}

extern "C" fn before_fork() {
    while FLAGS.fetch_or(FORKING, SeqCst) & FORKING != 0 {
        std::thread::yield_now();
    }
    let start = Instant::now();
    let mut is_at_rest = false;
    while !is_at_rest && FLAGS.load(SeqCst) & BROKEN == 0 && !process::has_own_threads() && start.elapsed() < PATIENCE {
        // With no call under way, no work can be added.
        is_at_rest = CALLS.iter().all(|calls| calls.0.load(SeqCst) == 0)
            && !process::has_own_threads()
            && process::started().is_none_or(|platform| platform.is_at_rest());
        if !is_at_rest {
            std::thread::sleep(Duration::from_micros(100));
        }
    }
    IS_AT_REST.store(is_at_rest, SeqCst);
}

extern "C" fn in_parent() {
    FLAGS.fetch_and(!FORKING, SeqCst);
}

extern "C" fn in_child() {
    if IS_AT_REST.load(SeqCst) {
        process::started().inspect(|platform| platform.restart());
        // Other threads may have counted a call that was about to wait.
        CALLS.iter().for_each(|calls| calls.0.store(0, SeqCst));
        FLAGS.store(0, SeqCst);
    } else {
        FLAGS.store(BROKEN, SeqCst);
    }
}
