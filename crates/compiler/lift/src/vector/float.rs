//! Float arithmetic. Halves are worked on as singles.

use super::approximate;
use super::rounding::Rounding;
use crate::name::{F16, F32, F64, I16, I32, Number, U32};
use crate::operands::Context;
use crate::operands::modifiers::flush_bits;
use rukh_ir::{Op, Term, Type};
use rukh_isa::{Field, Generation};
use rustc_hash::FxHashMap;

pub(crate) fn fraction_bits(number: Number) -> u64 {
    match number.bits {
        16 => 10,
        32 => 23,
        _ => 52,
    }
}

pub(crate) fn lift<'b>(cx: &Context<'_, 'b>, operation: &str, number: Number) -> Option<()> {
    let a = || cx.source(0, number);
    let rounding = cx.mode().rounding(number);
    match operation {
        "pack_b32" => cx.set(U32, flush_half_source(cx, 0) | flush_half_source(cx, 1) << 16),
        "frexp_exp_i32" => cx.set(I32, split_exponent(a()).1),
        "frexp_exp_i16" => cx.set(I16, split_exponent(a()).1),
        "ldexp" => cx.set(number, scale(rounding, a(), cx.source(1, if number == F16 { I16 } else { I32 }))),
        "trig_preop" => cx.set(F64, cx.b.op(Op::TwoOverPiBits, &[a(), cx.source(1, U32)])),
        "cubeid" | "cubesc" | "cubetc" | "cubema" => {
            cx.set(F32, cube_map(operation, [0, 1, 2].map(|at| cx.source(at, F32).unary(Op::Flush))))
        }
        "div_scale" => {
            cx.approximates();
            let divisor = cx.source(1, number);
            let dividend = cx.source(2, number);
            cx.set_bits(number.bits, a().ternary(Op::DivScale, divisor, dividend));
            cx.set_mask(Field::Sdst, divisor.binary(Op::DivIsScaled, dividend));
        }
        "div_fmas" => {
            cx.approximates();
            // Its sources are never flushed.
            let [a, b, c] = [0, 1, 2].map(|source| cx.source_bits(source, number));
            cx.set(number, cx.vcc().lane_bit().select(a.ternary(Op::DivUnscale, b, c), rounding.fma(a, b, c)));
        }
        _ => {
            let accumulates = operation.contains("mac");
            let source = |source| match source {
                2 if accumulates && number == F16 && cx.instruction.source_flag(Field::OpSel, 3) => {
                    cx.unpack(cx.word(Field::Dst, 0) >> 16, number)
                }
                2 if accumulates => cx.unpack(cx.operand(Field::Dst, number), number),
                // The constant stands between the other two.
                1 | 2 if operation.ends_with("mk") => cx.source(3 - source, number),
                _ => cx.source(source, number),
            };
            cx.set(
                number,
                arithmetic(rounding, operation, number, source).or_else(|| function(cx, operation, number))?,
            );
        }
    }
    Some(())
}

fn flush_half_source<'b>(cx: &Context<'_, 'b>, source: usize) -> Term<'b> {
    let bits = cx.source_bits(source, F16) & 0xffff;
    if cx.mode().flushes_sources(F16) { flush_bits(bits, F16) } else { bits }
}

