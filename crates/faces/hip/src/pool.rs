//! Pools, and allocation in the order of a stream.

use crate::access::{Access, AccessFlags, Location, device_at};
use crate::error::{Error, Face, Status, require};
use crate::sharing::FILE_DESCRIPTOR;
use rukh_device::Device;
use rukh_ffi::{In, Out, enumeration, export};
use rukh_runtime::graph::Restricted;
use rukh_runtime::memory::pool;
use rukh_runtime::process::platform;
use rukh_runtime::{Address, Handle, queueing, release, stream};
use std::ffi::c_int;
use std::sync::Arc;

/// Of `hipMemAllocationType`.
pub const PINNED: c_int = 1;

/// `hipMemPoolProps`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct PoolProperties {
    pub kind: c_int,
    pub handle_kinds: c_int,
    pub location: Location,
    windows: u64,
    /// 0 for no limit.
    most_bytes: u64,
    reserved: [u64; 7],
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Attribute {
    /// Whether the rule of reuse with this index is allowed. Its value is an `int`, and the others have 64 bits.
    Reuse(usize),
    ReleaseThreshold,
    Reserved,
    MostReserved,
    Used,
    MostUsed,
}

enumeration! {
    /// `hipMemPoolAttr`.
    PoolAttribute: Attribute {
        1 => Attribute::Reuse(0),
        2 => Attribute::Reuse(1),
        3 => Attribute::Reuse(2),
        4 => Attribute::ReleaseThreshold,
        5 => Attribute::Reserved,
        6 => Attribute::MostReserved,
        7 => Attribute::Used,
        8 => Attribute::MostUsed,
    }
}

fn allocate(pointer: &Out<Address>, size: u64, pool: Option<Handle>, stream: Handle) -> Status {
    pointer.set(Address::NULL)?;
    Ok(pointer.set(queueing::allocate(size, pool, &stream::find(stream)?)?)?)
}

/// The device whose pool serves such allocations. Pools hold no managed memory, and none of the host's.
fn owner(location: In<Location>, kind: c_int) -> Result<&'static Arc<Device>, Error> {
    require(kind == PINNED)?;
    location.get()?.device().map_err(|_| Error::InvalidValue)
}

export!(
    fn hipMallocAsync(pointer: Out<Address>, size: u64, stream: Handle) -> Status {
        allocate(&pointer, size, None, stream)
    }

    fn hipMallocFromPoolAsync(pointer: Out<Address>, size: u64, pool: Handle, stream: Handle) -> Status {
        allocate(&pointer, size, Some(pool), stream)
    }

    #[by_version]
    fn hipFreeAsync(pointer: Address, stream: Handle) -> Status {
        let stream = stream::find(stream)?;
        if pointer.is_null() {
            return require(release::major() >= 7);
        }
        Ok(queueing::free(pointer, &stream)?)
    }

    fn hipDeviceGetDefaultMemPool(pool: Out<Handle>, device: c_int) -> Status {
        Ok(pool.set(pool::of_device(device_at(device)?).default)?)
    }

    fn hipDeviceGetMemPool(pool: Out<Handle>, device: c_int) -> Status {
        Ok(pool.set(pool::of_device(device_at(device)?).current)?)
    }

    fn hipDeviceSetMemPool(device: c_int, pool: Handle) -> Status {
        Restricted::SinceVersion7.check()?;
        Ok(pool::make_current(device_at(device)?, pool)?)
    }

    fn hipMemGetMemPool(pool: Out<Handle>, location: In<Location>, kind: c_int) -> Status {
        Ok(pool.set(pool::of_device(owner(location, kind)?).current)?)
    }

    fn hipMemSetMemPool(location: In<Location>, kind: c_int, pool: Handle) -> Status {
        Restricted::SinceVersion7.check()?;
        Ok(pool::make_current(owner(location, kind)?, pool)?)
    }

    fn hipMemPoolCreate(pool: Out<Handle>, properties: In<PoolProperties>) -> Status {
        Restricted::SinceVersion7.check()?;
        let PoolProperties { kind, handle_kinds, location, most_bytes, .. } = properties.get()?;
        require(kind == PINNED && !pool.is_null() && matches!(handle_kinds, 0 | FILE_DESCRIPTOR))?;
        let device = location.device().map_err(|_| Error::InvalidValue)?;
        Ok(pool.set(pool::create(device, most_bytes, handle_kinds == FILE_DESCRIPTOR))?)
    }

    fn hipMemPoolDestroy(pool: Handle) -> Status {
        Restricted::SinceVersion7.check()?;
        Ok(pool::destroy(pool)?)
    }

    fn hipMemPoolTrimTo(pool: Handle, kept: u64) -> Status {
        Ok(pool::trim_to(pool, kept)?)
    }

    fn hipMemPoolGetAttribute(pool: Handle, attribute: PoolAttribute, value: Out<u64>) -> Status {
        let all = pool::with_attributes(pool, |all| *all)?;
        Ok(match attribute.get().ok_or(Error::InvalidValue)? {
            // SAFETY: the value of such an attribute is an `int`.
            Attribute::Reuse(rule) => unsafe { value.cast() }.set(c_int::from(!all.forbidden_reuse[rule])),
            Attribute::ReleaseThreshold => value.set(all.release_threshold),
            Attribute::Reserved => value.set(all.reserved.now),
            Attribute::MostReserved => value.set(all.reserved.most),
            Attribute::Used => value.set(all.used.now),
            Attribute::MostUsed => value.set(all.used.most),
        }?)
    }

    fn hipMemPoolSetAttribute(pool: Handle, attribute: PoolAttribute, value: In<u64>) -> Status {
        pool::with_attributes(pool, |all| {
            match attribute.get() {
                Some(Attribute::Reuse(rule)) => {
                    // SAFETY: the value of such an attribute is an `int`.
                    let is_allowed = unsafe { value.cast::<c_int>() }.get()? != 0;
                    all.forbidden_reuse[rule] = !is_allowed;
                }
                Some(Attribute::ReleaseThreshold) => all.release_threshold = value.get()?,
                Some(Attribute::MostReserved) if value.get()? == 0 => all.reserved.most = 0,
                Some(Attribute::MostUsed) if value.get()? == 0 => all.used.most = 0,
                _ => return Err(Error::InvalidValue),
            }
            Ok(())
        })?
    }

    fn hipMemPoolSetAccess(pool: Handle, list: In<Access>, count: usize) -> Status {
        require(count <= platform()?.devices.len())?;
        let list = list.to_vec(count)?.into_iter().map(Access::check).collect::<Result<Vec<_>, _>>()?;
        Ok(pool::set_access(pool, &list)?)
    }

    fn hipMemPoolGetAccess(flags: Out<AccessFlags>, pool: Handle, location: In<Location>) -> Status {
        let device = location.get()?.device().map_err(|_| Error::InvalidValue)?;
        Ok(flags.set(AccessFlags::of(pool::access(pool, device)?).unwrap_or_default())?)
    }
);
