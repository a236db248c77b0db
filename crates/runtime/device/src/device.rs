//! One device, and whether it has failed.

use crate::identity::{Identity, Presentation};
use crate::linker::Images;
use crate::slots::Slots;
use parking_lot::Mutex;
use rukh_memory::Budget;
use rukh_settings::{Card, Slot};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

/// Why a device does no more work until it is reset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Failure {
    IllegalAddress,
    Trap,
    /// A kernel ran for longer than the user allows.
    Timeout,
    /// An unsupported instruction, or a fault of rukh's own.
    Other,
    /// Not the device's state: a callback asked to wait for work that waits for the callback.
    Deadlock,
}

pub struct Device {
    /// Its number in HIP. Those that HIP does not show come after the rest.
    pub index: usize,
    pub slot: Slot,
    pub memory: Arc<Budget>,
    /// Code is loaded when it is first used, which must not look like a leak of the memory above.
    pub(crate) code_memory: Arc<Budget>,
    pub(crate) images: Arc<Images>,
    pub(crate) presentation: Mutex<Presentation>,
    pub(crate) wave_slots: Arc<Slots>,
    /// The least stack that a thread gets where the compiler could not bound it.
    pub stack_bytes: AtomicU32,
    /// A bit for each device whose memory its kernels can reach.
    reach: AtomicU64,
    failure: Mutex<Option<Failure>>,
    /// Kernels stop, and queued work is dropped.
    is_halted: AtomicBool,
    /// The program has been told of the failure.
    is_known_failed: AtomicBool,
}

impl Device {
    pub(crate) fn new(index: usize, slot: Slot, presentation: Presentation, memory: u64) -> Self {
        Self {
            index,
            slot,
            memory: Budget::new(memory),
            code_memory: Budget::new(memory),
            images: Arc::default(),
            presentation: Mutex::new(presentation),
            wave_slots: Arc::default(),
            stack_bytes: AtomicU32::new(0),
            reach: AtomicU64::new(1 << index),
            failure: Mutex::new(None),
            is_halted: AtomicBool::new(false),
            is_known_failed: AtomicBool::new(false),
        }
    }

    pub fn identity(&self) -> Identity {
        self.presentation.lock().identity(None)
    }

    pub fn card(&self) -> Card {
        Card { slot: self.slot, model: self.identity().model, memory_bytes: self.memory.total }
    }

    /// Whether its kernels reach the program's own memory without its being registered.
    pub fn reaches_pageable(&self) -> bool {
        crate::choice::wants_xnack() && self.identity().target.xnack.is_some()
    }

    pub(crate) fn reach(&self) -> u64 {
        self.reach.load(Relaxed)
    }

    pub fn reaches(&self, allocation: &rukh_memory::Allocation) -> bool {
        allocation.is_reached_from(self.reach())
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
    pub fn known_status(&self) -> Result<(), Failure> {
        if self.is_known_failed.load(Relaxed) { self.status() } else { Ok(()) }
    }

    pub fn is_halted(&self) -> bool {
        self.is_halted.load(Relaxed)
    }

    pub(crate) fn halt(&self) {
        self.is_halted.store(true, Relaxed);
    }

    /// Only the first failure is explained, and before the program can learn of it.
    pub fn fail(&self, failure: Failure, explain: impl FnOnce()) {
        let mut first = self.failure.lock();
        if first.is_none() {
            *first = Some(failure);
            self.halt();
            explain();
        }
    }

    pub(crate) fn recover(&self) {
        *self.failure.lock() = None;
        self.stack_bytes.store(0, Relaxed);
        self.reach.store(1 << self.index, Relaxed);
        self.is_known_failed.store(false, Relaxed);
        self.is_halted.store(false, Relaxed);
    }
}