/// The operations of several sources, which the packed instructions share.
pub(super) fn arithmetic<'b>(
    rounding: Rounding,
    operation: &str,
    number: Number,
    source: impl Fn(usize) -> Term<'b>,
) -> Option<Term<'b>> {
    let a = || source(0);
    let b = || source(1);
    let c = || source(2);
    let plain = operation.trim_end_matches("_legacy").trim_end_matches("_dx9_zero");
    // The legacy multiplications of singles give 0 for 0 times anything. For halves, the word means an older encoding.
    let is_legacy = (plain != operation || plain == "mullit") && number != F16;
    let factors = || {
        let has_zero = if is_legacy { a().feq(0.0) | b().feq(0.0) } else { a().builder().constant(Type::Bool, 0) };
        [a(), b()].map(|factor| has_zero.select(factor.like(0), factor))
    };
    let keeping_nan = |op, a: Term<'b>, b| a.binary(Op::Unordered, b).select(a.like(f64::NAN), a.binary(op, b));
    let minimum = |a, b| keeping_nan(Op::FMin, a, b);
    let maximum = |a, b| keeping_nan(Op::FMax, a, b);
    Some(match plain.trim_end_matches("_num") {
        "add" => rounding.add(a(), b()),
        "sub" => rounding.sub(a(), b()),
        "subrev" => rounding.sub(b(), a()),
        "mul" => rounding.mul(factors()[0], factors()[1]),
        "fma" | "fmac" | "fmaak" | "fmamk" if is_legacy => {
            let [a, b] = factors().map(|factor| factor.unary(Op::Flush));
            rounding.fma(a, b, c().unary(Op::Flush)).unary(Op::Flush)
        }
        "fma" | "fmac" | "fmaak" | "fmamk" => fused(rounding, number, factors(), c()),
        "mad" | "mac" | "madak" | "madmk" => unfused(rounding, number, factors(), c()),
        "mullit" => {
            let least = a().like(f64::from(f32::MIN));
            (least.flt(b()) & c().like(0.0).flt(c())).select(rounding.mul(factors()[0], factors()[1]), least)
        }
        "min" if is_legacy => a().flt(b()).select(a(), b()),
        "max" if is_legacy => b().fle(a()).select(a(), b()),
        "min" => a().fmin(b()),
        "max" => a().fmax(b()),
        "min3" => a().fmin(b()).fmin(c()),
        "max3" => a().fmax(b()).fmax(c()),
        "minmax" => a().fmin(b()).fmax(c()),
        "maxmin" => a().fmax(b()).fmin(c()),
        "minimum" => minimum(a(), b()),
        "maximum" => maximum(a(), b()),
        "minimum3" => minimum(minimum(a(), b()), c()),
        "maximum3" => maximum(maximum(a(), b()), c()),
        "minimummaximum" => maximum(minimum(a(), b()), c()),
        "maximumminimum" => minimum(maximum(a(), b()), c()),
        "med3" => {
            let lower = a().fmin(b());
            let upper = a().fmax(b());
            (a().binary(Op::Unordered, b()) | c().is_nan()).select(lower.fmin(c()), lower.fmax(upper.fmin(c())))
        }
        "div_fixup" => a().ternary(Op::DivFixup, b(), c()),
        _ => return None,
    })
}

/// A double as a single that rounds to a narrower format as the double would: its last bit tells of any that were lost.
pub(super) fn to_odd_single(double: Term<'_>) -> Term<'_> {
    let dropped = (1 << 29) - 1;
    ((double | ((double & dropped) + dropped)) & !dropped).unary(Op::F64ToF32)
}

fn fused<'b>(rounding: Rounding, number: Number, [a, b]: [Term<'b>; 2], c: Term<'b>) -> Term<'b> {
    // Rounding twice in one direction does no harm.
    if number != F16 || rounding != Rounding::Nearest {
        return rounding.fma(a, b, c);
    }
    // The product of two halves is a single, so what the sum lost is one too. Of these two differences, the one that
    // starts from the larger part is just that, and the other has the same sign or is 0.
    let sum = a.fma(b, c);
    let lost = a.fma(b, sum.fneg()).fadd(c).fadd(a.fma(b, c.fsub(sum)));
    let outward = lost.fmul(sum);
    let zero = sum.like(0);
    let is_too_large = outward.flt(zero);
    // As in `to_odd_single`, the last bit tells of any that were lost.
    let odd = (sum - is_too_large.to_word()) | (is_too_large | zero.flt(outward)).to_word();
    if a.builder().header().is_for_card { odd.ternary(Op::NamedHalfFma, a.pack(b), c) } else { odd }
}

/// Rounds the product, and has no denormals whatever the mode.
fn unfused<'b>(rounding: Rounding, number: Number, [a, b]: [Term<'b>; 2], c: Term<'b>) -> Term<'b> {
    let flush = |x: Term<'b>| {
        if number == F16 { flush_bits(rounding.narrow(x), F16).unary(Op::F16ToF32) } else { x.unary(Op::Flush) }
    };
    flush(rounding.add(flush(rounding.mul(flush(a), flush(b))), flush(c)))
}

/// The face of a cube that a direction points to, the two coordinates on it, or twice the distance to it.
fn cube_map<'b>(operation: &str, [x, y, z]: [Term<'b>; 3]) -> Term<'b> {
    let by_sign = |axis: Term<'b>, if_negative, otherwise| axis.flt(0.0).select(if_negative, otherwise);
    let face = |axis: Term<'b>, first: f64| by_sign(axis, axis.like(first + 1.0), axis.like(first));
    let [along_x, along_y, along_z] = match operation {
        "cubeid" => [face(x, 0.0), face(y, 2.0), face(z, 4.0)],
        "cubesc" => [by_sign(x, z, z.fneg()), x, by_sign(z, x.fneg(), x)],
        "cubetc" => [y.fneg(), by_sign(y, z.fneg(), z), y.fneg()],
        _ => [x, y, z].map(|axis| axis.fmul(2.0)),
    };
    let [x, y, z] = [x, y, z].map(Term::fabs);
    (x.fle(z) & y.fle(z)).select(along_z, x.fle(y).select(along_y, along_x))
}

