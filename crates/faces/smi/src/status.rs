//! Statuses, and the functions that are about the library itself.

use rukh_ffi::gate::Refusal;
use rukh_ffi::{In, Library, Null, Out, export, log};
use std::ffi::{CStr, c_char, c_int};

/// `rsmi_status_t`, without success.
#[derive(Clone, Copy, Debug)]
pub enum Error {
    InvalidArguments = 1,
    NotSupported = 2,
    Internal = 6,
    Initialization = 8,
    InsufficientSize = 11,
}

pub type Status<T = ()> = Result<T, Error>;

impl From<Null> for Error {
    fn from(_: Null) -> Self {
        Self::InvalidArguments
    }
}

pub struct Face;

impl Library for Face {
    type Error = Error;
    type Code = c_int;

    fn refused(_: Refusal) -> Error {
        Error::Internal
    }

    fn leave(_: &'static str, result: Status) -> c_int {
        result.map_or_else(|error| error as c_int, |()| 0)
    }
}

/// Writes as much as fits.
pub fn answer_text(text: &str, to: &Out<c_char>, room: usize) -> Status {
    if room == 0 {
        return Err(Error::InvalidArguments);
    }
    to.set_text(text, room)?;
    if text.len() < room { Ok(()) } else { Err(Error::InsufficientSize) }
}

/// `rsmi_version_t`.
#[repr(C)]
struct Version {
    numbers: [u32; 3],
    build: *const c_char,
}

/// Clients look for the name at the start of each.
fn describe(status: c_int) -> &'static CStr {
    match status {
        0 => c"RSMI_STATUS_SUCCESS: no error",
        1 => c"RSMI_STATUS_INVALID_ARGS: an argument is wrong",
        2 => c"RSMI_STATUS_NOT_SUPPORTED: a software GPU does not have that",
        6 => c"RSMI_STATUS_INTERNAL_EXCEPTION: the call could not be made",
        8 => c"RSMI_STATUS_INIT_ERROR: the devices could not be started",
        11 => c"RSMI_STATUS_INSUFFICIENT_SIZE: the answer does not fit",
        _ => c"RSMI_STATUS_UNKNOWN_ERROR: rukh never gives this status",
    }
}

export!(
    /// The devices start when they are first asked for, by when the program may have loaded its code.
    #[alias(rsmi_shut_down)]
    fn rsmi_init() -> Status {
        Ok(())
    }

    /// That of ROCm 7.2.
    fn rsmi_version_get(version: Out<Version>) -> Status {
        Ok(version.set(Version { numbers: [7, 8, 0], build: c"rukh".as_ptr() })?)
    }

    /// The one component is the driver.
    fn rsmi_version_str_get(component: u32, text: Out<c_char>, room: u32) -> Status {
        if component != 0 {
            return Err(Error::InvalidArguments);
        }
        answer_text(env!("CARGO_PKG_VERSION"), &text, room as usize)
    }

    fn rsmi_status_string(status: c_int, text: Out<*const c_char>) -> Status {
        Ok(text.set(describe(status).as_ptr())?)
    }

    fn missing(name: In<c_char>) -> Status {
        log::rename_call(&name.text()?);
        Err(Error::NotSupported)
    }
);
