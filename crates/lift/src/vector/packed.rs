//! Instructions on two halves or two singles at once, mixed precision, and dot products.

use super::{float, integer};
use crate::name::{F16, F32, Number, U32, U64};
use crate::operands::{Context, SOURCES};
use rukh_ir::{Op, Term};
use rukh_isa::{Field, Format, Operand};

pub(super) fn lift(cx: &Context<'_, '_>, operation: &str, number: Number) -> Option<()> {
    match operation.split_once('_')? {
        ("pk", operation) => both_halves(cx, operation, number),
        (operation @ ("fma" | "mad"), place) => mixed(cx, operation, place),
        _ => dot(cx, operation, number),
    }
}

/// The part of a source that goes into the low or the high half of the result.
fn half<'b>(cx: &Context<'_, 'b>, source: usize, number: Number, high: bool) -> Term<'b> {
    let (instruction, field) = (cx.instruction, SOURCES[source]);
    let (select, negate) = if high { (Field::OpSelHi, Field::NegHi) } else { (Field::OpSel, Field::Neg) };
    let is_packed = instruction.opcode.format == Format::Vop3p;
    let from_high = if is_packed { instruction.source_flag(select, source) } else { high };
    let bits = match (number.bits, instruction.operand(field)) {
        (16, _) => cx.operand(field, number) >> (16 * u64::from(from_high)),
        (_, Some(Operand::Scalar { .. } | Operand::Vector { .. })) => cx.word(field, from_high.into()),
        (_, Some(Operand::Integer(_))) if from_high => cx.operand(field, U64).high(),
        _ if from_high => cx.b.word(0),
        _ => cx.operand(field, number),
    };
    let negate = is_packed && number.is_float() && instruction.source_flag(negate, source);
    cx.unpack(float::with_sign(bits, number, false, negate), number)
}

fn both_halves(cx: &Context<'_, '_>, operation: &str, number: Number) -> Option<()> {
    let compute = |high: bool| {
        let source = |source| match source {
            2 if operation == "fmac" => cx.unpack(cx.word(Field::Dst, 0) >> (16 * u64::from(high)), number),
            _ => half(cx, source, number, high),
        };
        match operation {
            "mov" => Some(half(cx, high.into(), number, false)),
            _ if number.is_float() => Some(float::finish(cx, float::arithmetic(operation, number, source)?, number)),
            _ => integer::arithmetic(operation, number, cx.clamps(), source),
        }
    };
    let (low, high) = (compute(false)?, compute(true)?);
    cx.instruction.extension.is_none().then_some(())?;
    cx.set_bits(2 * number.bits, if number.bits == 16 { low & 0xffff | high << 16 } else { low.pack(high) });
    Some(())
}

/// Each source is a single, or either half of its register. `NegHi` takes the absolute value.
fn mixed(cx: &Context<'_, '_>, operation: &str, place: &str) -> Option<()> {
    let flag = |field, source| cx.instruction.source_flag(field, source);
    let source = |source| {
        let number = if flag(Field::OpSelHi, source) { F16 } else { F32 };
        let bits =
            cx.operand(SOURCES[source], number) >> if number == F16 && flag(Field::OpSel, source) { 16 } else { 0 };
        cx.unpack(float::with_sign(bits, number, flag(Field::NegHi, source), flag(Field::Neg, source)), number)
    };
    let result = float::arithmetic(operation, F32, source)?;
    let (old, half) = (|| cx.word(Field::Dst, 0), || float::finish(cx, result, F16));
    match place {
        "mix" => cx.set(F32, result),
        "mixlo" => cx.set_bits(32, old() & 0xffff_0000 | half()),
        "mixhi" => cx.set_bits(32, old() & 0xffff | half() << 16),
        _ => return None,
    }
    Some(())
}

fn dot(cx: &Context<'_, '_>, operation: &str, number: Number) -> Option<()> {
    let result = Number { bits: 32, ..number };
    let addend = cx.operand(if operation.contains("c_") { Field::Dst } else { Field::Src2 }, result);
    let part = |source: usize, at: u32| match number.bits {
        16 if cx.instruction.opcode.format == Format::Vop3p => half(cx, source, number, at == 1),
        _ => cx.unpack(cx.source_bits(source, U32) >> u64::from(at * number.bits), number),
    };
    let parts = (0..32 / number.bits).map(|at| (part(0, at), part(1, at)));
    if number.is_float() {
        let addend = float::with_sign(addend, F32, false, cx.instruction.source_flag(Field::Neg, 2));
        let sum = parts.fold(addend.unary(Op::F32ToF64), |sum, (a, b)| sum.fadd(a.fmul(b).unary(Op::F32ToF64)));
        cx.set(F32, sum.unary(Op::F64ToF32));
    } else if cx.clamps() {
        let sum = parts.fold(addend.widen(number.is_signed()), |sum, (a, b)| sum + integer::wide_product(number, a, b));
        cx.set(result, integer::saturate(sum, result));
    } else {
        cx.set(result, parts.fold(addend, |sum, (a, b)| sum + a * b));
    }
    Some(())
}
