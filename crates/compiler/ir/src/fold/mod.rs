//! Local rewrites, applied to every pure value as it is built. Each rule returns an equal, simpler value.

mod algebra;
mod floats;
mod lanes;
mod launch;
mod pairs;

use crate::{Builder, Kind, Op, Term, Type, eval};
pub(crate) use launch::read_arguments;

pub(crate) fn fold<'b>(builder: &'b Builder, kind: Kind, ty: Type, args: &[Term<'b>]) -> Option<Term<'b>> {
    let op = match kind {
        Kind::Op(op) if op.is_named() && !builder.header().is_for_card => return Some(args[0]),
        Kind::Op(op) => op,
        Kind::Argument(offset) => return launch::argument(builder, offset, ty),
        _ => return lanes::across_lanes(kind, args),
    };
    known(builder, op, ty, args)
        .or_else(|| algebra::simplify(op, args))
        .or_else(|| floats::simplify(op, args))
        .or_else(|| launch::size_of_group(op, args))
        .or_else(|| pairs::simplify(op, args))
        .or_else(|| lanes::other_lanes(op, args))
        .or_else(|| lanes::keep_table_apart(op, args))
}

/// An operation on constants and tables.
fn known<'b>(builder: &'b Builder, op: Op, ty: Type, args: &[Term<'b>]) -> Option<Term<'b>> {
    if !args.iter().all(|arg| arg.known_lane(0).is_some()) {
        return None;
    }
    let width = args[usize::from(op == Op::Select)].ty();
    let of_lane =
        |lane| eval(op, width, [0, 1, 2].map(|at| args.get(at).and_then(|arg| arg.known_lane(lane)).unwrap_or(0)));
    Some(if args.iter().any(|arg| arg.varies()) {
        builder.table(ty, of_lane)
    } else {
        builder.constant(ty, of_lane(0))
    })
}
