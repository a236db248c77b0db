//! Asks the chooser, a program that can read ELF files with all of Rust at hand. `crates/tools/chooser` has its rule.

use crate::system::{self, File};
use crate::{AMDS, LIBRARY_PATH, OWN};
use core::ffi::c_char;
use core::sync::atomic::Ordering::Relaxed;

/// `name` is the end of a C string. Tells whether the chooser has named a file, which is then in [`AMDS`].
pub fn ask(name: &[u8], asker: *const c_char) -> bool {
    let Some(mappings) = File::open(c"/proc/self/maps") else { return false };
    let Some(answer) = File::in_memory(c"rukh-chooser") else { return false };
    if !OWN.try_file(&[b"rukh-chooser"]) {
        return false;
    }
    let mappings_number = mappings.number();
    let answer_number = answer.number();
    let arguments = [
        OWN.as_ptr(),
        name.as_ptr().cast(),
        asker,
        LIBRARY_PATH.load(Relaxed),
        mappings_number.as_ptr().cast(),
        answer_number.as_ptr().cast(),
        core::ptr::null(),
    ];
    // SAFETY: each of those is a C string.
    unsafe { system::run(&OWN, &arguments) };
    answer.read_into(&AMDS)
}
