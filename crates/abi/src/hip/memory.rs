//! Allocating, freeing and asking about memory.

use super::error::{Error, Status};
use super::{current_device, platform, require};
use crate::pointers::Out;
use crate::startup::SPACE;
use rukh_memory::{Bytes, Kind, PAGE, Record};
use std::ffi::{c_int, c_uint};

const PITCH_ALIGNMENT: u64 = 256;
const HOST_COHERENT: c_uint = 0x4000_0000;
const HOST_NON_COHERENT: c_uint = 0x8000_0000;
/// The most that a pointer of the program can be.
const ADDRESS_LIMIT: u64 = 1 << 56;

/// A range of an allocation, or else of the program's own memory. One that leaves its allocation is refused.
pub fn resolve(address: u64, length: usize) -> Result<Bytes, Error> {
    require(address >= PAGE && address.saturating_add(length as u64) < ADDRESS_LIMIT)?;
    match SPACE.find(address) {
        Some(allocation) if allocation.record.kind != Kind::Registered => {
            Bytes::within(allocation, address, length).ok_or(Error::InvalidValue)
        }
        None if SPACE.is_freed(address) => Err(Error::InvalidValue),
        // SAFETY: the program vouches for its own memory, and a copy that uses it is over before the call returns.
        found => Ok(found
            .and_then(|registered| Bytes::within(registered, address, length))
            .unwrap_or(unsafe { Bytes::of_program(address, length) })),
    }
}

fn record_of(address: u64) -> Result<Record, Error> {
    platform()?;
    let record = SPACE.find(address).map(|allocation| allocation.record);
    record.filter(|record| (record.start..record.end()).contains(&address)).ok_or(Error::InvalidValue)
}

fn host_record_of(address: u64) -> Result<Record, Error> {
    record_of(address).and_then(|record| require(!record.is_on_device()).map(|()| record))
}

fn allocate(pointer: &Out<u64>, size: u64, kind: Kind, flags: c_uint) -> Status {
    let (platform, device) = (platform()?, current_device()?);
    pointer.set(0)?;
    if size > 0 {
        let budget = if kind == Kind::Device { &device.memory } else { &platform.host_memory };
        pointer.set(
            SPACE.allocate(size, kind, device.index, flags, budget).map_err(|_| Error::OutOfMemory)?.record.start,
        )?;
    }
    Ok(())
}

fn allocate_pinned(pointer: &Out<u64>, size: u64, flags: c_uint) -> Status {
    require(flags & (HOST_COHERENT | HOST_NON_COHERENT) != HOST_COHERENT | HOST_NON_COHERENT)?;
    allocate(pointer, size, Kind::Pinned, flags)
}

fn allocate_rows(pointer: &Out<u64>, pitch: &Out<u64>, width: u64, height: u64) -> Status {
    let row = width.checked_next_multiple_of(PITCH_ALIGNMENT).ok_or(Error::OutOfMemory)?;
    pitch.set(row)?;
    allocate(pointer, row.checked_mul(height).ok_or(Error::OutOfMemory)?, Kind::Device, 0)
}

/// Waits first for the work that may use the memory. That frees it even if the work failed.
fn release(address: u64, accept: impl Fn(Kind) -> bool) -> Status {
    let platform = platform()?;
    if address == 0 {
        return Ok(());
    }
    let record = record_of(address)
        .ok()
        .filter(|record| record.start == address && accept(record.kind))
        .ok_or(Error::InvalidValue)?;
    let owner = platform.devices.get(record.device).ok_or(Error::InvalidValue)?;
    let users = platform.devices.iter().filter(|device| !record.is_on_device() || device.index == owner.index);
    users.for_each(|device| _ = platform.synchronize(device));
    require(SPACE.free(address, |found| *found == record))?;
    Ok(owner.status()?)
}

fn free(address: u64) -> Status {
    release(address, |kind| matches!(kind, Kind::Device | Kind::Pinned | Kind::Managed))
}

#[repr(C)]
struct PointerAttributes {
    is_device_memory: c_int,
    device: c_int,
    on_device: u64,
    on_host: u64,
    is_managed: c_int,
    flags: c_uint,
}

