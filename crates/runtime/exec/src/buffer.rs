//! Bytes that start on a cache line.

use std::ops::{Deref, DerefMut};

const LINE: usize = 64;

#[derive(Default)]
pub struct AlignedBytes {
    storage: Vec<u8>,
    range: std::ops::Range<usize>,
}

impl AlignedBytes {
    /// What it held is lost if it has to grow.
    #[inline]
    pub fn set_length(&mut self, length: usize) {
        if self.range.start + length > self.storage.len() {
            self.storage = vec![0; length + LINE];
            self.range.start = self.storage.as_ptr().align_offset(LINE);
        }
        self.range.end = self.range.start + length;
    }

    /// With `margin` zeros on each side, in whole lines. Nothing but this may set the length afterwards.
    pub fn set_length_within_zeros(&mut self, length: usize, margin: usize) {
        self.range.start = self.storage.as_ptr().align_offset(LINE);
        self.set_length(length + 2 * margin);
        self[..margin].fill(0);
        self[margin + length..].fill(0);
        self.range = self.range.start + margin..self.range.end - margin;
    }

    /// Quicker than that of the slice, which checks its range.
    #[inline]
    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.storage.as_mut_ptr().wrapping_add(self.range.start)
    }
}

impl Deref for AlignedBytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        &self.storage[self.range.clone()]
    }
}

impl DerefMut for AlignedBytes {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.storage[self.range.clone()]
    }
}
