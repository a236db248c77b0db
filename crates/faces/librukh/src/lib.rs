//! `librukh.so`: links the C faces over one runtime, and picks the engines. Its Rust API is private to rukh.
//!
//! The faces export private names such as `rukh_hip_hipMalloc`. The shims that the command line's build script
//! generates from the lists in `symbols` give them their sonames, their public names and their symbol versions.
#![allow(unsafe_code, reason = "the loader and C programs call it")]

mod answers;
mod startup;
mod tensorflow;

use rukh_ffi::In;
use rukh_runtime::host;
use std::ffi::{c_char, c_int};

// Nothing in Rust calls a face, so each must be named to be linked.
use rukh_absent as _;
use rukh_blas as _;
use rukh_hip as _;
use rukh_hipblaslt as _;
use rukh_hipfft as _;
use rukh_hsa as _;
use rukh_miopen as _;
use rukh_rccl as _;
use rukh_smi as _;
use rukh_solver as _;

/// The `main` of LLVM's helper process, whose executable is a shim too.
#[unsafe(no_mangle)]
extern "C" fn rukh_llvm_helper_main() -> c_int {
    rukh_llvm::serve().is_err().into()
}

/// The `main` of the program that the audit library asks. Its first argument counts, since it tells the directory.
#[unsafe(no_mangle)]
extern "C" fn rukh_chooser_main() -> c_int {
    let _ = std::panic::catch_unwind(|| rukh_chooser::main(&Vec::from_iter(std::env::args_os())));
    0
}

/// The `main` of `MIOpenDriver`.
#[unsafe(no_mangle)]
extern "C" fn rukh_miopendriver_main(count: c_int, arguments: In<In<c_char>>) -> c_int {
    rukh_miopen_driver::main(&host::own_directory().unwrap_or_default(), &arguments.after_program_name(count))
}