export!(
    fn hipMalloc(pointer: Out<u64>, size: u64) -> Status {
        allocate(&pointer, size, Kind::Device, 0)
    }

    fn hipExtMallocWithFlags(pointer: Out<u64>, size: u64, flags: c_uint) -> Status {
        require(flags <= 2)?;
        allocate(&pointer, size, Kind::Device, flags)
    }

    fn hipMallocPitch(pointer: Out<u64>, pitch: Out<u64>, width: u64, height: u64) -> Status {
        allocate_rows(&pointer, &pitch, width, height)
    }

    fn hipMemAllocPitch(pointer: Out<u64>, pitch: Out<u64>, width: u64, height: u64) -> Status {
        allocate_rows(&pointer, &pitch, width, height)
    }

    fn hipMallocManaged(pointer: Out<u64>, size: u64, flags: c_uint) -> Status {
        require(size > 0 && matches!(flags, 1 | 2))?;
        allocate(&pointer, size, Kind::Managed, flags)
    }

    fn hipHostMalloc(pointer: Out<u64>, size: u64, flags: c_uint) -> Status {
        allocate_pinned(&pointer, size, flags)
    }

    fn hipHostAlloc(pointer: Out<u64>, size: u64, flags: c_uint) -> Status {
        allocate_pinned(&pointer, size, flags)
    }

    fn hipMallocHost(pointer: Out<u64>, size: u64) -> Status {
        allocate_pinned(&pointer, size, 0)
    }

    fn hipMemAllocHost(pointer: Out<u64>, size: u64) -> Status {
        allocate_pinned(&pointer, size, 0)
    }

    fn hipFree(pointer: u64) -> Status {
        free(pointer)
    }

    fn hipHostFree(pointer: u64) -> Status {
        free(pointer)
    }

    fn hipFreeHost(pointer: u64) -> Status {
        free(pointer)
    }

    fn hipHostRegister(pointer: u64, size: u64, flags: c_uint) -> Status {
        let device = current_device()?;
        require(pointer != 0 && size > 0 && crate::host::is_writable(pointer, size))?;
        // SAFETY: the range is writable now, and the program must unregister it before it lets it go.
        unsafe { SPACE.register(pointer, size, device.index, flags) }
            .then_some(())
            .ok_or(Error::HostMemoryAlreadyRegistered)
    }

    fn hipHostUnregister(pointer: u64) -> Status {
        require(pointer != 0)?;
        release(pointer, |kind| kind == Kind::Registered)
            .map_err(|error| if error == Error::InvalidValue { Error::HostMemoryNotRegistered } else { error })
    }

    fn hipHostGetDevicePointer(on_device: Out<u64>, on_host: u64, flags: c_uint) -> Status {
        require(flags == 0)?;
        host_record_of(on_host)?;
        Ok(on_device.set(on_host)?)
    }

    fn hipHostGetFlags(flags: Out<c_uint>, pointer: u64) -> Status {
        Ok(flags.set(host_record_of(pointer)?.flags)?)
    }

    /// Managed memory is the host's, and never has to move.
    fn hipMemPrefetchAsync(pointer: u64, size: usize) -> Status {
        require(resolve(pointer, size)?.allocation().is_some())
    }

    fn hipMemAdvise(pointer: u64, size: usize) -> Status {
        require(resolve(pointer, size)?.allocation().is_some())
    }

    fn hipMemGetInfo(free: Out<u64>, total: Out<u64>) -> Status {
        let memory = &current_device()?.memory;
        free.offer(memory.available());
        total.offer(memory.total);
        Ok(())
    }

    fn hipMemGetAddressRange(start: Out<u64>, size: Out<u64>, pointer: u64) -> Status {
        let record = record_of(pointer).map_err(|_| Error::NotFound)?;
        start.offer(record.start);
        size.offer(record.size);
        Ok(())
    }

    fn hipMemPtrGetInfo(pointer: u64, size: Out<u64>) -> Status {
        Ok(size.set(record_of(pointer)?.size)?)
    }

    fn hipPointerGetAttributes(attributes: Out<PointerAttributes>, pointer: u64) -> Status {
        let record = record_of(pointer)?;
        Ok(attributes.set(PointerAttributes {
            is_device_memory: record.is_on_device().into(),
            device: c_int::try_from(record.device).unwrap_or(0),
            on_device: pointer,
            on_host: if record.is_on_device() { 0 } else { pointer },
            is_managed: (record.kind == Kind::Managed).into(),
            flags: record.flags,
        })?)
    }
);
