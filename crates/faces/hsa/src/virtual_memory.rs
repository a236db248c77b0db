//! Reserving addresses, and mapping memory into them.

use crate::agent::Agent;
use crate::pool::Pool;
use crate::session::Face;
use crate::status::{Code, Status, require};
use rukh_ffi::{In, Out, export};
use rukh_runtime::memory::virtual_memory::{VIRTUAL_MEMORY, is_whole_pages};
use rukh_runtime::{Address, Handle};

/// `hsa_amd_memory_access_desc_t`. One bit allows reading, and the next writing.
#[derive(Clone, Copy)]
#[repr(C)]
struct Access {
    permissions: u32,
    agent: Agent,
}

fn reserve(address: Out<Address>, size: u64, alignment: u64) -> Status {
    require(!address.is_null() && is_whole_pages(size) && alignment.count_ones() <= 1)?;
    Ok(address.set(VIRTUAL_MEMORY.lock().reserve(size, alignment)?)?)
}

export!(
    fn hsa_amd_vmem_address_reserve(address: Out<Address>, size: u64) -> Status {
        reserve(address, size, 0)
    }

    fn hsa_amd_vmem_address_reserve_align(address: Out<Address>, size: u64, _wanted: u64, alignment: u64) -> Status {
        reserve(address, size, alignment)
    }

    fn hsa_amd_vmem_address_free(address: Address, size: u64) -> Status {
        VIRTUAL_MEMORY.lock().unreserve(address, size).then_some(()).ok_or(Code::INVALID_ALLOCATION)
    }

    /// Only of a device's memory.
    fn hsa_amd_vmem_handle_create(pool: Pool, size: u64, _kind: u32, _flags: u64, handle: Out<Handle>) -> Status {
        let pool = pool.describe(Code::INVALID_MEMORY_POOL)?;
        let (device, budget) = pool.device.zip(pool.budget).ok_or(Code::INVALID_ALLOCATION)?;
        require(!handle.is_null() && is_whole_pages(size))?;
        Ok(handle.set(VIRTUAL_MEMORY.lock().create(size, device, budget, true)?)?)
    }

    fn hsa_amd_vmem_handle_release(handle: Handle) -> Status {
        VIRTUAL_MEMORY.lock().release(handle).then_some(()).ok_or(Code::INVALID_ALLOCATION)
    }

    fn hsa_amd_vmem_retain_alloc_handle(handle: Out<Handle>, address: Address) -> Status {
        handle.require()?;
        Ok(handle.set(VIRTUAL_MEMORY.lock().retain_at(address).ok_or(Code::INVALID_ALLOCATION)?)?)
    }

    fn hsa_amd_vmem_get_alloc_properties_from_handle(handle: Handle, pool: Out<Pool>, kind: Out<u32>) -> Status {
        const PINNED: u32 = 1;
        let device = VIRTUAL_MEMORY.lock().memory(handle).ok_or(Code::INVALID_ALLOCATION)?.device;
        Ok(pool.set_all(Pool::all_of(Agent::of_device(device)).take(1)).and(kind.set(PINNED))?)
    }

    fn hsa_amd_vmem_map(address: Address, size: u64, offset: u64, handle: Handle) -> Status {
        require(VIRTUAL_MEMORY.lock().map(address, size, offset, handle))
    }

    fn hsa_amd_vmem_unmap(address: Address, size: u64) -> Status {
        VIRTUAL_MEMORY.lock().unmap(address, size).then_some(()).ok_or(Code::INVALID_ALLOCATION)
    }

    /// The host reaches all that is mapped anyway.
    fn hsa_amd_vmem_set_access(address: Address, size: u64, list: In<Access>, count: usize) -> Status {
        require(count > 0)?;
        let list = list.to_vec(count)?;
        let mut memory = VIRTUAL_MEMORY.lock();
        let reservation = memory.reservation_at(address).ok_or(Code::INVALID_ALLOCATION)?;
        list.into_iter().try_for_each(|Access { permissions, agent }| {
            let allowed = [permissions & 1 != 0, permissions & 2 != 0];
            require(agent.device()?.is_none_or(|device| reservation.set_access(address.0, size, device.index, allowed)))
        })
    }

    fn hsa_amd_vmem_get_access(address: Address, permissions: Out<u32>, agent: Agent) -> Status {
        let [readers, writers] = VIRTUAL_MEMORY.lock().mapping_at(address).ok_or(Code::INVALID_ALLOCATION)?.access;
        Ok(permissions.set(
            agent.device()?.map_or(3, |device| readers >> device.index & 1 | (writers >> device.index & 1) << 1) as u32,
        )?)
    }
);
