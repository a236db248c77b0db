//! Statuses, and their texts.

use rukh_ffi::{Constant, In, export};
use rukh_operand::NotSupported;
use rukh_operand::blas::Rocblas;
use std::ffi::{CStr, c_char, c_int};

pub type Face = rukh_operand::Face<Rocblas>;

const NAMES: [&CStr; 16] = [
    c"rocblas_status_success",
    c"rocblas_status_invalid_handle",
    c"rocblas_status_not_implemented",
    c"rocblas_status_invalid_pointer",
    c"rocblas_status_invalid_size",
    c"rocblas_status_memory_error",
    c"rocblas_status_internal_error",
    c"rocblas_status_perf_degraded",
    c"rocblas_status_size_query_mismatch",
    c"rocblas_status_size_increased",
    c"rocblas_status_size_unchanged",
    c"rocblas_status_invalid_value",
    c"rocblas_status_continue",
    c"rocblas_status_check_numerics_fail",
    c"rocblas_status_excluded_from_build",
    c"rocblas_status_arch_mismatch",
];

export!(
    fn rocblas_status_to_string(status: c_int) -> Constant<*const c_char> {
        Constant(NAMES.get(status as usize).unwrap_or(&c"<undefined rocblas_status value>").as_ptr())
    }

    fn missing(name: In<c_char>) -> NotSupported {
        NotSupported::note(name)
    }
);
