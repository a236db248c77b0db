//! Room for a path, without an allocator.

use crate::system;
use core::ffi::c_char;
use core::sync::atomic::{AtomicU8, AtomicUsize, Ordering::Relaxed};

pub const MOST_BYTES: usize = 4096;

/// A directory that stays, and after it the rest of the last path that was made.
pub struct Path {
    /// The last one is always 0.
    bytes: [AtomicU8; MOST_BYTES + 1],
    directory_bytes: AtomicUsize,
}

impl Path {
    pub const fn new() -> Self {
        Self { bytes: [const { AtomicU8::new(0) }; _], directory_bytes: AtomicUsize::new(0) }
    }

    /// It has room for [`MOST_BYTES`].
    pub fn as_ptr(&self) -> *const c_char {
        self.bytes.as_ptr().cast()
    }

    /// With its last `/`.
    pub fn set_directory(&self, directory: &[u8]) {
        if self.set_rest(&[directory]) {
            self.directory_bytes.store(directory.len(), Relaxed);
        }
    }

    /// Puts the parts after the directory, and tells whether they fit.
    pub fn set_rest(&self, parts: &[&[u8]]) -> bool {
        let mut room = self.bytes.iter().take(MOST_BYTES).skip(self.directory_bytes.load(Relaxed));
        let mut bytes = parts.iter().copied().flatten().chain(&[0]);
        bytes.all(|&byte| room.next().map(|to| to.store(byte, Relaxed)).is_some())
    }

    /// The same, and tells whether that names a file in the directory.
    pub fn try_file(&self, parts: &[&[u8]]) -> bool {
        self.directory_bytes.load(Relaxed) > 0 && self.set_rest(parts) && system::exists(self.as_ptr())
    }
}
