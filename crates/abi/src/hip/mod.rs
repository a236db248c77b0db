//! HIP, as `libamdhip64.so.5` has it.
#![allow(non_snake_case, reason = "exports keep their C names")]
#![allow(clippy::too_many_arguments, reason = "exports keep their C signatures")]

/// Exports each function under its private name. Its result becomes the thread's last error, and a panic an error.
macro_rules! export {
    ($($(#[$attribute:meta])* fn $name:ident($($argument:ident: $ty:ty),* $(,)?) -> Status $body:block)*) => {
        $(
            $(#[$attribute])*
            #[unsafe(export_name = concat!("rukh_hip_", stringify!($name)))]
            extern "C" fn $name($($argument: $ty),*) -> $crate::hip::error::Error {
                let body = || -> Status { $body };
                $crate::hip::error::guard(body)
            }
        )*
    };
}

mod binaries;
mod cooperative;
mod copy;
mod device;
pub mod error;
mod event;
mod launch;
pub mod memory;
mod module;
mod occupancy;
mod properties;
pub mod stream;
mod support;

use error::Error;
use rukh_device::{Device, Platform};
use std::cell::Cell;
use std::ffi::c_int;
use std::sync::Arc;

thread_local!(static CURRENT_DEVICE: Cell<usize> = const { Cell::new(0) });

/// It has at least one device.
fn platform() -> Result<&'static Platform, Error> {
    let platform = crate::startup::platform(binaries::targets).ok_or(Error::NotInitialized)?;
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
