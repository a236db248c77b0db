//! `rocblas_status`, which rocSOLVER returns too.

use super::call::Call;
use super::context;
use crate::{Face, Fault, Status, Statuses};
use rukh_ffi::Outcome;
use rukh_runtime::Handle;
use std::ffi::c_int;

const SIZE_UNCHANGED: c_int = 10;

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

/// The outcome of a routine.
pub enum Answer {
    Ran(Status),
    /// The program only asked how much workspace the routine needs. No argument was checked.
    SizeUnchanged,
}

impl Answer {
    /// Runs a routine on batches of `count` members, unless the handle only asks for the size of its workspace.
    pub fn of(handle: Handle, count: c_int, routine: &dyn Fn(&Call) -> Status) -> Self {
        if context::find(handle).is_ok_and(|context| context.is_asked_for_size) {
            return Self::SizeUnchanged;
        }
        Self::Ran(Call::new(handle, count).and_then(|call| routine(&call)))
    }
}

impl Outcome<Face<Rocblas>> for Answer {
    type Raw = c_int;

    fn run(function: &'static str, body: &mut dyn FnMut() -> Self) -> c_int {
        let mut is_query = false;
        let code = <Status as Outcome<Face<Rocblas>>>::run(function, &mut || match body() {
            Self::Ran(status) => status,
            Self::SizeUnchanged => {
                is_query = true;
                Ok(())
            }
        });
        if is_query { SIZE_UNCHANGED } else { code }
    }
}
