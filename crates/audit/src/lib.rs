//! An `LD_AUDIT` library that makes the dynamic loader take rukh's libraries in place of AMD's. Private to rukh.
//!
//! `LD_LIBRARY_PATH` is not enough: a program's `DT_RPATH` comes before it, and `dlopen` may name a whole path. This
//! library enters every process under `rukh run`, so it is built without even libc (see `crates/rukh/build`).
#![cfg_attr(panic = "abort", no_std)]
#![allow(unsafe_code, reason = "the loader calls it with C strings")]

use core::ffi::{c_char, c_int, c_uint};
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

const OWN_NAME: &[u8] = b"librukh-audit.so";
const REPLACED: [&[u8]; 2] = [b"libamdhip64.so", b"libamdhip64.so.5"];
const PATH_BYTES: usize = 4096;
/// The name as the program asked for it, before any search.
const ORIGINAL_NAME: c_uint = 1;

/// Where each replacement is, as a C string. The first byte is 0 if that is not known.
static PATHS: [[AtomicU8; PATH_BYTES]; REPLACED.len()] =
    [const { [const { AtomicU8::new(0) }; PATH_BYTES] }; REPLACED.len()];

#[cfg(panic = "abort")]
#[panic_handler]
fn never(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {
        core::hint::spin_loop();
    }
}

/// # Safety
/// `text` must be a C string that outlives the result.
unsafe fn bytes<'a>(text: *const c_char) -> &'a [u8] {
    let mut length = 0;
    // SAFETY: the string ends with a 0. A volatile read keeps the loop from becoming a call of `strlen`.
    unsafe {
        while text.add(length).read_volatile() != 0 {
            length += 1;
        }
        core::slice::from_raw_parts(text.cast(), length)
    }
}

/// Comparing slices would call `memcmp`.
fn is_same(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a == b)
}

fn is_named(path: &[u8], name: &[u8]) -> bool {
    path.rsplit(|&byte| byte == b'/').next().is_some_and(|last| is_same(last, name))
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: unsafe extern "C" fn(c_int, *const *const c_char, *const *const c_char) = find_own_directory;

/// The replacements lie beside this library, whose path is in `LD_AUDIT`.
unsafe extern "C" fn find_own_directory(_: c_int, _: *const *const c_char, environment: *const *const c_char) {
    // SAFETY: glibc passes constructors the environment: C strings up to a null pointer.
    let entries = (0..)
        .map(|at| unsafe { *environment.add(at) })
        .take_while(|entry| !entry.is_null())
        .map(|entry| unsafe { bytes(entry) });
    let lists = entries.filter_map(|entry| entry.split_at_checked(9).filter(|(name, _)| is_same(name, b"LD_AUDIT=")));
    let mut libraries = lists.flat_map(|(_, list)| list.split(|&byte| byte == b':'));
    let Some(own) = libraries.find(|path| is_named(path, OWN_NAME) && path.len() < PATH_BYTES - 64) else { return };
    for (path, name) in PATHS.iter().zip(REPLACED) {
        let directory = own.iter().take(own.len().saturating_sub(OWN_NAME.len()));
        path.iter().zip(directory.chain(name)).for_each(|(to, &byte)| to.store(byte, Relaxed));
    }
}

#[unsafe(no_mangle)]
extern "C" fn la_version(_: c_uint) -> c_uint {
    1
}

#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(name: *const c_char, _: *mut usize, stage: c_uint) -> *const c_char {
    // SAFETY: the loader passes a C string.
    let asked = unsafe { bytes(name) };
    let mut known = PATHS.iter().zip(REPLACED).filter(|(path, _)| stage == ORIGINAL_NAME && path[0].load(Relaxed) != 0);
    known.find(|(_, replaced)| is_named(asked, replaced)).map_or(name, |(path, _)| path.as_ptr().cast())
}
