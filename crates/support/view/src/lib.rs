//! An `LD_PRELOAD` library that shows programs the software GPU in `/sys` and `/dev`. Private to rukh.
//!
//! Tools look for AMD's kernel driver there before they call any library. `rukh run` writes the driver's files into a
//! directory, and this library leads libc's functions that take a path into it. A mount would need privileges that
//! containers lack. It enters every process under `rukh run`, so it is built without `std` (see
//! `crates/tools/rukh/build`).
#![cfg_attr(panic = "abort", no_std)]
#![allow(unsafe_code, reason = "it stands in for the C library")]

mod functions;

use core::ffi::{CStr, c_char, c_int};

/// These are the view's alone, so a real card's driver is hidden and never opened.
const REPLACED: [&[u8]; 6] = [
    b"/dev/kfd",
    b"/sys/bus/pci/drivers/amdgpu",
    b"/sys/class/drm",
    b"/sys/class/kfd",
    b"/sys/devices/virtual/kfd",
    b"/sys/module/amdgpu",
];
/// Below these the view only adds its own files, since other drivers need the rest.
const OVERLAID: [&[u8]; 3] = [b"/dev/dri/", b"/sys/bus/pci/devices/", b"/sys/devices/pci0000:00/"];
const MOST_BYTES: usize = 4096;

#[link(name = "c")]
unsafe extern "C" {
    fn getenv(name: *const c_char) -> *const c_char;
    fn __errno_location() -> *mut c_int;
}

#[cfg(panic = "abort")]
#[panic_handler]
fn never(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {
        core::hint::spin_loop();
    }
}

/// AddressSanitizer refuses to start after another library, unless it is told that this one does not replace `malloc`.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}

fn set_errno(number: c_int) {
    // SAFETY: the place is this thread's own.
    unsafe { *__errno_location() = number };
}

fn is_replaced(path: &[u8]) -> bool {
    REPLACED.iter().any(|start| matches!(path.strip_prefix(*start), Some([] | [b'/', ..])))
}

fn is_overlaid(path: &[u8]) -> bool {
    OVERLAID.iter().any(|start| path.len() > start.len() && path.starts_with(start)) && !uses_real_card()
}

/// A Vulkan driver has to find its card's own files, which may have the names of the view's.
fn uses_real_card() -> bool {
    // SAFETY: the result is null or a C string, which is read at once.
    let engine = unsafe { getenv(c"RUKH_ENGINE".as_ptr()).as_ref().map(|name| CStr::from_ptr(name)) };
    engine.is_some_and(|name| name.to_bytes().trim_ascii() == b"vulkan")
}

/// The same path within the view, as a C string, if the view answers for it.
fn in_view(path: &[u8]) -> Option<[u8; MOST_BYTES]> {
    // SAFETY: the result is null or a C string, which is copied at once.
    let root = unsafe { CStr::from_ptr(getenv(c"_RUKH_VIEW".as_ptr()).as_ref()?) }.to_bytes();
    (!root.is_empty() && root.len() + path.len() < MOST_BYTES).then_some(())?;
    let mut joined = [0; MOST_BYTES];
    joined.iter_mut().zip(root.iter().chain(path)).for_each(|(to, &byte)| *to = byte);
    (is_replaced(path) || functions::exists(&joined)).then_some(joined)
}
