//! Buffers that are made or registered for collectives. All memory serves them equally well.

use crate::communicator;
use crate::status::{Error, Face, Status};
use rukh_ffi::{Out, export};
use rukh_memory::MemoryKind;
use rukh_runtime::{Address, Handle, memory};

export!(
    fn ncclMemAlloc(buffer: Out<Address>, size: u64) -> Status {
        buffer.require()?;
        Ok(buffer.set(memory::allocate(size, MemoryKind::Device, 0).map_err(|_| Error::Hip)?)?)
    }

    fn ncclMemFree(buffer: Address) -> Status {
        memory::free(buffer).map_err(|_| Error::Hip)
    }

    #[alias(ncclCommWindowRegister)]
    fn ncclCommRegister(own: Handle, _buffer: Address, _size: u64, registration: Out<Handle>) -> Status {
        communicator::find(own)?;
        Ok(registration.set(Handle::unique())?)
    }

    #[alias(ncclCommWindowDeregister)]
    fn ncclCommDeregister(own: Handle, _registration: Handle) -> Status {
        communicator::find(own).map(drop)
    }
);
