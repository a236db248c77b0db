//! Pools, and allocation in the order of a stream. A pool keeps what is freed for the next request of the same size.

use super::error::{Error, Status};
use super::graph::Restricted;
use super::operation::Operation;
use super::{Access, Location, device_at, graph, memory, platform, require, stream};
use crate::handles::Handle;
use crate::pointers::{In, Out};
use crate::startup::SPACE;
use parking_lot::Mutex;
use rukh_device::{Device, Point, Stream, Work};
use rukh_memory::{Allocation, Kind};
use rukh_settings::Checks;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub const PINNED: c_int = 1;
const RELEASE_THRESHOLD: c_int = 4;
const RESERVED: c_int = 5;
const MOST_RESERVED: c_int = 6;
const USED: c_int = 7;
const MOST_USED: c_int = 8;

/// `hipMemPoolProps`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct PoolProperties {
    pub kind: c_int,
    pub handle_kinds: c_int,
    pub location: Location,
    windows: u64,
    /// 0 for no limit.
    most_bytes: u64,
    reserved: [u64; 7],
}

/// A number of bytes, and the most that it has been.
#[derive(Clone, Copy, Default)]
pub struct Gauge {
    pub now: u64,
    pub most: u64,
}

impl Gauge {
    pub fn add(&mut self, bytes: u64) {
        self.now += bytes;
        self.most = self.most.max(self.now);
    }
}

/// A freed block, and the point after which nothing uses it.
type Spare = (Arc<Allocation>, Option<Point>);

#[derive(Default)]
struct Pool {
    device: usize,
    most_bytes: u64,
    threshold: u64,
    /// The three rules of reuse that a program has turned off. Only the second is ever used.
    forbidden: [bool; 3],
    /// A bit for each device that may read its memory, and for each that may write it.
    access: [u64; 2],
    used: Gauge,
    reserved: Gauge,
    /// By size.
    spare: BTreeMap<u64, Vec<Spare>>,
    /// It lasts until all its memory is back.
    is_destroyed: bool,
}

struct Pools {
    all: BTreeMap<Handle, Pool>,
    /// For each device, its default pool and its current one.
    of_devices: BTreeMap<usize, [Handle; 2]>,
    /// The pool of each block by its address, and the block while it is in use.
    blocks: BTreeMap<u64, (Handle, Option<Arc<Allocation>>)>,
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

    fn of_device(&mut self, device: usize) -> &mut [Handle; 2] {
        let known = self.of_devices.get(&device).copied().unwrap_or_else(|| [self.create(device, 0); 2]);
        self.of_devices.entry(device).or_insert(known)
    }

    fn get(&mut self, handle: Handle) -> Result<&mut Pool, Error> {
        self.all.get_mut(&handle).filter(|pool| !pool.is_destroyed).ok_or(Error::InvalidValue)
    }

    /// Frees spare blocks that nothing uses, until each pool holds no more than `kept` says.
    fn trim(&mut self, kept: impl Fn(Handle, &Pool) -> u64) {
        for (&handle, pool) in &mut self.all {
            let kept = if pool.is_destroyed { 0 } else { kept(handle, pool) };
            if pool.reserved.now <= kept {
                continue;
            }
            pool.spare.retain(|&size, blocks| {
                blocks.retain(|(block, last_use)| {
                    let goes = pool.reserved.now > kept && last_use.as_ref().is_none_or(Point::is_reached);
                    if goes {
                        pool.reserved.now -= size;
                        self.blocks.remove(&block.record.start);
                        SPACE.free(block.record.start, |record| *record == block.record);
                    }
                    !goes
                });
                !blocks.is_empty()
            });
        }
        self.all.retain(|_, pool| !pool.is_destroyed || pool.reserved.now > 0);
    }

    fn reuse(&mut self, handle: Handle, size: u64, stream: &Stream) -> Result<Option<Arc<Allocation>>, Error> {
        let pool = self.get(handle)?;
        let is_ready = |point: &Point| point.is_in(stream) || !pool.forbidden[1] && point.is_reached();
        // A block that is used again would hide a stale pointer, and seem to have been written.
        let is_checked = Checks::chosen().memory || Checks::chosen().uninit;
        let Some(blocks) = pool.spare.get_mut(&size).filter(|_| !is_checked) else { return Ok(None) };
        let found = blocks.iter().rposition(|(_, last_use)| last_use.as_ref().is_none_or(is_ready));
        let block = found.map(|at| blocks.remove(at).0);
        pool.reserved.now -= block.as_ref().map_or(0, |_| size);
        Ok(block)
    }
}

/// When the host has waited for a stream, pools give back what is above their thresholds.
pub fn release_spare() {
    if IS_IN_USE.load(Relaxed) {
        POOLS.lock().trim(|_, pool| pool.threshold);
    }
}

