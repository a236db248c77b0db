//! Keeps rukh out of a driver that is not there any more: in a forked child, and once the process is exiting.
//!
//! A driver's destructors run before those of the program that loaded it late, and the program's may still launch.
#![allow(unsafe_code, reason = "it registers a handler with the C library")]

use parking_lot::{RwLock, RwLockReadGuard};
use rukh_exec::Refusal;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

/// An exit waits so long for a launch or a compile.
pub(crate) const PATIENCE: Duration = Duration::from_secs(5);

/// The id of the process that may use the driver, or 0.
static OWNER: AtomicU32 = AtomicU32::new(0);
static IN_USE: RwLock<()> = RwLock::new(());

pub(crate) fn open() {
    OWNER.store(std::process::id(), SeqCst);
}

/// Handlers run from the last to the first, so this must come after the driver has set itself up.
pub(crate) fn close_at_exit(last_use: impl Fn() + Send + Sync + 'static) {
    static LAST_USE: OnceLock<Box<dyn Fn() + Send + Sync>> = OnceLock::new();
    extern "C" fn close() {
        if OWNER.load(SeqCst) == std::process::id() {
            LAST_USE.get().inspect(|last_use| last_use());
            OWNER.store(0, SeqCst);
            drop(IN_USE.try_write_for(PATIENCE));
        }
    }
    LAST_USE.get_or_init(|| Box::new(last_use));
    // SAFETY: the handler neither exits nor unwinds.
    unsafe { libc::atexit(close) };
}

/// The driver stays for as long as the result is held.
pub(crate) fn enter() -> Result<RwLockReadGuard<'static, ()>, Refusal> {
    let is_open = || OWNER.load(SeqCst) == std::process::id();
    is_open().then(|| IN_USE.read_recursive()).filter(|_| is_open()).ok_or("the process was forked, or is exiting")
}
