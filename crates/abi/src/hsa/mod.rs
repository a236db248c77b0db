//! HSA, as `libhsa-runtime64.so.1` has it.

use crate::pointers::In;
use std::ffi::{c_char, c_int};

/// The shim sends every function that does not exist here, with its name.
#[unsafe(export_name = "rukh_hsa_missing")]
extern "C" fn missing(name: In<c_char>) -> c_int {
    const ERROR: c_int = 0x1000;
    rukh_report::note(&format!("{} is not supported", name.text().unwrap_or_default()));
    ERROR
}
