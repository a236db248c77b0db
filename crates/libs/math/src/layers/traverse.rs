//! The three ways in which layers go through their tensors: by elements, by whole rows, and summing.

use crate::scratch::Scratch;
use crate::tiles::{Lens, Tiles, packed_strides};
use crate::{Blend, Real, Team, Tensor};

/// Values of each tensor that a task holds.
const TILE: usize = 8 << 10;

/// Each element of `to` becomes `function` of the inputs' elements. They are repeated along axes of length 1.
pub fn map<T: Real, const N: usize>(
    team: &Team,
    inputs: [Tensor<'_>; N],
    to: Tensor<'_>,
    blend: Blend,
    function: impl Fn([T; N]) -> T + Sync,
) {
    by_rows(team, inputs, to, &[], blend, |inputs: [&[T]; N], results| {
        let inputs = inputs.map(|input| &input[..results.len()]);
        results.iter_mut().enumerate().for_each(|(at, result)| *result = function(inputs.map(|input| input[at])));
    });
}

/// The other axes in the order of the tensor's memory, and then the `inner` ones.
fn order(tensor: &Tensor<'_>, inner: &[usize]) -> Vec<usize> {
    tensor.memory_order().into_iter().filter(|axis| !inner.contains(axis)).chain(inner.iter().copied()).collect()
}

/// `function` gets some whole rows of each input, packed, and fills those of the result. A row has the `inner` axes.
pub(super) fn by_rows<T: Real, const N: usize>(
    team: &Team,
    inputs: [Tensor<'_>; N],
    to: Tensor<'_>,
    inner: &[usize],
    blend: Blend,
    function: impl Fn([&[T]; N], &mut [T]) + Sync,
) {
    if to.count() == 0 {
        return;
    }
    let order = order(&to, inner);
    let outer = to.lens().len() - inner.len();
    let to = to.permuted(&order);
    let inputs = inputs.map(|input| {
        let input = input.permuted(&order);
        let lens: Lens = to.lens()[..outer].iter().chain(&input.lens()[outer..]).copied().collect();
        input.broadcast(&lens)
    });
    let row = inputs.iter().chain([&to]).map(|tensor| tensor.lens()[outer..].iter().product()).max().unwrap_or(1);
    let tiles = Tiles::new(&to.lens()[..outer], TILE / row.max(1));
    team.for_each(tiles.count(), |tile| {
        let tile = tiles.get(tile);
        let to = to.tile(0, &tile);
        let inputs = inputs.map(|input| Scratch::of(team.simd, &input.tile(0, &tile)));
        let mut results = Scratch::new(to.count());
        function(inputs.each_ref().map(|input| &**input), &mut results);
        blend.store(team.simd, &mut results, &packed_strides(to.lens(), 1), &to);
    });
}

/// Sums `function` of the inputs over the axes along which `lens` is 1. The sums are packed by `lens`.
///
/// The first input has the whole shape, and the others are repeated to it.
pub(super) fn sums<const N: usize, const M: usize>(
    team: &Team,
    inputs: [Tensor<'_>; N],
    lens: &[usize],
    function: impl Fn([f32; N]) -> [f64; M] + Sync,
) -> Vec<[f64; M]> {
    let whole = inputs[0];
    let summed = whole.memory_order().into_iter().filter(|&axis| lens[axis] == 1);
    let order: Vec<usize> = (0..lens.len()).filter(|&axis| lens[axis] != 1).chain(summed).collect();
    let kept = lens.iter().filter(|&&len| len != 1).count();
    let inputs = inputs.map(|input| input.broadcast(whole.lens()).permuted(&order));
    let (outer, inner) = inputs[0].lens().split_at(kept);
    // Sixteen at least, since neighbours may share their cache lines.
    let tiles =
        Tiles::new(outer, (TILE / inner.iter().product::<usize>()).max(if whole.is_innermost(1) { 16 } else { 1 }));
    let parts = Tiles::new(inner, TILE / tiles.volume());
    let add = |sum: [f64; M], more: [f64; M]| std::array::from_fn(|which| sum[which] + more[which]);

    let totals = team.map(tiles.count(), |tile| {
        let tile = tiles.get(tile);
        let mut totals = vec![[0.0; M]; tile.iter().map(|range| range.len()).product()];
        for part in parts.iter() {
            let values = inputs.map(|input| Scratch::<f32>::of(team.simd, &input.tile(0, &tile).tile(kept, &part)));
            let row = values[0].len() / totals.len();
            for (index, total) in totals.iter_mut().enumerate() {
                let rows = values.each_ref().map(|values| &values[index * row..][..row]);
                // Several sums at once, since each addition waits for the one before.
                let mut lanes = [[0.0; M]; 4];
                (0..row).for_each(|at| lanes[at % 4] = add(lanes[at % 4], function(rows.map(|row| row[at]))));
                *total = lanes.into_iter().fold(*total, add);
            }
        }
        totals
    });
    totals.concat()
}

/// Sums `from` over the axes along which `to` has the length 1.
pub fn sum_to(team: &Team, from: Tensor<'_>, to: Tensor<'_>, blend: Blend) {
    let mut totals = sums(team, [from], to.lens(), |[value]| [value.into()]).concat();
    blend.store(team.simd, &mut totals, &packed_strides(to.lens(), 1), &to);
}
