//! Identities of integers, booleans and selections.

use crate::{Op, Term, Type, eval};

pub(super) fn simplify<'b>(op: Op, args: &[Term<'b>]) -> Option<Term<'b>> {
    match *args {
        [a, b] if op.commutes() && a.constant().is_some() => Some(b.binary(op, a)),
        [a, b] if a == b => on_itself(op, a),
        [a, b] if b.constant().is_some() => with_constant(op, a, b.constant()?),
        [a, b] if op == Op::Sub => a.of(Op::Add).filter(|&[first, _]| first == b).map(|[_, second]| second),
        [a, b, c] => ternary(op, a, b, c),
        _ => None,
    }
}

fn on_itself(op: Op, a: Term<'_>) -> Option<Term<'_>> {
    match op {
        Op::And | Op::Or | Op::MinS | Op::MinU | Op::MaxS | Op::MaxU | Op::FMin | Op::FMax => Some(a),
        Op::Sub | Op::Xor => Some(a.like(0)),
        Op::Eq | Op::LtS | Op::LtU => Some(a.builder().constant(Type::Bool, (op == Op::Eq).into())),
        _ => None,
    }
}

fn with_constant(op: Op, a: Term<'_>, constant: u64) -> Option<Term<'_>> {
    let ty = a.ty();
    let bounds = a.bounds();
    let truth = |holds: bool| a.builder().constant(Type::Bool, holds.into());
    let is_shift = matches!(op, Op::Shl | Op::ShrU | Op::ShrS);
    if let (Op::Add | Op::Mul | Op::And | Op::Or | Op::Xor, Some((inner, first))) = (op, a.with_constant(op)) {
        return Some(inner.binary(op, eval(op, ty, [first, constant, 0])));
    }
    Some(match op {
        _ if is_shift && constant >= ty.bits().into() => a.binary(op, constant % u64::from(ty.bits())),
        Op::Add | Op::AddSaturating | Op::Or | Op::Xor | Op::Shl | Op::ShrU | Op::ShrS if constant == 0 => a,
        Op::Sub => a + constant.wrapping_neg(),
        Op::Mul if constant == 0 => a.like(0),
        Op::Mul if constant.is_power_of_two() => a << u64::from(constant.ilog2()),
        Op::DivU if constant.is_power_of_two() => a >> u64::from(constant.ilog2()),
        Op::RemU if constant.is_power_of_two() => a & (constant - 1),
        Op::And if bounds.bits & constant == 0 => a.like(0),
        Op::And if bounds.bits & !constant == 0 => a,
        Op::Or if constant == ty.all_ones() => a.like(constant),
        Op::ShrS if bounds.max < ty.sign_bit() => a >> constant,
        Op::ShrU if bounds.max >> constant == 0 => a.like(0),
        Op::ShrU => {
            let (inner, _) = a.with_constant(Op::Shl).filter(|&(_, count)| count == constant)?;
            inner & (ty.all_ones() >> constant)
        }
        Op::MinU if bounds.max <= constant => a,
        Op::LtU if bounds.max < constant || constant == 0 => truth(constant != 0),
        Op::LtS if bounds.max < constant && constant < ty.sign_bit() => truth(true),
        Op::Shl => {
            let (inner, first) = a.with_constant(Op::Shl)?;
            if first + constant < ty.bits().into() { inner << (first + constant) } else { a.like(0) }
        }
        Op::Eq if constant & !bounds.bits != 0 => truth(false),
        Op::Eq => {
            let [condition, then, otherwise] = a.of(Op::Select)?;
            condition.select(truth(then.constant()? == constant), truth(otherwise.constant()? == constant))
        }
        _ => return None,
    })
}

fn ternary<'b>(op: Op, a: Term<'b>, b: Term<'b>, c: Term<'b>) -> Option<Term<'b>> {
    match op {
        Op::AddWithCarry => Some(a + b + c.constant()?),
        Op::SubWithBorrow => Some(a - b - c.constant()?),
        Op::Select => select(a, b, c),
        _ => None,
    }
}

fn select<'b>(condition: Term<'b>, then: Term<'b>, otherwise: Term<'b>) -> Option<Term<'b>> {
    let on_same_condition = |arm: Term<'b>| arm.of(Op::Select).filter(|&[inner, _, _]| inner == condition);
    if let Some(holds) = condition.constant() {
        Some(if holds != 0 { then } else { otherwise })
    } else if then == otherwise {
        Some(then)
    } else if let Some((inverse, _)) = condition.with_constant(Op::Xor) {
        Some(inverse.select(otherwise, then))
    } else if let Some([_, inner, _]) = on_same_condition(then) {
        Some(condition.select(inner, otherwise))
    } else if let Some([_, _, inner]) = on_same_condition(otherwise) {
        Some(condition.select(then, inner))
    } else if then.ty() == Type::Bool && then.constant().is_some() {
        Some(if then.constant() == Some(0) { !condition & otherwise } else { condition | otherwise })
    } else {
        None
    }
}
