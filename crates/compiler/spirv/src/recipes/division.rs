//! Division by Newton's method, and the steps around it, without the branches that `rukh_ir`'s own have.

use super::{Format, minus};
use rukh_ir::{Op, Term, Type};

/// Operands are scaled by two to this power.
fn step(x: Term<'_>) -> i64 {
    2 * i64::from(x.ty().bits())
}

/// The first case that holds gives the result.
fn first_of<'b, const N: usize>(cases: [(Term<'b>, Term<'b>); N], otherwise: Term<'b>) -> Term<'b> {
    cases.into_iter().rfold(otherwise, |rest, (holds, result)| holds.select(result, rest))
}

/// How many steps the divisor and the dividend are scaled by.
fn steps<'b>(divisor: Term<'b>, dividend: Term<'b>) -> [Term<'b>; 2] {
    let format = Format::of(divisor);
    let near_overflow = (format.bias + 1) / 4 * 3;
    let [below, above] = [divisor, dividend].map(|x| format.exponent_field(x));
    let gap = above - below;
    let reciprocal_is_denormal = !divisor.fabs().lt_u(format.power_of_two(format.bias as i64 - 1) + 1);
    let is_tiny = gap.lt_s(minus(near_overflow - 1));
    let cases = [
        (!gap.lt_s(near_overflow), [1, 0]),
        (below.equals(0), [1, 1]),
        (reciprocal_is_denormal & is_tiny, [minus(1), 0]),
        (reciprocal_is_denormal, [minus(1), minus(1)]),
        (is_tiny, [0, 1]),
        (above.lt_u(format.fraction_bits + 2), [1, 1]),
    ];
    [0, 1].map(|side| first_of(cases.map(|(holds, steps)| (holds, gap.like(steps[side]))), gap.like(0)))
}

fn has_zero<'b>(divisor: Term<'b>, dividend: Term<'b>) -> Term<'b> {
    divisor.fabs().equals(0) | dividend.fabs().equals(0)
}

pub(super) fn scale<'b>(either: Term<'b>, divisor: Term<'b>, dividend: Term<'b>) -> Term<'b> {
    let format = Format::of(either);
    let [of_divisor, of_dividend] = steps(divisor, dividend);
    let exponent = either.equals(divisor).select(of_divisor, of_dividend) * step(either) as u64;
    has_zero(divisor, dividend).select(either.like(format.nan()), either.fmul(format.power(exponent, either)))
}

pub(super) fn is_scaled<'b>(divisor: Term<'b>, dividend: Term<'b>) -> Term<'b> {
    let [of_divisor, of_dividend] = steps(divisor, dividend);
    has_zero(divisor, dividend) | !of_divisor.equals(of_dividend)
}

pub(super) fn unscale<'b>(a: Term<'b>, b: Term<'b>, quotient: Term<'b>) -> Term<'b> {
    let format = Format::of(a);
    let up = format.power_of_two(step(a));
    let down = format.power_of_two(-step(a));
    let half_gap = format.power_of_two(step(a) - (format.bias + format.fraction_bits) as i64);
    let sum = a.fma(b, quotient);
    let is_tie = sum.fsub(sum.fmul(down).fmul(up)).fabs().equals(half_gap);
    let lost = a.fma(b, quotient.fsub(sum));
    let nudged = [(is_tie & a.like(0).flt(lost), sum.fadd(half_gap)), (is_tie & lost.flt(0), sum.fsub(half_gap))];
    format.exponent_field(quotient).lt_u(format.bias + 1).select(first_of(nudged, sum).fmul(down), sum.fmul(up))
}

pub(super) fn fixup<'b>(quotient: Term<'b>, divisor: Term<'b>, dividend: Term<'b>) -> Term<'b> {
    let format = Format::of(quotient);
    let sign = (divisor ^ dividend) & format.sign;
    let [below, above] = [divisor, dividend].map(Term::fabs);
    let infinity = quotient.like(format.infinity());
    let gap = format.exponent_field(dividend) - format.exponent_field(divisor);
    let cases = [
        (infinity.lt_u(above), dividend | format.nan()),
        (infinity.lt_u(below), divisor | format.nan()),
        (below.equals(above) & (below.equals(0) | below.equals(infinity)), sign.like(format.nan() | format.sign)),
        (below.equals(0) | above.equals(infinity), sign | infinity),
        (below.equals(infinity) | above.equals(0), sign),
        (gap.lt_s(minus(format.bias + format.fraction_bits)), sign),
    ];
    first_of(cases, sign | quotient.fabs().min_u(infinity))
}

/// Between two such numbers, no step of Newton's method overflows or meets a denormal.
pub(super) fn is_ordinary(x: Term<'_>) -> Term<'_> {
    let format = Format::of(x);
    let most_exponent = (format.bias as i64 + 1) / 2 - 4;
    let top_word = if x.ty() == Type::I64 { x.high() } else { x };
    let without_sign = |exponent| format.power_of_two(exponent) >> (x.ty().bits() - 32) << 1;
    let [least, most] = [-most_exponent, most_exponent].map(without_sign);
    ((top_word << 1) - least).lt_u(most - least)
}

/// The operands of the multiply-add that gives the correctly rounded quotient.
fn last_step<'b>(dividend: Term<'b>, divisor: Term<'b>) -> [Term<'b>; 3] {
    let improved = |reciprocal: Term<'b>| divisor.fneg().fma(reciprocal, 1.0).fma(reciprocal, reciprocal);
    let remainder = |quotient: Term<'b>| divisor.fneg().fma(quotient, dividend);
    let is_double = divisor.ty() == Type::I64;
    let reciprocal = improved(divisor.like(1.0).fdiv(divisor));
    let reciprocal = if is_double { improved(reciprocal) } else { reciprocal };
    let quotient = dividend.fmul(reciprocal);
    let quotient = if is_double { quotient } else { remainder(quotient).fma(reciprocal, quotient) };
    [remainder(quotient), reciprocal, quotient]
}

pub(super) fn ordinary_quotient<'b>(dividend: Term<'b>, divisor: Term<'b>) -> Term<'b> {
    let [remainder, reciprocal, quotient] = last_step(dividend, divisor);
    remainder.fma(reciprocal, quotient)
}

/// All singles are ordinary as doubles, and those have so many more bits that to round twice does no harm.
pub(super) fn any_quotient<'b>(dividend: Term<'b>, divisor: Term<'b>) -> Term<'b> {
    let quotient = if divisor.ty() == Type::I64 {
        let [above, below] = [dividend, divisor].map(|either| scale(either, divisor, dividend));
        let [remainder, reciprocal, quotient] = last_step(above, below);
        let plain = remainder.fma(reciprocal, quotient);
        is_scaled(divisor, dividend).select(unscale(remainder, reciprocal, quotient), plain)
    } else {
        ordinary_quotient(dividend.unary(Op::F32ToF64), divisor.unary(Op::F32ToF64)).unary(Op::F64ToF32)
    };
    fixup(quotient, divisor, dividend)
}
