//! Virtual memory: addresses that are reserved, memory that has no address, and mappings of one into the other.

use crate::allocation::Backing;
use crate::pages::Pages;
use crate::{AddressSpace, Allocation, Budget, MemoryKind, OutOfMemory, PAGE, Record, SharedFile};
use std::collections::BTreeMap;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::sync::Arc;

const READ_WRITE: libc::c_int = libc::PROT_READ | libc::PROT_WRITE;

/// Memory that can be mapped any number of times. It is a shared mapping, since those can be duplicated.
pub struct Physical {
    pub size: u64,
    pub device: usize,
    /// If other processes may map it too.
    pub shared: Option<SharedFile>,
    origin: u64,
    budget: Arc<Budget>,
}

impl Physical {
    /// A file that is given has that size.
    pub fn new(
        size: u64,
        device: usize,
        budget: &Arc<Budget>,
        shared: Option<SharedFile>,
    ) -> Result<Arc<Self>, OutOfMemory> {
        budget.take(size).then_some(()).ok_or(OutOfMemory)?;
        let flags = libc::MAP_SHARED | libc::MAP_NORESERVE | if shared.is_some() { 0 } else { libc::MAP_ANONYMOUS };
        let descriptor = shared.as_ref().map_or(-1, |shared| shared.file.as_raw_fd());
        // SAFETY: a new mapping touches nothing that exists.
        let origin = unsafe { libc::mmap(std::ptr::null_mut(), size as usize, READ_WRITE, flags, descriptor, 0) };
        if origin == libc::MAP_FAILED {
            budget.give_back(size);
            return Err(OutOfMemory);
        }
        Ok(Arc::new(Self { size, device, shared, origin: origin as u64, budget: budget.clone() }))
    }
}

impl Drop for Physical {
    fn drop(&mut self) {
        // SAFETY: nothing uses the memory at this address, and its duplicates do not depend on it.
        unsafe { libc::munmap(self.origin as *mut _, self.size as usize) };
        self.budget.give_back(self.size);
    }
}

pub struct Mapping {
    pub size: u64,
    pub physical: Arc<Physical>,
    /// A bit for each device that may read it, and for each that may write it.
    pub access: [u64; 2],
}

pub struct Reservation {
    pub range: Range<u64>,
    pages: Arc<Pages>,
    space: Arc<AddressSpace>,
    mappings: BTreeMap<u64, Mapping>,
}

impl Reservation {
    /// `alignment` is a power of two.
    pub fn new(space: Arc<AddressSpace>, size: u64, alignment: u64) -> Result<Self, OutOfMemory> {
        let pages = Arc::new(Pages::aligned(size, alignment.max(PAGE), PAGE).ok_or(OutOfMemory)?);
        space.evict_registered(pages.start..pages.start + size);
        space.reserved.write().insert(pages.start, pages.start + size);
        Ok(Self { range: pages.start..pages.start + size, pages, space, mappings: BTreeMap::new() })
    }

    pub fn is_empty(&self) -> bool {
        self.mappings.is_empty()
    }

    pub fn mapping_at(&self, address: u64) -> Option<&Mapping> {
        let before = self.mappings.range(..=address).next_back();
        before.filter(|&(start, mapping)| address - start < mapping.size).map(|(_, mapping)| mapping)
    }

    /// Refuses a range that is not whole pages, leaves the reservation or the memory, or is mapped already.
    pub fn map(&mut self, start: u64, size: u64, physical: Arc<Physical>, offset: u64) -> bool {
        let is_within = self.range.contains(&start)
            && size <= self.range.end - start
            && offset.saturating_add(size) <= physical.size;
        let is_free = || self.mapping_at(start).is_none() && self.mappings.range(start..start + size).next().is_none();
        if size == 0 || !(start | size | offset).is_multiple_of(PAGE) || !is_within || !is_free() {
            return false;
        }
        let from = (physical.origin + offset) as *mut _;
        let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
        // SAFETY: an old size of 0 duplicates the mapping, over pages of this reservation that nothing uses.
        let is_mapped =
            unsafe { libc::mremap(from, 0, size as usize, flags, start as *mut libc::c_void) } != libc::MAP_FAILED;
        if is_mapped {
            self.mappings.insert(start, Mapping { size, physical, access: [0; 2] });
        }
        is_mapped
    }

    /// The range, if whole mappings cover just that.
    fn covered(&self, start: u64, size: u64) -> Option<Range<u64>> {
        let range = start..start.checked_add(size).filter(|_| size > 0)?;
        let step = |end: u64, (&at, mapping): (&u64, &Mapping)| (at == end).then_some(end + mapping.size);
        (self.mappings.range(range.clone()).try_fold(start, step)? == range.end).then_some(range)
    }

    pub fn unmap(&mut self, start: u64, size: u64) -> bool {
        let Some(range) = self.covered(start, size) else { return false };
        self.mappings.retain(|at, _| !range.contains(at));
        self.publish();
        // The pages stay writable, for a kernel that is still using them.
        self.pages.uncover(start, size);
        true
    }

    pub fn set_access(&mut self, start: u64, size: u64, device: usize, allowed: [bool; 2]) -> bool {
        let Some(range) = self.covered(start, size) else { return false };
        for (_, mapping) in self.mappings.range_mut(range) {
            mapping.access = [0, 1].map(|at| mapping.access[at] & !(1 << device) | u64::from(allowed[at]) << device);
        }
        self.publish();
        true
    }

    /// Mappings that lie side by side are one allocation, so that a copy or an access can span them.
    fn publish(&self) {
        let mut runs: Vec<(Range<u64>, u64, usize)> = Vec::new();
        for (&start, mapping) in &self.mappings {
            match (runs.last_mut(), mapping.access[0] | mapping.access[1]) {
                (_, 0) => {}
                (Some((run, devices, _)), own) if run.end == start && *devices == own => run.end += mapping.size,
                (_, own) => runs.push((start..start + mapping.size, own, mapping.physical.device)),
            }
        }
        let allocations = runs.into_iter().map(|(run, devices, device)| {
            let record = Record::new(run.start, run.end - run.start, MemoryKind::Mapped, device, 0);
            let allocation = Allocation::new(record, None, Backing::Reservation(self.pages.clone()));
            allocation.set_guests(devices);
            let read_only = self.mappings.range(run).filter(|(_, mapping)| mapping.access[1] != devices);
            let stretches = read_only.map(|(&start, mapping)| (start..start + mapping.size, mapping.access[1]));
            allocation.protect(stretches.collect());
            allocation
        });
        self.space.replace(self.range.clone(), |_| true, allocations);
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.mappings.clear();
        self.publish();
        self.space.reserved.write().remove(&self.range.start);
    }
}
