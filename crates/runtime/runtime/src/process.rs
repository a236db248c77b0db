//! The state that a process has once: its address space, its devices, and each thread's current device.

use crate::{Error, Result};
use rukh_device::{Device, Platform};
use rukh_memory::AddressSpace;
use rukh_settings::Checks;
use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, OnceLock};
use std::thread::JoinHandle;

/// Makes the platform, or says why it cannot.
pub type Starter = fn() -> std::result::Result<Platform, String>;

/// It exists before the devices do, since a program's managed variables are made while it loads.
pub static SPACE: LazyLock<Arc<AddressSpace>> = LazyLock::new(|| Arc::new(AddressSpace::new(Checks::chosen().memory)));

static STARTER: OnceLock<Starter> = OnceLock::new();
/// Never dropped, so that it serves static destructors and nothing waits at exit.
static PLATFORM: OnceLock<Option<Platform>> = OnceLock::new();
/// How many threads from [`spawn`] are alive.
static THREADS: AtomicUsize = AtomicUsize::new(0);

thread_local!(static CURRENT_DEVICE: Cell<usize> = const { Cell::new(0) });

/// Says how the platform is made when it is first needed. That keeps the choice of engines out of this crate.
pub fn install(starter: Starter) {
    let _ = STARTER.set(starter);
}

/// The platform may have no device. If it cannot be started, a message says why, once.
pub fn start() -> Result<&'static Platform> {
    let make = || STARTER.get()?().inspect_err(|reason| rukh_report::error(reason)).ok();
    PLATFORM.get_or_init(make).as_ref().ok_or(Error::NotStarted)
}

pub fn started() -> Option<&'static Platform> {
    PLATFORM.get()?.as_ref()
}

/// It has at least one device.
pub fn platform() -> Result<&'static Platform> {
    let platform = start()?;
    if platform.devices.is_empty() { Err(Error::NoDevice) } else { Ok(platform) }
}

pub fn device_at(index: usize) -> Result<&'static Arc<Device>> {
    platform()?.devices.get(index).ok_or(Error::InvalidDevice)
}

pub fn current_device() -> Result<&'static Arc<Device>> {
    device_at(CURRENT_DEVICE.get())
}

/// Gives the index of the one that was current.
pub fn set_current_device(device: &Device) -> usize {
    CURRENT_DEVICE.replace(device.index)
}

/// For a library's call on a device that need not be the thread's.
pub fn with_device<T>(device: &Device, call: impl FnOnce() -> T) -> T {
    let before = set_current_device(device);
    let result = call();
    CURRENT_DEVICE.set(before);
    result
}

/// Starts a thread that a forked child could not do without.
pub fn spawn(name: &str, body: impl FnOnce() + Send + 'static) -> std::io::Result<JoinHandle<()>> {
    /// The program's handlers run on it.
    const STACK_BYTES: usize = 8 << 20;
    THREADS.fetch_add(1, SeqCst);
    let run = move || {
        crate::host::prepare_thread();
        body();
        THREADS.fetch_sub(1, SeqCst);
    };
    let spawned = std::thread::Builder::new().name(name.to_owned()).stack_size(STACK_BYTES).spawn(run);
    spawned.inspect_err(|_| _ = THREADS.fetch_sub(1, SeqCst))
}

/// Whether a thread runs that a forked child would lack.
pub fn has_own_threads() -> bool {
    THREADS.load(SeqCst) > 0
}
