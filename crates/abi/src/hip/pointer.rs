//! What a program can ask about an address.

use super::error::{Error, Status};
use super::memory::record_of;
use super::{array, context, platform, pool, require, version};
use crate::pointers::{In, Out};
use rukh_memory::{Kind, Record};
use std::ffi::{c_int, c_uint};

const NO_DEVICE: c_int = -2;
const SYNC_MEMOPS: c_int = 6;

/// `hipMemoryType`, which was numbered anew in version 6.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MemoryType {
    Unregistered,
    Host,
    Device,
    Managed,
    Array,
    Unified,
}

impl MemoryType {
    fn codes() -> [(Self, c_int); 6] {
        let codes = if version::major() < 6 { [-1, 0, 1, 4, 2, 3] } else { [0, 1, 2, 3, 10, 11] };
        let all = [Self::Unregistered, Self::Host, Self::Device, Self::Managed, Self::Array, Self::Unified];
        std::array::from_fn(|at| (all[at], codes[at]))
    }

    pub fn code(self) -> c_int {
        Self::codes()[self as usize].1
    }

    pub fn from_code(code: c_int) -> Option<Self> {
        Self::codes().into_iter().find(|known| known.1 == code && code >= 0).map(|known| known.0)
    }

    /// Managed memory counts as the host's.
    pub fn at(address: u64) -> Self {
        record_of(address)
            .map_or(Self::Unregistered, |record| if record.is_on_device() { Self::Device } else { Self::Host })
    }
}

/// `hipPointerAttribute_t`.
#[derive(Default)]
#[repr(C)]
struct Attributes {
    kind: c_int,
    device: c_int,
    on_device: u64,
    on_host: u64,
    is_managed: c_int,
    flags: c_uint,
}

/// Managed variables belong to no device, and count as the first's.
fn device_of(record: &Record) -> usize {
    if record.device == Record::NO_DEVICE { 0 } else { record.device }
}

/// By its number in `hipPointer_attribute`. Each has the size that AMD's runtime writes.
fn get(value: Out<u8>, attribute: c_int, address: u64) -> Status {
    const MEMORY_TYPE: c_int = 2;
    let (word, pointer, flag) = (
        |number: u32| value.cast().set(number),
        |address: u64| value.cast().set(address),
        |truth: bool| value.set(truth.into()),
    );
    require(address != 0 && !value.is_null())?;
    let Ok(record) = record_of(address) else {
        require(attribute == MEMORY_TYPE && array::find(address).is_ok())?;
        return Ok(word(MemoryType::Array.code() as u32)?);
    };
    Ok(match attribute {
        1 => pointer(context::handle_of(device_of(&record)).0 as u64),
        MEMORY_TYPE => word(MemoryType::at(address).code() as u32),
        3 => pointer(address),
        4 if record.is_on_device() => return pointer(0).map_or(Ok(()), |()| Err(Error::InvalidValue)),
        4 => pointer(address),
        // Copies are always as synchronous as this asks for, and all that is known is mapped.
        SYNC_MEMOPS | 13 => flag(true),
        7 => word(record.serial as u32),
        8 => flag(record.kind == Kind::Managed),
        9 => word(device_of(&record) as u32),
        11 => pointer(record.start),
        12 => word(record.size as u32),
        16 => word(record.flags),
        17 => pointer(pool::owner(record.start).0 as u64),
        // Sharing with other processes and with other hardware.
        5 | 10 | 14 | 15 => return Err(Error::NotSupported),
        _ => return Err(Error::InvalidValue),
    }?)
}

export!(
    fn hipMemGetAddressRange(start: Out<u64>, size: Out<u64>, pointer: u64) -> Status {
        let record = record_of(pointer).map_err(|_| Error::NotFound)?;
        start.offer(record.start);
        size.offer(record.size);
        Ok(())
    }

    fn hipMemPtrGetInfo(pointer: u64, size: Out<u64>) -> Status {
        Ok(size.set(if pointer == 0 { 0 } else { record_of(pointer)?.size })?)
    }

    #[by_version]
    fn hipPointerGetAttributes(attributes: Out<Attributes>, pointer: u64) -> Status {
        platform()?;
        let major = version::major();
        let Ok(record) = record_of(pointer) else {
            attributes.set(Attributes { device: if major < 6 { 0 } else { NO_DEVICE }, ..Attributes::default() })?;
            return require(major >= 7 || major == 6 && pointer != 0);
        };
        let is_managed = record.kind == Kind::Managed;
        Ok(attributes.set(Attributes {
            kind: if is_managed && major >= 6 { MemoryType::Managed } else { MemoryType::at(pointer) }.code(),
            device: device_of(&record) as c_int,
            on_device: pointer,
            on_host: if record.is_on_device() { 0 } else { pointer },
            is_managed: is_managed.into(),
            flags: record.flags,
        })?)
    }

    #[by_version]
    fn hipPointerGetAttribute(value: Out<u8>, attribute: c_int, pointer: u64) -> Status {
        get(value, attribute, pointer)
    }

    /// An attribute that the address does not have is left as it is.
    #[by_version]
    fn hipDrvPointerGetAttributes(count: c_uint, attributes: In<c_int>, values: In<Out<u8>>, pointer: u64) -> Status {
        require(count > 0 && pointer != 0)?;
        let all = attributes.to_vec(count as usize)?.into_iter().zip(values.to_vec(count as usize)?);
        all.for_each(|(attribute, value)| _ = get(value, attribute, pointer));
        Ok(())
    }

    fn hipPointerSetAttribute(value: In<u8>, attribute: c_int, pointer: u64) -> Status {
        require(!value.is_null() && attribute == SYNC_MEMOPS && pointer != 0)?;
        record_of(pointer).map(drop).map_err(|_| Error::InvalidDevicePointer)
    }
);
