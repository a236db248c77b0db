//! Statuses, and their texts.

use rukh_ffi::gate::Refusal;
use rukh_ffi::{Constant, In, export};
use rukh_ffi::{Library, Null, log};
use std::ffi::{CStr, c_char, c_int};

/// `ncclResult_t`, without success.
#[derive(Clone, Copy, Debug)]
pub enum Error {
    Hip = 1,
    System = 2,
    Internal = 3,
    InvalidArgument = 4,
    InvalidUsage = 5,
    Remote = 6,
}

pub type Status<T = ()> = Result<T, Error>;

impl From<Null> for Error {
    fn from(_: Null) -> Self {
        Self::InvalidArgument
    }
}

impl From<rukh_collectives::Error> for Error {
    fn from(error: rukh_collectives::Error) -> Self {
        match error {
            rukh_collectives::Error::Device => Self::Hip,
            rukh_collectives::Error::InvalidArgument => Self::InvalidArgument,
            rukh_collectives::Error::InvalidUsage => Self::InvalidUsage,
            rukh_collectives::Error::Remote => Self::Remote,
            rukh_collectives::Error::System => Self::System,
        }
    }
}

pub fn code(status: Status) -> c_int {
    status.map_or_else(|error| error as c_int, |()| 0)
}

pub struct Face;

impl Library for Face {
    type Error = Error;
    type Code = c_int;

    fn refused(_: Refusal) -> Error {
        Error::Internal
    }

    fn leave(_: &'static str, result: Status) -> c_int {
        code(result)
    }
}

const TEXTS: [&CStr; 8] = [
    c"no error",
    c"a HIP call or a device failed",
    c"a call to the system failed",
    c"internal error",
    c"invalid argument",
    c"invalid usage",
    c"another process failed",
    c"the operation is still under way",
];

export!(
    fn ncclGetErrorString(code: c_int) -> Constant<*const c_char> {
        Constant(TEXTS.get(code as usize).unwrap_or(&c"unknown result code").as_ptr())
    }

    /// What there is to say has been printed.
    fn ncclGetLastError() -> Constant<*const c_char> {
        Constant(c"".as_ptr())
    }

    fn missing(name: In<c_char>) -> Status {
        log::note_unsupported(&name.text()?);
        Err(Error::InvalidUsage)
    }
);