/// For when memory has run out. It waits for what is still to be freed.
pub fn release_all_spare() {
    let pools = POOLS.lock();
    let pending: Vec<_> =
        pools.all.values().flat_map(|pool| pool.spare.values().flatten()).filter_map(|block| block.1.clone()).collect();
    drop(pools);
    pending.iter().for_each(|point| _ = platform().map(|platform| platform.wait(point)));
    POOLS.lock().trim(|_, _| 0);
}

pub fn reset(device: &Device) {
    let Pools { all, of_devices, blocks } = &mut *POOLS.lock();
    all.retain(|_, pool| pool.device != device.index);
    of_devices.remove(&device.index);
    blocks.retain(|_, (pool, _)| all.contains_key(pool));
}

/// Null for memory that is no pool's.
pub fn owner(start: u64) -> Handle {
    POOLS.lock().blocks.get(&start).map_or(Handle::NULL, |block| block.0)
}

/// `None` for memory that is no pool's.
pub fn give_back(start: u64, last_use: Option<Point>) -> Option<Status> {
    let pools = &mut *IS_IN_USE.load(Relaxed).then(|| POOLS.lock())?;
    let (handle, block) = pools.blocks.get_mut(&start)?;
    let Some((pool, block)) = pools.all.get_mut(handle).zip(block.take()) else {
        return Some(Err(Error::InvalidValue));
    };
    let is_unused = last_use.is_none();
    block.note_freed();
    pool.used.now -= block.record.size;
    pool.spare.entry(block.record.size).or_default().push((block, last_use));
    if is_unused {
        pools.trim(|_, pool| pool.threshold);
    }
    Some(Ok(()))
}

fn grant(block: &Allocation, [readers, writers]: [u64; 2]) {
    block.set_guests(readers);
    block.protect(if readers == writers { Vec::new() } else { vec![(block.record.pages(), writers)] });
}

/// Without a pool, from the current one of the stream's device.
fn allocate(pointer: &Out<u64>, size: u64, pool: Option<Handle>, stream: Handle) -> Status {
    pointer.set(0)?;
    let (stream, mut pools) = (stream::find(stream)?, POOLS.lock());
    let handle = pool.unwrap_or_else(|| pools.of_device(stream.device.index)[1]);
    let Pool { device, most_bytes, used, access, .. } = *pools.get(handle)?;
    drop(pools);
    if size == 0 {
        return Ok(());
    }
    if graph::is_capturing(&stream)? {
        return Ok(pointer.set(graph::capture_allocation(&stream, size, device, access[0])?)?);
    }
    (most_bytes == 0 || used.now.saturating_add(size) <= most_bytes).then_some(()).ok_or(Error::OutOfMemory)?;
    let reused = POOLS.lock().reuse(handle, size, &stream)?;
    let block = reused.map_or_else(
        || {
            release_spare();
            memory::obtain(size, Kind::Device, device, 0, &device_at(device as c_int)?.memory)
        },
        Ok,
    )?;
    let (start, mut pools) = (memory::hand_out(&block), POOLS.lock());
    let pool = pools.get(handle).inspect_err(|_| _ = SPACE.free(start, |_| true))?;
    grant(&block, pool.access);
    pool.used.add(size);
    pool.reserved.add(size);
    pools.blocks.insert(start, (handle, Some(block)));
    Ok(pointer.set(start)?)
}

