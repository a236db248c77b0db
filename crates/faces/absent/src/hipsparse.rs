//! hipSPARSE.

use rukh_ffi::{In, export};
use rukh_operand::{Fault, NotSupported, Statuses};
use std::ffi::{c_char, c_int};

const NOT_SUPPORTED: c_int = 10;

struct Hipsparse;
type Face = rukh_operand::Face<Hipsparse>;

impl Statuses for Hipsparse {
    fn code(_: Fault) -> c_int {
        NOT_SUPPORTED
    }
}

export!(
    fn hipsparse_missing(name: In<c_char>) -> NotSupported {
        NotSupported::note(name)
    }
);
