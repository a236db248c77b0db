//! One device, and whether it has failed.

use parking_lot::Mutex;
use rukh_memory::Budget;
use rukh_object::Target;
use rukh_settings::Model;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// Why a device does no more work until it is reset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    IllegalAddress,
    Trap,
    /// An unsupported instruction, or a fault of rukh's own.
    Other,
}

pub struct Device {
    pub index: usize,
    pub model: &'static Model,
    pub memory: Arc<Budget>,
    /// The processor whose code it runs, and how it presents itself.
    pub(crate) target: Mutex<Target>,
    pub(crate) has_loaded_code: AtomicBool,
    /// A bit for each device whose memory its kernels can reach.
    reach: AtomicU64,
    failure: Mutex<Option<Failure>>,
    /// Kernels stop, and queued work is dropped.
    is_halted: AtomicBool,
    /// The program has been told of the failure.
    is_known_failed: AtomicBool,
}

impl Device {
    pub(crate) fn new(index: usize, model: &'static Model, target: Target, memory: u64) -> Self {
        let (has_loaded_code, failure, is_halted, is_known_failed) = Default::default();
        let (memory, target, reach) = (Budget::new(memory), Mutex::new(target), AtomicU64::new(1 << index));
        Self { index, model, memory, target, has_loaded_code, reach, failure, is_halted, is_known_failed }
    }

    pub fn target(&self) -> Target {
        self.target.lock().clone()
    }

    pub(crate) fn reach(&self) -> u64 {
        self.reach.load(Relaxed)
    }

    /// Tells whether that changed anything.
    pub fn set_peer_access(&self, peer: &Self, enabled: bool) -> bool {
        let bit = 1 << peer.index;
        let before = if enabled { self.reach.fetch_or(bit, Relaxed) } else { self.reach.fetch_and(!bit, Relaxed) };
        (before & bit != 0) != enabled
    }

    /// For a call that waits for the device, or asks how far it is.
    pub fn status(&self) -> Result<(), Failure> {
        let Some(failure) = self.is_halted().then(|| *self.failure.lock()).flatten() else { return Ok(()) };
        self.is_known_failed.store(true, Relaxed);
        Err(failure)
    }

    /// For a call that only queues work. It is not the first to tell of a failure, so which call does is no race.
    pub(crate) fn known_status(&self) -> Result<(), Failure> {
        if self.is_known_failed.load(Relaxed) { self.status() } else { Ok(()) }
    }

    pub(crate) fn is_halted(&self) -> bool {
        self.is_halted.load(Relaxed)
    }

    pub(crate) fn halt(&self) {
        self.is_halted.store(true, Relaxed);
    }

    /// Only the first failure is explained, and before the program can learn of it.
    pub(crate) fn fail(&self, failure: Failure, explain: impl FnOnce()) {
        let mut first = self.failure.lock();
        if first.is_none() {
            *first = Some(failure);
            self.halt();
            explain();
        }
    }

    pub(crate) fn recover(&self) {
        *self.failure.lock() = None;
        self.reach.store(1 << self.index, Relaxed);
        self.is_known_failed.store(false, Relaxed);
        self.is_halted.store(false, Relaxed);
    }
}
