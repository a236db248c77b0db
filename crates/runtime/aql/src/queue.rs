//! Queues: an `amd_queue_t` and a ring of packets, in memory that the program writes directly.

use crate::condition_variable::notify_every_sleeper;
use crate::packets;
use crate::signal::Signal;
use parking_lot::{Mutex, RwLock};
use rukh_device::{APERTURES, Device, Failure};
use rukh_memory::{Allocation, PAGE};
use rukh_runtime::process::{self, SPACE};
use rukh_runtime::require_or;
use rukh_runtime::{Error, Result};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU64};

/// For each device.
pub const MOST_QUEUES: usize = 128;
pub const FEWEST_PACKETS: u32 = 64;
pub const MOST_PACKETS: u32 = 1 << 17;
pub(crate) const PACKET_WORDS: usize = 8;
/// The type of a packet that has not been written yet.
pub(crate) const INVALID_PACKET: u64 = 1;
/// The feature of a queue that a device serves.
const KERNEL_DISPATCH: u32 = 1;
/// The words of the structure. The ring starts on the next page.
const WRITE_INDEX: usize = 7;
const APERTURE_BASES: usize = 8;
const READ_INDEX: usize = 16;
const READ_INDEX_OFFSET: usize = 17;
const RING: usize = PAGE as usize / 8;

/// Numbered as in the structure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueKind {
    ManyWriters,
    OneWriter,
    /// The workgroups of its kernels can wait for each other.
    Cooperative,
}

/// What a queue tells the program of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum QueueError {
    UnknownPacket,
    NoDimensions,
    UnknownKernel,
    InvalidShape,
    /// The kernel needs more shared or private memory than there is.
    TooLarge,
    UnreadableArguments,
    Failed(Failure),
}

/// It runs on the queue's own thread.
pub type ErrorHandler = Box<dyn Fn(&Queue, QueueError) + Send + Sync>;

pub struct Queue {
    /// `None` for a queue that the program serves itself.
    pub device: Option<&'static Arc<Device>>,
    pub doorbell: Signal,
    /// As for a stream.
    pub priority: AtomicI32,
    /// A bit for each compute unit that it may use, which is only kept. Empty for all of them.
    pub units: Mutex<Vec<u32>>,
    pub(crate) kind: QueueKind,
    /// How many of its dispatches have started and not ended.
    pub(crate) unfinished: AtomicU64,
    size: u32,
    memory: Arc<Allocation>,
    is_stopped: AtomicBool,
}

/// By the address of the structure.
static QUEUES: RwLock<BTreeMap<u64, Arc<Queue>>> = RwLock::new(BTreeMap::new());

impl Queue {
    /// One that the device serves. `size` is a power of two.
    pub fn create(
        device: &'static Arc<Device>,
        size: u32,
        kind: QueueKind,
        on_error: ErrorHandler,
    ) -> Result<Arc<Self>> {
        let platform = process::start()?;
        let is_own = |queue: &&Arc<Self>| queue.device.is_some_and(|own| own.index == device.index);
        let count = QUEUES.read().values().filter(is_own).count();
        require_or(count < MOST_QUEUES, Error::OutOfMemory)?;
        // HSA has no call that resets a device, so one that has failed starts afresh when it has no queue left.
        if device.is_halted() && count == 0 {
            platform.reset(device);
        }
        let doorbell = Signal::create(-1)?;
        let queue = Self::lay_out(Some(device), size.max(FEWEST_PACKETS), kind, KERNEL_DISPATCH, doorbell)
            .inspect_err(|_| _ = doorbell.destroy())?;
        let served = queue.clone();
        if process::spawn("rukh-queue", move || packets::serve(platform, device, &served, &on_error)).is_err() {
            queue.destroy();
            return Err(Error::OutOfMemory);
        }
        Ok(queue)
    }

    /// One that the program serves itself.
    pub fn create_soft(size: u32, kind: QueueKind, features: u32, doorbell: Signal) -> Result<Arc<Self>> {
        Self::lay_out(None, size, kind, features, doorbell)
    }

    fn lay_out(
        device: Option<&'static Arc<Device>>,
        size: u32,
        kind: QueueKind,
        features: u32,
        doorbell: Signal,
    ) -> Result<Arc<Self>> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let memory = SPACE.allocate_for_runtime(8 * (RING + size as usize * PACKET_WORDS) as u64)?;
        let words = memory.words();
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let ring = memory.record.start + PAGE;
        // The fields of `hsa_queue_t`.
        let public = [pair(kind as u32, features), ring, doorbell.0, size.into(), NEXT_ID.fetch_add(1, SeqCst)];
        words.iter().zip(public).for_each(|(word, value)| word.store(value, Relaxed));
        words[APERTURE_BASES].store(pair(APERTURES[0], APERTURES[1]), Relaxed);
        words[READ_INDEX_OFFSET].store(8 * READ_INDEX as u64, Relaxed);
        words[RING..].iter().step_by(PACKET_WORDS).for_each(|header| header.store(INVALID_PACKET, Relaxed));
        let queue = Arc::new(Self {
            device,
            doorbell,
            priority: AtomicI32::new(0),
            units: Mutex::default(),
            kind,
            unfinished: AtomicU64::new(0),
            size,
            memory,
            is_stopped: AtomicBool::new(false),
        });
        QUEUES.write().insert(queue.address(), queue.clone());
        Ok(queue)
    }

    /// Gives `work` the queue whose structure lies at `address`. It is for short work, which need not hold the queue.
    pub fn with<T>(address: u64, work: impl FnOnce(&Arc<Self>) -> T) -> Option<T> {
        QUEUES.read().get(&address).map(work)
    }

    pub fn address(&self) -> u64 {
        self.memory.record.start
    }

    pub fn write_index(&self) -> &AtomicU64 {
        &self.memory.words()[WRITE_INDEX]
    }

    pub fn read_index(&self) -> &AtomicU64 {
        &self.memory.words()[READ_INDEX]
    }

    pub fn packet(&self, index: u64) -> &[AtomicU64] {
        &self.memory.words()[RING + (index % u64::from(self.size)) as usize * PACKET_WORDS..][..PACKET_WORDS]
    }

    pub(crate) fn is_stopped(&self) -> bool {
        self.is_stopped.load(SeqCst)
    }

    /// It takes no more packets. A kernel that is running goes on.
    pub fn stop(&self) {
        self.is_stopped.store(true, SeqCst);
        notify_every_sleeper();
    }

    pub fn destroy(&self) {
        if QUEUES.write().remove(&self.address()).is_none() {
            return;
        }
        self.stop();
        SPACE.free(self.address(), |_| true);
        if self.device.is_some() {
            self.doorbell.destroy();
        }
    }
}

/// Kernels that still run are stopped, since their memory is about to go.
pub fn destroy_all() {
    let all: Vec<_> = QUEUES.read().values().cloned().collect();
    all.iter().for_each(|queue| queue.destroy());
    if let Some(platform) = process::started() {
        let busy = all.iter().filter(|queue| queue.unfinished.load(SeqCst) > 0);
        busy.filter_map(|queue| queue.device).for_each(|device| platform.reset(device));
    }
}
