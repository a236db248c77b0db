//! A matrix with memory of its own.
#![allow(unsafe_code, reason = "one buffer serves all types")]

use crate::{Element, Matrix};
use std::alloc::{Layout, alloc_zeroed, dealloc};

const LINE: usize = 64;

/// It lies column by column, and each long column starts on a cache line.
pub struct Owned {
    /// It lives for as long as `allocation`.
    matrix: Matrix<'static>,
    allocation: *mut u8,
    layout: Layout,
}

// SAFETY: it owns its memory, which is reached only through views.
unsafe impl Send for Owned {}
// SAFETY: as above.
unsafe impl Sync for Owned {}

impl Owned {
    /// It panics if the host has no memory left, which fails the operation and not the program.
    pub fn zeros(element: Element, rows: usize, columns: usize) -> Self {
        let per_line = LINE / element.size();
        // An odd number of lines keeps the columns from fighting over the same sets of the cache.
        let pitch = if rows <= per_line { rows } else { (rows.div_ceil(per_line) | 1).saturating_mul(per_line) };
        let size = pitch.saturating_mul(columns).saturating_mul(element.size()).saturating_add(LINE);
        // With no alignment, the allocator can skip clearing fresh pages.
        let layout = Layout::from_size_align(size, 1).expect("a matrix is too large");
        // SAFETY: the size is not 0.
        let allocation = unsafe { alloc_zeroed(layout) };
        assert!(!allocation.is_null(), "the host has no memory left");
        let base = allocation.wrapping_add(allocation.addr().wrapping_neg() % LINE);
        // SAFETY: the elements are aligned, and lie within the allocation.
        let matrix = unsafe { Matrix::from_raw(base, element, [rows, columns], [1, pitch as isize]) };
        Self { matrix, allocation, layout }
    }

    #[inline]
    pub fn view(&self) -> Matrix<'_> {
        self.matrix
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout, and no view outlives it.
        unsafe { dealloc(self.allocation, self.layout) };
    }
}
