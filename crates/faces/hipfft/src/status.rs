//! Statuses.

use rukh_ffi::{In, export};
use rukh_operand::{Fault, NotSupported, Statuses};
use std::ffi::{c_char, c_int};

pub struct Hipfft;
pub type Face = rukh_operand::Face<Hipfft>;

impl Statuses for Hipfft {
    fn code(fault: Fault) -> c_int {
        match fault {
            Fault::Handle => 1,
            Fault::Pointer | Fault::Value => 4,
            Fault::Device => 6,
            Fault::Size => 8,
            Fault::Unsupported => 16,
        }
    }
}

export!(
    fn missing(name: In<c_char>) -> NotSupported {
        NotSupported::note(name)
    }
);
