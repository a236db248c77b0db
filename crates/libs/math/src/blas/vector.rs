//! Operations on vectors: level 1 of BLAS. A complex vector has a second axis, for its parts.

use super::Complex64;
use super::number::{self, Number, Numbers, fold_pairs, in_numbers, inner_product, sum_of, with_numbers};
use rukh_tensor::tiles::parts;
use rukh_tensor::{Element, Simd, Team, Tensor, Type};
use std::ops::Range;

/// The elements that are in scratch memory at once. Two such blocks stay in the first level of the cache.
const BLOCK: usize = 2048;
const MOST_TASKS: usize = 256;

fn is_complex(x: &Tensor<'_>) -> bool {
    x.lens().len() == 2
}

/// What `block` makes of each block of `len` elements, joined in order. That order depends only on `len`, so a sum is
/// the same with any number of threads.
fn reduce<T: Send>(
    team: &Team,
    len: usize,
    block: &(dyn Fn(Range<usize>) -> T + Sync),
    join: &(dyn Fn(T, T) -> T + Sync),
) -> Option<T> {
    let size = len.div_ceil(MOST_TASKS).max(8 * BLOCK).next_multiple_of(BLOCK);
    let task = |index: usize| parts(index * size..len.min((index + 1) * size), BLOCK).map(block).reduce(join);
    if len <= size { task(0) } else { team.map(len.div_ceil(size), task).into_iter().flatten().reduce(join) }
}

/// Runs `body` on each block of two vectors, in order if an output has all of its elements in one place.
fn for_blocks<'a>(team: &Team, x: Tensor<'a>, y: Tensor<'a>, body: &(dyn Fn(Tensor<'a>, Tensor<'a>) + Sync)) {
    let len = x.lens()[0];
    let block = |range: Range<usize>| body(x.narrowed(0, range.clone()), y.narrowed(0, range));
    if y.strides()[0] == 0 {
        parts(0..len, 1).for_each(block);
    } else {
        reduce(team, len, &block, &|(), ()| ());
    }
}

pub fn copy(team: &Team, x: Tensor<'_>, y: Tensor<'_>) {
    for_blocks(team, x, y, &|x, y| team.simd.copy(&x, &y));
}

pub fn swap(team: &Team, x: Tensor<'_>, y: Tensor<'_>) {
    fn run<N: Number>(team: &Team, x: Tensor<'_>, y: Tensor<'_>) {
        for_blocks(team, x, y, &|x, y| {
            let mut old = Numbers::<N>::load(team.simd, &x);
            team.simd.copy(&y, &x);
            old.store(team.simd, &y);
        });
    }
    in_numbers!(x.ty(), false, run(team, x, y));
}

/// It reads `x` even for the factor 0, so a NaN stays one.
pub fn scale(team: &Team, factor: Complex64, x: Tensor<'_>) {
    fn run<N: Number>(team: &Team, factor: Complex64, x: Tensor<'_>) {
        for_blocks(team, x, x, &|x, _| {
            let mut values = Numbers::<N>::load(team.simd, &x);
            values.scale(factor);
            values.store(team.simd, &x);
        });
    }
    in_numbers!(x.ty(), is_complex(&x), run(team, factor, x));
}

/// `y += factor × x`
pub fn add_multiple(team: &Team, factor: Complex64, x: Tensor<'_>, y: Tensor<'_>) {
    fn run<N: Number>(team: &Team, factor: Complex64, x: Tensor<'_>, y: Tensor<'_>) {
        for_blocks(team, x, y, &|x, y| {
            let mut sums = Numbers::<N>::load(team.simd, &y);
            with_numbers(team.simd, &x, |x| number::add_multiple(team.simd, &mut sums, N::of(factor), x));
            sums.store(team.simd, &y);
        });
    }
    // A real factor acts on each part alone.
    in_numbers!(x.ty(), is_complex(&x) && factor.im != 0.0, run(team, factor, x, y));
}

/// Multiplies each pair of an `x` and a `y` by a matrix, which is given row by row. A rotation is one such.
pub fn transform(team: &Team, matrix: [Complex64; 4], x: Tensor<'_>, y: Tensor<'_>) {
    fn run<N: Number>(team: &Team, matrix: [Complex64; 4], x: Tensor<'_>, y: Tensor<'_>) {
        let [h11, h12, h21, h22] = matrix.map(N::of);
        for_blocks(team, x, y, &|x, y| {
            let mut first = Numbers::<N>::load(team.simd, &x);
            let mut second = Numbers::<N>::load(team.simd, &y);
            for (first, second) in first.iter_mut().zip(second.iter_mut()) {
                let old = *first;
                *first = h11 * old + h12 * *second;
                *second = h21 * old + h22 * *second;
            }
            second.store(team.simd, &y);
            first.store(team.simd, &x);
        });
    }
    // A real matrix acts on each part alone.
    let has_complex_entry = matrix.iter().any(|entry| entry.im != 0.0);
    in_numbers!(x.ty(), is_complex(&x) && has_complex_entry, run(team, matrix, x, y));
}

