//! Reduces a tensor over the axes along which the result has the length 1.

use super::parameters::{Walk, in_blocks};
use super::traverse::TILE;
use rukh_tensor::scratch::Scratch;
use rukh_tensor::tiles::{Tiles, packed_strides};
use rukh_tensor::{Blend, Team, Tensor};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reduction {
    Sum,
    Product,
    Min,
    Max,
    /// The greatest magnitude.
    AbsMax,
    Mean,
    Norm1,
    Norm2,
}

/// What a NaN among the values does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Nans {
    /// It spoils a sum or a product, and is never an extreme.
    Arithmetic,
    /// It also beats every extreme.
    Propagated,
    Zero,
}

/// For values that an `f32` holds.
pub fn sum_to(team: &Team, from: Tensor<'_>, to: Tensor<'_>, blend: Blend) {
    in_blocks(team, &from, to.lens(), &|team, block| {
        let [from, to] = [from, to].map(|tensor| block.of(tensor));
        let [mut sums] = Walk::new(&from, to.lens()).sums(team, [from], [], |value, []| value);
        blend.store(team.simd, &mut sums, &packed_strides(to.lens(), 1), &to);
    });
}

impl Reduction {
    pub fn is_extreme(self) -> bool {
        matches!(self, Self::Min | Self::Max | Self::AbsMax)
    }

    /// `from` is not empty. `indices` get where each extreme first is, counted through the axes that are reduced. The
    /// result and the indices have the same lengths, and one of them is there.
    pub fn run<'a>(
        self,
        team: &Team,
        nans: Nans,
        from: Tensor<'_>,
        to: Option<Tensor<'a>>,
        indices: Option<Tensor<'a>>,
        blend: Blend,
    ) {
        let result = to.or(indices).expect("a reduction has a result");
        let count = from.count() / result.count();
        let blend = if self == Self::Mean { Blend { alpha: blend.alpha / count as f64, ..blend } } else { blend };
        let is_float_sum = matches!(self, Self::Sum | Self::Mean) && from.ty().fits_single() && nans != Nans::Zero;
        if let (true, Some(to), None) = (is_float_sum, to, indices) {
            return sum_to(team, from, to, blend);
        }

        let axes = 0..from.lens().len();
        let (kept, reduced): (Vec<usize>, Vec<usize>) = axes.partition(|&axis| result.lens()[axis] > 1);
        let order = [&kept[..], &reduced].concat();
        let from = from.permuted(&order);
        let (outer, inner) = from.lens().split_at(kept.len());
        // Sixteen at least, since neighbours may share their cache lines.
        let tiles = Tiles::new(outer, (TILE / count).max(16));
        let parts = Tiles::new(inner, TILE / tiles.volume());
        team.for_each(tiles.count(), |tile| {
            let tile = tiles.get(tile);
            let from = from.tile(0, &tile);
            let mut results = vec![self.identity(); from.count() / count];
            let mut places = vec![0.0; results.len()];
            let mut first = 0;
            for part in parts.iter() {
                let mut values = Scratch::<f64>::of(team.simd, &from.tile(kept.len(), &part));
                if nans == Nans::Zero {
                    values.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = 0.0);
                }
                let len = values.len() / results.len();
                for ((result, place), values) in results.iter_mut().zip(&mut places).zip(values.chunks(len)) {
                    if let Some(at) = self.fold(nans, result, values) {
                        *place = (first + at) as f64;
                    }
                }
                first += len;
            }
            if self == Self::Norm2 {
                results.iter_mut().for_each(|result| *result = result.sqrt());
            }
            for (values, to, blend) in [(&mut results, to, blend), (&mut places, indices, Blend::REPLACE)] {
                let Some(to) = to.map(|to| to.permuted(&order).tile(0, &tile)) else { continue };
                blend.store(team.simd, values, &packed_strides(to.lens(), 1), &to);
            }
        });
    }

    fn identity(self) -> f64 {
        match self {
            Self::Sum | Self::Mean | Self::Norm1 | Self::Norm2 | Self::AbsMax => 0.0,
            Self::Product => 1.0,
            Self::Min => f64::INFINITY,
            Self::Max => f64::NEG_INFINITY,
        }
    }

    /// Takes more values into a result, and says which of them is the new extreme.
    fn fold(self, nans: Nans, result: &mut f64, values: &[f64]) -> Option<usize> {
        let values = values.iter().copied();
        match self {
            Self::Sum | Self::Mean => *result += values.sum::<f64>(),
            Self::Product => *result *= values.product::<f64>(),
            Self::Norm1 => *result += values.map(f64::abs).sum::<f64>(),
            Self::Norm2 => *result += values.map(|value| value * value).sum::<f64>(),
            Self::Min => return keep_extreme(nans, result, values, |value, least| value < least),
            Self::Max => return keep_extreme(nans, result, values, |value, most| value > most),
            Self::AbsMax => return keep_extreme(nans, result, values.map(f64::abs), |value, most| value > most),
        }
        None
    }
}

fn keep_extreme(
    nans: Nans,
    extreme: &mut f64,
    values: impl Iterator<Item = f64>,
    beats: impl Fn(f64, f64) -> bool,
) -> Option<usize> {
    let mut place = None;
    for (at, value) in values.enumerate() {
        if beats(value, *extreme) || nans == Nans::Propagated && value.is_nan() && !extreme.is_nan() {
            *extreme = value;
            place = Some(at);
        }
    }
    place
}
