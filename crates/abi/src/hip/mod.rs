//! HIP, as each version of `libamdhip64.so` has it.
#![allow(non_snake_case, reason = "exports keep their C names")]
#![allow(clippy::too_many_arguments, reason = "exports keep their C signatures")]

#[macro_use]
mod export;

mod array;
mod attributes;
mod binaries;
mod constructors;
mod context;
mod cooperative;
mod copy;
mod copy_3d;
mod copy_linear;
mod device;
mod entry_points;
pub mod error;
mod event;
mod function;
mod graph;
mod launch;
mod managed;
pub mod memory;
mod module;
mod occupancy;
mod operation;
mod pointer;
mod pool;
mod properties;
mod rtc;
mod set;
pub mod stream;
mod support;
mod values;
mod version;
mod virtual_memory;

pub use binaries::targets;
use error::Error;
use rukh_device::{Device, Platform};
use std::cell::Cell;
use std::ffi::c_int;
use std::sync::Arc;

thread_local!(static CURRENT_DEVICE: Cell<usize> = const { Cell::new(0) });

/// It has at least one device.
pub fn platform() -> Result<&'static Platform, Error> {
    let platform = crate::startup::platform().ok_or(Error::NotInitialized)?;
    if platform.devices.is_empty() { Err(Error::NoDevice) } else { Ok(platform) }
}

pub fn device_at(index: c_int) -> Result<&'static Arc<Device>, Error> {
    platform()?.devices.get(index as usize).ok_or(Error::InvalidDevice)
}

pub fn current_device() -> Result<&'static Arc<Device>, Error> {
    device_at(CURRENT_DEVICE.get() as c_int)
}

/// For a library's call on a device that need not be the thread's.
pub fn with_device<T>(device: &Device, call: impl FnOnce() -> T) -> T {
    let before = CURRENT_DEVICE.replace(device.index);
    (call(), CURRENT_DEVICE.set(before)).0
}

/// Refuses an argument.
fn require(holds: bool) -> error::Status {
    if holds { Ok(()) } else { Err(Error::InvalidValue) }
}

/// `hipMemLocation`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Location {
    kind: c_int,
    id: c_int,
}

shown_as!(Location: |it| format!("{:?}", [it.kind, it.id]));

impl Location {
    const DEVICE: c_int = 1;

    fn of(device: usize) -> Self {
        Self { kind: Self::DEVICE, id: device as c_int }
    }

    fn device(self) -> Result<&'static Arc<Device>, Error> {
        require(self.kind == Self::DEVICE)?;
        device_at(self.id)
    }
}

/// `hipMemAccessDesc`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Access {
    location: Location,
    flags: c_int,
}

impl Access {
    /// The device, and whether it may read and write.
    fn check(self) -> Result<(usize, [bool; 2]), Error> {
        require(matches!(self.flags, 0 | 1 | 3))?;
        Ok((self.location.device()?.index, [self.flags != 0, self.flags == 3]))
    }

    fn flags(device: usize, [readers, writers]: [u64; 2]) -> u64 {
        readers >> device & 1 | (writers >> device & 1) << 1
    }
}
