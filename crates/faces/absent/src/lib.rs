//! Libraries that programs must find, and that rukh does not have. Each call names the package, and returns an error.
//!
//! They are fallbacks: where AMD's own library is installed, the loader takes that. The shim of each sends all of its
//! functions to one here, with their names.

use rukh_ffi::{Constant, In, export, log};
use std::ffi::{c_char, c_void};

/// No function here has a status to convert.
type Face = ();

fn refuse(function: In<c_char>, stem: &str, status: i64) -> Constant<i64> {
    let remedy = format!("it is a function of AMD's lib{stem}; {}", rukh_settings::how_to_install(stem));
    log::note_unsupported_with(&function.text().unwrap_or_default(), &remedy);
    Constant(status)
}

/// A row is the function that a shim calls, the library's name without `lib` and `.so`, and the status of its calls.
macro_rules! absent {
    ($($function:ident $stem:literal $status:literal)*) => {
        export!($(
            fn $function(name: In<c_char>) -> Constant<i64> {
                refuse(name, $stem, $status)
            }
        )*);
    };
}

// "Not supported" or "not implemented" where the library has such a status, and otherwise its general error.
absent! {
    hiprand_missing              "hiprand"               1000
    hipsparse_missing            "hipsparse"               10
    hipsparselt_missing          "hipsparselt"             10
    rocfft_missing               "rocfft"                   1
    rocm_core_missing            "rocm-core"                3
    rocprofiler1_missing         "rocprofiler64"       0x1000
    rocprofiler2_missing         "rocprofiler64"           -1
    rocprofiler_register_missing "rocprofiler-register"     1
    rocprofiler_sdk_missing      "rocprofiler-sdk"          1
    rocrand_missing              "rocrand"                108
    rocsparse_missing            "rocsparse"                2
    roctracer_missing            "roctracer64"             -8
    roctx_missing                "roctx64"                 -1
    sdk_roctx_missing            "rocprofiler-sdk-roctx"   -1
}

// For the functions that return a pointer, which a status would leave dangling.
export!(
    fn error_text() -> Constant<*const c_char> {
        Constant(c"AMD's library is not installed".as_ptr())
    }

    fn null_pointer() -> Constant<*const c_void> {
        Constant(std::ptr::null())
    }
);
