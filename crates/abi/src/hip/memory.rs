//! Allocating and freeing memory.

use super::copy::Pitched;
use super::error::{Error, Status};
use super::graph::Restricted;
use super::set::Size3D;
use super::{binaries, current_device, graph, managed, platform, pool, require, version};
use crate::pointers::Out;
use crate::startup::SPACE;
use rukh_memory::{Allocation, Budget, Bytes, Kind, Record};
use rukh_settings::Checks;
use std::ffi::c_uint;
use std::sync::Arc;

const PITCH_ALIGNMENT: u64 = 256;
const HOST_COHERENT: c_uint = 0x4000_0000;
pub const HOST_NON_COHERENT: c_uint = 0x8000_0000;

/// A range of an allocation, or else of the program's own memory. One that leaves its allocation is refused.
pub fn resolve(address: u64, length: usize) -> Result<Bytes, Error> {
    crate::ranges::resolve(address, length).ok_or(Error::InvalidValue)
}

pub fn record_of(address: u64) -> Result<Record, Error> {
    platform()?;
    let record = SPACE.find(address).map(|allocation| allocation.record_at(address));
    record.filter(|record| record.holds(address, 1) && record.kind != Kind::Runtime).ok_or(Error::InvalidValue)
}

fn host_record_of(address: u64) -> Result<Record, Error> {
    record_of(address).and_then(|record| require(!record.is_on_device()).map(|()| record))
}

/// Before it fails, it takes back what pools and closed libraries hold.
pub fn obtain(
    size: u64,
    kind: Kind,
    device: usize,
    flags: c_uint,
    budget: &Arc<Budget>,
) -> Result<Arc<Allocation>, Error> {
    let attempt = || SPACE.allocate(size, kind, device, flags, budget);
    Ok(attempt().or_else(|_| {
        binaries::forget_closed();
        pool::release_all_spare();
        attempt()
    })?)
}

/// On the current device. A size of 0 gives a null pointer.
pub fn allocate(size: u64, kind: Kind, flags: c_uint) -> Result<u64, Error> {
    Restricted::Allocation.check()?;
    allocate_unrestricted(size, kind, flags)
}

fn allocate_unrestricted(size: u64, kind: Kind, flags: c_uint) -> Result<u64, Error> {
    let platform = platform()?;
    let device = current_device()?;
    let budget = if kind == Kind::Device { &device.memory } else { &platform.host_memory };
    if size == 0 { Ok(0) } else { Ok(hand_out(&*obtain(size, kind, device.index, flags, budget)?)) }
}

/// Gives the address of an allocation that goes to the program.
pub fn hand_out(allocation: &Allocation) -> u64 {
    allocation.note_made();
    // The host writes every other kind of memory without a call.
    if Checks::chosen().uninit && (allocation.record.kind, allocation.record.flags) == (Kind::Device, 0) {
        allocation.follow_writes();
    }
    allocation.record.start
}

/// What the program is about to free. With `--check memory`, freeing it twice is a finding.
pub fn record_to_free(address: u64) -> Result<Record, Error> {
    if Checks::chosen().memory {
        rukh_check::explain::double_free(&SPACE, address);
    }
    record_of(address).and_then(|record| require(record.start == address).map(|()| record))
}

fn allocate_to(pointer: &Out<u64>, size: u64, kind: Kind, flags: c_uint) -> Status {
    pointer.set(0)?;
    Ok(pointer.set(allocate(size, kind, flags)?)?)
}

/// For the calls that a capture allowed before version 7.
fn allocate_special_to(pointer: &Out<u64>, size: u64, kind: Kind, flags: c_uint) -> Status {
    pointer.set(0)?;
    Restricted::SinceVersion7.check()?;
    Ok(pointer.set(allocate_unrestricted(size, kind, flags)?)?)
}

/// Gives the address and the pitch.
fn allocate_rows(width: u64, rows: u64) -> Result<(u64, u64), Error> {
    let pitch = width.checked_next_multiple_of(PITCH_ALIGNMENT).ok_or(Error::OutOfMemory)?;
    Ok((allocate(pitch.saturating_mul(rows), Kind::Device, 0)?, pitch))
}

