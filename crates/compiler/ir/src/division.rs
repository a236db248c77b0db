//! The steps around Newton's method that make a division correctly rounded.

use crate::eval::Float;

pub(crate) fn power_of_two<F: Float>(exponent: i32) -> F {
    F::from_raw(((exponent + F::BIAS) as u64) << F::FRACTION_BITS)
}

fn magnitude<F: Float>(x: F) -> u64 {
    x.raw() & !F::TYPE.sign_bit()
}

fn exponent_field<F: Float>(x: F) -> i32 {
    (magnitude(x) >> F::FRACTION_BITS) as i32
}

fn infinity<F: Float>() -> u64 {
    power_of_two::<F>(F::BIAS + 1).raw()
}

fn nan<F: Float>() -> u64 {
    infinity::<F>() | 1 << (F::FRACTION_BITS - 1)
}

/// Operands are scaled by two to this power.
fn step<F: Float>() -> i32 {
    2 * F::TYPE.bits() as i32
}

/// How many steps the divisor and the dividend are scaled by.
fn steps<F: Float>(divisor: F, dividend: F) -> (i32, i32) {
    let near_overflow = (F::BIAS + 1) / 4 * 3;
    let gap = exponent_field(dividend) - exponent_field(divisor);
    let reciprocal_is_denormal = magnitude(divisor) > power_of_two::<F>(F::BIAS - 1).raw();
    match (reciprocal_is_denormal, gap <= -near_overflow) {
        _ if gap >= near_overflow => (1, 0),
        _ if exponent_field(divisor) == 0 => (1, 1),
        (true, true) => (-1, 0),
        (true, false) => (-1, -1),
        (false, true) => (0, 1),
        // The remainder lies a whole significand below the dividend, and must not lose bits.
        _ if exponent_field(dividend) <= F::FRACTION_BITS as i32 + 1 => (1, 1),
        _ => (0, 0),
    }
}

pub(crate) fn scale<F: Float>(either: F, divisor: F, dividend: F) -> F {
    if magnitude(divisor) == 0 || magnitude(dividend) == 0 {
        return F::from_raw(nan::<F>());
    }
    let (of_divisor, of_dividend) = steps(divisor, dividend);
    either * power_of_two(step::<F>() * if either.raw() == divisor.raw() { of_divisor } else { of_dividend })
}

pub(crate) fn is_scaled<F: Float>(divisor: F, dividend: F) -> bool {
    let (of_divisor, of_dividend) = steps(divisor, dividend);
    magnitude(divisor) == 0 || magnitude(dividend) == 0 || of_divisor != of_dividend
}

/// A large quotient was scaled down and a small one up, so its size tells the way back.
pub(crate) fn unscale<F: Float>(a: F, b: F, quotient: F) -> F {
    let up = power_of_two::<F>(step::<F>());
    let down = power_of_two::<F>(-step::<F>());
    let sum = a.fma(b, quotient);
    if exponent_field(quotient) > F::BIAS {
        return sum * up;
    }
    // Rounding twice goes wrong only where the first rounding lands on a tie between two denormals.
    let half_gap = power_of_two::<F>(step::<F>() - F::BIAS - F::FRACTION_BITS as i32);
    let is_tie = magnitude(sum - sum * down * up) == half_gap.raw();
    let lost = a.fma(b, quotient - sum);
    let zero = F::from_raw(0);
    match is_tie {
        true if lost > zero => (sum + half_gap) * down,
        true if lost < zero => (sum - half_gap) * down,
        _ => sum * down,
    }
}

pub(crate) fn fixup<F: Float>(quotient: F, divisor: F, dividend: F) -> F {
    let sign = (divisor.raw() ^ dividend.raw()) & F::TYPE.sign_bit();
    let below = magnitude(divisor);
    let above = magnitude(dividend);
    let infinity = infinity::<F>();
    F::from_raw(match () {
        () if above > infinity => dividend.raw() | nan::<F>(),
        () if below > infinity => divisor.raw() | nan::<F>(),
        () if below == above && (below == 0 || below == infinity) => nan::<F>() | F::TYPE.sign_bit(),
        () if below == 0 || above == infinity => sign | infinity,
        () if below == infinity || above == 0 => sign,
        () if exponent_field(dividend) - exponent_field(divisor) < -(F::BIAS + F::FRACTION_BITS as i32) => sign,
        () if magnitude(quotient) >= infinity => sign | infinity,
        () => sign | magnitude(quotient),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The sequence that LLVM emits, which refines the reciprocal once for floats and twice for doubles.
    fn divide<F: Float>(dividend: F, divisor: F) -> F {
        let one = power_of_two::<F>(0);
        let negate = |x: F| F::from_raw(x.raw() ^ F::TYPE.sign_bit());
        let below = scale(divisor, divisor, dividend);
        let above = scale(dividend, divisor, dividend);
        let refine = |estimate: F| negate(below).fma(estimate, one).fma(estimate, estimate);
        let remainder = |quotient: F| negate(below).fma(quotient, above);
        let is_double = F::FRACTION_BITS > 23;
        let reciprocal = if is_double { refine(refine(one / below)) } else { refine(one / below) };
        let first = above * reciprocal;
        let quotient = if is_double { first } else { remainder(first).fma(reciprocal, first) };
        let last = if is_scaled(divisor, dividend) { unscale } else { F::fma };
        fixup(last(remainder(quotient), reciprocal, quotient), divisor, dividend)
    }

    fn agrees_with_the_host<F: Float>() {
        let mut rng = fastrand::Rng::with_seed(3);
        let mut random = || {
            let fraction = match rng.u32(..6) {
                0 => rng.u64(..4),
                1 => !rng.u64(..4),
                2 => rng.u64(..16) << (F::FRACTION_BITS - 4),
                3 => rng.u64(..) >> rng.u32(..64),
                _ => rng.u64(..),
            };
            let top = 2 * F::BIAS as u64 + 1;
            let near = [0, rng.u64(..60), top - rng.u64(..4), top / 2 + rng.u64(..60) - 4, rng.u64(..=top)];
            let sign = F::TYPE.sign_bit() * rng.u64(..2);
            F::from_raw(sign | near[rng.usize(..5)] << F::FRACTION_BITS | fraction & ((1 << F::FRACTION_BITS) - 1))
        };
        for _ in 0..3_000_000 {
            let dividend = random();
            let divisor = random();
            let got = divide(dividend, divisor);
            let wanted = dividend / divisor;
            let both_nan = magnitude(got).min(magnitude(wanted)) > infinity::<F>();
            assert!(
                got.raw() == wanted.raw() || both_nan,
                "{:#x} / {:#x} gave {:#x}, not {:#x}",
                dividend.raw(),
                divisor.raw(),
                got.raw(),
                wanted.raw()
            );
        }
    }

    #[test]
    fn floats_divide_as_on_the_host() {
        agrees_with_the_host::<f32>();
    }

    #[test]
    fn doubles_divide_as_on_the_host() {
        agrees_with_the_host::<f64>();
    }
}
