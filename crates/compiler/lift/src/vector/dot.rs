//! Dot products of the parts of a word.

use super::element::{BRAIN, Element, HALF};
use super::{float, integer};
use crate::name::{Class, F32, Number, U16, U32};
use crate::operands::modifiers;
use crate::operands::{Context, SOURCES};
use rukh_ir::{Op, Term};
use rukh_isa::{Field, Format, Operand};

/// `types` are those of the result and of one or both sources.
pub(super) fn lift<'b>(cx: &Context<'_, 'b>, types: &str) -> Option<()> {
    let (result, sources) = types.split_once('_')?;
    let (first, second) = sources.split_once('_').unwrap_or((sources, sources));
    let result = Element::parse(cx, result, 2)?;
    let elements = [Element::parse(cx, first, 0)?, Element::parse(cx, second, 1)?];
    let parts = (0..32 / elements[0].bits()).map(|at| [0, 1].map(|source| part(cx, source, elements[source], at)));
    let addend = match result {
        _ if !cx.has(Field::Src2) => cx.word(Field::Dst, 0),
        Element::Small(_) if !cx.is_constant(Field::Src2) => cx.source_bits(2, U16),
        _ => result.constant(cx, Field::Src2),
    };
    let Element::Plain(number @ Number { class: Class::Signed | Class::Unsigned, .. }) = result else {
        cx.approximates();
        let addend = modifiers::with_sign(
            result.value(addend),
            F32,
            cx.instruction.source_flag(Field::Abs, 2),
            cx.instruction.source_flag(Field::Neg, 2),
        );
        // Singles hold every product of halves. Those of brain floats may overflow, and then cancel.
        if !matches!(result, Element::Small(_)) && !types.ends_with("bf16") {
            cx.set(F32, parts.fold(addend, |sum, [a, b]| a.fma(b, sum)));
            return Some(());
        }
        let wide = |single: Term<'b>| single.unary(Op::F32ToF64);
        let sum = parts.fold(wide(addend), |sum, [a, b]| wide(a).fma(wide(b), sum));
        match result {
            Element::Small(format) => cx.set_bits(16, format.encode(float::to_odd_single(sum), None, false)),
            _ => cx.set(F32, sum.unary(Op::F64ToF32)),
        }
        return Some(());
    };
    if elements[0].is_short_integer() {
        let words = [0, 1].map(|source| word(cx, source));
        let [a, b] = [0, 1].map(|source| elements[source].as_halves(words[source]));
        let sum = a.zip(b).fold(cx.b.word(0), |sum, (a, b)| sum + a.binary(Op::DotHalves, b));
        let sum = match elements {
            [Element::Plain(each @ Number { bits: 8, .. }), other] if other == elements[0] => {
                let name = if each.is_signed() { Op::NamedSignedDot } else { Op::NamedUnsignedDot };
                sum.ternary(name, words[0], words[1])
            }
            _ => sum,
        };
        let total = match (cx.clamps(), number.is_signed()) {
            (false, _) => addend + sum,
            (true, true) => addend.binary(Op::AddSaturating, sum),
            (true, false) => addend.min_u(!sum) + sum,
        };
        cx.set(number, total);
    } else if cx.clamps() {
        let sum = parts.fold(addend.widen(number.is_signed()), |sum, [a, b]| sum + integer::wide_product(number, a, b));
        cx.set(number, integer::saturate(sum, number));
    } else {
        cx.set(number, parts.fold(addend, |sum, [a, b]| sum + a * b));
    }
    Some(())
}

fn word<'b>(cx: &Context<'_, 'b>, source: usize) -> Term<'b> {
    let is_packed = cx.instruction.opcode.format == Format::Vop3p;
    if is_packed { cx.moved_source(source, U32) } else { cx.source_bits(source, U32) }
}

fn part<'b>(cx: &Context<'_, 'b>, source: usize, element: Element, at: u32) -> Term<'b> {
    let instruction = cx.instruction;
    let field = SOURCES[source];
    let is_packed = instruction.opcode.format == Format::Vop3p;
    let is_float = matches!(element, Element::Small(HALF | BRAIN));
    let (select, negate) =
        if at == 1 && is_packed { (Field::OpSelHi, Field::NegHi) } else { (Field::OpSel, Field::Neg) };
    let at = if is_packed && element.bits() == 16 { instruction.source_flag(select, source).into() } else { at };
    let bits = match instruction.operand(field) {
        Some(Operand::Float(_)) if is_float && is_packed && element == Element::Small(HALF) => {
            element.constant(cx, field) >> (16 * u64::from(at))
        }
        Some(Operand::Float(_)) if is_float => element.constant(cx, field),
        _ => element.pick(&[word(cx, source)], at as usize),
    };
    let [absolute, negate] = [Field::Abs, negate].map(|field| is_float && instruction.source_flag(field, source));
    modifiers::with_sign(element.value(bits), F32, absolute, negate)
}