/// The products are made in a precision that holds the values of `ty`.
pub fn dot(team: &Team, ty: Type, x: Tensor<'_>, y: Tensor<'_>, conjugates_x: bool) -> Complex64 {
    fn run<N: Number>(team: &Team, x: Tensor<'_>, y: Tensor<'_>, conjugates_x: bool) -> Option<Complex64> {
        let block = |range: Range<usize>| {
            with_numbers(team.simd, &x.narrowed(0, range.clone()), |x| {
                with_numbers(team.simd, &y.narrowed(0, range), |y| inner_product::<N>(team.simd, x, y, conjugates_x))
            })
            .widened()
        };
        reduce(team, x.lens()[0], &block, &|sum, part| sum + part)
    }
    in_numbers!(ty, is_complex(&x), run(team, x, y, conjugates_x)).unwrap_or_default()
}

/// The Euclidean norm. It overflows only if the result does.
pub fn norm(team: &Team, x: Tensor<'_>) -> f64 {
    /// Nothing, if a square that vanished may have mattered, or if one was too large.
    fn unscaled<N: Number>(simd: Simd, x: &Tensor<'_>) -> Option<f64> {
        let least_safe_sum = if size_of::<N>() == size_of::<f32>() { 1e-25 } else { 1e-280 };
        let sum = with_numbers::<N, _>(simd, x, |values| inner_product(simd, values, values, false)).widened().re;
        (sum.is_nan() || (least_safe_sum..=f64::MAX).contains(&sum)).then(|| sum.sqrt())
    }
    fn scaled(simd: Simd, values: &[f64]) -> f64 {
        let largest = values.iter().fold(0.0, |largest: f64, value| largest.max(value.abs()));
        // A power of two, so that scaling is exact.
        let scale = f64::from_bits(largest.clamp(f64::MIN_POSITIVE, f64::MAX).to_bits() & 0x7ff << 52);
        sum_of(simd, values, values, |value, _| (value / scale).powi(2)).sqrt() * scale
    }
    let simd = team.simd;
    let block = |range| {
        let x = &x.narrowed(0, range);
        in_numbers!(x.ty(), false, unscaled(simd, x)).unwrap_or_else(|| with_numbers(simd, x, |x| scaled(simd, x)))
    };
    let join = |first: f64, second: f64| if (first + second).is_nan() { f64::NAN } else { first.hypot(second) };
    reduce(team, x.lens()[0], &block, &join).unwrap_or_default()
}

/// The sum of the magnitudes of all real and imaginary parts.
pub fn magnitude(team: &Team, x: Tensor<'_>) -> f64 {
    fn run<N: Number>(simd: Simd, x: &Tensor<'_>) -> f64 {
        let zero = <N::Real as Element>::from_double(0.0);
        let sum = |values: &[N]| fold_pairs(simd, [values; 2], zero, |value, _| value.abs(), |sum, part| sum + part);
        with_numbers(simd, x, sum).to_double()
    }
    let of_block = if x.ty().fits_single() { run::<f32> } else { run::<f64> };
    reduce(team, x.lens()[0], &|range| of_block(team.simd, &x.narrowed(0, range)), &|sum, part| sum + part)
        .unwrap_or_default()
}

/// The index of the first element whose magnitude, as [`magnitude`] has it, is the greatest or the least. A NaN is
/// chosen only if it is the first element, as in the reference BLAS.
pub fn extreme(team: &Team, x: Tensor<'_>, wants_greatest: bool) -> Option<usize> {
    /// The index in a block of the element with the highest score, and that score.
    fn best<N: Number>(simd: Simd, x: &Tensor<'_>, sign: f64, is_first: bool) -> Option<(usize, f64)> {
        let sign = <N::Real as Element>::from_double(sign);
        let score = |value: N| sign * value.l1_norm();
        with_numbers::<N, _>(simd, x, |values| {
            if is_first && values[0].is_nan() {
                return Some((0, f64::INFINITY));
            }
            let lowest = <N::Real as Element>::from_double(f64::NEG_INFINITY);
            let higher = |best, next| if next > best { next } else { best };
            let highest = fold_pairs(simd, [values; 2], lowest, |value, _| score(value), higher);
            Some((values.iter().position(|&value| score(value) == highest)?, highest.to_double()))
        })
    }
    let sign = if wants_greatest { 1.0 } else { -1.0 };
    let block = |range: Range<usize>| {
        let part = &x.narrowed(0, range.clone());
        let found = in_numbers!(x.ty(), is_complex(&x), best(team.simd, part, sign, range.start == 0));
        found.map(|(index, score)| (range.start + index, score))
    };
    let score = |found: Option<(usize, f64)>| found.map(|(_, score)| score);
    let better = |best, next| if score(next) > score(best) { next } else { best };
    reduce(team, x.lens()[0], &block, &better).flatten().map(|(index, _)| index)
}
