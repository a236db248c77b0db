//! Divisions of doubles, which the compiler would not turn into vectors by itself.

use faer::traits::pulp::{Arch, Simd, WithSimd};

struct Quotients<'a>(&'a mut [f64], &'a [f64]);

impl WithSimd for Quotients<'_> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let (dividends, last_dividends) = S::as_mut_simd_f64s(self.0);
        let (divisors, last_divisors) = S::as_simd_f64s(self.1);
        for (dividend, &divisor) in dividends.iter_mut().zip(divisors) {
            *dividend = simd.div_f64s(*dividend, divisor);
        }
        for (dividend, divisor) in last_dividends.iter_mut().zip(last_divisors) {
            *dividend /= divisor;
        }
    }
}

#[inline]
pub fn divide_all(dividends: &mut [f64], divisors: &[f64]) {
    Arch::new().dispatch(Quotients(dividends, divisors));
}

struct Fractions<'a> {
    poles: &'a [f64],
    weights: &'a [f64],
    x: f64,
}

impl WithSimd for Fractions<'_> {
    type Output = [f64; 2];

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> [f64; 2] {
        let (poles, last_poles) = S::as_simd_f64s(self.poles);
        let (weights, last_weights) = S::as_simd_f64s(self.weights);
        let mut sums = simd.splat_f64s(0.0);
        let mut slopes = sums;
        for (&pole, &weight) in poles.iter().zip(weights) {
            let reciprocal = simd.div_f64s(simd.splat_f64s(1.0), simd.sub_f64s(pole, simd.splat_f64s(self.x)));
            let term = simd.mul_f64s(weight, reciprocal);
            sums = simd.add_f64s(sums, term);
            slopes = simd.mul_add_e_f64s(term, reciprocal, slopes);
        }
        let mut sum = simd.reduce_sum_f64s(sums);
        let mut slope = simd.reduce_sum_f64s(slopes);
        for (pole, weight) in last_poles.iter().zip(last_weights) {
            let reciprocal = (pole - self.x).recip();
            sum += weight * reciprocal;
            slope += weight * reciprocal * reciprocal;
        }
        [sum, slope]
    }
}

/// `Σ weight / (pole − x)`, and its slope.
#[inline]
pub fn sum_fractions(poles: &[f64], weights: &[f64], x: f64) -> [f64; 2] {
    Arch::new().dispatch(Fractions { poles, weights, x })
}
