//! Statuses, and their texts.

use rukh_ffi::{Constant, In, export};
use rukh_operand::{Fault, NotSupported, Statuses};
use std::ffi::{CStr, c_char, c_int};

pub struct Miopen;
pub type Face = rukh_operand::Face<Miopen>;

impl Statuses for Miopen {
    fn code(fault: Fault) -> c_int {
        const BAD_PARM: c_int = 3;
        const INTERNAL_ERROR: c_int = 5;
        const NOT_IMPLEMENTED: c_int = 6;
        match fault {
            Fault::Handle | Fault::Pointer | Fault::Size | Fault::Value => BAD_PARM,
            Fault::Unsupported => NOT_IMPLEMENTED,
            Fault::Device => INTERNAL_ERROR,
        }
    }
}

const NAMES: [&CStr; 11] = [
    c"miopenStatusSuccess",
    c"miopenStatusNotInitialized",
    c"miopenStatusInvalidValue",
    c"miopenStatusBadParm",
    c"miopenStatusAllocFailed",
    c"miopenStatusInternalError",
    c"miopenStatusNotImplemented",
    c"miopenStatusUnknownError",
    c"miopenStatusUnsupportedOp",
    c"miopenStatusGpuOperationsSkipped",
    c"miopenStatusVersionMismatch",
];

export!(
    fn miopenGetErrorString(status: c_int) -> Constant<*const c_char> {
        Constant(NAMES.get(status as usize).unwrap_or(&c"Unknown error status").as_ptr())
    }

    fn missing(name: In<c_char>) -> NotSupported {
        NotSupported::note(name)
    }
);
