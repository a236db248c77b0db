//! Instructions on two halves or two singles at once, and on mixed precisions.

use super::{float, integer};
use crate::name::{F16, F32, Number, U64};
use crate::operands::modifiers;
use crate::operands::{Context, SOURCES};
use rukh_ir::Term;
use rukh_isa::{Extension, Field, Format, Operand};

pub(super) fn lift(cx: &Context<'_, '_>, operation: &str, number: Number) -> Option<()> {
    match operation.split_once('_')? {
        ("pk", operation) => both_halves(cx, operation, number),
        (operation @ ("fma" | "mad"), place) => mixed(cx, operation, place),
        _ => None,
    }
}

/// The part of a source that goes into the low or the high half of the result.
fn half<'b>(cx: &Context<'_, 'b>, source: usize, number: Number, high: bool) -> Term<'b> {
    let instruction = cx.instruction;
    let field = SOURCES[source];
    let (select, negate) = if high { (Field::OpSelHi, Field::NegHi) } else { (Field::OpSel, Field::Neg) };
    let is_packed = instruction.opcode.format == Format::Vop3p;
    let from_high = if is_packed { instruction.source_flag(select, source) } else { high };
    let bits = match (number.bits, instruction.operand(field)) {
        (16, _) => cx.moved_source(source, number) >> (16 * u64::from(from_high)),
        (_, Some(Operand::Scalar { .. } | Operand::Vector { .. })) => cx.word(field, from_high.into()),
        (_, Some(Operand::Integer(_))) if from_high => cx.operand(field, U64).high(),
        _ if from_high => cx.b.word(0),
        _ => cx.operand(field, number),
    };
    let negate = is_packed && number.is_float() && instruction.source_flag(negate, source);
    cx.unpack(modifiers::with_sign(bits, number, false, negate), number)
}

fn both_halves(cx: &Context<'_, '_>, operation: &str, number: Number) -> Option<()> {
    let compute = |high: bool| {
        let source = |source| match source {
            2 if operation == "fmac" => cx.unpack(cx.word(Field::Dst, 0) >> (16 * u64::from(high)), number),
            _ => half(cx, source, number, high),
        };
        match operation {
            "mov" => Some(half(cx, high.into(), number, false)),
            _ if number.is_float() => Some(modifiers::finish(
                cx,
                float::arithmetic(cx.mode().rounding(number), operation, number, source)?,
                number,
            )),
            _ => integer::arithmetic(operation, number, cx.clamps(), source),
        }
    };
    let low = compute(false)?;
    let high = compute(true)?;
    (cx.instruction.extension != Some(Extension::Sdwa)).then_some(())?;
    cx.set_bits(2 * number.bits, if number.bits == 16 { low & 0xffff | high << 16 } else { low.pack(high) });
    Some(())
}

/// Each source is a single, or either half of its register. `NegHi` takes the absolute value.
fn mixed(cx: &Context<'_, '_>, operation: &str, place: &str) -> Option<()> {
    let flag = |field, source| cx.instruction.source_flag(field, source);
    let source = |source| {
        let number = if flag(Field::OpSelHi, source) { F16 } else { F32 };
        let bits = cx.moved_source(source, number) >> if number == F16 && flag(Field::OpSel, source) { 16 } else { 0 };
        cx.unpack(modifiers::with_sign(bits, number, flag(Field::NegHi, source), flag(Field::Neg, source)), number)
    };
    let result = float::arithmetic(cx.mode().rounding(F32), operation, F32, source)?;
    let old = || cx.word(Field::Dst, 0);
    let half = || modifiers::finish(cx, result, F16);
    match place {
        "mix" => cx.set(F32, result),
        "mixlo" => cx.set_bits(32, old() & 0xffff_0000 | half()),
        "mixhi" => cx.set_bits(32, old() & 0xffff | half() << 16),
        _ => return None,
    }
    Some(())
}
