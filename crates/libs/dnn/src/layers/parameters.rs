//! Goes through tensors whose elements share parameters, as those of a channel share their mean.
//!
//! The parameters have the length 1 along the axes that share them, and are packed. The tensors are read in the order
//! of their memory, row by row. Either all of a row has one parameter, as in NCHW, or its elements have neighbouring
//! ones, as in NHWC.
#![allow(clippy::needless_range_loop, reason = "counted loops are what the compiler turns into vectors")]

use super::loops::{TERMS, fill, totals};
use super::traverse::TILE;
use rukh_tensor::rows::Rows;
use rukh_tensor::scratch::Scratch;
use rukh_tensor::tiles::{Lens, Tile, Tiles, even_part, lens_of, offsets, packed_strides};
use rukh_tensor::{Blend, Team, Tensor};
use std::array::from_fn;
use std::ops::Range;

/// Some of the parameters, with all the elements that have them.
pub(super) struct Block {
    axis: usize,
    range: Range<usize>,
}

impl Block {
    /// A tensor that is repeated along the block's axis stays whole.
    pub fn of<'a>(&self, tensor: Tensor<'a>) -> Tensor<'a> {
        if tensor.lens()[self.axis] == 1 { tensor } else { tensor.narrowed(self.axis, self.range.clone()) }
    }
}

/// Cuts a layer into blocks that stay in a core's cache between its passes, where the layout of `x` allows that.
pub(super) fn in_blocks(team: &Team, x: &Tensor<'_>, parameters: &[usize], work: &(dyn Fn(&Team, &Block) + Sync)) {
    const CACHED: usize = 64 << 10;
    /// Shorter stretches of memory would end before the prefetcher has found them.
    const STRETCH: usize = 1024;
    let Some(axis) = x.memory_order().into_iter().find(|&axis| parameters[axis] > 1) else {
        return work(team, &Block { axis: 0, range: 0..x.lens()[0] });
    };
    let len = parameters[axis];
    let fewest = STRETCH.div_ceil(x.strides()[axis].unsigned_abs().max(1));
    let size = even_part(len, (CACHED / (x.count() / len).max(1)).max(fewest), 1);
    team.share_out(len.div_ceil(size), |team, block| {
        work(team, &Block { axis, range: block * size..len.min((block + 1) * size) });
    });
}

pub(super) struct Walk {
    lens: Lens,
    order: Vec<usize>,
    /// How many of the ordered axes are outside a row.
    outer: usize,
    /// The parameters' strides along the ordered axes.
    strides: Lens,
    /// Whether a row has one parameter.
    is_shared: bool,
    parameters: usize,
    tiles: Tiles,
}

impl Walk {
    /// In the order of the memory of `x`, which has at least one element.
    pub fn new(x: &Tensor<'_>, parameters: &[usize]) -> Self {
        let packed = packed_strides(parameters, 1);
        let stride = |axis: usize| if parameters[axis] == 1 { 0 } else { packed[axis] };
        let mut order = x.memory_order();
        if order.last().is_some_and(|&innermost| stride(innermost) > 1) {
            order.sort_by_key(|&axis| (x.lens()[axis] > 1, axis));
        }
        let lens: Lens = order.iter().map(|&axis| x.lens()[axis]).collect();
        let strides: Lens = order.iter().map(|&axis| stride(axis)).collect();
        let is_shared = strides.last() == Some(&0);
        let mut outer = lens.len();
        let mut row = 1;
        while outer > 0 && strides[outer - 1] == if is_shared { 0 } else { row } {
            outer -= 1;
            row *= lens[outer];
        }
        let tiles = Tiles::new(&lens, TILE);
        Self { lens: x.lens().into(), order, outer, strides, is_shared, parameters: parameters.iter().product(), tiles }
    }

