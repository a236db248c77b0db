//! Conversions.

use super::integer;
use crate::name::{Class, F16, F32, I32, Number, U32};
use crate::operands::Context;
use rukh_ir::{Op, Term};

pub(super) fn lift<'b>(cx: &Context<'_, 'b>, name: &str) -> Option<()> {
    let pair = |half: &dyn Fn(usize) -> Term<'b>| cx.set(U32, half(0) & 0xffff | half(1) << 16);
    if let Some(byte) = name.strip_prefix("f32_ubyte") {
        cx.set(F32, (cx.source(0, U32) >> (8 * byte.parse::<u64>().ok()?) & 255).unary(Op::SignedToF32));
        return Some(());
    }
    let (rest, from) = name.rsplit_once('_')?;
    let (manner, to) = rest.rsplit_once('_').unwrap_or(("", rest));
    let (from, to) = (Number::parse(from)?, Number::parse(to)?);
    let source = |source| cx.source(source, from);
    let normalized = |at| {
        let (least, greatest) = if to.is_signed() { (-1.0, 32767.0) } else { (0.0, 65535.0) };
        let scaled = source(at).fmax(least).fmin(1.0).unary(Op::F32ToF64).fmul(greatest);
        source(at).is_nan().select(cx.b.word(0), scaled.unary(Op::RoundEven).unary(Op::FloatToSigned))
    };
    match manner {
        "" => cx.set(to, convert(source(0), from, to)),
        "flr" => cx.set(I32, source(0).unary(Op::Floor).unary(Op::FloatToSigned)),
        "rpi" => cx.set(I32, source(0).unary(Op::F32ToF64).fadd(0.5).unary(Op::Floor).unary(Op::FloatToSigned)),
        "off" => cx.set(F32, source(0).unary(Op::SignedToF32).fmul(1.0 / 16.0)),
        "norm" => cx.set(to, normalized(0)),
        "pknorm" => pair(&normalized),
        "pkrtz" => pair(&|at| half_towards_zero(source(at))),
        "pk" if !from.is_float() => pair(&|at| narrow(source(at), to)),
        _ => return None,
    }
    Some(())
}

fn narrow(word: Term<'_>, to: Number) -> Term<'_> {
    if to.is_signed() { integer::saturate(word, to) } else { word.min_u(0xffff) }
}

fn convert(value: Term<'_>, from: Number, to: Number) -> Term<'_> {
    match (from.class, to.class) {
        (Class::Float, Class::Float) if from == F16 || to == F16 => value,
        (Class::Float, Class::Float) => value.unary(if to.bits == 64 { Op::F32ToF64 } else { Op::F64ToF32 }),
        (Class::Float, _) => {
            let word = value.unary(if to.is_signed() { Op::FloatToSigned } else { Op::FloatToUnsigned });
            if to.bits == 16 { narrow(word, to) } else { word }
        }
        (Class::Signed, _) => value.unary(if to.bits == 64 { Op::SignedToF64 } else { Op::SignedToF32 }),
        (Class::Unsigned, _) => value.unary(if to.bits == 64 { Op::UnsignedToF64 } else { Op::UnsignedToF32 }),
    }
}

fn half_towards_zero(single: Term<'_>) -> Term<'_> {
    let nearest = single.unary(Op::F32ToF16);
    nearest - single.fabs().flt(nearest.unary(Op::F16ToF32).fabs()).to_word()
}
