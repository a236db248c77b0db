//! An `LD_AUDIT` library that makes the dynamic loader take rukh's libraries in place of AMD's. Private to rukh.
//!
//! `LD_LIBRARY_PATH` is not enough: a program's `DT_RPATH` comes before it, and `dlopen` may name a whole path. This
//! library replaces whatever has a namesake in its own directory, or in `for-PROGRAM` below that, and supplies from
//! `fallback` what the loader cannot find. It enters every process under `rukh run`, so it is built without even libc
//! (see `crates/tools/rukh/build`).
#![cfg_attr(panic = "abort", no_std)]
#![allow(unsafe_code, reason = "the loader calls it with C strings")]

use core::ffi::{c_char, c_int, c_uint};
use core::sync::atomic::{AtomicPtr, AtomicU8, AtomicUsize, Ordering::Relaxed};

const OWN_NAME: &[u8] = b"librukh-audit.so";
const PATH_BYTES: usize = 4096;
/// The name as the program asked for it, before any search.
const ORIGINAL_NAME: c_uint = 1;
/// A path in one of the system's directories. The loader comes to those last, after its cache has failed too.
const LAST_RESORT: c_uint = 0x40;

/// This library's directory with a `/`, and after it the rest of the last path that was tried. The loader holds a lock
/// while it asks, and copies the answer.
static PATH: [AtomicU8; PATH_BYTES] = [const { AtomicU8::new(0) }; PATH_BYTES];
/// 0 if the directory is not known.
static DIRECTORY_BYTES: AtomicUsize = AtomicUsize::new(0);
static PROGRAM: AtomicPtr<c_char> = AtomicPtr::new(c"".as_ptr().cast_mut());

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

fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

/// Whether the file in `PATH` exists.
fn path_exists() -> bool {
    const CURRENT_DIRECTORY: isize = -100;
    let (path, result): (_, isize);
    path = PATH.as_ptr();
    // SAFETY: the call is `faccessat`, which only reads the path.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        core::arch::asm!("syscall", inlateout("rax") 269isize => result, in("rdi") CURRENT_DIRECTORY, in("rsi") path,
            in("rdx") 0, lateout("rcx") _, lateout("r11") _, options(nostack));
        #[cfg(target_arch = "aarch64")]
        core::arch::asm!("svc 0", in("x8") 48, inlateout("x0") CURRENT_DIRECTORY => result, in("x1") path, in("x2") 0,
            options(nostack));
    }
    result == 0
}

/// Puts the parts after the directory in `PATH`, and tells whether that names a file.
fn try_path(parts: &[&[u8]]) -> bool {
    let mut room = PATH.iter().skip(DIRECTORY_BYTES.load(Relaxed));
    let mut bytes = parts.iter().copied().flatten().chain(&[0]);
    bytes.all(|&byte| room.next().map(|to| to.store(byte, Relaxed)).is_some()) && path_exists()
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: unsafe extern "C" fn(c_int, *const *const c_char, *const *const c_char) = find_own_directory;

/// The replacements lie beside this library, whose path is in `LD_AUDIT`.
unsafe extern "C" fn find_own_directory(
    count: c_int,
    arguments: *const *const c_char,
    environment: *const *const c_char,
) {
    if count > 0 {
        // SAFETY: glibc passes constructors the program's arguments.
        PROGRAM.store(unsafe { *arguments }.cast_mut(), Relaxed);
    }
    // SAFETY: glibc passes constructors the environment: C strings up to a null pointer.
    let entries = (0..)
        .map(|at| unsafe { *environment.add(at) })
        .take_while(|entry| !entry.is_null())
        .map(|entry| unsafe { bytes(entry) });
    let lists = entries.filter_map(|entry| entry.split_at_checked(9).filter(|(name, _)| is_same(name, b"LD_AUDIT=")));
    let mut libraries = lists.flat_map(|(_, list)| list.split(|&byte| byte == b':'));
    let Some(own) = libraries.find(|path| is_same(file_name(path), OWN_NAME) && path.len() < PATH_BYTES) else {
        return;
    };
    PATH.iter().zip(own).for_each(|(to, &byte)| to.store(byte, Relaxed));
    DIRECTORY_BYTES.store(own.len().saturating_sub(OWN_NAME.len()), Relaxed);
}

#[unsafe(no_mangle)]
extern "C" fn la_version(_: c_uint) -> c_uint {
    1
}

#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(name: *const c_char, _: *mut usize, stage: c_uint) -> *const c_char {
    // SAFETY: the loader passes a C string, and the program's arguments last as long as it does.
    let (asked, program) = unsafe { (file_name(bytes(name)), file_name(bytes(PROGRAM.load(Relaxed)))) };
    // A shim finds `librukh.so` itself, and may be of another build than this library.
    let starts_with = |prefix: &[u8]| asked.get(..prefix.len()).is_some_and(|start| is_same(start, prefix));
    let is_candidate = DIRECTORY_BYTES.load(Relaxed) > 0 && starts_with(b"lib") && !starts_with(b"librukh");
    let is_replaced = || match stage {
        ORIGINAL_NAME => try_path(&[b"for-", program, b"/", asked]) || try_path(&[asked]),
        LAST_RESORT => try_path(&[b"fallback/", asked]),
        _ => false,
    };
    if is_candidate && is_replaced() { PATH.as_ptr().cast() } else { name }
}