    fn part<'a>(&self, tensor: &Tensor<'a>, tile: &Tile) -> Tensor<'a> {
        tensor.broadcast(&self.lens).permuted(&self.order).tile(0, tile)
    }

    /// The first parameter of each row.
    fn places(&self, tile: &Tile) -> Vec<usize> {
        let first = tile.iter().zip(&self.strides).map(|(range, stride)| range.start * stride).sum();
        offsets(first, &lens_of(&tile[..self.outer]), &self.strides)
    }

    /// Each element of `to` becomes `function` of the inputs' elements and of its parameters. The inputs are repeated
    /// along axes of length 1, and one of them may be `to`.
    pub fn map<const N: usize, const P: usize>(
        &self,
        team: &Team,
        inputs: [Tensor<'_>; N],
        parameters: [&[f32]; P],
        to: Tensor<'_>,
        blend: Blend,
        function: impl Fn([f32; N], [f32; P]) -> f32 + Sync,
    ) {
        team.for_each(self.tiles.count(), |tile| {
            let tile = self.tiles.get(tile);
            let inputs = inputs.each_ref().map(|input| self.part(input, &tile));
            let rows = inputs.each_ref().map(|input| Rows::read(team.simd, input, self.outer));
            let places = self.places(&tile);
            Rows::write(team.simd, &self.part(&to, &tile), self.outer, blend, &inputs, |results| {
                team.simd.vectorized(
                    #[inline(always)]
                    |_| {
                        for (row, &place) in places.iter().enumerate() {
                            let inputs = from_fn(|input| rows[input].get(row));
                            if self.is_shared {
                                let own = from_fn(|which| parameters[which][place]);
                                fill(results.get(row), inputs, |values| function(values, own));
                            } else {
                                let own = from_fn(|which| &parameters[which][place..]);
                                fill_with(results.get(row), inputs, own, &function);
                            }
                        }
                    },
                );
            });
        });
    }

    /// For each of the `M` terms, its sum over the elements of each parameter.
    pub fn sums<const N: usize, const P: usize, const M: usize>(
        &self,
        team: &Team,
        inputs: [Tensor<'_>; N],
        parameters: [&[f32]; P],
        terms: impl Fn([f32; N], [f32; P]) -> [f32; M] + Sync,
    ) -> [Vec<f64>; M] {
        let count = self.tiles.count();
        let shares = team.enough_tasks().min(count);
        let shares = team.map(shares, |share| {
            let mut sums: [Vec<f64>; M] = from_fn(|_| vec![0.0; self.parameters]);
            for tile in share * count / shares..(share + 1) * count / shares {
                let tile = self.tiles.get(tile);
                let rows = inputs.each_ref().map(|input| Rows::read(team.simd, &self.part(input, &tile), self.outer));
                let places = self.places(&tile);
                team.simd.vectorized(
                    #[inline(always)]
                    |_| match self.is_shared {
                        true => add_along_rows(&mut sums, &rows, &places, parameters, &terms),
                        false => add_across_rows(&mut sums, &rows, &places, parameters, &terms),
                    },
                );
            }
            sums
        });
        let add = |mut all: [Vec<f64>; M], share: [Vec<f64>; M]| {
            all.iter_mut().flatten().zip(share.iter().flatten()).for_each(|(all, share)| *all += share);
            all
        };
        shares.into_iter().reduce(add).expect("there is a tile")
    }
}

#[inline(always)]
fn fill_with<const N: usize, const P: usize>(
    to: &mut [f32],
    inputs: [&[f32]; N],
    parameters: [&[f32]; P],
    function: &impl Fn([f32; N], [f32; P]) -> f32,
) {
    let len = to.len();
    let inputs: [&[f32]; N] = from_fn(|input| &inputs[input][..len]);
    let parameters: [&[f32]; P] = from_fn(|which| &parameters[which][..len]);
    for at in 0..len {
        to[at] = function(from_fn(|input| inputs[input][at]), from_fn(|which| parameters[which][at]));
    }
}

#[inline(always)]
fn add_along_rows<const N: usize, const P: usize, const M: usize>(
    sums: &mut [Vec<f64>; M],
    rows: &[Rows<'_, f32>; N],
    places: &[usize],
    parameters: [&[f32]; P],
    terms: &impl Fn([f32; N], [f32; P]) -> [f32; M],
) {
    for (row, &place) in places.iter().enumerate() {
        let own = from_fn(|which| parameters[which][place]);
        let totals = totals(from_fn(|input| rows[input].get(row)), |values| terms(values, own));
        for which in 0..M {
            sums[which][place] += totals[which];
        }
    }
}

#[inline(always)]
fn add_across_rows<const N: usize, const P: usize, const M: usize>(
    sums: &mut [Vec<f64>; M],
    rows: &[Rows<'_, f32>; N],
    places: &[usize],
    parameters: [&[f32]; P],
    terms: &impl Fn([f32; N], [f32; P]) -> [f32; M],
) {
    let len = rows[0].get(0).len();
    let mut partial: [Scratch<f32>; M] = from_fn(|_| Scratch::zeroed(len));
    for (row, &place) in places.iter().enumerate() {
        let inputs: [&[f32]; N] = from_fn(|input| &rows[input].get(row)[..len]);
        let own: [&[f32]; P] = from_fn(|which| &parameters[which][place..][..len]);
        let is_last = row % TERMS == TERMS - 1 || places.get(row + 1) != Some(&place);
        for which in 0..M {
            let partial = &mut partial[which][..len];
            for at in 0..len {
                partial[at] += terms(from_fn(|input| inputs[input][at]), from_fn(|which| own[which][at]))[which];
            }
            if is_last {
                for (sum, partial) in sums[which][place..].iter_mut().zip(partial) {
                    *sum += f64::from(std::mem::take(partial));
                }
            }
        }
    }
}
