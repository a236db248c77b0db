//! `rocminfo` looks for AMD's kernel driver before it calls HSA. For that program alone, the shim takes the place of
//! the C functions that it looks with, and these answer that the driver is there.
//!
//! They are the C library's and not HSA's, so they do not pass the gate: the log of calls would come back to them.
#![allow(unsafe_code, reason = "it stands in for the C library")]

use rukh_ffi::In;
use rukh_runtime::host::Library;
use std::ffi::{CStr, c_char, c_int, c_uint};
use std::path::Path;

const MODULE_STATE: &[u8] = b"/sys/module/amdgpu/initstate";

/// The C library's own, of the type `F`.
///
/// # Safety
/// `F` must be the function's type.
unsafe fn original<F: Copy>(name: &str) -> Option<F> {
    let address = Library::open(Path::new("libc.so.6"), false)?.symbol(name)?;
    // SAFETY: see above.
    Some(unsafe { std::mem::transmute_copy(&address) })
}

type Opener = unsafe extern "C" fn(*const c_char, *const c_char) -> *mut libc::FILE;

fn open_stream(function: &str, first: *const c_char, mode: *const c_char) -> *mut libc::FILE {
    // SAFETY: both functions that come here take two strings, which the caller vouches for.
    unsafe { original::<Opener>(function).map_or(std::ptr::null_mut(), |open| open(first, mode)) }
}

fn instead(given: In<c_char>, is_replaced: impl Fn(&[u8]) -> bool, other: &'static CStr) -> *const c_char {
    if given.bytes().is_ok_and(is_replaced) { other.as_ptr() } else { given.address() as *const c_char }
}

/// Older versions run `lsmod`.
#[unsafe(export_name = "rukh_rocminfo_popen")]
extern "C" fn popen(command: In<c_char>, mode: *const c_char) -> *mut libc::FILE {
    open_stream("popen", instead(command, |command| command.starts_with(b"lsmod"), c"echo amdgpu"), mode)
}

/// Newer ones read the module's state, by C++'s streams.
#[unsafe(export_name = "rukh_rocminfo_fopen64")]
extern "C" fn fopen64(path: In<c_char>, mode: *const c_char) -> *mut libc::FILE {
    if !path.bytes().is_ok_and(|path| path == MODULE_STATE) {
        return open_stream("fopen64", path.address() as *const c_char, mode);
    }
    // SAFETY: the calls make a file in memory, and fail on a descriptor that is not one.
    unsafe {
        let file = libc::memfd_create(c"initstate".as_ptr(), libc::MFD_CLOEXEC);
        libc::pwrite(file, c"live\n".as_ptr().cast(), 5, 0);
        libc::fdopen(file, mode)
    }
}

#[unsafe(export_name = "rukh_rocminfo_open")]
extern "C" fn open(path: In<c_char>, flags: c_int, mode: c_uint) -> c_int {
    // SAFETY: the caller vouches for the path.
    unsafe { libc::openat(libc::AT_FDCWD, instead(path, |path| path == b"/dev/kfd", c"/dev/null"), flags, mode) }
}
