//! Pooling over `[n, c, d, h, w]`.
//!
//! A task works on copies with the planes innermost, so that it finds each window once, and then runs along vectors.

use crate::conv::Axis;
use crate::scratch::Scratch;
use crate::tiles::{Tiles, packed_strides};
use crate::{Blend, Team, Tensor};
use std::ops::Range;

const PLANES_INNERMOST: [usize; 5] = [2, 3, 4, 0, 1];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolingMode {
    Max,
    /// Over the inputs that exist.
    Average,
    /// Over the whole window, with its padding.
    AverageInclusive,
}

#[derive(Clone, Copy, Debug)]
pub struct Pooling {
    pub mode: PoolingMode,
    pub window: [usize; 3],
    pub axes: [Axis; 3],
    /// Whether the index of a maximum counts within its image, and not within its window.
    pub indexes_image: bool,
}

/// The inputs that one output reads.
struct Patch {
    /// Where its window starts, which may be in the padding.
    origin: [isize; 3],
    inputs: [Range<usize>; 3],
}

impl Pooling {
    /// Visits the outputs of a plane in order.
    fn for_each_patch(&self, x: &[usize], y: &[usize], mut visit: impl FnMut(usize, &Patch)) {
        for (index, output) in
            (0..y[0]).flat_map(|d| (0..y[1]).flat_map(move |h| (0..y[2]).map(move |w| [d, h, w]))).enumerate()
        {
            let origin = [0, 1, 2].map(|axis| self.axes[axis].input(output[axis], 0));
            let clamp = |axis: usize, by: usize| (origin[axis] + by as isize).clamp(0, x[axis] as isize) as usize;
            visit(
                index,
                &Patch { origin, inputs: [0, 1, 2].map(|axis| clamp(axis, 0)..clamp(axis, self.window[axis])) },
            );
        }
    }

    fn divisor(&self, patch: &Patch) -> f32 {
        let lens =
            if self.mode == PoolingMode::Average { patch.inputs.each_ref().map(Range::len) } else { self.window };
        lens.iter().map(|&len| len as f32).product::<f32>().max(1.0)
    }

    /// Visits each input of a patch, as its place in a plane and the index that is kept for it.
    fn for_each_input(&self, x: &[usize], patch: &Patch, mut visit: impl FnMut(usize, u32)) {
        let within = |axis: usize, at: usize| (at as isize - patch.origin[axis]) as usize;
        for d in patch.inputs[0].clone() {
            for h in patch.inputs[1].clone() {
                let row = (within(0, d) * self.window[1] + within(1, h)) * self.window[2];
                for w in patch.inputs[2].clone() {
                    let input = (d * x[1] + h) * x[2] + w;
                    visit(input, if self.indexes_image { input } else { row + within(2, w) } as u32);
                }
            }
        }
    }

