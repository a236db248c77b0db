//! The host's side of `printf`, `assert` and `malloc` in kernels. The other side is in AMD's device libraries.

mod calls;
mod print_buffer;
mod printf;

use calls::Calls;
use parking_lot::Mutex;
use print_buffer::PrintBuffer;
use rukh_device::{Assertion, Device, Failure, Launch, Platform, Service, Services, Stream, Work};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// By device. Each is made when a kernel first wants it.
static CALLS: Mutex<BTreeMap<usize, Arc<Calls>>> = Mutex::new(BTreeMap::new());

/// A bit for each device that has been given a kernel that can print.
static MAY_PRINT: AtomicU64 = AtomicU64::new(0);

pub fn may_print(device: &Device) -> bool {
    MAY_PRINT.load(Relaxed) >> device.index & 1 != 0
}

pub enum Refusal {
    OutOfMemory,
    Failed(Failure),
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
pub fn submit(platform: &Platform, stream: &Arc<Stream>, mut launch: Launch) -> Result<(), Refusal> {
    let kernel = launch.kernel();
    let wants_calls = kernel.wants(Service::Calls) || kernel.wants(Service::Heap);
    let wants_buffer = kernel.wants(Service::PrintBuffer) && !kernel.object().print_formats.is_empty();
    let mut printing = None;
    if wants_calls || wants_buffer {
        MAY_PRINT.fetch_or(1 << kernel.device.index, Relaxed);
        let calls = wants_calls.then(|| calls_of(&kernel.device).ok_or(Refusal::OutOfMemory)).transpose()?;
        let buffer = wants_buffer.then(|| PrintBuffer::new(kernel.clone()).ok_or(Refusal::OutOfMemory)).transpose()?;
        let chosen = Arc::new(Chosen { calls, buffer });
        printing = wants_buffer.then(|| chosen.clone());
        launch.provide(chosen);
    }
    platform.submit(stream, launch.into_work(platform)).map_err(Refusal::Failed)?;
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
