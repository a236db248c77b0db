//! An `LD_AUDIT` library that makes the dynamic loader take rukh's libraries in place of AMD's. Private to rukh.
//!
//! `LD_LIBRARY_PATH` is not enough: a program's `DT_RPATH` comes before it, `dlopen` may name a whole path, and a wheel
//! renames the copies that it bundles. This library goes by what lies in its own directory:
//!
//! | there | effect |
//! |---|---|
//! | `SONAME` | replaces every library that stands for this soname |
//! | `optional/SONAME` | the chooser is asked first whether the process needs AMD's |
//! | `fallback/SONAME` | is supplied if the loader finds none |
//!
//! It enters every process under `rukh run`, so it is built without even libc (see `crates/tools/rukh/build`).
#![cfg_attr(panic = "abort", no_std)]
#![allow(unsafe_code, reason = "the loader calls it with C strings")]

mod chooser;
mod path;
#[path = "../../settings/src/soname.rs"]
mod soname;
mod system;

use core::ffi::{c_char, c_int, c_uint};
use core::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};
use path::Path;
use soname::{Soname, file_name, starts_with};
use system::bytes;

const OWN_NAME: &[u8] = b"librukh-audit.so";
const RUNTIME_NAME: &[u8] = b"librukh.so";
/// The name as the program asked for it, before any search.
const ORIGINAL_NAME: c_uint = 1;
/// A path in one of the system's directories. The loader comes to those last, after its cache has failed too.
const LAST_RESORT: c_uint = 0x40;

// The loader holds a lock while it asks, and copies each answer. So one search's state can be static.

/// Starts with this library's directory.
static OWN: Path = Path::new();
/// The file of AMD's that the chooser has named.
static AMDS: Path = Path::new();
static LIBRARY_PATH: AtomicPtr<c_char> = AtomicPtr::new(c"".as_ptr().cast_mut());
/// The chooser has been asked about the library that the loader is searching for.
static HAS_ASKED: AtomicBool = AtomicBool::new(false);
/// A shim was given to the loader in the middle of a search, so it has a wrong `$ORIGIN`.
static HAS_MISPLACED_SHIM: AtomicBool = AtomicBool::new(false);

/// The start of the loader's `link_map`.
#[repr(C)]
struct LoadedObject {
    base: usize,
    path: *const c_char,
}

#[cfg(panic = "abort")]
#[panic_handler]
fn never(_: &core::panic::PanicInfo<'_>) -> ! {
    loop {
        core::hint::spin_loop();
    }
}

/// Comparing slices would call `memcmp`.
fn is_same(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len() && starts_with(a, b)
}

#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: unsafe extern "C" fn(c_int, *const *const c_char, *const *const c_char) = read_environment;

/// The replacements lie beside this library, whose path is in `LD_AUDIT`.
unsafe extern "C" fn read_environment(_: c_int, _: *const *const c_char, variables: *const *const c_char) {
    // SAFETY: glibc passes constructors the environment: C strings up to a null pointer.
    let entries = (0..)
        .map(|at| unsafe { *variables.add(at) })
        .take_while(|entry| !entry.is_null())
        .map(|entry| unsafe { bytes(entry) });
    let value = |name: &[u8]| entries.clone().find(|entry| starts_with(entry, name))?.get(name.len()..);
    if let Some(list) = value(b"LD_LIBRARY_PATH=") {
        LIBRARY_PATH.store(list.as_ptr().cast_mut().cast(), Relaxed);
    }
    let mut libraries = value(b"LD_AUDIT=").unwrap_or_default().split(|&byte| byte == b':');
    let own = libraries.find(|path| is_same(file_name(path), OWN_NAME));
    if let Some(directory) = own.and_then(|path| path.get(..path.len().saturating_sub(OWN_NAME.len()))) {
        OWN.set_directory(directory);
    }
}

#[unsafe(no_mangle)]
extern "C" fn la_version(_: c_uint) -> c_uint {
    1
}

/// The loader's search for one library.
struct Search<'a> {
    /// The name that was asked for, or the path that the loader is about to try. A 0 follows it.
    name: &'a [u8],
    soname: Soname<'a>,
    /// The path of the library that asked, or nothing for the program.
    asker: *const c_char,
}

impl Search<'_> {
    /// Leaves the path in [`OWN`].
    fn is_in(&self, folder: &[u8]) -> bool {
        OWN.try_file(&[folder, b"lib", self.soname.stem, self.soname.suffix])
    }

    /// Tells whether the chooser named a file of AMD's. It is asked once in a search.
    fn ask_chooser(&self) -> bool {
        !HAS_ASKED.swap(true, Relaxed) && chooser::ask(self.name, self.asker)
    }

    /// Whether the loader would know the shim by this name, even if it has loaded it already. It does not record the
    /// name that was first asked for then, and aborts when a client's symbol versions refer to that.
    fn can_be_replaced_at_once(&self) -> bool {
        let Soname { stem, suffix } = self.soname;
        let is_soname = suffix.len() > ".so".len() && self.name.len() == "lib".len() + stem.len() + suffix.len();
        is_soname || file_name(self.name).len() < self.name.len()
    }

    fn begin(&self) -> Option<&'static Path> {
        HAS_ASKED.store(false, Relaxed);
        if self.is_in(b"optional/") && self.ask_chooser() {
            return Some(&AMDS);
        }
        (self.can_be_replaced_at_once() && self.is_in(b"")).then_some(&OWN)
    }

    fn go_on(&self, stage: c_uint) -> Option<&'static Path> {
        // The loader gives the shim the path that it was about to try, and clients expect to find a file there.
        let is_the_end = stage == LAST_RESORT || system::exists(self.name.as_ptr().cast());
        if is_the_end && self.is_in(b"") || stage == LAST_RESORT && self.is_in(b"fallback/") {
            HAS_MISPLACED_SHIM.store(true, Relaxed);
            return Some(&OWN);
        }
        if stage == LAST_RESORT {
            // It tells the user if the search is about to fail.
            Self { name: file_name(self.name), ..*self }.ask_chooser();
        }
        None
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn la_objsearch(asked: *const c_char, cookie: *mut usize, stage: c_uint) -> *const c_char {
    // SAFETY: the loader passes a C string.
    let name = unsafe { bytes(asked) };
    // Any other shim finds `librukh.so` itself, and may be of another build than this library.
    if is_same(name, RUNTIME_NAME) && HAS_MISPLACED_SHIM.load(Relaxed) && OWN.try_file(&[RUNTIME_NAME]) {
        return OWN.as_ptr();
    }
    let Some(soname) = Soname::of(name).filter(|soname| soname.is_of_rocm()) else { return asked };
    // SAFETY: no `la_objopen` has changed the cookie, so it is the address of the asker's `link_map`.
    let asker = unsafe { (*(*cookie as *const LoadedObject)).path };
    let search = Search { name, soname, asker };
    let replacement = if stage == ORIGINAL_NAME { search.begin() } else { search.go_on(stage) };
    replacement.map_or(asked, Path::as_ptr)
}
