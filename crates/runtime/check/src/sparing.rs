//! The accesses of a long launch that compiled code need not tell of, once its first workgroups have been followed.
//!
//! A load can neither race within the launch nor meet a doubt if its allocation is an *input*: wholly written before,
//! and not written by the launch. That last part is a guess from the workgroups so far. If a later one proves it wrong,
//! some reads have gone unrecorded, and the kernel's loads are always followed from then on.
//!
//! Accesses of LDS are spared only in code that is proved to use it alike in every workgroup.

use crate::Subject;
use crate::moment::Part;
use parking_lot::Mutex;
use rukh_exec::{Shared, Spared};
use rukh_memory::Written;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// Each worker follows whole workgroups until it has seen so many accesses, so a short launch is followed in full.
const FOLLOWED_ACCESSES: u64 = 4096;

/// The allocations of one launch, by their addresses.
#[derive(Default)]
pub(crate) struct Allocations {
    written: Vec<Range<u64>>,
    pub inputs: Vec<Range<u64>>,
}

pub(crate) struct Sparing {
    allocations: Arc<Mutex<Allocations>>,
    /// Those of the written ones that this worker has met.
    written: Vec<Range<u64>>,
    /// A bug often lies at the end of a buffer, so this workgroup is followed in full.
    last_group: [u32; 3],
    accesses: u64,
}

impl Sparing {
    pub fn new(allocations: Arc<Mutex<Allocations>>, last_group: [u32; 3]) -> Self {
        Self { allocations, written: Vec::new(), last_group, accesses: 0 }
    }

    /// For a workgroup that starts. `is_lds_settled` says that the values in LDS have had no part in any verdict.
    pub fn choose(&self, subject: &Subject, shared: &Shared, is_lds_settled: bool) -> Spared {
        let may_spare = self.accesses >= FOLLOWED_ACCESSES && shared.inputs.group_id != self.last_group;
        Spared {
            inputs: may_spare && !subject.needs_every_load.load(Relaxed),
            repeated_lds: may_spare && is_lds_settled,
        }
    }

    #[inline]
    pub fn count_access(&mut self) {
        self.accesses += 1;
    }

    #[inline]
    pub fn note_write(&mut self, part: Part<'_>, subject: &Subject, shared: &mut Shared) {
        for run in part.runs {
            if !self.written.iter().any(|range| range.contains(&run.start)) {
                self.note_new_write(run.start, subject, shared);
            }
        }
    }

    #[cold]
    fn note_new_write(&mut self, address: u64, subject: &Subject, shared: &mut Shared) {
        // Pageable memory has no allocation, and is never an input.
        let Some(range) = shared.view.allocation(address).map(|it| it.record.start..it.record.end()) else { return };
        let allocations = &mut *self.allocations.lock();
        if allocations.inputs.contains(&range) {
            subject.needs_every_load.store(true, Relaxed);
            shared.spared.inputs = false;
        }
        if !allocations.written.contains(&range) {
            allocations.written.push(range.clone());
        }
        self.written.push(range);
    }

    /// Whether the allocation at this address is an input.
    pub fn takes_as_input(&self, address: u64, shared: &mut Shared) -> bool {
        let Some(allocation) = shared.view.allocation(address) else { return false };
        let range = allocation.record.start..allocation.record.end();
        let is_whole = allocation.written().is_none_or(Written::is_whole);
        let allocations = &mut *self.allocations.lock();
        let is_input = is_whole && !allocations.written.contains(&range);
        if is_input && !allocations.inputs.contains(&range) {
            allocations.inputs.push(range);
        }
        is_input
    }
}
