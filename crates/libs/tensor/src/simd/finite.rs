//! Looks for infinities and NaNs, at the speed of loading the values.

use super::{Isa, Kernel, Simd, Vector};

/// Sums that do not wait for each other.
const SUMS: usize = 8;
const MOST_LANES: usize = 16;

impl Simd {
    pub fn all_finite(self, values: &[f32]) -> bool {
        let mut answer = true;
        // SAFETY: it reads whole vectors of the slice.
        unsafe { self.run(AllFinite { values, answer: &mut answer }) };
        answer
    }
}

struct AllFinite<'a> {
    values: &'a [f32],
    answer: &'a mut bool,
}

impl Kernel for AllFinite<'_> {
    /// Times 0, a finite value gives 0 and any other gives a NaN, which a sum keeps.
    #[inline(always)]
    unsafe fn run<I: Isa>(self) {
        let lanes = I::Single::LANES;
        let zero = I::Single::splat(0.0);
        let mut sums = [zero; SUMS];
        let chunks = self.values.chunks_exact(SUMS * lanes);
        let rest = chunks.remainder();
        for chunk in chunks {
            for sum in 0..SUMS {
                sums[sum] = I::Single::load(chunk.as_ptr().add(sum * lanes)).mul_add(zero, sums[sum]);
            }
        }
        for sum in 1..SUMS {
            sums[0] = sums[0].add(sums[sum]);
        }
        let mut totals = [0.0; MOST_LANES];
        sums[0].store(totals[..lanes].as_mut_ptr(), false);
        let mut is_finite = true;
        for part in [&totals[..], rest] {
            for value in part {
                is_finite &= value.is_finite();
            }
        }
        *self.answer = is_finite;
    }
}
