//! Memory and signals that several processes share.

use crate::agent::Agent;
use crate::session::{Face, platform};
use crate::signal::checked;
use crate::status::{Code, Status, require};
use rukh_aql::Signal;
use rukh_ffi::{In, Out, export};
use rukh_runtime::memory::sharing::{self, Exported};
use rukh_runtime::memory::virtual_memory::VIRTUAL_MEMORY;
use rukh_runtime::process::SPACE;
use rukh_runtime::{Address, Handle};
use std::ffi::c_int;

// An `Exported` fills an `hsa_amd_ipc_memory_t`.
const _: () = assert!(size_of::<Exported>() == 32);

export!(
    /// Only a whole allocation can be shared.
    fn hsa_amd_ipc_memory_create(address: Address, size: u64, handle: Out<Exported>) -> Status {
        let record = address.record()?;
        require(record.start == address.0 && size > 0 && size <= record.pages().end - address.0 && !handle.is_null())?;
        Ok(handle.set(sharing::export(address)?)?)
    }

    /// Without agents, all can reach it.
    fn hsa_amd_ipc_memory_attach(
        handle: In<Exported>,
        _size: u64,
        count: u32,
        agents: In<Agent>,
        address: Out<Address>,
    ) -> Status {
        address.require()?;
        let named = agents.to_vec(count as usize)?.into_iter().map(Agent::device);
        let named: Vec<_> = named.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect();
        let devices = if named.is_empty() { platform()?.agents.iter().collect() } else { named };
        let attached = sharing::attach(handle.get()?, devices.first().ok_or(Code::INVALID_AGENT)?)?;
        let guests = devices.iter().fold(0, |guests, device| guests | 1 << device.index);
        SPACE.find(attached.0).inspect(|allocation| allocation.set_guests(guests));
        Ok(address.set(attached)?)
    }

    fn hsa_amd_ipc_memory_detach(address: Address) -> Status {
        Ok(sharing::detach(address)?)
    }

    fn hsa_amd_ipc_signal_create(signal: Signal, handle: Out<Exported>) -> Status {
        let name = checked(signal)?.shared_name().ok_or(Code::INVALID_ARGUMENT)?;
        Ok(handle.set(Exported { name, ..Exported::default() })?)
    }

    fn hsa_amd_ipc_signal_attach(handle: In<Exported>, signal: Out<Signal>) -> Status {
        signal.require()?;
        Ok(signal.set(Signal::create_shared(0, Some(handle.get()?.name))?)?)
    }

    fn hsa_amd_vmem_export_shareable_handle(descriptor: Out<c_int>, handle: Handle) -> Status {
        descriptor.require()?;
        Ok(descriptor.set(VIRTUAL_MEMORY.lock().export(handle)?)?)
    }

    fn hsa_amd_vmem_import_shareable_handle(descriptor: c_int, handle: Out<Handle>) -> Status {
        handle.require()?;
        let device = platform()?.agents.first().ok_or(Code::INVALID_AGENT)?;
        Ok(handle.set(VIRTUAL_MEMORY.lock().import(descriptor, device.index)?)?)
    }
);
