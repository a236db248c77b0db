//! Pools, and allocation in the order of a stream. A pool keeps what is freed for the next request of the same size.

use super::allocate::{hand_out, obtain};
use super::sharing::{self, Exported};
use super::{Gauge, Permission};
use crate::error::{require, require_or};
use crate::process::{SPACE, device_at, platform};
use crate::{Address, Error, Handle, Result};
use parking_lot::Mutex;
use rukh_device::{Device, Point, Stream, Work};
use rukh_memory::{Allocation, MemoryKind, Record, SharedFile};
use rukh_settings::Checks;
use std::collections::BTreeMap;
use std::os::fd::{IntoRawFd, RawFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// A block that has been freed.
struct Spare {
    allocation: Arc<Allocation>,
    /// The point after which nothing uses it.
    last_use: Option<Point>,
}

/// What a program can read of a pool, and in part set.
#[derive(Clone, Copy, Default)]
pub struct Attributes {
    /// How much it keeps when the host waits for a stream.
    pub release_threshold: u64,
    /// The three rules of reuse that the program has turned off. Only the second, on idle blocks, has an effect.
    pub forbidden_reuse: [bool; 3],
    pub used: Gauge,
    pub reserved: Gauge,
}

#[derive(Default)]
struct Pool {
    device: usize,
    /// 0 for no limit.
    most_bytes: u64,
    attributes: Attributes,
    can_export: bool,
    /// A bit for each device that may read its memory, and for each that may write it.
    access: [u64; 2],
    /// By size.
    spare: BTreeMap<u64, Vec<Spare>>,
    /// It lasts until all its memory is back.
    is_destroyed: bool,
}

/// The two pools that a device names.
#[derive(Clone, Copy)]
pub struct DevicePools {
    pub default: Handle,
    pub current: Handle,
}

struct Block {
    pool: Handle,
    /// `None` while it is spare.
    in_use: Option<Arc<Allocation>>,
}

struct Pools {
    all: BTreeMap<Handle, Pool>,
    of_devices: BTreeMap<usize, DevicePools>,
    /// By address.
    blocks: BTreeMap<u64, Block>,
}

static POOLS: Mutex<Pools> =
    Mutex::new(Pools { all: BTreeMap::new(), of_devices: BTreeMap::new(), blocks: BTreeMap::new() });
/// Spares a program without pools the lock.
static IS_IN_USE: AtomicBool = AtomicBool::new(false);

impl Pools {
    fn create(&mut self, device: usize, most_bytes: u64) -> Handle {
        let handle = Handle::unique();
        self.all.insert(handle, Pool { device, most_bytes, access: [1 << device; 2], ..Pool::default() });
        IS_IN_USE.store(true, Relaxed);
        handle
    }

    fn of_device(&mut self, device: usize) -> &mut DevicePools {
        let known = self.of_devices.get(&device).copied().unwrap_or_else(|| {
            let default = self.create(device, 0);
            DevicePools { default, current: default }
        });
        self.of_devices.entry(device).or_insert(known)
    }

    fn get(&mut self, handle: Handle) -> Result<&mut Pool> {
        self.all.get_mut(&handle).filter(|pool| !pool.is_destroyed).ok_or(Error::InvalidValue)
    }

    /// Frees spare blocks that nothing uses, until each pool holds no more than `kept` says.
    fn trim(&mut self, kept: impl Fn(Handle, &Pool) -> u64) {
        for (&handle, pool) in &mut self.all {
            let kept = if pool.is_destroyed { 0 } else { kept(handle, pool) };
            let reserved = &mut pool.attributes.reserved.now;
            if *reserved <= kept {
                continue;
            }
            pool.spare.retain(|&size, blocks| {
                blocks.retain(|Spare { allocation, last_use }| {
                    let goes = *reserved > kept && last_use.as_ref().is_none_or(Point::is_reached);
                    if goes {
                        *reserved -= size;
                        self.blocks.remove(&allocation.record.start);
                        SPACE.free(allocation.record.start, |record| *record == allocation.record);
                    }
                    !goes
                });
                !blocks.is_empty()
            });
        }
        self.all.retain(|_, pool| !pool.is_destroyed || pool.attributes.reserved.now > 0);
    }

    fn trim_to_thresholds(&mut self) {
        self.trim(|_, pool| pool.attributes.release_threshold);
    }
}

impl Pool {
    /// Takes a spare block that work in this stream can use at once.
    fn reuse(&mut self, size: u64, stream: &Stream) -> Option<Arc<Allocation>> {
        // A block that is used again would hide a stale pointer, and seem to have been written.
        if Checks::chosen().memory || Checks::chosen().observe() {
            return None;
        }
        let takes_idle_blocks = !self.attributes.forbidden_reuse[1];
        let is_ready = |point: &Point| point.is_in(stream) || takes_idle_blocks && point.is_reached();
        let blocks = self.spare.get_mut(&size)?;
        let found = blocks.iter().rposition(|spare| spare.last_use.as_ref().is_none_or(is_ready))?;
        self.attributes.reserved.now -= size;
        Some(blocks.remove(found).allocation)
    }
}

fn grant(block: &Allocation, [readers, writers]: [u64; 2]) {
    block.set_guests(readers);
    block.protect(if readers == writers { Vec::new() } else { vec![(block.record.pages(), writers)] });
}

/// `most_bytes` is 0 for no limit.
pub fn create(device: &Device, most_bytes: u64, can_export: bool) -> Handle {
    let pools = &mut *POOLS.lock();
    let handle = pools.create(device.index, most_bytes);
    pools.all.entry(handle).and_modify(|pool| pool.can_export = can_export);
    handle
}

/// Gives a descriptor that is the program's to close. It is only a pass: each block is [shared](sharing) by itself.
pub fn export(handle: Handle) -> Result<RawFd> {
    require(POOLS.lock().get(handle)?.can_export)?;
    let pass = SharedFile::create(0).and_then(|pass| pass.export());
    Ok(pass.map_err(|error| sharing::refused("a pool", error))?.into_raw_fd())
}

pub fn import(descriptor: RawFd, device: &Device) -> Result<Handle> {
    require(SharedFile::import(descriptor).is_ok_and(|pass| pass.size == 0))?;
    Ok(create(device, 0, true))
}

/// A block of another process's pool. It is freed like any other memory.
pub fn import_block(handle: Handle, exported: Exported) -> Result<Address> {
    let (device, readers) = reach(handle)?;
    let address = sharing::attach(exported, device_at(device)?)?;
    SPACE.find(address.0).inspect(|block| block.set_guests(readers));
    Ok(address)
}

/// A device's default pool cannot be destroyed.
pub fn destroy(handle: Handle) -> Result {
    let pools = &mut *POOLS.lock();
    let device = pools.get(handle)?.device;
    let named = pools.of_device(device);
    require(handle != named.default)?;
    if named.current == handle {
        named.current = named.default;
    }
    pools.get(handle)?.is_destroyed = true;
    pools.trim(|_, _| u64::MAX);
    Ok(())
}

pub fn of_device(device: &Device) -> DevicePools {
    *POOLS.lock().of_device(device.index)
}

pub fn make_current(device: &Device, handle: Handle) -> Result {
    let pools = &mut *POOLS.lock();
    require_or(pools.get(handle)?.device == device.index, Error::InvalidDevice)?;
    pools.of_device(device.index).current = handle;
    Ok(())
}

pub fn with_attributes<T>(handle: Handle, work: impl FnOnce(&mut Attributes) -> T) -> Result<T> {
    Ok(work(&mut POOLS.lock().get(handle)?.attributes))
}

pub fn trim_to(handle: Handle, kept: u64) -> Result {
    let pools = &mut *POOLS.lock();
    pools.get(handle)?;
    pools.trim(|other, _| if other == handle { kept } else { u64::MAX });
    Ok(())
}

/// The pool's own device cannot be shut out.
pub fn set_access(handle: Handle, list: &[(usize, Permission)]) -> Result {
    let pools = &mut *POOLS.lock();
    let pool = pools.get(handle)?;
    require_or(!list.contains(&(pool.device, Permission::None)), Error::InvalidDevice)?;
    for &(device, permission) in list {
        for (devices, is_allowed) in pool.access.iter_mut().zip(permission.allows()) {
            *devices = *devices & !(1 << device) | u64::from(is_allowed) << device;
        }
    }
    let access = pool.access;
    let blocks = pools.blocks.values().filter(|block| block.pool == handle).flat_map(|block| &block.in_use);
    blocks.for_each(|block| grant(block, access));
    Ok(())
}

pub fn access(handle: Handle, device: &Device) -> Result<Permission> {
    Ok(Permission::of(device.index, POOLS.lock().get(handle)?.access))
}

/// The pool's device, and a bit for each device that may read its memory.
pub(crate) fn reach(handle: Handle) -> Result<(usize, u64)> {
    POOLS.lock().get(handle).map(|pool| (pool.device, pool.access[0]))
}

/// When the host has waited for a stream, pools give back what is above their thresholds.
pub(crate) fn release_spare() {
    if IS_IN_USE.load(Relaxed) {
        POOLS.lock().trim_to_thresholds();
    }
}

/// For when memory has run out. It waits for what is still to be freed.
pub fn release_all_spare() {
    let pools = POOLS.lock();
    let spare = pools.all.values().flat_map(|pool| pool.spare.values().flatten());
    let pending: Vec<_> = spare.filter_map(|spare| spare.last_use.clone()).collect();
    drop(pools);
    pending.iter().for_each(|point| _ = platform().map(|platform| platform.wait(point)));
    POOLS.lock().trim(|_, _| 0);
}

pub(crate) fn reset(device: &Device) {
    let Pools { all, of_devices, blocks } = &mut *POOLS.lock();
    all.retain(|_, pool| pool.device != device.index);
    of_devices.remove(&device.index);
    blocks.retain(|_, block| all.contains_key(&block.pool));
}

/// `None` for memory that is no pool's.
pub fn owner(start: Address) -> Option<Handle> {
    IS_IN_USE.load(Relaxed).then(|| Some(POOLS.lock().blocks.get(&start.0)?.pool))?
}

pub(super) fn give_back(start: Address, last_use: Option<Point>) -> Result {
    let pools = &mut *POOLS.lock();
    let block = pools.blocks.get_mut(&start.0).ok_or(Error::InvalidValue)?;
    let allocation = block.in_use.take().ok_or(Error::InvalidValue)?;
    let pool = pools.all.get_mut(&block.pool).ok_or(Error::InvalidValue)?;
    let is_unused = last_use.is_none();
    let size = allocation.record.size;
    allocation.note_freed();
    pool.attributes.used.now -= size;
    pool.spare.entry(size).or_default().push(Spare { allocation, last_use });
    if is_unused {
        pools.trim_to_thresholds();
    }
    Ok(())
}

/// The memory can be used by the work that is queued in the stream from now on.
pub(crate) fn allocate(handle: Handle, size: u64, stream: &Stream) -> Result<Address> {
    let mut pools = POOLS.lock();
    let pool = pools.get(handle)?;
    let device = pool.device;
    let is_within_limit = pool.most_bytes == 0 || pool.attributes.used.now.saturating_add(size) <= pool.most_bytes;
    require_or(is_within_limit, Error::OutOfMemory)?;
    let reused = pool.reuse(size, stream);
    drop(pools);
    let block = match reused {
        Some(block) => block,
        None => {
            release_spare();
            obtain(size, MemoryKind::Device, device, 0, &device_at(device)?.memory)?
        }
    };
    let start = hand_out(&block);
    let mut pools = POOLS.lock();
    // Another thread may have destroyed the pool meanwhile.
    let pool = pools.get(handle).inspect_err(|_| _ = SPACE.free(start.0, |_| true))?;
    grant(&block, pool.access);
    pool.attributes.used.add(size);
    pool.attributes.reserved.add(size);
    pools.blocks.insert(start.0, Block { pool: handle, in_use: Some(block) });
    Ok(start)
}

/// Frees device memory, of a pool or not, once the work that is queued in the stream is done.
pub(crate) fn free(record: Record, stream: &Arc<Stream>) -> Result {
    let start = Address(record.start);
    SPACE.find(record.start).inspect(|allocation| allocation.note_freed());
    let is_pooled = owner(start).is_some();
    let unmap = move || {
        if !is_pooled {
            SPACE.free(record.start, |found| *found == record);
        } else if let Some(block) = SPACE.find(record.start).filter(|found| found.record == record) {
            // With the check, a stale pointer must fault although the pool keeps the block.
            block.set_withdrawn(Checks::chosen().memory);
        }
    };
    let freed = platform()?.submit(stream, Work::freeing(record.start..record.end(), unmap))?;
    if is_pooled { give_back(start, Some(freed)) } else { Ok(()) }
}
