//! Memory that a graph allocates. Its addresses are fixed with its node, but it takes memory only from the launch that
//! allocates it until it is freed, so a graph takes the peak of its allocations and not their sum.
//!
//! Two accounts are kept. The device's budget follows the calls, so that a launch which cannot fit is refused. The
//! host's pages follow the streams: a block keeps its pages once its free has run, for the next launch, until another
//! block needs some.

use super::Gauge;
use crate::error::require;
use crate::process::{SPACE, platform};
use crate::{Address, Error, Result};
use parking_lot::Mutex;
use rukh_device::{Device, Stream, Work};
use rukh_memory::{Allocation, Budget, Lease, MemoryKind, Record};
use rukh_settings::Checks;
use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

pub struct GraphMemory {
    pub record: Record,
    pub guests: u64,
    device: Arc<Device>,
}

struct Block {
    memory: Weak<GraphMemory>,
    allocation: Arc<Allocation>,
    /// From the call that allocates it to the one that frees it. It outlives its graph for that long.
    held: Option<(Arc<GraphMemory>, Lease)>,
    /// How many of its allocations have run, less the frees.
    users: i64,
}

/// What the graphs of one device have.
#[derive(Default)]
struct Account {
    /// By address.
    blocks: BTreeMap<u64, Block>,
    /// The blocks that have pages and no user.
    spare: BTreeMap<u64, Arc<Allocation>>,
    used: Gauge,
    /// Of the blocks that have pages.
    reserved: Gauge,
}

/// By device. No `GraphMemory` may be dropped under this lock, since that takes it.
static ACCOUNTS: Mutex<BTreeMap<usize, Account>> = Mutex::new(BTreeMap::new());

fn with_account<T>(device: usize, work: impl FnOnce(&mut Account) -> T) -> T {
    work(ACCOUNTS.lock().entry(device).or_default())
}

impl Account {
    /// Gives back the pages of spare blocks, until so many bytes have gone.
    fn trim(&mut self, bytes: u64) {
        let goal = self.reserved.now.saturating_sub(bytes);
        while self.reserved.now > goal
            && let Some((_, allocation)) = self.spare.pop_first()
        {
            allocation.discard();
            self.reserved.now -= allocation.record.size;
        }
    }

    fn start_use(&mut self, record: Record) {
        let Some(block) = self.blocks.get_mut(&record.start) else { return };
        block.users += 1;
        block.allocation.set_withdrawn(false);
        if block.users == 1 && self.spare.remove(&record.start).is_none() {
            self.trim(record.size);
            self.reserved.add(record.size);
        }
    }

    fn end_use(&mut self, record: Record) {
        let Some(block) = self.blocks.get_mut(&record.start) else { return };
        block.users -= 1;
        if block.users == 0 {
            block.allocation.set_withdrawn(Checks::chosen().memory);
            self.spare.insert(record.start, block.allocation.clone());
        }
    }
}

impl GraphMemory {
    pub fn new(size: u64, device: &Arc<Device>, guests: u64) -> Result<Arc<Self>> {
        require(size > 0)?;
        let allocation =
            SPACE.allocate(size, MemoryKind::Device, device.index, 0, &Budget::new(device.memory.total))?;
        allocation.set_guests(guests);
        let memory = Arc::new(Self { record: allocation.record, guests, device: device.clone() });
        let block = Block { memory: Arc::downgrade(&memory), allocation, held: None, users: 0 };
        with_account(device.index, |account| account.blocks.insert(memory.record.start, block));
        Ok(memory)
    }

    pub fn is_allocated(&self) -> bool {
        let is_held = |block: &Block| block.held.is_some();
        with_account(self.device.index, |account| account.blocks.get(&self.record.start).is_some_and(is_held))
    }

    /// It does nothing if an earlier launch left the memory allocated.
    pub fn allocate(self: Arc<Self>, stream: &Arc<Stream>) -> Result {
        let is_new = with_account(self.device.index, |account| {
            let block = account.blocks.get_mut(&self.record.start).ok_or(Error::InvalidValue)?;
            if block.held.is_some() {
                return Result::Ok(false);
            }
            let lease = self.device.memory.lease(self.record.size).ok_or(Error::OutOfMemory)?;
            block.held = Some((self.clone(), lease));
            account.used.add(self.record.size);
            Ok(true)
        })?;
        if is_new { self.when_reached(stream, Account::start_use) } else { Ok(()) }
    }

    /// The work that is queued in the stream may still use it.
    pub fn free(self: Arc<Self>, stream: &Arc<Stream>) -> Result {
        self.release()?;
        self.when_reached(stream, Account::end_use)
    }

    /// For a caller that has waited for all work.
    pub fn free_now(self: Arc<Self>) -> Result {
        self.release()?;
        with_account(self.device.index, |account| account.end_use(self.record));
        Ok(())
    }

    fn release(&self) -> Result {
        let held = with_account(self.device.index, |account| {
            let held = account.blocks.get_mut(&self.record.start)?.held.take()?;
            account.used.now -= self.record.size;
            Some(held)
        });
        require(held.is_some())
    }

    fn when_reached(self: Arc<Self>, stream: &Arc<Stream>, change: fn(&mut Account, Record)) -> Result {
        let work = Work::instant(move || with_account(self.device.index, |account| change(account, self.record)));
        platform()?.submit_anyway(stream, work);
        Ok(())
    }
}

impl Drop for GraphMemory {
    fn drop(&mut self) {
        // After a reset, the address may be another block's.
        let is_own = |block: &Block| block.allocation.record == self.record;
        with_account(self.device.index, |account| {
            if account.blocks.get(&self.record.start).is_some_and(is_own) {
                account.blocks.remove(&self.record.start);
                account.reserved.now -= account.spare.remove(&self.record.start).map_or(0, |_| self.record.size);
            }
        });
        SPACE.free(self.record.start, |found| *found == self.record);
    }
}

pub fn at(start: Address) -> Option<Arc<GraphMemory>> {
    ACCOUNTS.lock().values().find_map(|account| account.blocks.get(&start.0))?.memory.upgrade()
}

/// One step of a launch.
pub(crate) enum Change<'m> {
    Allocate(&'m GraphMemory),
    Free(&'m GraphMemory),
}

/// Whether every device has room for the most that these changes, in this order, hold at once.
pub(crate) fn has_room<'m>(changes: impl Iterator<Item = Change<'m>>) -> bool {
    let mut room: BTreeMap<usize, i128> = BTreeMap::new();
    for change in changes {
        let (memory, sign) = match change {
            Change::Allocate(memory) if memory.is_allocated() => continue,
            Change::Allocate(memory) => (memory, -1),
            Change::Free(memory) => (memory, 1),
        };
        let pages = memory.record.pages();
        let left = room.entry(memory.device.index).or_insert_with(|| memory.device.memory.available().into());
        *left += sign * i128::from(pages.end - pages.start);
        if *left < 0 {
            return false;
        }
    }
    true
}

/// Gives `work` the gauges of what the device's graphs have allocated, and of what has pages.
pub fn with_gauges<T>(device: &Device, work: impl FnOnce(&mut Gauge, &mut Gauge) -> T) -> T {
    with_account(device.index, |account| work(&mut account.used, &mut account.reserved))
}

/// Gives back the pages of all blocks that are not allocated.
pub fn trim(device: &Device) {
    with_account(device.index, |account| account.trim(u64::MAX));
}

pub(crate) fn reset(device: &Device) {
    let account = ACCOUNTS.lock().remove(&device.index);
    drop(account);
}
