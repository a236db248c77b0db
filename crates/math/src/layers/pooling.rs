//! Pooling over `[n, c, d, h, w]`.

use super::traverse::by_rows;
use crate::conv::Axis;
use crate::scratch::Scratch;
use crate::tiles::{Tiles, packed_strides};
use crate::{Blend, Team, Tensor};
use std::ops::Range;

const PLANE: [usize; 3] = [2, 3, 4];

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

impl Patch {
    /// Each row's range within a plane.
    fn rows(&self, plane: &[usize]) -> impl Iterator<Item = Range<usize>> {
        let [depths, heights, widths] = self.inputs.clone();
        let starts = depths.flat_map(move |d| heights.clone().map(move |h| (d * plane[1] + h) * plane[2]));
        starts.map(move |start| start + widths.start..start + widths.end)
    }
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

    /// The index that is kept for an input of a plane.
    fn index(&self, x: &[usize], patch: &Patch, input: usize) -> usize {
        let point = [input / x[2] / x[1], input / x[2] % x[1], input % x[2]];
        let within =
            |index, axis: usize| index * self.window[axis] + (point[axis] as isize - patch.origin[axis]) as usize;
        if self.indexes_image { input } else { (0..3).fold(0, within) }
    }

    /// The reverse, unless the index is outside the patch.
    fn input(&self, x: &[usize], patch: &Patch, index: usize) -> Option<usize> {
        let (lens, origin) = if self.indexes_image { (x, [0; 3]) } else { (&self.window[..], patch.origin) };
        let point = [index / lens[2] / lens[1], index / lens[2] % lens[1], index % lens[2]];
        (0..3).try_fold(0, |input, axis| {
            let at = point[axis].checked_add_signed(origin[axis]).filter(|at| patch.inputs[axis].contains(at))?;
            Some(input * x[axis] + at)
        })
    }

    /// `indices` has the lengths of `y`. The first of equal maxima counts, a NaN beats all, and a window of nothing but
    /// padding gives 0.
    pub fn forward(&self, team: &Team, x: Tensor<'_>, y: Tensor<'_>, indices: Option<Tensor<'_>>, blend: Blend) {
        let (from, to) = (&x.lens()[2..], &y.lens()[2..]);
        let sizes = [from, to].map(|lens| lens.iter().product::<usize>());
        let tiles = Tiles::new(
            &x.lens()[..2],
            ((16 << 10) / sizes[0].max(sizes[1])).max(if x.is_innermost(1) { 16 } else { 1 }),
        );
        team.for_each(tiles.count(), |tile| {
            let tile = tiles.get(tile);
            let (inputs, y) = (Scratch::<f32>::of(team.simd, &x.tile(0, &tile)), y.tile(0, &tile));
            let (mut results, mut chosen) = (Scratch::<f32>::new(y.count()), Scratch::<f64>::zeroed(y.count()));
            self.for_each_patch(from, to, |output, patch| {
                for (plane, inputs) in inputs.chunks(sizes[0]).enumerate() {
                    let at = plane * sizes[1] + output;
                    if self.mode != PoolingMode::Max {
                        let sum: f64 = patch
                            .rows(from)
                            .map(|row| inputs[row].iter().map(|&value| f64::from(value)).sum::<f64>())
                            .sum();
                        results[at] = sum as f32 / self.divisor(patch);
                        continue;
                    }
                    let better = |best: usize, next: usize| {
                        if inputs[next] > inputs[best] || inputs[next].is_nan() { next } else { best }
                    };
                    let best = patch.rows(from).flatten().reduce(better);
                    results[at] = best.map_or(0.0, |best| inputs[best]);
                    if let (Some(best), Some(_)) = (best, indices) {
                        chosen[at] = self.index(from, patch, best) as f64;
                    }
                }
            });
            blend.store(team.simd, &mut results, &packed_strides(y.lens(), 1), &y);
            indices
                .iter()
                .for_each(|indices| team.simd.copy(&Tensor::packed(&mut chosen, y.lens()), &indices.tile(0, &tile)));
        });
    }

    /// A maximum needs its `indices`.
    pub fn backward(&self, team: &Team, dy: Tensor<'_>, indices: Option<Tensor<'_>>, dx: Tensor<'_>, blend: Blend) {
        let (from, to) = (&dx.lens()[2..], &dy.lens()[2..]);
        let sizes = [from, to].map(|lens| lens.iter().product::<usize>());
        by_rows::<f64, 2>(team, [dy, indices.unwrap_or(dy)], dx, &PLANE, blend, |[gradients, indices], results| {
            results.fill(0.0);
            self.for_each_patch(from, to, |output, patch| {
                for (plane, results) in results.chunks_mut(sizes[0]).enumerate() {
                    let at = plane * sizes[1] + output;
                    if self.mode != PoolingMode::Max {
                        let share = gradients[at] / f64::from(self.divisor(patch));
                        patch.rows(from).for_each(|row| results[row].iter_mut().for_each(|result| *result += share));
                    } else if let Some(input) = self.input(from, patch, indices[at] as usize) {
                        results[input] += gradients[at];
                    }
                }
            });
        });
    }
}
