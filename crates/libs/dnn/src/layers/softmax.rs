//! Softmax, and its logarithm.
//!
//! A distribution that is long and lies in a row of memory gets vectors along itself. Others lie side by side as the
//! columns of a tile, and get a lane each.
#![allow(clippy::needless_range_loop, reason = "counted loops are what the compiler turns into vectors")]

use super::loops::{LANES, exp, fill, greater, greatest, totals};
use super::traverse::{TILE, by_rows, other_axes};
use rukh_tensor::rows::{Rows, RowsMut};
use rukh_tensor::tiles::Tiles;
use rukh_tensor::{Blend, Team, Tensor};

#[derive(Clone, Copy)]
pub struct Softmax {
    pub is_logarithm: bool,
    /// Over each whole image, and not over the channels of each pixel.
    pub is_per_image: bool,
}

impl Softmax {
    pub fn forward(self, team: &Team, x: Tensor<'_>, y: Tensor<'_>, blend: Blend) {
        self.run(
            team,
            [x],
            y,
            blend,
            #[inline(always)]
            |is_fused, [x], y| self.forward_row(is_fused, x, y),
            #[inline(always)]
            |is_fused, [x], y| self.forward_columns(is_fused, x, y),
        );
    }

    pub fn backward(self, team: &Team, y: Tensor<'_>, dy: Tensor<'_>, dx: Tensor<'_>, blend: Blend) {
        self.run(
            team,
            [y, dy],
            dx,
            blend,
            #[inline(always)]
            |is_fused, inputs, dx| self.backward_row(is_fused, inputs, dx),
            #[inline(always)]
            |is_fused, [y, dy], dx| self.backward_columns(is_fused, y, dy, dx),
        );
    }

    fn run<const N: usize>(
        self,
        team: &Team,
        inputs: [Tensor<'_>; N],
        to: Tensor<'_>,
        blend: Blend,
        row: impl Fn(bool, [&[f32]; N], &mut [f32]) + Sync,
        columns: impl Fn(bool, &[Rows<'_, f32>; N], &mut RowsMut<'_, f32>) + Sync,
    ) {
        let simd = team.simd;
        let is_own = |axis: &usize| *axis == 1 || self.is_per_image && *axis > 1;
        let axes: Vec<usize> = to.memory_order().into_iter().filter(is_own).collect();
        let len: usize = axes.iter().map(|&axis| to.lens()[axis]).product();
        let is_long_row = len >= 4 * LANES && axes.iter().any(|&axis| to.is_innermost(axis));
        if is_long_row || to.count() < len * LANES / 2 {
            return by_rows(team, inputs, to, &axes, blend, &|inputs, results| {
                simd.vectorized(
                    #[inline(always)]
                    |is_fused| {
                        for (index, results) in results.chunks_mut(len).enumerate() {
                            row(is_fused, std::array::from_fn(|input| &inputs[input][index * len..][..len]), results);
                        }
                    },
                );
            });
        }
        let order = [&axes[..], &other_axes(&to, &axes)].concat();
        let tiles = Tiles::new(&to.permuted(&order).lens()[axes.len()..], (4 * TILE / len).max(8 * LANES));
        team.for_each(tiles.count(), |tile| {
            let tile = tiles.get(tile);
            let inputs = inputs.map(|input| input.permuted(&order).tile(axes.len(), &tile));
            let rows = inputs.each_ref().map(|input| Rows::read(simd, input, axes.len()));
            Rows::write(simd, &to.permuted(&order).tile(axes.len(), &tile), axes.len(), blend, &inputs, |results| {
                simd.vectorized(
                    #[inline(always)]
                    |is_fused| columns(is_fused, &rows, results),
                );
            });
        });
    }

    #[inline(always)]
    fn forward_row(self, is_fused: bool, x: &[f32], y: &mut [f32]) {
        let greatest = greatest(x);
        fill(y, [x], |[x]| exp(x - greatest, is_fused));
        let [total] = totals([y], |share| share);
        if self.is_logarithm {
            let logarithm = total.ln() as f32;
            fill(y, [x], |[x]| x - greatest - logarithm);
        } else {
            let factor = total.recip() as f32;
            y.iter_mut().for_each(|y| *y *= factor);
        }
    }

    #[inline(always)]
    fn forward_columns(self, is_fused: bool, x: &Rows<'_, f32>, y: &mut RowsMut<'_, f32>) {
        let mut greatest = vec![f32::NEG_INFINITY; x.get(0).len()];
        for row in 0..x.count() {
            greatest.iter_mut().zip(x.get(row)).for_each(|(greatest, &x)| *greatest = greater(*greatest, x));
        }
        let mut totals = vec![0.0; greatest.len()];
        for row in 0..x.count() {
            let y = y.get(row);
            fill(y, [x.get(row), &greatest], |[x, greatest]| exp(x - greatest, is_fused));
            totals.iter_mut().zip(y).for_each(|(total, y)| *total += f64::from(*y));
        }
        let finish = |total: f64| if self.is_logarithm { (total as f32).ln() } else { (total as f32).recip() };
        let totals: Vec<f32> = totals.into_iter().map(finish).collect();
        for row in 0..x.count() {
            if self.is_logarithm {
                fill(y.get(row), [x.get(row), &greatest, &totals], |[x, greatest, logarithm]| x - greatest - logarithm);
            } else {
                y.get(row).iter_mut().zip(&totals).for_each(|(y, factor)| *y *= factor);
            }
        }
    }

    #[inline(always)]
    fn backward_row(self, is_fused: bool, inputs: [&[f32]; 2], dx: &mut [f32]) {
        if self.is_logarithm {
            let total = totals(inputs, |[_, dy]| [dy])[0] as f32;
            fill(dx, inputs, |[y, dy]| dy - exp(y, is_fused) * total);
        } else {
            let total = totals(inputs, |[y, dy]| [y * dy])[0] as f32;
            fill(dx, inputs, |[y, dy]| y * (dy - total));
        }
    }

    #[inline(always)]
    fn backward_columns(self, is_fused: bool, y: &Rows<'_, f32>, dy: &Rows<'_, f32>, dx: &mut RowsMut<'_, f32>) {
        let mut totals = vec![0.0; y.get(0).len()];
        for row in 0..y.count() {
            for ((total, y), &dy) in totals.iter_mut().zip(y.get(row)).zip(dy.get(row)) {
                *total += f64::from(if self.is_logarithm { dy } else { y * dy });
            }
        }
        let totals: Vec<f32> = totals.into_iter().map(|total| total as f32).collect();
        for row in 0..y.count() {
            let inputs = [y.get(row), dy.get(row), &totals];
            if self.is_logarithm {
                fill(dx.get(row), inputs, |[y, dy, total]| dy - exp(y, is_fused) * total);
            } else {
                fill(dx.get(row), inputs, |[y, dy, total]| y * (dy - total));
            }
        }
    }
}
