//! Convolution with vectors along the pixels, for layers with too few channels to fill one.

use super::product::{DEPTH, last};
use super::{Isa, Kernel, Simd, Vector};

/// An image that is read as one long strip from each of `steps`, and a strip for each of `rows` output channels.
#[derive(Clone, Copy)]
pub struct Strips<'a> {
    pub image: &'a [f32],
    pub steps: &'a [usize],
    pub rows: usize,
    /// From one output channel's strip to the next.
    pub pitch: usize,
    /// Of every strip, in whole vectors.
    pub length: usize,
}

impl Strips<'_> {
    fn check(&self, simd: Simd, outputs: &[f32]) {
        assert!(self.length.is_multiple_of(simd.lanes::<f32>()) && self.rows > 0 && !self.steps.is_empty());
        assert!(last(self.steps) + self.length <= self.image.len());
        assert!((self.rows - 1) * self.pitch + self.length <= outputs.len());
    }

    /// `outputs[i][p] = Σₖ weights[i][k] × image[steps[k] + p]`.
    pub fn slide(self, simd: Simd, weights: &[f32], outputs: &mut [f32], accumulate: bool) {
        self.check(simd, outputs);
        assert!(weights.len() >= self.rows * self.steps.len());
        for (part, steps) in self.steps.chunks(DEPTH).enumerate() {
            let strips = Strips { steps, ..self };
            let weights = (weights[part * DEPTH..].as_ptr(), self.steps.len());
            let accumulate = accumulate || part > 0;
            // SAFETY: all was checked above.
            unsafe { simd.run(Slide { strips, weights, outputs: outputs.as_mut_ptr(), accumulate }) };
        }
    }

    /// Adds `Σₚ outputs[i][p] × image[steps[k] + p]` to `sums[i][k]`, which is a vector whose lanes are yet to be
    /// summed.
    pub fn correlate(self, simd: Simd, outputs: &[f32], sums: &mut [f32]) {
        self.check(simd, outputs);
        assert!(sums.len() >= self.rows * self.steps.len() * simd.lanes::<f32>());
        // SAFETY: all was checked above.
        unsafe { simd.run(Correlate { strips: self, outputs: outputs.as_ptr(), sums: sums.as_mut_ptr() }) };
    }
}

struct Slide<'a> {
    strips: Strips<'a>,
    /// With the stride of its rows.
    weights: (*const f32, usize),
    outputs: *mut f32,
    accumulate: bool,
}

impl Kernel for Slide<'_> {
    #[inline(always)]
    unsafe fn run<I: Isa>(self) {
        let mut first = 0;
        while first < self.strips.rows {
            first += match self.strips.rows - first {
                8.. if I::IS_ROOMY => self.rows::<I::Single, 8, 3>(first),
                4.. if I::IS_ROOMY => self.rows::<I::Single, 4, 4>(first),
                4.. => self.rows::<I::Single, 4, 2>(first),
                3 if I::IS_ROOMY => self.rows::<I::Single, 3, 6>(first),
                3 => self.rows::<I::Single, 3, 3>(first),
                2 => self.rows::<I::Single, 2, 4>(first),
                _ => self.rows::<I::Single, 1, 8>(first),
            };
        }
    }
}

impl Slide<'_> {
    #[inline(always)]
    unsafe fn rows<V: Vector<f32>, const ROWS: usize, const VECTORS: usize>(&self, first: usize) -> usize {
        let mut at = 0;
        while at + VECTORS * V::LANES <= self.strips.length {
            self.tile::<V, ROWS, VECTORS>(first, at);
            at += VECTORS * V::LANES;
        }
        while at < self.strips.length {
            self.tile::<V, ROWS, 1>(first, at);
            at += V::LANES;
        }
        ROWS
    }

    #[inline(always)]
    unsafe fn tile<V: Vector<f32>, const ROWS: usize, const VECTORS: usize>(&self, first: usize, at: usize) {
        let image = self.strips.image.as_ptr().add(at);
        let mut weights = self.weights.0.add(first * self.weights.1);
        let mut sums = [[V::splat(0.0); VECTORS]; ROWS];
        for &step in self.strips.steps {
            let mut pixels = sums[0];
            for vector in 0..VECTORS {
                pixels[vector] = V::load(image.add(step + vector * V::LANES));
            }
            for row in 0..ROWS {
                let weight = V::splat(*weights.add(row * self.weights.1));
                for vector in 0..VECTORS {
                    sums[row][vector] = weight.mul_add(pixels[vector], sums[row][vector]);
                }
            }
            weights = weights.add(1);
        }
        for row in 0..ROWS {
            for vector in 0..VECTORS {
                let to = self.outputs.add((first + row) * self.strips.pitch + at + vector * V::LANES);
                sums[row][vector].store(to, self.accumulate);
            }
        }
    }
}

struct Correlate<'a> {
    strips: Strips<'a>,
    outputs: *const f32,
    sums: *mut f32,
}

impl Kernel for Correlate<'_> {
    #[inline(always)]
    unsafe fn run<I: Isa>(self) {
        let mut first = 0;
        while first < self.strips.rows {
            first += match self.strips.rows - first {
                8.. if I::IS_ROOMY => self.rows::<I::Single, 8, 3>(first),
                4.. => self.rows::<I::Single, 4, 3>(first),
                2.. => self.rows::<I::Single, 2, 5>(first),
                _ => self.rows::<I::Single, 1, 9>(first),
            };
        }
    }
}

impl Correlate<'_> {
    #[inline(always)]
    unsafe fn rows<V: Vector<f32>, const ROWS: usize, const STEPS: usize>(&self, first: usize) -> usize {
        let Strips { image, steps, pitch, length, .. } = self.strips;
        for (part, chosen) in steps.chunks(STEPS).enumerate() {
            let mut strips = [image.as_ptr(); STEPS];
            for step in 0..STEPS {
                strips[step] = strips[step].add(chosen[step.min(chosen.len() - 1)]);
            }
            let mut sums = [[V::splat(0.0); STEPS]; ROWS];
            for vector in 0..length / V::LANES {
                let mut pixels = sums[0];
                for step in 0..STEPS {
                    pixels[step] = V::load(strips[step].add(vector * V::LANES));
                }
                for row in 0..ROWS {
                    let output = V::load(self.outputs.add((first + row) * pitch + vector * V::LANES));
                    for step in 0..STEPS {
                        sums[row][step] = output.mul_add(pixels[step], sums[row][step]);
                    }
                }
            }
            for row in 0..ROWS {
                for step in 0..STEPS {
                    if step < chosen.len() {
                        let at = (first + row) * steps.len() + part * STEPS + step;
                        sums[row][step].store(self.sums.add(at * V::LANES), true);
                    }
                }
            }
        }
        ROWS
    }
}
