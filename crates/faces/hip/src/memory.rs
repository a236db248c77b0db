//! Allocating, registering and freeing memory.

use crate::copy::{PitchedPointer, Size3D};
use crate::error::{Error, Face, Status, require, require_or};
use rukh_ffi::{Out, export};
use rukh_memory::{MemoryKind, Record};
use rukh_runtime::code::binary;
use rukh_runtime::graph::Restricted;
use rukh_runtime::process::current_device;
use rukh_runtime::{Address, memory, release};
use std::ffi::c_uint;

const PITCH_ALIGNMENT: u64 = 256;
const HOST_COHERENT: c_uint = 0x4000_0000;
pub const HOST_NON_COHERENT: c_uint = 0x8000_0000;

fn host_record_of(address: Address) -> Result<Record, Error> {
    let record = address.record()?;
    require(!record.is_on_device())?;
    Ok(record)
}

fn allocate_to(pointer: &Out<Address>, size: u64, kind: MemoryKind, flags: c_uint) -> Status {
    pointer.set(Address::NULL)?;
    Restricted::Allocation.check()?;
    Ok(pointer.set(memory::allocate(size, kind, flags)?)?)
}

/// For the calls that a capture allowed before version 7.
fn allocate_special_to(pointer: &Out<Address>, size: u64, kind: MemoryKind, flags: c_uint) -> Status {
    pointer.set(Address::NULL)?;
    Restricted::SinceVersion7.check()?;
    Ok(pointer.set(memory::allocate(size, kind, flags)?)?)
}

/// Gives the address and the pitch.
fn allocate_rows(width: u64, rows: u64) -> Result<(Address, u64), Error> {
    let pitch = width.checked_next_multiple_of(PITCH_ALIGNMENT).ok_or(Error::OutOfMemory)?;
    Restricted::Allocation.check()?;
    Ok((memory::allocate(pitch.saturating_mul(rows), MemoryKind::Device, 0)?, pitch))
}

export!(
    fn hipMalloc(pointer: Out<Address>, size: u64) -> Status {
        allocate_to(&pointer, size, MemoryKind::Device, 0)
    }

    fn hipExtMallocWithFlags(pointer: Out<Address>, size: u64, flags: c_uint) -> Status {
        const SIGNAL: c_uint = 2;
        require(flags <= 4 && (flags != SIGNAL || size == 8))?;
        allocate_special_to(&pointer, size, MemoryKind::Device, flags)
    }

    #[alias(hipMemAllocPitch)]
    fn hipMallocPitch(pointer: Out<Address>, pitch: Out<u64>, width: u64, height: u64) -> Status {
        pointer.set(Address::NULL).and(pitch.require())?;
        let (address, row) = allocate_rows(width, height)?;
        Ok(pointer.set(address).and(pitch.set(row))?)
    }

    fn hipMalloc3D(pointer: Out<PitchedPointer>, extent: Size3D) -> Status {
        let Size3D([width, height, depth]) = extent;
        pointer.set(PitchedPointer::default())?;
        let (address, pitch) = allocate_rows(width as u64, height.saturating_mul(depth) as u64)?;
        Ok(pointer.set(PitchedPointer { address, pitch: pitch as usize, width, height })?)
    }

    #[by_version]
    fn hipMallocManaged(pointer: Out<Address>, size: u64, flags: c_uint) -> Status {
        require(size > 0 && matches!(flags, 1 | 2))?;
        // Before version 6, no allocation could be larger than the device.
        (size <= current_device()?.memory.total || release::major() >= 6).then_some(()).ok_or(Error::OutOfMemory)?;
        allocate_special_to(&pointer, size, MemoryKind::Managed, flags)
    }

    #[alias(hipHostAlloc)]
    #[alias(hipExtHostAlloc)]
    fn hipHostMalloc(pointer: Out<Address>, size: u64, flags: c_uint) -> Status {
        pointer.set(Address::NULL)?;
        require(flags & (HOST_COHERENT | HOST_NON_COHERENT) != HOST_COHERENT | HOST_NON_COHERENT)?;
        allocate_to(&pointer, size, MemoryKind::Pinned, flags)
    }

    #[alias(hipMemAllocHost)]
    fn hipMallocHost(pointer: Out<Address>, size: u64) -> Status {
        allocate_to(&pointer, size, MemoryKind::Pinned, 0)
    }

    #[alias(hipHostFree)]
    #[alias(hipFreeHost)]
    fn hipFree(pointer: Address) -> Status {
        Restricted::Allocation.check()?;
        Ok(memory::free(pointer)?)
    }

    fn hipHostRegister(pointer: Address, size: u64, flags: c_uint) -> Status {
        Restricted::Allocation.check()?;
        require_or(memory::register(pointer, size, flags)?, Error::HostMemoryAlreadyRegistered)
    }

    fn hipHostUnregister(pointer: Address) -> Status {
        require(!pointer.is_null())?;
        Restricted::Allocation.check()?;
        memory::unregister(pointer).map_err(|error| match error {
            rukh_runtime::Error::InvalidValue => Error::HostMemoryNotRegistered,
            other => other.into(),
        })
    }

    fn hipHostGetDevicePointer(on_device: Out<Address>, on_host: Address, flags: c_uint) -> Status {
        require(flags == 0)?;
        host_record_of(on_host)?;
        Ok(on_device.set(on_host)?)
    }

    fn hipHostGetFlags(flags: Out<c_uint>, pointer: Address) -> Status {
        Ok(flags.set(host_record_of(pointer)?.flags)?)
    }

    fn hipMemGetInfo(free: Out<u64>, total: Out<u64>) -> Status {
        let memory = &current_device()?.memory;
        binary::forget_closed();
        free.offer(memory.available());
        total.offer(memory.total);
        Ok(())
    }
);
