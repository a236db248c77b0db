//! The inner loop of a depthwise convolution, in which each lane is a channel with sums of its own.

use super::product::{DEPTH, last};
use super::{Isa, Kernel, Simd, Vector};

/// The taps of a 3×3 filter, and enough sums that none waits for the one before.
const ROWS: usize = 9;

/// `c[targets[i] + j] = Σₖ a[rows[i] + steps[k] + j] × b[k][j]`, for each `j` below `width`.
pub struct Lanewise<'a> {
    pub a: &'a [f32],
    pub rows: &'a [usize],
    pub steps: &'a [usize],
    /// A row of `width` elements for each step.
    pub b: &'a [f32],
    /// Whole vectors.
    pub width: usize,
    pub c: &'a mut [f32],
    pub targets: &'a [usize],
    /// Whether to add to `c`.
    pub accumulate: bool,
}

impl Lanewise<'_> {
    pub fn run(self, simd: Simd) {
        let Self { rows, steps, width, .. } = self;
        assert!(width.is_multiple_of(simd.lanes::<f32>()) && !steps.is_empty() && self.b.len() >= steps.len() * width);
        assert_eq!(self.targets.len(), rows.len());
        for (part, steps) in steps.chunks(DEPTH).enumerate() {
            let b = &self.b[part * DEPTH * width..];
            let accumulate = self.accumulate || part > 0;
            // SAFETY: the sizes were checked above, and the kernel checks the tables.
            unsafe { simd.run(Lanewise { steps, b, c: &mut *self.c, accumulate, ..self }) };
        }
    }
}

impl Kernel for Lanewise<'_> {
    #[inline(always)]
    unsafe fn run<I: Isa>(self) {
        let Self { a, rows, steps, b, width, c, targets, accumulate } = self;
        assert!(last(rows) + last(steps) + width <= a.len() && last(targets) + width <= c.len());
        for (rows, targets) in rows.chunks(ROWS).zip(targets.chunks(ROWS)) {
            // Rows past the end repeat the last, and are not stored.
            let mut starts = [a.as_ptr(); ROWS];
            for row in 0..ROWS {
                starts[row] = starts[row].add(*rows.get_unchecked(row.min(rows.len() - 1)));
            }
            let mut lane = 0;
            while lane < width {
                let mut sums = [I::Single::splat(0.0); ROWS];
                let mut factors = b.as_ptr().add(lane);
                for &step in steps {
                    let factor = I::Single::load(factors);
                    for row in 0..ROWS {
                        sums[row] = I::Single::load(starts[row].add(step + lane)).mul_add(factor, sums[row]);
                    }
                    factors = factors.wrapping_add(width);
                }
                for row in 0..ROWS {
                    if row < targets.len() {
                        sums[row].store(c.as_mut_ptr().add(targets[row] + lane), accumulate);
                    }
                }
                lane += I::Single::LANES;
            }
        }
    }
}
