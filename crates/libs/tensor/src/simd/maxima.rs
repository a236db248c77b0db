//! The inner loop of max pooling, in which each lane is a plane.

use super::{Isa, Kernel, Lanes, Simd, Vector};

/// Vectors whose comparisons do not wait for each other.
const AT_ONCE: usize = 4;
/// Of the widest vectors.
pub const MAXIMA_LANES: usize = 16;

pub trait Select: Copy {
    /// In each lane, `challenger` if its first value is greater than that of `holder` or is a NaN, and else `holder`.
    ///
    /// # Safety
    /// The CPU must have the instruction set.
    unsafe fn winner(challenger: [Self; 2], holder: [Self; 2]) -> [Self; 2];
}

/// The greatest of some rows of `inputs` in each lane, and the index of the first row that has it.
pub struct Maxima<'a> {
    pub inputs: &'a [f32],
    /// Where each row starts, and its index. There is at least one.
    pub rows: &'a [(usize, u32)],
    /// Both are as long as a row, which is a multiple of [`MAXIMA_LANES`].
    pub results: &'a mut [f32],
    pub indices: &'a mut [u32],
}

impl Maxima<'_> {
    pub fn run(self, simd: Simd) {
        let width = self.results.len();
        assert!(width.is_multiple_of(MAXIMA_LANES) && self.indices.len() == width && width <= self.inputs.len());
        assert!(!self.rows.is_empty() && self.rows.iter().all(|&(start, _)| start <= self.inputs.len() - width));
        // SAFETY: all was checked above.
        unsafe { simd.run(self) };
    }

    #[inline(always)]
    unsafe fn lanes<V: Vector<f32> + Select, const VECTORS: usize>(&mut self, first: usize) {
        let inputs = self.inputs.as_ptr().add(first);
        // An index travels as the bits of a float.
        let mut best = [[V::splat(f32::NEG_INFINITY), V::splat(f32::from_bits(self.rows[0].1))]; VECTORS];
        for &(start, index) in self.rows {
            let index = V::splat(f32::from_bits(index));
            for vector in 0..VECTORS {
                best[vector] = V::winner([V::load(inputs.add(start + vector * V::LANES)), index], best[vector]);
            }
        }
        for vector in 0..VECTORS {
            let at = first + vector * V::LANES;
            Lanes::<f32>::write(best[vector][0], self.results.as_mut_ptr().add(at), V::LANES);
            Lanes::<f32>::write(best[vector][1], self.indices.as_mut_ptr().add(at).cast(), V::LANES);
        }
    }
}

impl Kernel for Maxima<'_> {
    #[inline(always)]
    unsafe fn run<I: Isa>(mut self) {
        let lanes = I::Single::LANES;
        let mut first = 0;
        while first + AT_ONCE * lanes <= self.results.len() {
            self.lanes::<I::Single, AT_ONCE>(first);
            first += AT_ONCE * lanes;
        }
        while first < self.results.len() {
            self.lanes::<I::Single, 1>(first);
            first += lanes;
        }
    }
}
