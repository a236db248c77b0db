//! Libraries that programs must find, and that rukh does not have. Each call says so, and returns an error.
//!
//! They are fallbacks: where AMD's own library is installed, the loader takes that.

use crate::pointers::In;
use std::ffi::{c_char, c_int};

pub fn refuse(name: In<c_char>) {
    rukh_report::note(&format!("{} is not supported", name.text().unwrap_or_default()));
}

/// The shim of each sends all of its functions here, with their names.
macro_rules! libraries {
    ($($prefix:ident => $status:expr,)*) => {$(
        #[unsafe(export_name = concat!("rukh_", stringify!($prefix), "_missing"))]
        extern "C" fn $prefix(name: In<c_char>) -> c_int {
            refuse(name);
            $status
        }
    )*};
}

// Each library's own "not supported" or "not implemented". rocRAND has only "internal error".
libraries! {
    hipblaslt => 7,
    hipsparse => 10,
    rocrand => 108,
    roctracer => -8,
}

#[unsafe(no_mangle)]
extern "C" fn rukh_roctracer_roctracer_error_string() -> *const c_char {
    c"tracing is not supported by rukh".as_ptr()
}

#[unsafe(no_mangle)]
extern "C" fn rukh_roctracer_roctracer_op_string() -> *const c_char {
    std::ptr::null()
}

#[unsafe(no_mangle)]
extern "C" fn rukh_roctracer_roctracer_default_pool_expl() -> *const c_char {
    std::ptr::null()
}
