//! The table of all allocations.

use crate::allocation::Backing;
use crate::pages::{Pages, address_limit};
use crate::{Allocation, Budget, History, HostMapping, MemoryKind, PAGE, Record, host_mappings};
use parking_lot::{Mutex, RwLock};
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::sync::{Arc, LazyLock};

#[derive(Debug)]
pub struct OutOfMemory;

/// The allocation that best explains a bad address.
#[derive(Clone, Debug)]
pub struct Neighbour {
    pub record: Record,
    pub history: Option<History>,
    pub is_freed: bool,
}

/// A red zone is as long as its allocation, within these bounds. It takes addresses, and no memory.
const RED_ZONES: [u64; 2] = [64 << 10, 64 << 20];

#[derive(Default)]
pub struct AddressSpace {
    has_red_zones: bool,
    live: RwLock<BTreeMap<u64, Arc<Allocation>>>,
    quarantine: Arc<Quarantine>,
    /// The start and the end of each reservation.
    pub(crate) reserved: RwLock<BTreeMap<u64, u64>>,
}

impl AddressSpace {
    /// Without red zones, a page or two lie between allocations.
    pub fn new(has_red_zones: bool) -> Self {
        Self { has_red_zones, ..Self::default() }
    }

    pub fn allocate(
        &self,
        size: u64,
        kind: MemoryKind,
        device: usize,
        flags: u32,
        budget: &Arc<Budget>,
    ) -> Result<Arc<Allocation>, OutOfMemory> {
        if !budget.take(size) {
            return Err(OutOfMemory);
        }
        let margin = if self.has_red_zones { size.clamp(RED_ZONES[0], RED_ZONES[1]) / PAGE * PAGE } else { PAGE };
        let again = || self.quarantine.empty().then(|| Pages::new(size, PAGE))?;
        let Some(pages) = Pages::new(size, margin).or_else(again) else {
            budget.give_back(size);
            return Err(OutOfMemory);
        };
        let record = Record::new(pages.start, size, kind, device, flags);
        let allocation = Allocation::new(record, Some(budget.clone()), Backing::Own(pages, self.quarantine.clone()));
        self.evict_registered(record.pages());
        self.live.write().insert(record.start, allocation.clone());
        Ok(allocation)
    }

    /// The host has just given out these addresses, so the program must have unmapped whatever it registered there.
    pub(crate) fn evict_registered(&self, range: Range<u64>) {
        let mut live = self.live.write();
        while let Some((&start, stale)) = live.range(..range.end).next_back()
            && stale.record.kind == MemoryKind::Registered
            && stale.record.end() > range.start
        {
            live.remove(&start);
        }
    }

    /// Memory that every device reaches, and that counts against nothing.
    pub fn allocate_for_runtime(&self, size: u64) -> Result<Arc<Allocation>, OutOfMemory> {
        self.allocate(size, MemoryKind::Runtime, Record::NO_DEVICE, 0, &Budget::new(u64::MAX))
    }

    /// Lets kernels reach the program's own memory. Refuses a range that overlaps an allocation.
    ///
    /// # Safety
    /// The range must not be unmapped while a kernel or a copy is using it.
    pub unsafe fn register(&self, start: u64, size: u64, device: usize, flags: u32) -> bool {
        let record = Record::new(start, size, MemoryKind::Registered, device, flags);
        let mut live = self.live.write();
        let is_free = live.range(..record.end()).next_back().is_none_or(|(_, before)| before.record.end() <= start);
        if is_free {
            live.insert(start, Allocation::new(record, None, Backing::Program));
        }
        is_free
    }

    /// Makes `ranges` all that is registered of `within`, in one step. A range that overlaps an allocation is left out.
    ///
    /// # Safety
    /// As for [`Self::register`].
    pub unsafe fn register_anew(&self, within: Range<u64>, ranges: impl Iterator<Item = Range<u64>>) {
        let record = |range: Range<u64>| {
            Record::new(range.start, range.end - range.start, MemoryKind::Registered, Record::NO_DEVICE, 0)
        };
        let is_old = |record: &Record| record.kind == MemoryKind::Registered && record.device == Record::NO_DEVICE;
        self.replace(within, is_old, ranges.map(|range| Allocation::new(record(range), None, Backing::Program)));
    }

    /// A kernel that runs meanwhile finds either the old or the new.
    pub(crate) fn replace(
        &self,
        within: Range<u64>,
        is_old: impl Fn(&Record) -> bool,
        new: impl Iterator<Item = Arc<Allocation>>,
    ) {
        let mut live = self.live.write();
        let old: Vec<_> = live.range(within).filter(|(_, old)| is_old(&old.record)).map(|(&start, _)| start).collect();
        old.iter().for_each(|start| drop(live.remove(start)));
        for allocation in new {
            let record = allocation.record;
            if live.range(..record.end()).next_back().is_none_or(|(_, before)| before.record.end() <= record.start) {
                live.insert(record.start, allocation);
            }
        }
    }

    /// Frees the allocation that starts at `start`, if `accept` agrees.
    pub fn free(&self, start: u64, accept: impl Fn(&Record) -> bool) -> bool {
        let mut live = self.live.write();
        let Some(allocation) = live.get(&start).filter(|allocation| accept(&allocation.record)).cloned() else {
            return false;
        };
        live.remove(&start);
        drop(live);
        allocation.note_freed();
        allocation.budget.iter().for_each(|budget| budget.give_back(allocation.record.size));
        true
    }

