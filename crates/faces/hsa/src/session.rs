//! HSA's functions work only between `hsa_init` and the matching `hsa_shut_down`.

use crate::status::{self, Code, Status};
use rukh_device::Platform;
use rukh_ffi::Library;
use rukh_ffi::gate::Refusal;
use rukh_runtime::process;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

/// How many calls of `hsa_init` have not been matched by `hsa_shut_down`.
pub static USERS: AtomicU32 = AtomicU32::new(0);

pub fn platform() -> Result<&'static Platform, Code> {
    process::started().filter(|_| USERS.load(SeqCst) > 0).ok_or(Code::NOT_INITIALIZED)
}

/// For the functions that need `hsa_init` to have been called.
pub struct Face;

impl Library for Face {
    type Error = Code;
    type Code = Code;

    fn refused(refusal: Refusal) -> Code {
        status::Face::refused(refusal)
    }

    fn enter(_: &'static str) -> Status {
        platform().map(drop)
    }

    fn leave(function: &'static str, result: Status) -> Code {
        status::Face::leave(function, result)
    }
}
