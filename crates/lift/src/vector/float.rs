//! Float arithmetic, and the way into and out of it. Halves are worked on as singles.

use super::approximate;
use crate::mode::Mode;
use crate::name::{F16, F64, I16, I32, Number, U32};
use crate::operands::Context;
use rukh_ir::{Op, Term, Type};
use rukh_isa::{Field, Generation};

pub(crate) fn fraction_bits(number: Number) -> u64 {
    match number.bits {
        16 => 10,
        32 => 23,
        _ => 52,
    }
}

pub(crate) fn with_sign(bits: Term<'_>, number: Number, absolute: bool, negate: bool) -> Term<'_> {
    let sign = 1 << (number.bits - 1);
    bits & if absolute { !sign } else { u64::MAX } ^ if negate { sign } else { 0 }
}

fn flush_bits(bits: Term<'_>, number: Number) -> Term<'_> {
    if number == F16 { (bits & 0x7c00).equals(0).select(bits & 0x8000, bits) } else { bits.unary(Op::Flush) }
}

pub(crate) fn unpack(mode: Mode, bits: Term<'_>, number: Number) -> Term<'_> {
    let bits = if mode.flushes_sources(number) { flush_bits(bits, number) } else { bits };
    if number == F16 { bits.unary(Op::F16ToF32) } else { bits }
}

/// A result's bits, after `omod`, `clamp`, rounding to its format and flushing.
pub(crate) fn finish<'b>(cx: &Context<'_, 'b>, mut value: Term<'b>, number: Number) -> Term<'b> {
    let mode = cx.mode();
    if !mode.rounds_to_nearest(number) || number == F16 && mode.saturates_halves() {
        return cx.refuse(number.ty());
    }
    if let omod @ 1.. = cx.instruction.field(Field::Omod)
        && !mode.is_ieee()
        && mode.flushes_results(number)
    {
        value = value.fmul([2.0, 4.0, 0.5][omod as usize - 1]).fadd(0.0);
    }
    if cx.clamps() {
        let clamped = value.like(0.0).flt(value).select(value.flt(1.0).select(value, 1.0), 0.0);
        value = if mode.clamps_nan_to_zero() { clamped } else { value.is_nan().select(value, clamped) };
    }
    let bits = if number == F16 { value.unary(Op::F32ToF16) } else { value };
    if mode.flushes_results(number) { flush_bits(bits, number) } else { bits }
}

pub(super) fn lift<'b>(cx: &Context<'_, 'b>, operation: &str, number: Number) -> Option<()> {
    let a = || cx.source(0, number);
    match operation {
        "pack_b32" => cx.set(U32, flush_half_source(cx, 0) | flush_half_source(cx, 1) << 16),
        "frexp_exp_i32" => cx.set(I32, split_exponent(a()).1),
        "frexp_exp_i16" => cx.set(I16, split_exponent(a()).1),
        "ldexp" => cx.set(number, scale(a(), cx.source(1, if number == F16 { I16 } else { I32 }))),
        "trig_preop" => cx.set(F64, cx.b.op(Op::TwoOverPiBits, &[a(), cx.source(1, U32)])),
        "div_scale" => {
            let (divisor, dividend) = (cx.source(1, number), cx.source(2, number));
            cx.set_bits(number.bits, a().ternary(Op::DivScale, divisor, dividend));
            cx.set_mask(Field::Sdst, divisor.binary(Op::DivIsScaled, dividend));
        }
        "div_fmas" => {
            // Its sources are never flushed.
            let [a, b, c] = [0, 1, 2].map(|source| cx.source_bits(source, number));
            cx.set(number, cx.vcc().lane_bit().select(a.ternary(Op::DivUnscale, b, c), a.fma(b, c)));
        }
        _ => {
            let accumulates = operation.contains("mac");
            let source = |source| match source {
                2 if accumulates => cx.unpack(cx.operand(Field::Dst, number), number),
                // The constant stands between the other two.
                1 | 2 if operation.ends_with("mk") => cx.source(3 - source, number),
                _ => cx.source(source, number),
            };
            cx.set(number, arithmetic(operation, number, source).or_else(|| function(cx, operation, number))?);
        }
    }
    Some(())
}

fn flush_half_source<'b>(cx: &Context<'_, 'b>, source: usize) -> Term<'b> {
    let bits = cx.source_bits(source, F16) & 0xffff;
    if cx.mode().flushes_sources(F16) { flush_bits(bits, F16) } else { bits }
}

