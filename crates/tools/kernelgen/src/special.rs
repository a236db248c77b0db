//! The relatives of the gamma function that no C library has. All take and give f64.

use crate::scalar::Scalar;
use std::f64::consts::PI;

/// So many terms are summed before an asymptotic series takes over.
const TERMS: u32 = 12;
/// B(2), B(4) and so on.
const BERNOULLI: [f64; 10] = [
    1.0 / 6.0,
    -1.0 / 30.0,
    1.0 / 42.0,
    -1.0 / 30.0,
    5.0 / 66.0,
    -691.0 / 2730.0,
    7.0 / 6.0,
    -3617.0 / 510.0,
    43867.0 / 798.0,
    -174_611.0 / 330.0,
];

fn is_whole(x: Scalar) -> Scalar {
    x.floor().eq(x)
}

fn is_odd(x: Scalar) -> Scalar {
    !is_whole(x * 0.5)
}

/// Each Bernoulli number, with its index.
fn bernoulli() -> impl DoubleEndedIterator<Item = (f64, f64)> {
    BERNOULLI.into_iter().enumerate().map(|(at, number)| (2.0 * (at + 1) as f64, number))
}

/// NaN at the poles.
pub fn digamma(x: Scalar) -> Scalar {
    let one = x.like(1.0);
    let is_reflected = x.le(0.0);
    let start = x.or_where(is_reflected, one - x);
    let [sum, z] = x.code.repeat(TERMS, [x.like(0.0), start], |[sum, z]| [sum + one / z, z + 1.0]);
    let small = one / (z * z);
    let series = bernoulli().rev().fold(x.like(0.0), |series, (n, number)| (series + number / n) * small);
    let value = z.math("log", &[]) - x.like(0.5) / z - series - sum;
    // The tangent has a period of 1 in x, and taking that off first is exact.
    let reflected = value - x.like(PI) / ((x - x.intrinsic("rint", &[])) * PI).math("tan", &[]);
    value.or_where(is_reflected, reflected).or_where(is_reflected & is_whole(x), f64::NAN)
}

/// The sum of `(q + k)^-x`, for `x > 1` and `q > 0`, by Euler and Maclaurin's formula.
fn power_sum<'a>(x: Scalar<'a>, q: Scalar<'a>) -> Scalar<'a> {
    let [sum, z] = x.code.repeat(TERMS, [x.like(0.0), q], |[sum, z]| [sum + z.math("pow", &[-x]), z + 1.0]);
    // The integral's own power, since z^-x can underflow before it does.
    let integral = z.math("pow", &[-x + 1.0]);
    let small = x.like(1.0) / (z * z);
    let series = bernoulli().rev().fold(x.like(0.0), |series, (n, number)| {
        (series * (x + (n - 1.0)) * (x + n) + number) * small / (n * (n - 1.0))
    });
    let rest = integral * (x.like(1.0) / (x - 1.0) + x.like(0.5) / z + x * series);
    (sum + rest).or_where(integral.eq(0.0), sum)
}

/// Hurwitz's. For a negative `q` it is defined only where `x` is whole.
pub fn zeta<'a>(x: Scalar<'a>, q: Scalar<'a>) -> Scalar<'a> {
    let is_negative = q.le(0.0);
    let fraction = q - q.floor();
    let positive_terms = power_sum(x, q.or_where(is_negative, fraction));
    // The terms from q up to 0, which may be very many, are the difference of two such sums.
    let others = power_sum(x, q.floor() + 1.0 - q) - power_sum(x, -q + 1.0);
    let value = positive_terms.or_where(is_negative, positive_terms + others.or_where(is_odd(x), -others));
    // At a pole of an odd power, the two sides disagree.
    let pole = x.like(f64::INFINITY).or_where(is_odd(x), f64::NAN);
    let value = value.or_where(is_negative & is_whole(q), pole).or_where(is_negative & !is_whole(x), f64::NAN);
    value.or_where(x.eq(1.0), f64::INFINITY).or_where(x.lt(1.0), f64::NAN)
}

pub fn polygamma<'a>(n: Scalar<'a>, x: Scalar<'a>) -> Scalar<'a> {
    let size = (n + 1.0).math("lgamma", &[]).math("exp", &[]) * zeta(n + 1.0, x);
    let value = (-size).or_where(is_odd(n), size).or_where(n.eq(0.0), digamma(x));
    value.or_where(n.lt(0.0) | !is_whole(n), f64::NAN)
}
