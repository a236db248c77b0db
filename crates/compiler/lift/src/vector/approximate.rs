//! The approximate functions of singles, from exact operations, so that they give the same bits everywhere.
//!
//! The coefficients are Chebyshev fits, from the highest power down.

use rukh_ir::{Kind, Op, Term, Value};
use rustc_hash::FxHashMap;
use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

const SMALLEST_NORMAL: f64 = f32::MIN_POSITIVE as f64;

fn polynomial<'b>(x: Term<'b>, coefficients: &[f64]) -> Term<'b> {
    coefficients[1..].iter().fold(x.like(coefficients[0]), |sum, &coefficient| sum.fma(x, coefficient))
}

/// Taking the root last halves the first rounding's error, which keeps the whole within one unit.
pub(super) fn reciprocal_root(x: Term<'_>) -> Term<'_> {
    let quotient = x.like(4.0).fdiv(x);
    let greatest = x.like(f64::from(f32::MAX));
    let root = greatest.flt(quotient).select(greatest, quotient).unary(Op::Sqrt).fmul(0.5);
    let infinity = x & x.ty().sign_bit() | f64::INFINITY;
    x.flt(SMALLEST_NORMAL).select(x.fle(-SMALLEST_NORMAL).select(x.like(f64::NAN), infinity), root)
}

pub(super) fn exp2(x: Term<'_>) -> Term<'_> {
    /// Adding this rounds to an integer, and leaves that in the low bits.
    const ROUNDER: f64 = 12_582_912.0;
    const FROM_HALF_TO_HALF: [f64; 7] =
        [0.000154531634, 0.00133908633, 0.00961808302, 0.0555035695, 0.240226507, std::f64::consts::LN_2, 1.0];
    let rounded = x.fadd(ROUNDER);
    let power = polynomial(x.fsub(rounded.fsub(ROUNDER)), &FROM_HALF_TO_HALF) + (rounded << 23);
    x.flt(-126.0).select(x.like(0.0), x.flt(128.0).select(power, x.fadd(f64::INFINITY)))
}

pub(super) fn log2(x: Term<'_>) -> Term<'_> {
    /// Of `log2(1 + f) / f`. The last is only what a single lacks of its constant term, which is added by itself.
    const AROUND_ONE: [f64; 11] = [
        0.0976563767,
        -0.166736424,
        0.170413107,
        -0.17919448,
        0.205328941,
        -0.240461722,
        0.288559884,
        -0.360673904,
        0.480898201,
        -0.721347511,
        LOG2_E - LOG2_E as f32 as f64,
    ];
    let exponent = (x - x.like(FRAC_1_SQRT_2)).sar(23);
    let f = (x - (exponent << 23)).fsub(1.0);
    let logarithm = f.fma(LOG2_E, f.fmul(polynomial(f, &AROUND_ONE))).fadd(exponent.unary(Op::SignedToF32));
    let if_positive = x.flt(f64::INFINITY).select(logarithm, x);
    x.fabs().flt(SMALLEST_NORMAL).select(x.like(f64::NEG_INFINITY), x.flt(0.0).select(x.like(f64::NAN), if_positive))
}

/// For at most a quarter of a turn either way.
fn sin_near_zero(turns: Term<'_>) -> Term<'_> {
    turns.fmul(polynomial(turns.fmul(turns), &[39.7598267, -76.5811691, 81.602478, -41.3416824, std::f64::consts::TAU]))
}

fn within_half_turn(turns: Term<'_>) -> Term<'_> {
    // A zero that is subtracted must be positive, or the sign of -0 would be lost.
    turns.fsub(turns.unary(Op::RoundEven).fadd(0.0))
}

pub(super) fn sin_of_turns(turns: Term<'_>) -> Term<'_> {
    let turns = within_half_turn(turns);
    let mirrored = (turns & turns.ty().sign_bit() | 0.5).fsub(turns);
    sin_near_zero(turns.fabs().fle(0.25).select(turns, mirrored))
}

pub(super) fn cos_of_turns(turns: Term<'_>) -> Term<'_> {
    sin_near_zero(turns.like(0.25).fsub(within_half_turn(turns).fabs()))
}

/// The same steps for a kernel that flushes: each flushes its operands too, so that the CPU can be left to do it.
pub(super) fn with_flushes<'b>(step: Term<'b>, done: &mut FxHashMap<Value, Term<'b>>) -> Term<'b> {
    let Kind::Op(op) = step.kind() else { return step };
    if let Some(&known) = done.get(&step.value()) {
        return known;
    }
    let mut args = step.args();
    args.iter_mut().for_each(|arg| *arg = with_flushes(*arg, done));
    args.iter_mut().take(op.float_operands()).for_each(|arg| *arg = arg.unary(Op::Flush));
    let result = step.builder().op(op, &args);
    // A card in that mode flushes results too.
    let is_flushed = step.builder().header().is_for_card && op.may_underflow();
    *done.entry(step.value()).or_insert(if is_flushed { result.unary(Op::Flush) } else { result })
}

#[cfg(test)]
mod tests {
    use super::*;
    use rukh_ir::{Builder, Header};
    use std::f64::consts::TAU;

    /// The builder folds a function of a constant into its value.
    fn value(function: fn(Term<'_>) -> Term<'_>, x: f32) -> f32 {
        let header = Header { lanes: 32, max_waves: 1, ..Header::default() };
        f32::from_bits(function(Builder::new(header).word(x.to_bits())).constant().unwrap() as u32)
    }

    /// The worst error over floats spread through each range, in the unit that `unit` gives for the exact result.
    fn worst(
        function: fn(Term<'_>) -> Term<'_>,
        exact: fn(f64) -> f64,
        ranges: &[(f32, f32)],
        unit: fn(f64) -> f64,
    ) -> f64 {
        let spread = |&(from, to): &(f32, f32)| {
            (from.to_bits()..to.to_bits()).step_by((to.to_bits() - from.to_bits()) as usize / 20_011)
        };
        let error = |x: f32| (f64::from(value(function, x)) - exact(x.into())).abs() / unit(exact(x.into()));
        ranges.iter().flat_map(spread).map(f32::from_bits).map(error).max_by(f64::total_cmp).unwrap()
    }

    fn last_place(exact: f64) -> f64 {
        (exact.abs().max(SMALLEST_NORMAL).log2().floor() - 23.0).exp2()
    }

    #[test]
    fn the_error_is_within_one_unit_in_the_last_place() {
        let positive = [(f32::MIN_POSITIVE, f32::MAX), (0.25, 4.0)];
        assert!(worst(reciprocal_root, |x| 1.0 / x.sqrt(), &positive, last_place) <= 1.0);
        assert!(worst(log2, f64::log2, &positive, last_place) <= 1.0);
        assert!(
            worst(exp2, f64::exp2, &[(1e-9, 128.0), (-1e-9, -126.0), (0.25, 1.0), (-0.25, -1.0)], last_place) <= 1.0
        );
    }

    #[test]
    fn sines_and_cosines_are_within_two_to_the_minus_twenty_two() {
        let turns = [(1e-9, 256.0), (-0.1, -2.0)];
        let unit = |_| 2f64.powi(-22);
        assert!(worst(sin_of_turns, |x| (TAU * x).sin(), &turns, unit) <= 1.0);
        assert!(worst(cos_of_turns, |x| (TAU * x).cos(), &turns, unit) <= 1.0);
    }
}