/// The operations of several sources, which the packed instructions share.
pub(super) fn arithmetic<'b>(operation: &str, number: Number, source: impl Fn(usize) -> Term<'b>) -> Option<Term<'b>> {
    let (a, b, c) = (|| source(0), || source(1), || source(2));
    // The legacy multiplications of singles give 0 for 0 times anything. For halves, the word means an older encoding.
    let is_legacy = operation.ends_with("_legacy") && number != F16;
    let factors = || {
        let has_zero = if is_legacy { a().feq(0.0) | b().feq(0.0) } else { a().builder().constant(Type::Bool, 0) };
        [a(), b()].map(|factor| has_zero.select(factor.like(0), factor))
    };
    Some(match operation.trim_end_matches("_legacy") {
        "add" => a().fadd(b()),
        "sub" => a().fsub(b()),
        "subrev" => b().fsub(a()),
        "mul" => factors()[0].fmul(factors()[1]),
        "fma" | "fmac" | "fmaak" | "fmamk" => fused(number, factors(), c()),
        "mad" | "mac" | "madak" | "madmk" => unfused(number, factors(), c()),
        "min" => a().fmin(b()),
        "max" => a().fmax(b()),
        "min3" => a().fmin(b()).fmin(c()),
        "max3" => a().fmax(b()).fmax(c()),
        "med3" => {
            let (lower, upper) = (a().fmin(b()), a().fmax(b()));
            (a().binary(Op::Unordered, b()) | c().is_nan()).select(lower.fmin(c()), lower.fmax(upper.fmin(c())))
        }
        "div_fixup" => a().ternary(Op::DivFixup, b(), c()),
        _ => return None,
    })
}

fn fused<'b>(number: Number, [a, b]: [Term<'b>; 2], c: Term<'b>) -> Term<'b> {
    if number != F16 {
        return a.fma(b, c);
    }
    // Rounding to a single and then to a half could round twice. A sticky last bit keeps the first from mattering.
    let [a, b, c] = [a, b, c].map(|single| single.unary(Op::F32ToF64));
    let (sum, dropped) = (a.fma(b, c), (1 << 29) - 1);
    ((sum | ((sum & dropped) + dropped)) & !dropped).unary(Op::F64ToF32)
}

/// Rounds the product, and has no denormals whatever the mode.
fn unfused<'b>(number: Number, [a, b]: [Term<'b>; 2], c: Term<'b>) -> Term<'b> {
    let flush = |x: Term<'b>| {
        if number == F16 { flush_bits(x.unary(Op::F32ToF16), F16).unary(Op::F16ToF32) } else { x.unary(Op::Flush) }
    };
    flush(flush(flush(a).fmul(flush(b))).fadd(flush(c)))
}

fn function<'b>(cx: &Context<'_, 'b>, operation: &str, number: Number) -> Option<Term<'b>> {
    let x = cx.source(0, number);
    // The approximations for singles have no denormals whatever the mode.
    let flush = |x: Term<'b>| if number.bits == 32 { x.unary(Op::Flush) } else { x };
    let periodic = |value: Term<'b>, outside: f64| match cx.instruction.generation() {
        Generation::Gfx8 | Generation::Gfx9 => {
            (x.like(256.0).flt(x.fabs()) & !value.is_nan()).select(x.like(outside), value)
        }
        Generation::Gfx10 => value,
    };
    Some(match operation {
        "floor" => x.unary(Op::Floor),
        "ceil" => x.unary(Op::Ceil),
        "trunc" => x.unary(Op::Truncate),
        "rndne" => x.unary(Op::RoundEven),
        "fract" => {
            let (fraction, below_one) =
                (x.fsub(x.unary(Op::Floor)), 1.0 - 0.5f64.powi(fraction_bits(number) as i32 + 1));
            x.like(below_one).flt(fraction).select(x.like(below_one), fraction)
        }
        "frexp_mant" => split_exponent(x).0,
        "rcp" | "rcp_iflag" => flush(x.like(1.0).fdiv(flush(x))),
        "sqrt" => flush(x).unary(Op::Sqrt),
        "rsq" if number == F64 => x.like(1.0).fdiv(x.unary(Op::Sqrt)),
        "rsq" => approximate::reciprocal_root(x),
        "exp" => approximate::exp2(x),
        "log" => approximate::log2(x),
        "sin" => periodic(approximate::sin_of_turns(x), 0.0),
        "cos" => periodic(approximate::cos_of_turns(x), 1.0),
        _ => return None,
    })
}

/// The bits of the fraction and the exponent's bias, for a single or a double.
fn layout(x: Term<'_>) -> (u64, u64) {
    if x.ty() == Type::I64 { (52, 1023) } else { (23, 127) }
}

/// `x` times two to the `exponent`. Of the three factors, only the last can round a result that is not zero.
fn scale<'b>(x: Term<'b>, exponent: Term<'b>) -> Term<'b> {
    let (fraction, bias) = layout(x);
    let within_range = |exponent: Term<'b>| exponent.max_s(1u64.wrapping_sub(bias)).min_s(bias);
    let last = within_range(exponent);
    let second = within_range(exponent - last);
    [within_range(exponent - last - second), second, last]
        .into_iter()
        .fold(x, |x, part| x.fmul((part + bias).resize(x.ty()) << fraction))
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
