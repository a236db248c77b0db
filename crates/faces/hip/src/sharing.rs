//! Memory, events and pools that several processes share.

use crate::error::{Error, Face, Status, require, require_or};
use rukh_ffi::{In, Out, export, shown_as};
use rukh_runtime::memory::pool;
use rukh_runtime::memory::sharing::{self, Exported};
use rukh_runtime::memory::virtual_memory::VIRTUAL_MEMORY;
use rukh_runtime::process::{current_device, device_at, platform};
use rukh_runtime::work::event;
use rukh_runtime::{Address, Handle, release};
use std::ffi::{c_int, c_uint};

/// Of `hipMemAllocationHandleType`.
pub const FILE_DESCRIPTOR: c_int = 1;
const LAZY_PEER_ACCESS: c_uint = 1;

/// `hipIpcMemHandle_t`, `hipIpcEventHandle_t` and `hipMemPoolPtrExportData`.
#[derive(Clone, Copy)]
#[repr(C)]
struct IpcHandle {
    exported: Exported,
    unused: [u8; 32],
}

shown_as!(IpcHandle: |handle| format!("of process {}", handle.exported.name.process));

impl IpcHandle {
    fn of(exported: Exported) -> Self {
        Self { exported, unused: [0; _] }
    }

    fn of_other_process(self) -> Result<Exported, Error> {
        require_or(self.exported.name.process != std::process::id(), Error::InvalidContext)?;
        Ok(self.exported)
    }
}

export!(
    #[alias(hipMemPoolExportPointer)]
    fn hipIpcGetMemHandle(handle: Out<IpcHandle>, address: Address) -> Status {
        handle.require()?;
        Ok(handle.set(IpcHandle::of(sharing::export(address)?))?)
    }

    fn hipIpcOpenMemHandle(address: Out<Address>, handle: IpcHandle, flags: c_uint) -> Status {
        // The first headers of HIP 5 give that flag the value 0.
        require(flags == LAZY_PEER_ACCESS || flags == 0 && release::major() < 6)?;
        require(!address.is_null() && handle.exported.size > 0)?;
        let attached = sharing::attach(handle.of_other_process()?, current_device()?);
        Ok(address.set(attached.map_err(|_| Error::InvalidDevicePointer)?)?)
    }

    /// It waits for the work that may use the memory, as freeing does.
    fn hipIpcCloseMemHandle(address: Address) -> Status {
        let _ = platform()?.synchronize(device_at(address.record()?.device).map_err(|_| Error::InvalidValue)?);
        Ok(sharing::detach(address)?)
    }

    fn hipIpcGetEventHandle(handle: Out<IpcHandle>, event: Handle) -> Status {
        require(!handle.is_null() && event != Handle::NULL)?;
        let name = event::find(event)?.shared_name().ok_or(Error::InvalidConfiguration)?;
        Ok(handle.set(IpcHandle::of(Exported { name, ..Exported::default() }))?)
    }

    fn hipIpcOpenEventHandle(event: Out<Handle>, handle: IpcHandle) -> Status {
        event.require()?;
        let opened = event::create_shared(Some(handle.of_other_process()?.name));
        Ok(event.set(opened.map_err(|_| Error::InvalidValue)?)?)
    }

    fn hipMemExportToShareableHandle(descriptor: Out<c_int>, handle: Handle, kind: c_int, flags: u64) -> Status {
        require(!descriptor.is_null() && kind == FILE_DESCRIPTOR && flags == 0)?;
        Ok(descriptor.set(VIRTUAL_MEMORY.lock().export(handle)?)?)
    }

    /// Some releases take the descriptor itself, and others its address.
    fn hipMemImportFromShareableHandle(handle: Out<Handle>, descriptor: In<c_int>, kind: c_int) -> Status {
        require(!handle.is_null() && !descriptor.is_null() && kind == FILE_DESCRIPTOR)?;
        let descriptor = u16::try_from(descriptor.address()).map_or_else(|_| descriptor.get(), |it| Ok(it.into()))?;
        Ok(handle.set(VIRTUAL_MEMORY.lock().import(descriptor, current_device()?.index)?)?)
    }

    fn hipMemPoolExportToShareableHandle(descriptor: Out<c_int>, pool: Handle, kind: c_int, flags: c_uint) -> Status {
        require(!descriptor.is_null() && kind == FILE_DESCRIPTOR && flags == 0)?;
        Ok(descriptor.set(pool::export(pool)?)?)
    }

    fn hipMemPoolImportFromShareableHandle(pool: Out<Handle>, descriptor: usize, kind: c_int, flags: c_uint) -> Status {
        require(!pool.is_null() && kind == FILE_DESCRIPTOR && flags == 0)?;
        Ok(pool.set(pool::import(descriptor as c_int, current_device()?)?)?)
    }

    fn hipMemPoolImportPointer(address: Out<Address>, pool: Handle, handle: In<IpcHandle>) -> Status {
        address.require()?;
        Ok(address.set(pool::import_block(pool, handle.get()?.exported)?)?)
    }
);
