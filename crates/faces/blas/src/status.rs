//! The texts of statuses and of versions.

use crate::export::functions;
use rukh_ffi::{Constant, In, Out, export};
use rukh_operand::blas::Rocblas;
use rukh_operand::{NotSupported, Status, ensure, put, refuse};
use std::ffi::{CStr, c_char, c_int};

pub type Face = rukh_operand::Face<Rocblas>;

const ROCBLAS_NAMES: [&CStr; 16] = [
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

const HIPBLAS_NAMES: [&CStr; 12] = [
    c"HIPBLAS_STATUS_SUCCESS",
    c"HIPBLAS_STATUS_NOT_INITIALIZED",
    c"HIPBLAS_STATUS_ALLOC_FAILED",
    c"HIPBLAS_STATUS_INVALID_VALUE",
    c"HIPBLAS_STATUS_MAPPING_ERROR",
    c"HIPBLAS_STATUS_EXECUTION_FAILED",
    c"HIPBLAS_STATUS_INTERNAL_ERROR",
    c"HIPBLAS_STATUS_NOT_SUPPORTED",
    c"HIPBLAS_STATUS_ARCH_MISMATCH",
    c"HIPBLAS_STATUS_HANDLE_IS_NULLPTR",
    c"HIPBLAS_STATUS_INVALID_ENUM",
    c"HIPBLAS_STATUS_UNKNOWN",
];

/// The last release under each soname.
const VERSION_0: &str = "2.47.0.rukh";
const VERSION_3: &str = "3.1.0.rukh";
const VERSION_4: &str = "4.4.1.rukh";
const VERSION_5: &str = "5.2.0.rukh";
const COMMIT: &str = "rukh";

functions!(
    #[rocblas(single until 0: get_version_string_size(VERSION_0))]
    #[rocblas(single until 3: get_version_string_size(VERSION_3))]
    #[rocblas(single until 4: get_version_string_size(VERSION_4))]
    #[rocblas(single: get_version_string_size(VERSION_5), get_commit_hash_string_size(COMMIT))]
    fn get_text_size<const text: &str>(len: Out<usize>) -> Status {
        put("len", &len, text.len() + 1)
    }

    #[rocblas(single until 0: get_version_string(VERSION_0))]
    #[rocblas(single until 3: get_version_string(VERSION_3))]
    #[rocblas(single until 4: get_version_string(VERSION_4))]
    #[rocblas(single: get_version_string(VERSION_5), get_commit_hash_string(COMMIT))]
    fn get_text<const text: &str>(buf: Out<c_char>, len: u64) -> Status {
        ensure!(!buf.is_null(), Pointer, "buf is null");
        ensure!(len > text.len() as u64, Size, "len is {len}, and {} are needed", text.len() + 1);
        buf.set_text(text, len as usize).map_err(|_| refuse!(Pointer, "buf has no room"))
    }
);

export!(
    fn rocblas_status_to_string(status: c_int) -> Constant<*const c_char> {
        Constant(ROCBLAS_NAMES.get(status as usize).unwrap_or(&c"<undefined rocblas_status value>").as_ptr())
    }

    fn hipblasStatusToString(status: c_int) -> Constant<*const c_char> {
        Constant(HIPBLAS_NAMES.get(status as usize).unwrap_or(&c"<undefined hipblasStatus_t value>").as_ptr())
    }

    fn missing(name: In<c_char>) -> NotSupported {
        NotSupported::note(name)
    }
);

mod hipblas {
    use super::{In, NotSupported, c_char, export};

    type Face = rukh_operand::Face<rukh_operand::blas::Hipblas>;

    export!(
        fn hipblas_missing(name: In<c_char>) -> NotSupported {
            NotSupported::note(name)
        }
    );
}
