//! RCCL, as `librccl.so.1` has it: collectives between the devices of one process.
#![allow(non_snake_case, reason = "exports keep their C names")]
#![allow(clippy::too_many_arguments, reason = "exports keep their C signatures")]

macro_rules! export {
    ($($(#[$attribute:meta])* fn $name:ident($($argument:ident: $ty:ty),* $(,)?) -> Status $body:block)*) => {
        $(
            $(#[$attribute])*
            #[unsafe(export_name = concat!("rukh_rccl_", stringify!($name)))]
            extern "C" fn $name($($argument: $ty),*) -> std::ffi::c_int {
                shown!(stringify!($name), ($($argument),*), {
                    let status = $crate::gate::pass(stringify!($name), || -> Status { $body });
                    status.unwrap_or(Err(Error::Internal)).map_or_else(|error| error as std::ffi::c_int, |()| 0)
                })
            }
        )*
    };
}

mod collectives;
mod communicator;
mod reduce;
mod unique_id;
mod world;

use crate::pointers::{In, Null};
use std::ffi::{CStr, c_char, c_int};

#[derive(Clone, Copy, Debug)]
enum Error {
    Hip = 1,
    Internal = 3,
    InvalidArgument = 4,
    InvalidUsage = 5,
}

type Status = Result<(), Error>;

impl From<Null> for Error {
    fn from(_: Null) -> Self {
        Self::InvalidArgument
    }
}

fn require(holds: bool) -> Status {
    if holds { Ok(()) } else { Err(Error::InvalidArgument) }
}

/// For what the code alone would not explain.
fn misuse(message: &str) -> Error {
    rukh_report::error(message);
    Error::InvalidUsage
}

#[unsafe(export_name = "rukh_rccl_ncclGetErrorString")]
extern "C" fn ncclGetErrorString(code: c_int) -> *const c_char {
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
    TEXTS.get(code as usize).unwrap_or(&c"unknown result code").as_ptr()
}

/// What there is to say has been printed.
#[unsafe(export_name = "rukh_rccl_ncclGetLastError")]
extern "C" fn ncclGetLastError() -> *const c_char {
    c"".as_ptr()
}

export!(
    fn missing(name: In<c_char>) -> Status {
        crate::unsupported::refuse(name);
        Err(Error::InvalidUsage)
    }
);
