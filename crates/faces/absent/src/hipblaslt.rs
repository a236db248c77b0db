//! hipBLASLt.

use rukh_ffi::{In, Out, export};
use rukh_operand::{Fault, NotSupported, Status, Statuses, handles};
use rukh_runtime::{Handle, Handles};
use std::ffi::{c_char, c_int};

const INVALID_VALUE: c_int = 3;
const NOT_SUPPORTED: c_int = 7;

/// TensorFlow 2.14 gives up on rocBLAS too, unless it gets one of these. It uses it only when told to.
static HANDLES: Handles<()> = Handles::new();

struct Hipblaslt;
type Face = rukh_operand::Face<Hipblaslt>;

impl Statuses for Hipblaslt {
    fn code(fault: Fault) -> c_int {
        if fault == Fault::Unsupported { NOT_SUPPORTED } else { INVALID_VALUE }
    }
}

export!(
    fn hipblaslt_missing(name: In<c_char>) -> NotSupported {
        NotSupported::note(name)
    }

    fn hipblasLtCreate(handle: Out<Handle>) -> Status {
        handles::create(&HANDLES, "handle", &handle, ())
    }

    fn hipblasLtDestroy(handle: Handle) -> Status {
        handles::destroy(&HANDLES, "handle", handle)
    }
);
