//! How HIP names a device, and what that may do with some memory.

use crate::error::{Error, require};
use rukh_device::Device;
use rukh_ffi::{enumeration, shown_as};
use rukh_runtime::memory::Permission;
use rukh_runtime::process;
use std::ffi::c_int;
use std::sync::Arc;

enumeration! {
    /// `hipMemAccessFlags`.
    pub AccessFlags: Permission { 0 => Permission::None, 1 => Permission::Read, 3 => Permission::ReadWrite }
}

pub fn device_at(index: c_int) -> Result<&'static Arc<Device>, Error> {
    Ok(process::device_at(index as usize)?)
}

/// `hipMemLocation`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Location {
    pub kind: c_int,
    pub id: c_int,
}

shown_as!(Location: |it| format!("{:?}", [it.kind, it.id]));

impl Location {
    pub const DEVICE: c_int = 1;

    pub fn of(device: usize) -> Self {
        Self { kind: Self::DEVICE, id: device as c_int }
    }

    pub fn device(self) -> Result<&'static Arc<Device>, Error> {
        require(self.kind == Self::DEVICE)?;
        device_at(self.id)
    }
}

/// `hipMemAccessDesc`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Access {
    location: Location,
    flags: AccessFlags,
}

impl Access {
    /// The index of the device, and what it may do.
    pub fn check(self) -> Result<(usize, Permission), Error> {
        let permission = self.flags.get().ok_or(Error::InvalidValue)?;
        Ok((self.location.device()?.index, permission))
    }
}
