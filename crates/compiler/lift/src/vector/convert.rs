//! Conversions between integers, halves, singles and doubles.

use super::rounding::Rounding;
use super::{integer, narrow};
use crate::name::{Class, F16, F32, I32, Number, U32};
use crate::operands::Context;
use crate::operands::modifiers;
use rukh_ir::{Op, Term};
use rukh_isa::Field;

pub(crate) fn lift<'b>(cx: &Context<'_, 'b>, name: &str) -> Option<()> {
    let pair = |half: &dyn Fn(usize) -> Term<'b>| cx.set(U32, half(0) & 0xffff | half(1) << 16);
    if let Some(byte) = name.strip_prefix("f32_ubyte") {
        cx.set(F32, (cx.source(0, U32) >> (8 * byte.parse::<u64>().ok()?) & 255).unary(Op::SignedToF32));
        return Some(());
    }
    let (rest, from) = name.rsplit_once('_')?;
    let (manner, to) = rest.rsplit_once('_').unwrap_or(("", rest));
    let Some((from, to)) = Number::parse(from).zip(Number::parse(to)).filter(|_| manner != "sr") else {
        return narrow::lift(cx, manner, to, from);
    };
    let source = |source| cx.source(source, from);
    let converted = |at| convert(cx.mode().rounding(to), source(at), from, to);
    let normalized = |at| {
        let (least, greatest) = if to.is_signed() { (-1.0, 32767.0) } else { (0.0, 65535.0) };
        let scaled = source(at).fmax(least).fmin(1.0).unary(Op::F32ToF64).fmul(greatest);
        source(at).is_nan().select(cx.b.word(0), scaled.unary(Op::RoundEven).unary(Op::FloatToSigned))
    };
    match manner {
        "" => cx.set(to, converted(0)),
        "hi" => cx.set(to, cx.unpack(cx.source(0, U32) >> 16, from)),
        "flr" | "floor" => cx.set(I32, source(0).unary(Op::Floor).unary(Op::FloatToSigned)),
        "rpi" | "nearest" => {
            cx.set(I32, source(0).unary(Op::F32ToF64).fadd(0.5).unary(Op::Floor).unary(Op::FloatToSigned))
        }
        "off" => cx.set(F32, source(0).unary(Op::SignedToF32).fmul(1.0 / 16.0)),
        "norm" => cx.set(to, normalized(0)),
        "pknorm" | "pk_norm" => pair(&normalized),
        "pkrtz" | "pk_rtz" => pair(&|at| Rounding::TowardsZero.narrow(source(at))),
        "pk" | "pkaccum" if to.bits == 8 => {
            let byte = source(0).unary(Op::RoundEven).unary(Op::FloatToUnsigned).min_u(255);
            let shift = cx.source(1, U32) << 3;
            let rest = if manner == "pk" { cx.source(2, U32) } else { cx.word(Field::Dst, 0) };
            cx.set(U32, rest & !(byte.like(255) << shift) | byte << shift);
        }
        "pk" if to == F16 => pair(&|at| modifiers::finish(cx, source(at), F16)),
        "pk" if from.is_float() => pair(&converted),
        "pk" => pair(&|at| saturate_to_short(source(at), to)),
        _ => return None,
    }
    Some(())
}

fn saturate_to_short(word: Term<'_>, to: Number) -> Term<'_> {
    if to.is_signed() { integer::saturate(word, to) } else { word.min_u(0xffff) }
}

fn convert(rounding: Rounding, value: Term<'_>, from: Number, to: Number) -> Term<'_> {
    let as_float = |[if_signed, if_not]: [Op; 2]| value.unary(if from.is_signed() { if_signed } else { if_not });
    let as_double = || as_float([Op::SignedToF64, Op::UnsignedToF64]);
    match (from.class, to.class) {
        (Class::Float, Class::Float) if from == F16 || to == F16 => value,
        (Class::Float, Class::Float) if to.bits == 64 => value.unary(Op::F32ToF64),
        (Class::Float, Class::Float) => rounding.narrow(value),
        (Class::Float, _) => {
            let word = value.unary(if to.is_signed() { Op::FloatToSigned } else { Op::FloatToUnsigned });
            if to.bits == 16 { saturate_to_short(word, to) } else { word }
        }
        (_, Class::Float) if to.bits == 64 => as_double(),
        (_, Class::Float) if rounding == Rounding::Nearest => as_float([Op::SignedToF32, Op::UnsignedToF32]),
        (_, Class::Float) => rounding.narrow(as_double()),
        _ => value,
    }
}
