//! Allocating, registering and freeing memory.

use super::{advice, graph_memory, pool};
use crate::code::binary;
use crate::error::require;
use crate::process::{SPACE, current_device, platform};
use crate::{Address, Error, Result, host, python};
use rukh_memory::{Allocation, Budget, MemoryKind, Record};
use rukh_settings::Checks;
use std::sync::Arc;

/// Before it fails, it takes back what pools and closed libraries hold.
pub(super) fn obtain(
    size: u64,
    kind: MemoryKind,
    device: usize,
    flags: u32,
    budget: &Arc<Budget>,
) -> Result<Arc<Allocation>> {
    let attempt = || SPACE.allocate(size, kind, device, flags, budget);
    Ok(attempt().or_else(|_| {
        binary::forget_closed();
        pool::release_all_spare();
        attempt()
    })?)
}

/// On the current device. A size of 0 gives a null pointer. The flags are only kept, for the program to ask for.
pub fn allocate(size: u64, kind: MemoryKind, flags: u32) -> Result<Address> {
    let device = current_device()?;
    if size == 0 {
        return Ok(Address::NULL);
    }
    let budget = if kind == MemoryKind::Device { &device.memory } else { &platform()?.host_memory };
    Ok(hand_out(&*obtain(size, kind, device.index, flags, budget)?))
}

/// Gives the address of an allocation that goes to the program.
pub(super) fn hand_out(allocation: &Allocation) -> Address {
    allocation.note_made(python::trace());
    // The host writes every other kind of memory without a call.
    if Checks::chosen().uninit && (allocation.record.kind, allocation.record.flags) == (MemoryKind::Device, 0) {
        allocation.follow_writes();
    }
    Address(allocation.record.start)
}

/// What the program is about to free. With `--check memory`, freeing it twice is a finding.
pub(crate) fn record_to_free(address: Address) -> Result<Record> {
    if Checks::chosen().memory {
        rukh_check::explain::double_free(&SPACE, address.0);
    }
    let record = address.record()?;
    require(record.start == address.0)?;
    Ok(record)
}

/// Waits first for the work that may use the memory. That frees it even if the work failed.
fn release(address: Address, accept: impl Fn(MemoryKind) -> bool) -> Result {
    let platform = platform()?;
    if address.is_null() {
        return Ok(());
    }
    let record = record_to_free(address)?;
    require(accept(record.kind))?;
    let owner = platform.devices.get(record.device).ok_or(Error::InvalidValue)?;
    let users = platform.devices.iter().filter(|device| !record.is_on_device() || device.index == owner.index);
    users.for_each(|device| _ = platform.synchronize(device));
    if pool::owner(address).is_some() {
        pool::give_back(address, None)?;
    } else if let Some(memory) = graph_memory::at(address) {
        memory.free_now()?;
    } else {
        require(SPACE.free(address.0, |found| *found == record))?;
    }
    advice::forget(&record);
    Ok(owner.status()?)
}

pub fn free(address: Address) -> Result {
    release(address, |kind| matches!(kind, MemoryKind::Device | MemoryKind::Pinned | MemoryKind::Managed))
}

/// Lets kernels reach the program's own memory. Gives false if some of it is known already.
#[allow(unsafe_code, reason = "the program's own memory is raw memory")]
pub fn register(address: Address, size: u64, flags: u32) -> Result<bool> {
    let device = current_device()?;
    require(!address.is_null() && size > 0 && host::is_writable(address.0, size))?;
    // SAFETY: the range is writable now, and a program may not unmap memory that its kernels are using.
    Ok(unsafe { SPACE.register(address.0, size, device.index, flags) })
}

pub fn unregister(address: Address) -> Result {
    release(address, |kind| kind == MemoryKind::Registered)
}
