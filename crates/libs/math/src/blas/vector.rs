//! Operations on vectors, and on matrices element by element. They compute in doubles.

use super::{Complex64, Field, conjugate_if};
use crate::tiles::Tiles;
use crate::{Team, Tensor};

fn tiles<F: Field>(tensor: &Tensor<'_>) -> Tiles {
    Tiles::new(&tensor.lens()[..tensor.lens().len() + 1 - F::PARTS], 4096)
}

/// `factor × tensor`, which is not read if the factor is 0.
#[derive(Clone, Copy)]
pub struct Term<'a> {
    pub factor: Complex64,
    pub tensor: Tensor<'a>,
    pub is_conjugated: bool,
}

/// Writes the sum of the terms.
pub fn combine<F: Field>(team: &Team, terms: &[Term<'_>], to: Tensor<'_>) {
    let tiles = tiles::<F>(&to);
    team.for_each(tiles.count(), |tile| {
        let tile = tiles.get(tile);
        let scaled = terms.iter().filter(|term| term.factor != Complex64::ZERO).map(|term| {
            let mut values = F::load(team.simd, &term.tensor.tile(0, &tile));
            values.iter_mut().for_each(|value| *value = conjugate_if(term.is_conjugated, *value));
            if term.factor != Complex64::ONE {
                values.iter_mut().for_each(|value| *value = *value * F::of(term.factor));
            }
            values
        });
        let to = to.tile(0, &tile);
        let sum = scaled.reduce(|sum, term| sum.into_iter().zip(term).map(|(sum, term)| sum + term).collect());
        F::store(team.simd, &sum.unwrap_or_else(|| vec![F::zero(); to.count() / F::PARTS]), &to);
    });
}

pub fn swap<F: Field>(team: &Team, x: Tensor<'_>, y: Tensor<'_>) {
    let tiles = tiles::<F>(&x);
    team.for_each(tiles.count(), |tile| {
        let [x, y] = [x, y].map(|tensor| tensor.tile(0, &tiles.get(tile)));
        let old = [x, y].map(|tensor| F::load(team.simd, &tensor));
        F::store(team.simd, &old[1], &x);
        F::store(team.simd, &old[0], &y);
    });
}

/// Unlike [`combine`], it reads `x` even for the factor 0, so a NaN stays one.
pub fn scale<F: Field>(team: &Team, factor: Complex64, x: Tensor<'_>) {
    let tiles = tiles::<F>(&x);
    team.for_each(tiles.count(), |tile| {
        let x = x.tile(0, &tiles.get(tile));
        let values: Vec<F> = F::load(team.simd, &x).into_iter().map(|value| value * F::of(factor)).collect();
        F::store(team.simd, &values, &x);
    });
}

/// `summarise` gets each part of `x` with the index of its first element.
fn by_parts<F: Field, T: Send>(team: &Team, x: Tensor<'_>, summarise: impl Fn(usize, Vec<F>) -> T + Sync) -> Vec<T> {
    let tiles = tiles::<F>(&x);
    team.map(tiles.count(), |tile| {
        summarise(tiles.get(tile)[0].start, F::load(team.simd, &x.tile(0, &tiles.get(tile))))
    })
}

pub fn dot<F: Field>(team: &Team, x: Tensor<'_>, y: Tensor<'_>, conjugates_x: bool) -> Complex64 {
    let sums = by_parts::<F, _>(team, x, |first, x| {
        let y = F::load(team.simd, &y.narrowed(0, first..first + x.len()));
        x.into_iter().zip(y).fold(F::zero(), |sum, (x, y)| sum + conjugate_if(conjugates_x, x) * y).to_complex()
    });
    sums.into_iter().sum()
}

/// The Euclidean norm. It overflows only if the result does.
pub fn norm<F: Field>(team: &Team, x: Tensor<'_>) -> f64 {
    fn of(values: impl Iterator<Item = f64> + Clone) -> f64 {
        let largest = values.clone().map(f64::abs).fold(0.0, f64::max);
        // A power of two, so that scaling is exact.
        let scale = f64::from_bits(largest.clamp(f64::MIN_POSITIVE, f64::MAX).to_bits() & 0x7ff << 52);
        values.map(|value| (value / scale).powi(2)).sum::<f64>().abs().sqrt() * scale
    }
    of(by_parts::<F, _>(team, x, |_, x| of(x.iter().flat_map(|value| [value.re(), value.im()]))).into_iter())
}

/// The sum of the magnitudes of all real and imaginary parts.
pub fn magnitude<F: Field>(team: &Team, x: Tensor<'_>) -> f64 {
    by_parts::<F, f64>(team, x, |_, x| x.iter().map(F::l1_norm).sum()).into_iter().fold(0.0, |sum, part| sum + part)
}

/// The index of the first element whose magnitude, as [`magnitude`] has it, is the greatest or the least.
pub fn extreme<F: Field>(team: &Team, x: Tensor<'_>, wants_greatest: bool) -> Option<usize> {
    let better = |best: (usize, f64), next: (usize, f64)| {
        if (if wants_greatest { next.1 > best.1 } else { next.1 < best.1 }) || best.1.is_nan() { next } else { best }
    };
    let bests = by_parts::<F, _>(team, x, |first, x| (first..).zip(x.iter().map(F::l1_norm)).reduce(better));
    bests.into_iter().flatten().reduce(better).map(|(index, _)| index)
}