    pub fn free_all(&self, accept: impl Fn(&Record) -> bool) {
        let starts: Vec<u64> = self.live.read().keys().copied().collect();
        starts.into_iter().for_each(|start| _ = self.free(start, &accept));
    }

    /// In the order of their addresses.
    pub fn all(&self) -> Vec<Arc<Allocation>> {
        self.live.read().values().cloned().collect()
    }

    /// The allocation that holds `address`, or else one whose pages do.
    pub fn find(&self, address: u64) -> Option<Arc<Allocation>> {
        let live = self.live.read();
        let in_same_page = || live.range(address..address.saturating_add(PAGE)).next();
        let mut candidates =
            live.range(..=address).next_back().into_iter().chain(std::iter::once_with(in_same_page).flatten());
        candidates
            .find(|(_, allocation)| allocation.record.pages().contains(&address))
            .map(|(_, allocation)| allocation.clone())
    }

    /// Whether the address belongs to an allocation that was freed a short while ago.
    pub fn is_freed(&self, address: u64) -> bool {
        self.quarantine.find(address).is_some()
    }

    /// Whether the address belongs to a reservation, with memory mapped there or not.
    pub fn is_reserved(&self, address: u64) -> bool {
        self.reserved.read().range(..=address).next_back().is_some_and(|(_, &end)| address < end)
    }

    /// The program's own mapping that holds an address, without the allocations in it and the pages beside those.
    pub(crate) fn pageable_around(&self, address: u64) -> Option<HostMapping> {
        (!self.is_freed(address) && !self.is_reserved(address)).then_some(())?;
        let mut mapping = host_mappings().into_iter().find(|mapping| mapping.range.contains(&address))?;
        let live = self.live.read();
        let is_own = |allocation: &&Arc<Allocation>| allocation.record.kind != MemoryKind::Registered;
        let below = live.range(..=address).rev().map(|entry| entry.1).find(is_own);
        let above = live.range(address..).map(|entry| entry.1).find(is_own);
        mapping.range.start = mapping.range.start.max(below.map_or(0, |below| below.record.pages().end + PAGE));
        mapping.range.end = mapping.range.end.min(above.map_or(u64::MAX, |above| above.record.start - PAGE));
        mapping.range.contains(&address).then_some(mapping)
    }

    pub fn nearest(&self, address: u64) -> Option<Neighbour> {
        if let Some(freed) = self.quarantine.find(address) {
            return Some(freed);
        }
        let live = self.live.read();
        let is_data = |record: &Record| {
            !matches!(record.kind, MemoryKind::Image | MemoryKind::Runtime) || record.pages().contains(&address)
        };
        let below = live.range(..=address).rev().find(|(_, allocation)| is_data(&allocation.record));
        let above = live.range(address..).find(|(_, allocation)| is_data(&allocation.record));
        let distance = |record: &Record| record.start.saturating_sub(address).max(address.saturating_sub(record.end()));
        let (_, nearest) = below.into_iter().chain(above).min_by_key(|(_, allocation)| distance(&allocation.record))?;
        let is_freed = nearest.is_withdrawn() && nearest.record.holds(address, 1);
        Some(Neighbour { record: nearest.record, history: nearest.history(), is_freed })
    }
}

/// The addresses of freed allocations, held back so that a stale pointer faults and can be explained.
#[derive(Default)]
pub(crate) struct Quarantine(Mutex<Held>);

#[derive(Default)]
struct Held {
    order: VecDeque<u64>,
    by_start: BTreeMap<u64, (Neighbour, Pages)>,
    bytes: u64,
}

impl Quarantine {
    const MOST_ALLOCATIONS: usize = 4096;
    const MOST_BYTES: u64 = 16 << 30;

    pub fn admit(&self, record: Record, history: Option<History>, pages: Pages) {
        // Under a limit, the addresses that are held back are missing to the program.
        static MOST_BYTES: LazyLock<u64> = LazyLock::new(|| Quarantine::MOST_BYTES.min(address_limit() / 32));
        if *MOST_BYTES < Self::MOST_BYTES && pages.length() > *MOST_BYTES {
            return;
        }
        pages.discard();
        let held = &mut *self.0.lock();
        while held.order.len() >= Self::MOST_ALLOCATIONS || held.bytes > *MOST_BYTES {
            let oldest = held.order.pop_front().and_then(|start| held.by_start.remove(&start));
            held.bytes -= oldest.map_or(0, |(_, pages)| pages.length());
        }
        held.bytes += pages.length();
        held.order.push_back(record.start);
        held.by_start.insert(record.start, (Neighbour { record, history, is_freed: true }, pages));
    }

    /// Tells whether that freed any addresses.
    fn empty(&self) -> bool {
        std::mem::take(&mut *self.0.lock()).bytes > 0
    }

    fn find(&self, address: u64) -> Option<Neighbour> {
        let held = self.0.lock();
        let (_, (freed, _)) = held.by_start.range(..=address).next_back()?;
        freed.record.pages().contains(&address).then(|| freed.clone())
    }
}
