//! The table of all allocations.

use crate::pages::Pages;
use crate::{Allocation, Budget, Kind, PAGE, Record};
use parking_lot::{Mutex, RwLock};
use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

#[derive(Debug)]
pub struct OutOfMemory;

/// The allocation that best explains a bad address.
#[derive(Clone, Copy, Debug)]
pub struct Neighbour {
    pub record: Record,
    pub is_freed: bool,
}

#[derive(Default)]
pub struct AddressSpace {
    live: RwLock<BTreeMap<u64, Arc<Allocation>>>,
    quarantine: Arc<Quarantine>,
}

impl AddressSpace {
    pub fn allocate(
        &self,
        size: u64,
        kind: Kind,
        device: usize,
        flags: u32,
        budget: &Arc<Budget>,
    ) -> Result<Arc<Allocation>, OutOfMemory> {
        if !budget.take(size) {
            return Err(OutOfMemory);
        }
        let Some(pages) = Pages::new(size).or_else(|| self.quarantine.empty().then(|| Pages::new(size))?) else {
            budget.give_back(size);
            return Err(OutOfMemory);
        };
        let record = Record { start: pages.start, size, kind, device, flags };
        let allocation = Arc::new(Allocation {
            record,
            budget: Some(budget.clone()),
            pages: Some((pages, self.quarantine.clone())),
        });
        self.live.write().insert(record.start, allocation.clone());
        Ok(allocation)
    }

    /// Lets kernels reach the program's own memory. Refuses a range that overlaps an allocation.
    ///
    /// # Safety
    /// The range must stay readable and writable for as long as the allocation is held.
    pub unsafe fn register(&self, start: u64, size: u64, device: usize, flags: u32) -> bool {
        let record = Record { start, size, kind: Kind::Registered, device, flags };
        let mut live = self.live.write();
        let is_free = live.range(..record.end()).next_back().is_none_or(|(_, before)| before.record.end() <= start);
        if is_free {
            live.insert(start, Arc::new(Allocation { record, budget: None, pages: None }));
        }
        is_free
    }

    /// Frees the allocation that starts at `start`, if `accept` agrees.
    pub fn free(&self, start: u64, accept: impl Fn(&Record) -> bool) -> bool {
        let mut live = self.live.write();
        let Some(allocation) = live.get(&start).filter(|allocation| accept(&allocation.record)).cloned() else {
            return false;
        };
        live.remove(&start);
        drop(live);
        allocation.budget.iter().for_each(|budget| budget.give_back(allocation.record.size));
        true
    }

    pub fn free_all(&self, accept: impl Fn(&Record) -> bool) {
        let starts: Vec<u64> = self.live.read().keys().copied().collect();
        starts.into_iter().for_each(|start| _ = self.free(start, &accept));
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

    pub fn nearest(&self, address: u64) -> Option<Neighbour> {
        if let Some(record) = self.quarantine.find(address) {
            return Some(Neighbour { record, is_freed: true });
        }
        let live = self.live.read();
        let is_data = |record: &Record| record.kind != Kind::Image || record.pages().contains(&address);
        let below = live.range(..=address).rev().map(|(_, allocation)| allocation.record).find(is_data);
        let above = live.range(address..).map(|(_, allocation)| allocation.record).find(is_data);
        let distance = |record: &Record| record.start.saturating_sub(address).max(address.saturating_sub(record.end()));
        below.into_iter().chain(above).min_by_key(distance).map(|record| Neighbour { record, is_freed: false })
    }
}

/// The addresses of freed allocations, held back so that a stale pointer faults and can be explained.
#[derive(Default)]
pub(crate) struct Quarantine(Mutex<Held>);

#[derive(Default)]
struct Held {
    order: VecDeque<u64>,
    by_start: BTreeMap<u64, (Record, Pages)>,
    bytes: u64,
}

impl Quarantine {
    const MOST_ALLOCATIONS: usize = 4096;
    const MOST_BYTES: u64 = 16 << 30;

    pub fn admit(&self, record: Record, pages: Pages) {
        pages.discard();
        let held = &mut *self.0.lock();
        while held.order.len() >= Self::MOST_ALLOCATIONS || held.bytes > Self::MOST_BYTES {
            let oldest = held.order.pop_front().and_then(|start| held.by_start.remove(&start));
            held.bytes -= oldest.map_or(0, |(_, pages)| pages.length());
        }
        held.bytes += pages.length();
        held.order.push_back(record.start);
        held.by_start.insert(record.start, (record, pages));
    }

    /// Tells whether that freed any addresses.
    fn empty(&self) -> bool {
        std::mem::take(&mut *self.0.lock()).bytes > 0
    }

    fn find(&self, address: u64) -> Option<Record> {
        let held = self.0.lock();
        held.by_start
            .range(..=address)
            .next_back()
            .map(|(_, (record, _))| *record)
            .filter(|record| record.pages().contains(&address))
    }
}