/// Waits first for the work that may use the memory. That frees it even if the work failed.
fn release(address: u64, accept: impl Fn(Kind) -> bool) -> Status {
    let platform = platform()?;
    Restricted::Allocation.check()?;
    if address == 0 {
        return Ok(());
    }
    let record = record_to_free(address)?;
    require(accept(record.kind))?;
    let owner = platform.devices.get(record.device).ok_or(Error::InvalidValue)?;
    let users = platform.devices.iter().filter(|device| !record.is_on_device() || device.index == owner.index);
    users.for_each(|device| _ = platform.synchronize(device));
    let lent = pool::give_back(address, None).or_else(|| graph::memory_at(address).map(|memory| memory.free_now()));
    lent.unwrap_or_else(|| require(SPACE.free(address, |found| *found == record)))?;
    managed::forget(&record);
    Ok(owner.status()?)
}

pub fn free(address: u64) -> Status {
    release(address, |kind| matches!(kind, Kind::Device | Kind::Pinned | Kind::Managed))
}

export!(
    fn hipMalloc(pointer: Out<u64>, size: u64) -> Status {
        allocate_to(&pointer, size, Kind::Device, 0)
    }

    fn hipExtMallocWithFlags(pointer: Out<u64>, size: u64, flags: c_uint) -> Status {
        const SIGNAL: c_uint = 2;
        require(flags <= 4 && (flags != SIGNAL || size == 8))?;
        allocate_special_to(&pointer, size, Kind::Device, flags)
    }

    #[alias(hipMemAllocPitch)]
    fn hipMallocPitch(pointer: Out<u64>, pitch: Out<u64>, width: u64, height: u64) -> Status {
        pointer.set(0).and(pitch.require())?;
        let (address, row) = allocate_rows(width, height)?;
        Ok(pointer.set(address).and(pitch.set(row))?)
    }

    fn hipMalloc3D(pointer: Out<Pitched>, extent: Size3D) -> Status {
        let Size3D([width, height, depth]) = extent;
        pointer.set(Pitched::default())?;
        let (address, pitch) = allocate_rows(width as u64, height.saturating_mul(depth) as u64)?;
        Ok(pointer.set(Pitched { address, pitch: pitch as usize, width, height })?)
    }

    #[by_version]
    fn hipMallocManaged(pointer: Out<u64>, size: u64, flags: c_uint) -> Status {
        require(size > 0 && matches!(flags, 1 | 2))?;
        // Before version 6, no allocation could be larger than the device.
        (size <= current_device()?.memory.total || version::major() >= 6).then_some(()).ok_or(Error::OutOfMemory)?;
        allocate_special_to(&pointer, size, Kind::Managed, flags)
    }

    #[alias(hipHostAlloc)]
    #[alias(hipExtHostAlloc)]
    fn hipHostMalloc(pointer: Out<u64>, size: u64, flags: c_uint) -> Status {
        pointer.set(0)?;
        require(flags & (HOST_COHERENT | HOST_NON_COHERENT) != HOST_COHERENT | HOST_NON_COHERENT)?;
        allocate_to(&pointer, size, Kind::Pinned, flags)
    }

    #[alias(hipMemAllocHost)]
    fn hipMallocHost(pointer: Out<u64>, size: u64) -> Status {
        allocate_to(&pointer, size, Kind::Pinned, 0)
    }

    #[alias(hipHostFree)]
    #[alias(hipFreeHost)]
    fn hipFree(pointer: u64) -> Status {
        free(pointer)
    }

    fn hipHostRegister(pointer: u64, size: u64, flags: c_uint) -> Status {
        let device = current_device()?;
        Restricted::Allocation.check()?;
        require(pointer != 0 && size > 0 && crate::host::is_writable(pointer, size))?;
        // SAFETY: the range is writable now, and a program may not unmap memory that its kernels are using.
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

    fn hipMemGetInfo(free: Out<u64>, total: Out<u64>) -> Status {
        let memory = &current_device()?.memory;
        binaries::forget_closed();
        free.offer(memory.available());
        total.offer(memory.total);
        Ok(())
    }
);