    /// `task` gets its part of `x`, of `y` and of the indices, with the planes innermost, and the number of those.
    fn for_each_tile<'a>(
        team: &Team,
        [x, y]: [Tensor<'a>; 2],
        indices: Option<Tensor<'a>>,
        task: impl Fn([Tensor<'a>; 2], Option<Tensor<'a>>, usize) + Sync,
    ) {
        let size = [x, y].iter().map(|tensor| tensor.lens()[2..].iter().product()).max().unwrap_or(1);
        let tiles = Tiles::new(&x.lens()[..2], ((32 << 10) / size).max(16));
        team.for_each(tiles.count(), |tile| {
            let tile = tiles.get(tile);
            let part = |tensor: Tensor<'a>| tensor.tile(0, &tile).permuted(&PLANES_INNERMOST);
            task([x, y].map(part), indices.map(part), tile.iter().map(Range::len).product());
        });
    }

    /// `indices` has the lengths of `y`. The first of equal maxima counts, a NaN beats all, and a window of nothing but
    /// padding gives 0.
    pub fn forward(&self, team: &Team, x: Tensor<'_>, y: Tensor<'_>, indices: Option<Tensor<'_>>, blend: Blend) {
        let from = &x.lens()[2..];
        let to = &y.lens()[2..];
        Self::for_each_tile(team, [x, y], indices, |[x, y], indices, planes| {
            let inputs = Scratch::<f32>::of(team.simd, &x);
            let mut sums = Scratch::<f64>::new(planes);
            let mut results = Scratch::<f32>::zeroed(y.count());
            let mut chosen = Scratch::<u32>::zeroed(y.count());
            self.for_each_patch(from, to, |output, patch| {
                let results = &mut results[output * planes..][..planes];
                let chosen = &mut chosen[output * planes..];
                let values = |input: usize| &inputs[input * planes..][..planes];
                let mut is_first = true;
                if self.mode == PoolingMode::Max {
                    return self.for_each_input(from, patch, |input, index| {
                        keep_greater(results, chosen, values(input), index, std::mem::take(&mut is_first));
                    });
                }
                sums.fill(0.0);
                self.for_each_input(from, patch, |input, _| {
                    sums.iter_mut().zip(values(input)).for_each(|(sum, &value)| *sum += f64::from(value));
                });
                let divisor = self.divisor(patch);
                results.iter_mut().zip(sums.iter()).for_each(|(result, &sum)| *result = sum as f32 / divisor);
            });
            blend.store(team.simd, &mut results, &packed_strides(y.lens(), 1), &y);
            if let Some(indices) = indices {
                let mut wide = Scratch::<f64>::new(chosen.len());
                wide.iter_mut().zip(chosen.iter()).for_each(|(wide, &index)| *wide = index.into());
                team.simd.copy(&Tensor::packed(&mut wide, y.lens()), &indices);
            }
        });
    }

    /// A maximum needs its `indices`.
    pub fn backward(&self, team: &Team, dy: Tensor<'_>, indices: Option<Tensor<'_>>, dx: Tensor<'_>, blend: Blend) {
        let from = &dx.lens()[2..];
        let to = &dy.lens()[2..];
        let indices = indices.filter(|_| self.mode == PoolingMode::Max);
        Self::for_each_tile(team, [dx, dy], indices, |[dx, dy], indices, planes| {
            let gradients = Scratch::<f32>::of(team.simd, &dy);
            let mut results = Scratch::<f32>::zeroed(dx.count());
            let wide = indices.map(|indices| Scratch::<f64>::of(team.simd, &indices));
            let chosen: Option<Vec<u32>> = wide.map(|wide| wide.iter().map(|&index| index as u32).collect());
            self.for_each_patch(from, to, |output, patch| {
                let gradients = &gradients[output * planes..][..planes];
                let divisor = self.divisor(patch);
                self.for_each_input(from, patch, |input, index| {
                    let pairs = results[input * planes..].iter_mut().zip(gradients);
                    match &chosen {
                        Some(chosen) => pairs.zip(&chosen[output * planes..]).for_each(|((sum, &term), &chosen)| {
                            *sum += if chosen == index { term } else { 0.0 };
                        }),
                        None => pairs.for_each(|(sum, term)| *sum += term / divisor),
                    }
                });
            });
            blend.store(team.simd, &mut results, &packed_strides(dx.lens(), 1), &dx);
        });
    }
}

/// By masks, since the compiler would branch, and a branch on data is mostly foreseen wrongly.
fn keep_greater(greatest: &mut [f32], chosen: &mut [u32], values: &[f32], index: u32, is_first: bool) {
    for ((greatest, chosen), &value) in greatest.iter_mut().zip(chosen).zip(values) {
        let mask = u32::from(is_first | (value > *greatest) | value.is_nan()).wrapping_neg();
        *greatest = f32::from_bits(value.to_bits() & mask | greatest.to_bits() & !mask);
        *chosen = index & mask | *chosen & !mask;
    }
}
