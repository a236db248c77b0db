//! Comparisons and class tests.

use crate::name::{Number, U16, U32};
use crate::operands::Context;
use rukh_ir::{Op, Reg, Term, Type};
use rukh_isa::Field;

pub(super) fn lift(cx: &Context<'_, '_>, operation: &str, number: Number) -> Option<()> {
    let (kind, condition) = operation.split_once('_')?;
    let holds = match condition {
        "class" => {
            is_of_class(cx.source_bits(0, number), number, cx.source(1, if number.bits == 16 { U16 } else { U32 }))
        }
        _ => sources(cx, condition, number)?,
    };
    let mask = holds.ballot(cx.enabled_lanes());
    if cx.has(Field::Dst) {
        cx.set_scalar(Field::Dst, mask);
    }
    if kind.ends_with('x') {
        cx.b.write(Reg::Exec, mask);
    }
    Some(())
}

pub(crate) fn sources<'b>(cx: &Context<'_, 'b>, condition: &str, number: Number) -> Option<Term<'b>> {
    let a = cx.source(0, number);
    let b = cx.source(1, number);
    if number.is_float() { floats(condition, a, b) } else { integers(condition, number, a, b) }
}

pub(crate) fn integers<'b>(condition: &str, number: Number, a: Term<'b>, b: Term<'b>) -> Option<Term<'b>> {
    let less = if number.is_signed() { Op::LtS } else { Op::LtU };
    Some(match condition {
        "f" | "t" => a.builder().constant(Type::Bool, (condition == "t").into()),
        "eq" => a.equals(b),
        "ne" | "lg" => !a.equals(b),
        "lt" => a.binary(less, b),
        "gt" => b.binary(less, a),
        "le" => !b.binary(less, a),
        "ge" => !a.binary(less, b),
        _ => return None,
    })
}

fn floats<'b>(condition: &str, a: Term<'b>, b: Term<'b>) -> Option<Term<'b>> {
    Some(match condition {
        "f" | "t" | "tru" => a.builder().constant(Type::Bool, (condition != "f").into()),
        "eq" => a.feq(b),
        "lg" => a.flt(b) | b.flt(a),
        "lt" => a.flt(b),
        "gt" => b.flt(a),
        "le" => a.fle(b),
        "ge" => b.fle(a),
        "u" => a.binary(Op::Unordered, b),
        "o" => !a.binary(Op::Unordered, b),
        _ => !floats(condition.strip_prefix('n')?, a, b)?,
    })
}

/// `classes` has a bit for signalling and quiet NaNs, then for each kind of number from -∞ up to +∞.
fn is_of_class<'b>(bits: Term<'b>, number: Number, classes: Term<'b>) -> Term<'b> {
    let sign = 1u64 << (number.bits - 1);
    let normal = 1 << super::float::fraction_bits(number);
    let infinity = sign - normal;
    let magnitude = bits & (sign - 1);
    let is_negative = (bits & sign).is_nonzero();
    let wanted = |class: u64| (classes >> class & 1).is_nonzero();
    // Each kind has the magnitudes below a limit, and two classes.
    let kinds = [(infinity + normal / 2, 0, 0), (infinity + 1, 2, 9), (infinity, 3, 8), (normal, 4, 7), (1, 5, 6)];
    let answers = kinds.map(|(_, negative, positive)| is_negative.select(wanted(negative), wanted(positive)));
    // A kind with the same answer as the one above it needs no test of its own.
    let steps = kinds.into_iter().zip(answers).zip([wanted(1)].into_iter().chain(answers));
    steps
        .filter(|((_, answer), above)| answer != above)
        .fold(wanted(1), |above, (((limit, ..), answer), _)| magnitude.lt_s(limit).select(answer, above))
}
