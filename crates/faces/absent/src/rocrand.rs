//! rocRAND. It has no status for "not supported".

use rukh_ffi::{In, export};
use rukh_operand::{Fault, NotSupported, Statuses};
use std::ffi::{c_char, c_int};

const INTERNAL_ERROR: c_int = 108;

struct Rocrand;
type Face = rukh_operand::Face<Rocrand>;

impl Statuses for Rocrand {
    fn code(_: Fault) -> c_int {
        INTERNAL_ERROR
    }
}

export!(
    fn rocrand_missing(name: In<c_char>) -> NotSupported {
        NotSupported::note(name)
    }
);
