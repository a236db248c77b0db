//! rocTracer.

use rukh_ffi::{Constant, In, export};
use rukh_operand::{Fault, NotSupported, Statuses};
use std::ffi::{c_char, c_int, c_void};

const NOT_IMPLEMENTED: c_int = -8;

struct Roctracer;
type Face = rukh_operand::Face<Roctracer>;

impl Statuses for Roctracer {
    fn code(_: Fault) -> c_int {
        NOT_IMPLEMENTED
    }
}

export!(
    fn roctracer_missing(name: In<c_char>) -> NotSupported {
        NotSupported::note(name)
    }

    fn roctracer_error_string() -> Constant<*const c_char> {
        Constant(c"tracing is not supported by rukh".as_ptr())
    }

    fn roctracer_op_string() -> Constant<*const c_char> {
        Constant(std::ptr::null())
    }

    fn roctracer_default_pool_expl() -> Constant<*const c_void> {
        Constant(std::ptr::null())
    }
);
