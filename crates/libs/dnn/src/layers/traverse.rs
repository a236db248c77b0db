//! Goes through tensors by elements, or by whole rows.

use super::loops::fill;
use rukh_tensor::rows::Rows;
use rukh_tensor::tiles::{Lens, Tiles};
use rukh_tensor::{Blend, Real, Team, Tensor};

/// Values of each tensor that a task holds.
pub(super) const TILE: usize = 8 << 10;

/// Each element of `to` becomes `function` of the inputs' elements. They are repeated along axes of length 1.
pub fn map<T: Real, const N: usize>(
    team: &Team,
    inputs: [Tensor<'_>; N],
    to: Tensor<'_>,
    blend: Blend,
    function: impl Fn([T; N]) -> T + Sync,
) {
    by_rows(team, inputs, to, &[], blend, &|inputs, results| fill(results, inputs, &function));
}

/// Through `f32`.
pub(crate) fn copy(team: &Team, from: Tensor<'_>, to: Tensor<'_>) {
    map(team, [from], to, Blend::REPLACE, |[value]: [f32; 1]| value);
}

/// The axes but for `these`, in the order of the tensor's memory.
pub(super) fn other_axes(tensor: &Tensor<'_>, these: &[usize]) -> Vec<usize> {
    tensor.memory_order().into_iter().filter(|axis| !these.contains(axis)).collect()
}

/// Gets some whole rows of each input, packed, and fills those of the result.
pub(super) type RowFunction<'a, T, const N: usize> = dyn Fn([&[T]; N], &mut [T]) + Sync + 'a;

/// A row has the `inner` axes. The result may be one of the inputs.
pub(super) fn by_rows<T: Real, const N: usize>(
    team: &Team,
    inputs: [Tensor<'_>; N],
    to: Tensor<'_>,
    inner: &[usize],
    blend: Blend,
    function: &RowFunction<'_, T, N>,
) {
    if to.count() == 0 {
        return;
    }
    let order = [&other_axes(&to, inner), inner].concat();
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
        let inputs = inputs.map(|input| input.tile(0, &tile));
        let values = inputs.each_ref().map(|input| Rows::read(team.simd, input, 0));
        Rows::write(team.simd, &to.tile(0, &tile), 0, blend, &inputs, |results| {
            function(values.each_ref().map(|values| values.get(0)), results.get(0));
        });
    });
}
