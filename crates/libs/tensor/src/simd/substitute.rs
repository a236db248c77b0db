//! Forward substitution within one register tile's rows.

use super::{Isa, Kernel, Simd, TILE_ROWS, Vector};
use crate::Real;

/// Adds `factors[row][earlier] × x[earlier]` to each `x[row]`, for each earlier row, from the top down.
pub struct Substitute<'a, T> {
    pub factors: [[T; TILE_ROWS]; TILE_ROWS],
    /// [`TILE_ROWS`] rows of whole vectors.
    pub x: &'a mut [T],
}

impl<T: Real> Substitute<'_, T> {
    pub fn run(self, simd: Simd) {
        assert_eq!(self.x.len() % (TILE_ROWS * simd.lanes::<T>()), 0);
        // SAFETY: the size was just checked.
        unsafe { simd.run(self) };
    }
}

impl<T: Real> Kernel for Substitute<'_, T> {
    #[inline(always)]
    unsafe fn run<I: Isa>(self) {
        let width = self.x.len() / TILE_ROWS;
        for column in (0..width).step_by(T::Vector::<I>::LANES) {
            let mut solved = [T::Vector::<I>::splat(T::zero()); TILE_ROWS];
            for row in 0..TILE_ROWS {
                let at = self.x.as_mut_ptr().add(row * width + column);
                solved[row] = T::Vector::<I>::load(at);
                for earlier in 0..row {
                    solved[row] =
                        T::Vector::<I>::splat(self.factors[row][earlier]).mul_add(solved[earlier], solved[row]);
                }
                solved[row].store(at, false);
            }
        }
    }
}