export!(
    fn hipMallocAsync(pointer: Out<u64>, size: u64, stream: Handle) -> Status {
        allocate(&pointer, size, None, stream)
    }

    fn hipMallocFromPoolAsync(pointer: Out<u64>, size: u64, pool: Handle, stream: Handle) -> Status {
        allocate(&pointer, size, Some(pool), stream)
    }

    #[by_version]
    fn hipFreeAsync(pointer: u64, stream: Handle) -> Status {
        let (platform, stream) = (platform()?, stream::find(stream)?);
        if pointer == 0 {
            return require(super::version::major() >= 7);
        }
        if let Some(memory) = graph::memory_at(pointer) {
            return Operation::Free(memory).enqueue(&stream);
        }
        let record = memory::record_to_free(pointer)?;
        require(record.kind == Kind::Device && !graph::is_capturing(&stream)?)?;
        SPACE.find(pointer).inspect(|allocation| allocation.note_freed());
        let is_pooled = owner(pointer) != Handle::NULL;
        let stays = is_pooled && !Checks::chosen().memory;
        let freed =
            platform.submit(&stream, Work::instant(move || _ = !stays && SPACE.free(pointer, |it| *it == record)))?;
        if is_pooled { give_back(pointer, Some(freed)).unwrap_or(Err(Error::InvalidValue)) } else { Ok(()) }
    }

    fn hipDeviceGetDefaultMemPool(pool: Out<Handle>, device: c_int) -> Status {
        let device = device_at(device)?.index;
        Ok(pool.set(POOLS.lock().of_device(device)[0])?)
    }

    fn hipDeviceGetMemPool(pool: Out<Handle>, device: c_int) -> Status {
        let device = device_at(device)?.index;
        Ok(pool.set(POOLS.lock().of_device(device)[1])?)
    }

    fn hipDeviceSetMemPool(device: c_int, pool: Handle) -> Status {
        Restricted::SinceVersion7.check()?;
        let (device, mut pools) = (device_at(device)?.index, POOLS.lock());
        (pools.get(pool)?.device == device).then(|| pools.of_device(device)[1] = pool).ok_or(Error::InvalidDevice)
    }

    fn hipMemPoolCreate(pool: Out<Handle>, properties: In<PoolProperties>) -> Status {
        Restricted::SinceVersion7.check()?;
        let PoolProperties { kind, handle_kinds, location, most_bytes, .. } = properties.at(0)?;
        require(kind == PINNED && !pool.is_null() && matches!(handle_kinds, 0 | 1))?;
        let device = location.device().map_err(|_| Error::InvalidValue)?.index;
        Ok(pool.set(POOLS.lock().create(device, most_bytes))?)
    }

    fn hipMemPoolDestroy(pool: Handle) -> Status {
        Restricted::SinceVersion7.check()?;
        let pools = &mut *POOLS.lock();
        let device = pools.get(pool)?.device;
        let [default, current] = pools.of_device(device);
        require(pool != *default)?;
        *current = if *current == pool { *default } else { *current };
        pools.get(pool)?.is_destroyed = true;
        pools.trim(|_, _| u64::MAX);
        Ok(())
    }

    fn hipMemPoolTrimTo(pool: Handle, kept: u64) -> Status {
        let pools = &mut *POOLS.lock();
        pools.get(pool)?;
        pools.trim(|handle, _| if handle == pool { kept } else { u64::MAX });
        Ok(())
    }

    fn hipMemPoolGetAttribute(pool: Handle, attribute: c_int, value: Out<u64>) -> Status {
        let mut pools = POOLS.lock();
        let pool = pools.get(pool)?;
        Ok(match attribute {
            1..=3 => value.cast().set(c_int::from(!pool.forbidden[attribute as usize - 1])),
            RELEASE_THRESHOLD => value.set(pool.threshold),
            RESERVED => value.set(pool.reserved.now),
            MOST_RESERVED => value.set(pool.reserved.most),
            USED => value.set(pool.used.now),
            MOST_USED => value.set(pool.used.most),
            _ => return Err(Error::InvalidValue),
        }?)
    }

    fn hipMemPoolSetAttribute(pool: Handle, attribute: c_int, value: In<u64>) -> Status {
        let mut pools = POOLS.lock();
        let pool = pools.get(pool)?;
        match attribute {
            1..=3 => pool.forbidden[attribute as usize - 1] = value.cast::<c_int>().at(0)? == 0,
            RELEASE_THRESHOLD => pool.threshold = value.at(0)?,
            MOST_RESERVED if value.at(0)? == 0 => pool.reserved.most = 0,
            MOST_USED if value.at(0)? == 0 => pool.used.most = 0,
            _ => return Err(Error::InvalidValue),
        }
        Ok(())
    }

    fn hipMemPoolSetAccess(handle: Handle, list: In<Access>, count: usize) -> Status {
        require(count <= platform()?.devices.len())?;
        let list = list.to_vec(count)?.into_iter().map(Access::check).collect::<Result<Vec<_>, _>>()?;
        let pools = &mut *POOLS.lock();
        let pool = pools.get(handle)?;
        list.iter()
            .all(|&(device, [reads, _])| reads || device != pool.device)
            .then_some(())
            .ok_or(Error::InvalidDevice)?;
        for (device, allowed) in list {
            pool.access = [0, 1].map(|at| pool.access[at] & !(1 << device) | u64::from(allowed[at]) << device);
        }
        let access = pool.access;
        let blocks = pools.blocks.values().filter(|block| block.0 == handle).flat_map(|block| &block.1);
        blocks.for_each(|block| grant(block, access));
        Ok(())
    }

    fn hipMemPoolGetAccess(flags: Out<c_int>, pool: Handle, location: In<Location>) -> Status {
        let device = location.at(0)?.device().map_err(|_| Error::InvalidValue)?.index;
        Ok(flags.set(Access::flags(device, POOLS.lock().get(pool)?.access) as c_int)?)
    }
);