fn function<'b>(cx: &Context<'_, 'b>, operation: &str, number: Number) -> Option<Term<'b>> {
    let x = cx.source(0, number);
    Some(match operation {
        "floor" => x.unary(Op::Floor),
        "ceil" => x.unary(Op::Ceil),
        "trunc" => x.unary(Op::Truncate),
        "rndne" => x.unary(Op::RoundEven),
        "fract" => {
            let fraction = x.fsub(x.unary(Op::Floor));
            let below_one = 1.0 - 0.5f64.powi(fraction_bits(number) as i32 + 1);
            x.like(below_one).flt(fraction).select(x.like(below_one), fraction)
        }
        "frexp_mant" => split_exponent(x).0,
        _ => return approximation(cx, operation, number).inspect(|_| cx.approximates()),
    })
}

fn approximation<'b>(cx: &Context<'_, 'b>, operation: &str, number: Number) -> Option<Term<'b>> {
    let x = cx.source(0, number);
    let (function, variant) = operation.split_once('_').unwrap_or((operation, ""));
    // The approximations for singles have no denormals whatever the mode.
    let flush = |x: Term<'b>| if number.bits == 32 { x.unary(Op::Flush) } else { x };
    let periodic = |value: Term<'b>, outside: f64| match cx.generation() >= Generation::Gfx10 {
        true => value,
        false => (x.like(256.0).flt(x.fabs()) & !value.is_nan()).select(x.like(outside), value),
    };
    let flushes = number == F32 && cx.mode().flushes_sources(F32);
    let in_mode = |result| if flushes { approximate::with_flushes(result, &mut FxHashMap::default()) } else { result };
    let value = match function {
        "rcp" => flush(x.like(1.0).fdiv(flush(x))).binary(Op::NamedReciprocal, x),
        "sqrt" => flush(x).unary(Op::Sqrt),
        "rsq" if number == F64 => x.like(1.0).fdiv(x.unary(Op::Sqrt)).binary(Op::NamedReciprocalRoot, x),
        "rsq" => in_mode(approximate::reciprocal_root(x)).binary(Op::NamedReciprocalRoot, x),
        "exp" => in_mode(approximate::exp2(x)).binary(Op::NamedExp2, x),
        "log" => in_mode(approximate::log2(x)).binary(Op::NamedLog2, x),
        "sin" => periodic(in_mode(approximate::sin_of_turns(x)), 0.0),
        "cos" => periodic(in_mode(approximate::cos_of_turns(x)), 1.0),
        _ => return None,
    };
    // gfx7 has variants that give the greatest number or zero in place of an infinity.
    let is_infinite = value.fabs().equals(f64::INFINITY);
    Some(match variant {
        "clamp" => is_infinite.select(value - 1, value),
        "legacy" if function.starts_with('r') => is_infinite.select(value & value.ty().sign_bit(), value),
        _ => value,
    })
}

/// The bits of the fraction and the exponent's bias, for a single or a double.
fn layout(x: Term<'_>) -> (u64, u64) {
    if x.ty() == Type::I64 { (52, 1023) } else { (23, 127) }
}

/// `x` times two to the `exponent`. Of the three factors, only the last can round a result that is not zero.
pub(super) fn scale<'b>(rounding: Rounding, x: Term<'b>, exponent: Term<'b>) -> Term<'b> {
    if rounding == Rounding::Nearest {
        return x.builder().op(Op::Scale, &[x, exponent]);
    }
    let (fraction, bias) = layout(x);
    let within_range = |exponent: Term<'b>| exponent.max_s(1u64.wrapping_sub(bias)).min_s(bias);
    let last = within_range(exponent);
    let second = within_range(exponent - last);
    [within_range(exponent - last - second), second, last]
        .into_iter()
        .fold(x, |x, part| rounding.mul(x, (part + bias).resize(x.ty()) << fraction))
}

/// C's `frexp`.
fn split_exponent(x: Term<'_>) -> (Term<'_>, Term<'_>) {
    let (fraction, bias) = layout(x);
    let exponent_field = (2 * bias + 1) << fraction;
    let is_denormal = (x & exponent_field).equals(0);
    let normal = is_denormal.select(x.fmul(2f64.powi(64)), x);
    let exponent =
        ((normal & exponent_field) >> fraction).resize(Type::I32) - (bias - 1) - (is_denormal.to_word() << 6);
    let is_ordinary = x.fabs().is_nonzero() & !(x & exponent_field).equals(exponent_field);
    (is_ordinary.select(normal & !exponent_field | (bias - 1) << fraction, x), is_ordinary.select(exponent, 0))
}
