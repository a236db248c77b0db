//! What a program can ask about an address.

use crate::context;
use crate::error::{Error, Face, Status, require};
use crate::memory_type::MemoryType;
use rukh_ffi::{In, Out, export};
use rukh_memory::{MemoryKind, Record};
use rukh_runtime::memory::{array, pool};
use rukh_runtime::process::platform;
use rukh_runtime::{Address, Handle, release};
use std::ffi::{c_int, c_uint};

const NO_DEVICE: c_int = -2;
const SYNC_MEMOPS: c_int = 6;

/// `hipPointerAttribute_t`.
#[derive(Default)]
#[repr(C)]
struct Attributes {
    kind: c_int,
    device: c_int,
    on_device: Address,
    on_host: Address,
    is_managed: c_int,
    flags: c_uint,
}

/// Managed variables belong to no device, and count as the first's.
fn device_of(record: &Record) -> usize {
    if record.device == Record::NO_DEVICE { 0 } else { record.device }
}

/// By its number in `hipPointer_attribute`. Each has the size that AMD's runtime writes.
fn get(value: Out<u8>, attribute: c_int, address: Address) -> Status {
    const MEMORY_TYPE: c_int = 2;
    let word = |number: u32| value.set_all(number.to_ne_bytes());
    let pointer = |bits: u64| value.set_all(bits.to_ne_bytes());
    let flag = |truth: bool| value.set(truth.into());
    require(!address.is_null() && !value.is_null())?;
    let Ok(record) = address.record() else {
        require(attribute == MEMORY_TYPE && array::find(Handle(address.0 as usize)).is_ok())?;
        return Ok(word(MemoryType::Array.code() as u32)?);
    };
    Ok(match attribute {
        1 => pointer(context::handle_of(device_of(&record)).0 as u64),
        MEMORY_TYPE => word(MemoryType::at(address).code() as u32),
        3 => pointer(address.0),
        4 if record.is_on_device() => return pointer(0).map_or(Ok(()), |()| Err(Error::InvalidValue)),
        4 => pointer(address.0),
        // Copies are always as synchronous as this asks for, and all that is known is mapped.
        SYNC_MEMOPS | 13 => flag(true),
        7 => word(record.serial as u32),
        8 => flag(record.kind == MemoryKind::Managed),
        9 => word(device_of(&record) as u32),
        11 => pointer(record.start),
        12 => word(record.size as u32),
        16 => word(record.flags),
        17 => pointer(pool::owner(Address(record.start)).unwrap_or_default().0 as u64),
        // Sharing with other processes and with other hardware.
        5 | 10 | 14 | 15 => return Err(Error::NotSupported),
        _ => return Err(Error::InvalidValue),
    }?)
}

export!(
    fn hipMemGetAddressRange(start: Out<Address>, size: Out<u64>, pointer: Address) -> Status {
        let record = pointer.record().map_err(|_| Error::NotFound)?;
        start.offer(Address(record.start));
        size.offer(record.size);
        Ok(())
    }

    fn hipMemPtrGetInfo(pointer: Address, size: Out<u64>) -> Status {
        Ok(size.set(if pointer.is_null() { 0 } else { pointer.record()?.size })?)
    }

    #[by_version]
    fn hipPointerGetAttributes(attributes: Out<Attributes>, pointer: Address) -> Status {
        platform()?;
        let major = release::major();
        let Ok(record) = pointer.record() else {
            attributes.set(Attributes { device: if major < 6 { 0 } else { NO_DEVICE }, ..Attributes::default() })?;
            return require(major >= 7 || major == 6 && !pointer.is_null());
        };
        let is_managed = record.kind == MemoryKind::Managed;
        Ok(attributes.set(Attributes {
            kind: if is_managed && major >= 6 { MemoryType::Managed } else { MemoryType::at(pointer) }.code(),
            device: device_of(&record) as c_int,
            on_device: pointer,
            on_host: if record.is_on_device() { Address::NULL } else { pointer },
            is_managed: is_managed.into(),
            flags: record.flags,
        })?)
    }

    #[by_version]
    fn hipPointerGetAttribute(value: Out<u8>, attribute: c_int, pointer: Address) -> Status {
        get(value, attribute, pointer)
    }

    /// An attribute that the address does not have is left as it is.
    #[by_version]
    fn hipDrvPointerGetAttributes(
        count: c_uint,
        attributes: In<c_int>,
        values: In<Out<u8>>,
        pointer: Address,
    ) -> Status {
        require(count > 0 && !pointer.is_null())?;
        let all = attributes.to_vec(count as usize)?.into_iter().zip(values.to_vec(count as usize)?);
        all.for_each(|(attribute, value)| _ = get(value, attribute, pointer));
        Ok(())
    }

    fn hipPointerSetAttribute(value: In<u8>, attribute: c_int, pointer: Address) -> Status {
        require(!value.is_null() && attribute == SYNC_MEMOPS && !pointer.is_null())?;
        pointer.record().map(drop).map_err(|_| Error::InvalidDevicePointer)
    }
);
