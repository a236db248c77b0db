//! A program's device code: the binaries that it registers as it loads, and the modules that it loads itself.

pub mod binary;
mod loading;
pub mod module;
mod survey;

use crate::{Address, Error, Handle, Result};
use rukh_device::{Device, Kernel};
use std::sync::Arc;

/// A variable of a code object.
#[derive(Clone, Copy)]
pub struct Variable {
    pub address: Address,
    pub size: u64,
}

/// By the address of its stub, or by a module's handle for it. Most calls take either.
pub fn kernel(function: Address, device: &Arc<Device>) -> Result<Arc<Kernel>> {
    match binary::kernel(function, device) {
        Err(Error::NoSuchKernel) => module::function(Handle(function.0 as usize)).map_err(|_| Error::NoSuchKernel),
        found => found,
    }
}
