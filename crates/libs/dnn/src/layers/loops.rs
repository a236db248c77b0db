//! Loops over slices, in the forms that the compiler makes vector code of. All are inlined, since they are meant to
//! run within [`Simd::vectorized`](rukh_tensor::Simd).
#![allow(clippy::needless_range_loop, reason = "counted loops over lanes are what the compiler turns into vectors")]

use std::array::from_fn;

/// Two vectors of AVX2, so that an addition seldom waits for the one before.
pub(super) const LANES: usize = 16;
/// After so many terms a sum in `f32` goes into one in `f64`.
pub(super) const TERMS: usize = 64;

#[inline(always)]
pub(super) fn fill<T: Copy, const N: usize>(to: &mut [T], inputs: [&[T]; N], function: impl Fn([T; N]) -> T) {
    let len = to.len();
    let inputs: [&[T]; N] = from_fn(|input| &inputs[input][..len]);
    for at in 0..len {
        to[at] = function(from_fn(|input| inputs[input][at]));
    }
}

/// The sums of the `M` terms that each index gives.
#[inline(always)]
pub(super) fn totals<const N: usize, const M: usize>(
    inputs: [&[f32]; N],
    terms: impl Fn([f32; N]) -> [f32; M],
) -> [f64; M] {
    let len = inputs[0].len();
    let vectors: [&[[f32; LANES]]; N] = from_fn(|input| inputs[input][..len].as_chunks().0);
    let count = len / LANES;
    let mut totals = [0.0; M];
    let mut first = 0;
    while first < count {
        let mut sums = [[0.0; LANES]; M];
        for vector in first..count.min(first + TERMS) {
            let values: [[f32; LANES]; N] = from_fn(|input| vectors[input][vector]);
            for which in 0..M {
                for lane in 0..LANES {
                    sums[which][lane] += terms(from_fn(|input| values[input][lane]))[which];
                }
            }
        }
        for which in 0..M {
            totals[which] += f64::from(across(sums[which], |a, b| a + b));
        }
        first += TERMS;
    }
    for at in count * LANES..len {
        let terms = terms(from_fn(|input| inputs[input][at]));
        for which in 0..M {
            totals[which] += f64::from(terms[which]);
        }
    }
    totals
}

#[inline(always)]
fn across(lanes: [f32; LANES], join: impl Fn(f32, f32) -> f32) -> f32 {
    // Seen through, these steps would make the compiler use narrow vectors in the loop before them too.
    let lanes = std::hint::black_box(lanes);
    let half: [f32; LANES / 2] = from_fn(|lane| join(lanes[lane], lanes[lane + LANES / 2]));
    let [a, b, c, d] = from_fn(|lane| join(half[lane], half[lane + LANES / 4]));
    join(join(a, c), join(b, d))
}

/// Ignores a NaN in `value`, as the CPU's own instruction does.
#[inline(always)]
pub(super) fn greater(greatest: f32, value: f32) -> f32 {
    if value > greatest { value } else { greatest }
}

#[inline(always)]
pub(super) fn greatest(values: &[f32]) -> f32 {
    let (vectors, rest) = values.as_chunks::<LANES>();
    let mut lanes = [f32::NEG_INFINITY; LANES];
    for vector in vectors {
        lanes = from_fn(|lane| greater(lanes[lane], vector[lane]));
    }
    rest.iter().copied().fold(across(lanes, greater), greater)
}

/// Within two units in the last place, and 0 where the result would be subnormal.
#[inline(always)]
pub(super) fn exp(x: f32, is_fused: bool) -> f32 {
    /// Adding it rounds to an integer, which is then in the low bits.
    const ROUNDER: f32 = 12_582_912.0;
    /// ln 2, in a part whose products with small integers are exact, and the rest.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    const LEAST: f32 = -86.9;
    const MOST: f32 = 89.0;
    let mul_add = |a: f32, b: f32, c: f32| if is_fused { a.mul_add(b, c) } else { a * b + c };
    let x = if x > MOST { MOST } else { x };
    let rounded = mul_add(x, std::f32::consts::LOG2_E, ROUNDER);
    let power = rounded - ROUNDER;
    let rest = mul_add(power, -LN_2[1], mul_add(power, -LN_2[0], x));
    // Twice Taylor's series, by half the power of two: the whole of that could be infinite where the result is not.
    let mut series = 2.0 / 5040.0;
    for coefficient in [2.0 / 720.0, 2.0 / 120.0, 2.0 / 24.0, 2.0 / 6.0, 1.0, 2.0, 2.0] {
        series = mul_add(series, rest, coefficient);
    }
    let half_power = f32::from_bits(rounded.to_bits().wrapping_add(126) << 23);
    if x < LEAST { 0.0 } else { series * half_power }
}

#[test]
fn exp_agrees_with_the_c_library() {
    for step in -86_800..88_720 {
        let x = step as f32 / 1000.0;
        let expected = f64::from(x).exp();
        assert!((f64::from(exp(x, step % 2 == 0)) / expected - 1.0).abs() < 2.0 * f64::from(f32::EPSILON), "{x}");
    }
    let edges = [f32::NEG_INFINITY, -200.0, 0.0, 88.8, 1e30, f32::INFINITY];
    assert_eq!(edges.map(|x| exp(x, true)), [0.0, 0.0, 1.0, f32::INFINITY, f32::INFINITY, f32::INFINITY]);
    assert!(exp(f32::NAN, true).is_nan());
}
