//! A fused multiply-add that rounds upwards, from which all directed rounding is made.

use crate::eval::Float;

/// A finite float as an integer and a power of two.
fn split<F: Float>(x: F) -> (i128, i32) {
    let magnitude = x.raw() & !F::TYPE.sign_bit();
    let one = 1 << F::FRACTION_BITS;
    let exponent = (magnitude / one).max(1);
    let significand = i128::from(magnitude - (exponent - 1) * one);
    (if magnitude == x.raw() { significand } else { -significand }, exponent as i32 - F::BIAS - F::FRACTION_BITS as i32)
}

/// Adds from the lowest term up. What is shifted out is never negative, so it only decides a sum of 0.
fn is_sum_positive(mut terms: [(i128, i32); 3]) -> bool {
    terms.sort_by_key(|term| term.1);
    let mut sum = 0i128;
    let mut at = terms[0].1;
    let mut has_rest = false;
    for (term, exponent) in terms {
        let shift = (exponent - at).min(127);
        has_rest |= sum >> shift << shift != sum;
        sum = (sum >> shift) + term;
        at = exponent;
    }
    sum > 0 || sum == 0 && has_rest
}

pub(crate) fn fma_up<F: Float>(a: F, b: F, c: F) -> F {
    let nearest = a.fma(b, c);
    let is_finite = |x: F| x.raw() & !F::TYPE.sign_bit() < (2 * F::BIAS as u64 + 1) << F::FRACTION_BITS;
    let is_negative = nearest.raw() & F::TYPE.sign_bit() != 0;
    let is_too_low = match [a, b, c, nearest].map(split) {
        _ if ![a, b, c].into_iter().all(is_finite) => false,
        _ if !is_finite(nearest) => is_negative,
        [a, b, c, nearest] => is_sum_positive([(a.0 * b.0, a.1 + b.1), c, (-nearest.0, nearest.1)]),
    };
    F::from_raw(if is_negative { nearest.raw() - u64::from(is_too_low) } else { nearest.raw() + u64::from(is_too_low) })
}
