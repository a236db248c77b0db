//! Libraries that programs must find, and that rukh does not have. Each call says so, and returns an error.
//!
//! They are fallbacks: where AMD's own library is installed, the loader takes that.
#![allow(non_snake_case, reason = "exports keep their C names")]

use crate::handles::{Handle, Handles};
use crate::library::{self, Status};
use crate::pointers::{In, Out};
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

/// TensorFlow 2.14 gives up on rocBLAS too, unless it gets one of these. It uses it only when told to.
static HIPBLASLT_HANDLES: Handles<()> = Handles::new();

fn invalid_value(_: library::Fault) -> c_int {
    3
}

library::export_as!("rukh_hipblaslt_", invalid_value;
    fn hipblasLtCreate(handle: Out<Handle>) -> Status {
        library::create(&HIPBLASLT_HANDLES, "handle", &handle, ())
    }

    fn hipblasLtDestroy(handle: Handle) -> Status {
        library::destroy(&HIPBLASLT_HANDLES, "handle", handle)
    }
);
