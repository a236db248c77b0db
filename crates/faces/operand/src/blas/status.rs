//! `rocblas_status`, which rocSOLVER returns too, and `hipblasStatus_t`.

use super::call::Call;
use super::context;
use crate::{Face, Fault, Refusal, Status, Statuses};
use rukh_ffi::Outcome;
use rukh_runtime::Handle;
use std::ffi::c_int;

pub struct Rocblas;

impl Statuses for Rocblas {
    fn code(fault: Fault) -> c_int {
        match fault {
            Fault::Handle => 1,
            Fault::Unsupported => 2,
            Fault::Pointer => 3,
            Fault::Size => 4,
            Fault::Device => 6,
            Fault::Value => 11,
        }
    }
}

impl Rocblas {
    pub const MEMORY_ERROR: c_int = 5;
    pub const SIZE_QUERY_MISMATCH: c_int = 8;
    pub const SIZE_INCREASED: c_int = 9;
    const SIZE_UNCHANGED: c_int = 10;
    pub const CHECK_NUMERICS_FAIL: c_int = 13;
    pub const ARCH_MISMATCH: c_int = 15;
}

pub struct Hipblas;

impl Statuses for Hipblas {
    fn code(fault: Fault) -> c_int {
        match fault {
            Fault::Handle => 1,
            Fault::Pointer | Fault::Size | Fault::Value => 3,
            Fault::Device => 6,
            Fault::Unsupported => 7,
        }
    }
}

impl Hipblas {
    pub const HANDLE_IS_NULLPTR: c_int = 9;
    pub const INVALID_ENUM: c_int = 10;
}

/// The outcome of a routine.
pub enum Answer {
    Ran(Status),
    /// The program only asked how much workspace the routine needs. No argument was checked.
    SizeUnchanged,
    /// A status of the called library that no [`Fault`] stands for.
    Other(c_int),
    /// Such a status for a refusal, with the message to print.
    Refused(c_int, String),
}

impl From<Status> for Answer {
    fn from(status: Status) -> Self {
        Self::Ran(status)
    }
}

impl From<Status<Self>> for Answer {
    fn from(status: Status<Self>) -> Self {
        status.unwrap_or_else(|refusal| Self::Ran(Err(refusal)))
    }
}

impl Answer {
    /// Runs a routine on batches of `count` members, unless the handle only asks for the size of its workspace.
    pub fn of(handle: Handle, count: impl Into<i64>, routine: &dyn Fn(&Call) -> Status) -> Self {
        match context::find(handle) {
            Ok(context) if context.is_asked_for_size => Self::SizeUnchanged,
            found => Self::Ran(found.and_then(|context| routine(&Call::of(&context, count.into())?))),
        }
    }

    fn code<S: Statuses>(function: &'static str, size_unchanged: c_int, body: &mut dyn FnMut() -> Self) -> c_int {
        let mut other = None;
        let code = <Status as Outcome<Face<S>>>::run(function, &mut || {
            let (code, status) = match body() {
                Self::Ran(status) => return status,
                Self::SizeUnchanged => (size_unchanged, Ok(())),
                Self::Other(code) => (code, Ok(())),
                Self::Refused(code, message) => (code, Err(Refusal { fault: Fault::Value, message })),
            };
            other = Some(code);
            status
        });
        other.unwrap_or(code)
    }
}

impl Outcome<Face<Rocblas>> for Answer {
    type Raw = c_int;

    fn run(function: &'static str, body: &mut dyn FnMut() -> Self) -> c_int {
        Self::code::<Rocblas>(function, Rocblas::SIZE_UNCHANGED, body)
    }
}

impl Outcome<Face<Hipblas>> for Answer {
    type Raw = c_int;

    fn run(function: &'static str, body: &mut dyn FnMut() -> Self) -> c_int {
        Self::code::<Hipblas>(function, 0, body)
    }
}
