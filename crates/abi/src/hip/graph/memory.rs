//! Memory that a graph allocates. Its address is fixed with its node, so it is taken then, and kept while it may be used.

use super::capture::capture;
use crate::hip::error::{Error, Status};
use crate::hip::operation::Operation;
use crate::hip::pool::Gauge;
use crate::hip::{device_at, memory, platform, require};
use crate::pointers::{In, Out};
use crate::startup::SPACE;
use parking_lot::Mutex;
use rukh_device::{Device, Stream, Work};
use rukh_memory::{Kind, Record};
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::{Arc, Weak};

pub struct GraphMemory {
    pub record: Record,
    pub guests: u64,
}

struct Registry {
    /// By address. One that a launch has allocated is held until it is freed, even if its graph goes.
    all: BTreeMap<u64, (Weak<GraphMemory>, Option<Arc<GraphMemory>>)>,
    /// For each device, what is allocated and what is set aside.
    gauges: BTreeMap<usize, [Gauge; 2]>,
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry { all: BTreeMap::new(), gauges: BTreeMap::new() });

impl GraphMemory {
    pub fn new(size: u64, device: &Device, guests: u64) -> Result<Arc<Self>, Error> {
        require(size > 0)?;
        let allocation = memory::obtain(size, Kind::Device, device.index, 0, &device.memory)?;
        allocation.set_guests(guests);
        let (memory, mut registry) = (Arc::new(Self { record: allocation.record, guests }), REGISTRY.lock());
        registry.all.insert(memory.record.start, (Arc::downgrade(&memory), None));
        registry.gauges.entry(device.index).or_default()[1].add(size);
        Ok(memory)
    }

    pub fn is_allocated(&self) -> bool {
        REGISTRY.lock().all.get(&self.record.start).is_some_and(|known| known.1.is_some())
    }

    pub fn allocate(self: &Arc<Self>) -> Status {
        let Registry { all, gauges } = &mut *REGISTRY.lock();
        let (_, held) = all.get_mut(&self.record.start).ok_or(Error::InvalidValue)?;
        if held.replace(self.clone()).is_none() {
            gauges.entry(self.record.device).or_default()[0].add(self.record.size);
        }
        Ok(())
    }

    pub fn free(self: &Arc<Self>) -> Status {
        let Registry { all, gauges } = &mut *REGISTRY.lock();
        all.get_mut(&self.record.start).and_then(|known| known.1.take()).ok_or(Error::InvalidValue)?;
        gauges.entry(self.record.device).or_default()[0].now -= self.record.size;
        Ok(())
    }

    /// For `hipFreeAsync`. The work that is queued may still use it.
    pub fn free_in(self: Arc<Self>, stream: &Arc<Stream>) -> Status {
        Operation::Free(self.clone()).enqueue(stream)?;
        if !super::is_capturing(stream)? {
            platform()?.submit_anyway(stream, Work::instant(move || drop(self)));
        }
        Ok(())
    }
}

impl Drop for GraphMemory {
    fn drop(&mut self) {
        let Registry { all, gauges } = &mut *REGISTRY.lock();
        if SPACE.free(self.record.start, |found| *found == self.record) {
            all.remove(&self.record.start);
            gauges
                .entry(self.record.device)
                .and_modify(|[_, reserved]| reserved.now = reserved.now.saturating_sub(self.record.size));
        }
    }
}

pub fn memory_at(start: u64) -> Option<Arc<GraphMemory>> {
    REGISTRY.lock().all.get(&start)?.0.upgrade()
}

pub fn capture_allocation(stream: &Stream, size: u64, device: usize, guests: u64) -> Result<u64, Error> {
    let memory = GraphMemory::new(size, device_at(device as c_int)?, guests)?;
    let start = memory.record.start;
    capture(stream, Operation::Allocate(memory)).map(|()| start)
}

pub fn reset(device: &Device) {
    // Dropping one takes the lock.
    let all: Vec<_> = REGISTRY.lock().all.values().filter_map(|known| known.0.upgrade()).collect();
    let mut registry = REGISTRY.lock();
    all.iter()
        .filter(|memory| memory.record.device == device.index)
        .for_each(|memory| drop(registry.all.remove(&memory.record.start)));
    registry.gauges.remove(&device.index);
    drop(registry);
}

export!(
    fn hipDeviceGetGraphMemAttribute(device: c_int, attribute: c_int, value: Out<u64>) -> Status {
        let device = device_at(device)?.index;
        let [used, reserved] = REGISTRY.lock().gauges.get(&device).copied().unwrap_or_default();
        Ok(value.set(
            *[used.now, used.most, reserved.now, reserved.most].get(attribute as usize).ok_or(Error::InvalidValue)?,
        )?)
    }

    /// Only the highest marks can be set, to 0.
    fn hipDeviceSetGraphMemAttribute(device: c_int, attribute: c_int, value: In<u64>) -> Status {
        let device = device_at(device)?.index;
        require(matches!(attribute, 1 | 3) && value.at(0)? == 0)?;
        REGISTRY.lock().gauges.entry(device).or_default()[attribute as usize / 2].most = 0;
        Ok(())
    }

    /// Nothing is kept that no graph can use.
    fn hipDeviceGraphMemTrim(device: c_int) -> Status {
        device_at(device).map(drop)
    }
);
