//! `librukh.so`: the C faces of AMD's libraries, over one shared state. Its Rust API is private to rukh.
//!
//! Each face checks its arguments, converts them and calls down. It exports private names such as
//! `rukh_hip_hipMalloc`; the shims that `crates/rukh/build` generates give them their sonames and symbol versions.
#![allow(unsafe_code, reason = "the faces take raw pointers from C")]

#[macro_use]
mod calls;

mod answers;
mod gate;
mod handles;
mod hip;
mod hipfft;
mod host;
mod hsa;
mod library;
mod miopen;
mod pointers;
mod ranges;
mod rccl;
mod rocblas;
mod services;
mod startup;
mod tensorflow;
mod unsupported;
mod virtual_memory;

/// The `main` of LLVM's helper process, whose executable is a shim too.
#[unsafe(no_mangle)]
extern "C" fn rukh_llvm_helper_main() -> std::ffi::c_int {
    rukh_llvm::serve().is_err().into()
}
