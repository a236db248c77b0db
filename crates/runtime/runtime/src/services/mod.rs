//! The host's side of `printf`, `assert` and `malloc` in kernels. The other side is in AMD's device libraries.

mod calls;
mod print_buffer;
mod printf;

use crate::process::platform;
use crate::{Error, Result};
use calls::Calls;
use parking_lot::Mutex;
use print_buffer::PrintBuffer;
use rukh_device::{Assertion, Device, Launch, Service, Services, Stream, Work};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// By device. Each is made when a kernel first wants it.
static CALLS: Mutex<BTreeMap<usize, Arc<Calls>>> = Mutex::new(BTreeMap::new());

/// A bit for each device that has been given a kernel that can print.
static MAY_PRINT: AtomicU64 = AtomicU64::new(0);

/// Lets the device finish its work, for a caller that must go on even if a kernel never ends. Tells whether it did.
pub fn drain(device: &Device) -> Result<bool> {
    // What a kernel prints is all that outlasts the device, so a kernel that may print gets longer.
    let index = device.index;
    let seconds = if MAY_PRINT.load(Relaxed) >> index & 1 != 0 { 60 } else { 5 };
    let is_done = platform()?.drain(device, Duration::from_secs(seconds));
    if !is_done {
        rukh_report::note(&format!("no command on device {index} has ended for {seconds} s, so its work is given up"));
    }
    Ok(is_done)
}

/// What one launch uses.
struct Chosen {
    calls: Option<Arc<Calls>>,
    buffer: Option<PrintBuffer>,
}

impl Services for Chosen {
    fn address(&self, service: Service) -> u64 {
        match service {
            Service::Calls => self.calls.as_ref().map_or(0, |calls| calls.address()),
            Service::Heap => self.calls.as_ref().map_or(0, |calls| calls.heap()),
            Service::PrintBuffer => self.buffer.as_ref().map_or(0, PrintBuffer::address),
        }
    }

    fn attend(&self) -> bool {
        self.calls.as_ref().is_some_and(|calls| calls.answer_all())
    }

    fn failed_assertion(&self) -> Option<Assertion> {
        self.calls.as_ref()?.failed_assertion()
    }
}

/// Queues a launch, with the services that its kernel asks for.
pub fn submit(mut launch: Launch, stream: &Arc<Stream>) -> Result {
    let platform = platform()?;
    let kernel = launch.kernel();
    let wants_calls = kernel.wants(Service::Calls) || kernel.wants(Service::Heap);
    let wants_buffer = kernel.wants(Service::PrintBuffer) && !kernel.object().print_formats.is_empty();
    let mut printing = None;
    if wants_calls || wants_buffer {
        MAY_PRINT.fetch_or(1 << kernel.device.index, Relaxed);
        let calls = wants_calls.then(|| calls_of(&kernel.device).ok_or(Error::OutOfMemory)).transpose()?;
        let buffer = wants_buffer.then(|| PrintBuffer::new(kernel.clone()).ok_or(Error::OutOfMemory)).transpose()?;
        let chosen = Arc::new(Chosen { calls, buffer });
        printing = wants_buffer.then(|| chosen.clone());
        launch.provide(chosen);
    }
    platform.submit(stream, launch.into_work(platform))?;
    if let Some(chosen) = printing {
        platform.submit_anyway(stream, Work::callback(move |_| chosen.buffer.iter().for_each(PrintBuffer::print)));
    }
    Ok(())
}

fn calls_of(device: &Arc<Device>) -> Option<Arc<Calls>> {
    let mut all = CALLS.lock();
    let calls = all.get(&device.index).cloned().or_else(|| Calls::new(device.clone()).map(Arc::new))?;
    Some(all.entry(device.index).or_insert(calls).clone())
}

/// The next kernel starts with an empty heap.
pub fn reset(device: &Device) {
    MAY_PRINT.fetch_and(!(1 << device.index), Relaxed);
    CALLS.lock().remove(&device.index);
}
