//! Reserving addresses, and mapping memory into them.

use crate::access::{Access, AccessFlags, Location};
use crate::error::{Error, Face, Status, require};
use crate::pool::PINNED;
use crate::sharing::FILE_DESCRIPTOR;
use rukh_device::Device;
use rukh_ffi::{In, Out, export};
use rukh_memory::PAGE;
use rukh_runtime::memory::virtual_memory::{VIRTUAL_MEMORY, is_whole_pages};
use rukh_runtime::memory::{Permission, pool};
use rukh_runtime::process::platform;
use rukh_runtime::{Address, Handle, release};
use std::ffi::c_int;

const UNCACHED: c_int = 0x4000_0000;

/// `hipMemAllocationProp`, whose fields were put in another order in 5.3.
type Properties = [c_int; 8];

/// Where the kind of allocation is, where the location, and where the kind of handle to export it by.
fn field_places() -> [usize; 3] {
    if release::current() < (5, 3) { [4, 1, 3] } else { [0, 2, 1] }
}

fn device_of(properties: In<Properties>) -> Result<&'static Device, Error> {
    let fields = properties.get()?;
    let [kind, location, _] = field_places();
    require(matches!(fields[kind], PINNED | UNCACHED))?;
    Ok(Location { kind: fields[location], id: fields[location + 1] }.device()?)
}

export!(
    #[by_version]
    fn hipMemGetAllocationGranularity(granularity: Out<u64>, properties: In<Properties>, option: c_int) -> Status {
        require(matches!(option, 0 | 1))?;
        device_of(properties)?;
        Ok(granularity.set(PAGE)?)
    }

    /// The address that a program would like is only a hint.
    fn hipMemAddressReserve(address: Out<Address>, size: u64, alignment: u64, _wanted: u64, flags: u64) -> Status {
        platform()?;
        require(!address.is_null() && is_whole_pages(size) && alignment.count_ones() <= 1 && flags == 0)?;
        Ok(address.set(VIRTUAL_MEMORY.lock().reserve(size, alignment)?)?)
    }

    fn hipMemAddressFree(address: Address, size: u64) -> Status {
        require(VIRTUAL_MEMORY.lock().unreserve(address, size))
    }

    #[by_version]
    fn hipMemCreate(handle: Out<Handle>, size: u64, properties: In<Properties>, flags: u64) -> Status {
        require(!handle.is_null() && is_whole_pages(size) && flags == 0)?;
        let device = device_of(properties)?;
        if size > device.memory.available() {
            pool::release_all_spare();
        }
        let can_export = properties.get()?[field_places()[2]] == FILE_DESCRIPTOR;
        Ok(handle.set(VIRTUAL_MEMORY.lock().create(size, device.index, &device.memory, can_export)?)?)
    }

    fn hipMemRelease(handle: Handle) -> Status {
        require(VIRTUAL_MEMORY.lock().release(handle))
    }

    fn hipMemRetainAllocationHandle(handle: Out<Handle>, address: Address) -> Status {
        handle.require()?;
        Ok(handle.set(VIRTUAL_MEMORY.lock().retain_at(address).ok_or(Error::InvalidValue)?)?)
    }

    #[by_version]
    fn hipMemGetAllocationPropertiesFromHandle(properties: Out<Properties>, handle: Handle) -> Status {
        let memory = VIRTUAL_MEMORY.lock().memory(handle).ok_or(Error::InvalidValue)?;
        let Location { kind, id } = Location::of(memory.device);
        let mut fields = Properties::default();
        let [allocation_kind, location, handle_kind] = field_places();
        fields[allocation_kind] = PINNED;
        fields[location] = kind;
        fields[location + 1] = id;
        fields[handle_kind] = memory.shared.as_ref().map_or(0, |_| FILE_DESCRIPTOR);
        Ok(properties.set(fields)?)
    }

    fn hipMemMap(address: Address, size: u64, offset: u64, handle: Handle, flags: u64) -> Status {
        require(flags == 0 && VIRTUAL_MEMORY.lock().map(address, size, offset, handle))
    }

    /// It waits for the work that may use the memory, as freeing does.
    fn hipMemUnmap(address: Address, size: u64) -> Status {
        let platform = platform()?;
        let [users, _] = VIRTUAL_MEMORY.lock().mapping_at(address).ok_or(Error::InvalidValue)?.access;
        platform
            .devices
            .iter()
            .filter(|device| users >> device.index & 1 != 0)
            .for_each(|device| _ = platform.synchronize(device));
        require(VIRTUAL_MEMORY.lock().unmap(address, size))
    }

    fn hipMemSetAccess(address: Address, size: u64, list: In<Access>, count: usize) -> Status {
        require(count > 0)?;
        let list = list.to_vec(count)?.into_iter().map(Access::check).collect::<Result<Vec<_>, _>>();
        let list = list.map_err(|_| Error::InvalidValue)?;
        let mut memory = VIRTUAL_MEMORY.lock();
        let reservation = memory.reservation_at(address).ok_or(Error::InvalidValue)?;
        let grant = |(device, permission): (usize, Permission)| {
            reservation.set_access(address.0, size, device, permission.allows())
        };
        require(list.into_iter().all(grant))
    }

    fn hipMemGetAccess(flags: Out<u64>, location: In<Location>, address: Address) -> Status {
        let device = location.get()?.device().map_err(|_| Error::InvalidValue)?.index;
        let access = VIRTUAL_MEMORY.lock().mapping_at(address).ok_or(Error::InvalidValue)?.access;
        Ok(flags.set(AccessFlags::of(Permission::of(device, access)).unwrap_or_default().0 as u64)?)
    }
);
