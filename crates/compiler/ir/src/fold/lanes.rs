//! Rules that know of lanes.

use crate::{Kind, Op, Term, Type};

pub(super) fn across_lanes<'b>(kind: Kind, args: &[Term<'b>]) -> Option<Term<'b>> {
    match (kind, args) {
        (Kind::LaneBit, &[mask]) => lane_bit(mask),
        (Kind::Ballot, &[condition, mask]) => ballot(condition, mask),
        (Kind::ReadLane | Kind::Shuffle, &[value, _]) if !value.varies() => Some(value),
        (Kind::Shuffle, &[value, lane]) if !lane.varies() => Some(value.read_lane(lane)),
        (Kind::Shuffle, &[value, lane]) => {
            let lanes = u64::from(value.builder().header().lanes);
            value.known_lane(0).and(lane.known_lane(0))?;
            let pick = |at| value.known_lane((lane.known_lane(at)? % lanes) as u32);
            Some(value.builder().table(value.ty(), |at| pick(at).unwrap_or(0)))
        }
        (Kind::ReadLane, &[value, lane]) => read_known_lane(value, lane),
        _ => None,
    }
}

fn lane_bit(mask: Term<'_>) -> Option<Term<'_>> {
    if let Some(bits) = mask.constant() {
        return Some(mask.builder().table(Type::Bool, |lane| bits >> lane));
    }
    if let Some([condition, then, otherwise]) = mask.of(Op::Select) {
        then.constant().and(otherwise.constant())?;
        return Some(condition.select(then.lane_bit(), otherwise.lane_bit()));
    }
    let [condition, within] = mask.of_kind(Kind::Ballot)?;
    (within == mask.builder().all_lanes()).then_some(condition)
}

fn ballot<'b>(condition: Term<'b>, mask: Term<'b>) -> Option<Term<'b>> {
    if !condition.varies() || mask.constant() == Some(0) {
        return Some(if condition.varies() { mask } else { condition.select(mask, 0) });
    }
    if let Some([bits]) = condition.of_kind(Kind::LaneBit) {
        return Some(bits & mask);
    }
    let bits = (0..mask.ty().bits()).map(|lane| Some(condition.known_lane(lane)? << lane));
    Some(mask & bits.sum::<Option<u64>>()?)
}

/// The lanes of a mask that a ballot within it has left out.
pub(super) fn other_lanes<'b>(op: Op, args: &[Term<'b>]) -> Option<Term<'b>> {
    let (Op::And, &[mask, inverse]) = (op, args) else { return None };
    let (ballot, _) = inverse.with_constant(Op::Xor).filter(|&(_, bits)| bits == mask.ty().all_ones())?;
    let [condition, within] = ballot.of_kind(Kind::Ballot)?;
    (within == mask).then(|| (!condition).ballot(mask))
}

/// Compilers spill scalars into the lanes of a vector register; this finds them again.
fn read_known_lane<'b>(value: Term<'b>, lane: Term<'b>) -> Option<Term<'b>> {
    let number = lane.constant()? as u32 % value.builder().header().lanes;
    if let Some([condition, then, otherwise]) = value.of(Op::Select) {
        return Some(if condition.known_lane(number)? != 0 { then } else { otherwise }.read_lane(lane));
    }
    let (base, table) = base_and_table(value)?;
    Some(base + table.known_lane(number)?)
}

/// Splits a uniform value, a table, or the sum of the two.
fn base_and_table(value: Term<'_>) -> Option<(Term<'_>, Term<'_>)> {
    match value.kind() {
        _ if !value.varies() => Some((value, value.like(0))),
        Kind::Table(_) => Some((value.like(0), value)),
        _ => value
            .of(Op::Add)
            .map(<(_, _)>::from)
            .filter(|(base, table)| !base.varies() && table.known_lane(0).is_some()),
    }
}

/// Keeps arithmetic on thread ids as `uniform + table`, so that it costs a scalar operation and its pattern shows.
pub(super) fn keep_table_apart<'b>(op: Op, args: &[Term<'b>]) -> Option<Term<'b>> {
    use Op::*;
    let &[a, b] = args else { return None };
    let is_linear = matches!(op, Add | Sub | Mul | Shl | And | Or | Xor | ShrU | LtU | LtS);
    if !is_linear || a.ty() == Type::Bool || !(a.varies() || b.varies()) {
        return None;
    }
    let (base, table) = base_and_table(a)?;
    let (other_base, other_table) = base_and_table(b)?;
    let has_no_carry = base.bounds().bits & table.bounds().bits == 0;
    let (base, table) = match op {
        LtU | LtS => {
            let is_small = |base: Term<'b>, table: Term<'b>| {
                base.bounds().max.saturating_add(table.bounds().max) < a.ty().sign_bit()
            };
            let are_sums = base != a && table != a && other_base != b && other_table != b;
            (are_sums && is_small(base, table) && is_small(other_base, other_table)).then_some(())?;
            return if base == other_base {
                Some(table.binary(op, other_table))
            } else {
                (table == other_table).then(|| base.binary(op, other_base))
            };
        }
        Add if base == a && other_table == b => return None,
        Or | Xor if a.bounds().bits & b.bounds().bits == 0 => return Some(a + b),
        Xor if has_no_carry => (base ^ b.constant()? & base.bounds().bits, table ^ b.constant()? & !base.bounds().bits),
        Add | Sub => (base.binary(op, other_base), table.binary(op, other_table)),
        Mul | Shl => (base.binary(op, b.constant()?), table.binary(op, b)),
        And | ShrU if has_no_carry => (base.binary(op, b.constant()?), table.binary(op, b)),
        _ => return None,
    };
    Some(base + table)
}
