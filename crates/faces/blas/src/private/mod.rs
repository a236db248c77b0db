//! The private C++ functions of rocBLAS that `rocblas-test` imports. The list of symbols gives them their C++ names.
//!
//! The templates that take just what a public routine takes are among that routine's names.

mod numerics;
mod templates;

use crate::status::Face;
use rukh_ffi::cxx::Text;
use rukh_ffi::{Constant, Out, Value, export, export_log_stream};
use rukh_runtime::process::current_device;
use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicBool;

fn processor() -> String {
    current_device().map(|device| device.identity().target.processor).unwrap_or_default()
}

export_log_stream!();

export!(
    /// C++ passes the place for the result first, and expects it back.
    fn rocblas_internal_get_arch_name(result: Out<Text>) -> Value<u64> {
        Value(result.construct(&processor()).map_or(0, |()| result.address()))
    }

    /// It gives a reference to a flag. No kernels are ever loaded.
    fn rocblas_internal_tensile_is_initialized() -> Constant<*const c_void> {
        static IS_INITIALIZED: AtomicBool = AtomicBool::new(false);
        Constant(IS_INITIALIZED.as_ptr().cast_const().cast())
    }

    /// Whether the device has matrix instructions for XF32.
    fn rocblas_internal_tensile_supports_xdl_math_op(_mode: c_int) -> Value<bool> {
        Value(processor().starts_with("gfx94"))
    }

    fn rocblas_internal_convert_hip_to_rocblas_status(error: c_int) -> Constant<c_int> {
        // Each row has errors of HIP, and their status. Any other is an internal error.
        const STATUSES: [(&[c_int], c_int); 5] =
            [(&[0], 0), (&[101, 400], 1), (&[17], 3), (&[2, 701], 5), (&[209], 15)];
        const INTERNAL_ERROR: c_int = 6;
        Constant(STATUSES.iter().find(|(errors, _)| errors.contains(&error)).map_or(INTERNAL_ERROR, |row| row.1))
    }
);
