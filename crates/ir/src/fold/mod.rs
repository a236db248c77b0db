//! Local rewrites, applied to every pure value as it is built. Each rule returns an equal, simpler value.

mod algebra;
mod lanes;
mod pairs;

use crate::{Access, Action, Builder, Input, Kind, Op, Space, Term, Type, eval};

pub(crate) fn fold<'b>(builder: &'b Builder, kind: Kind, ty: Type, args: &[Term<'b>]) -> Option<Term<'b>> {
    let Kind::Op(op) = kind else { return lanes::across_lanes(kind, args) };
    known(builder, op, ty, args)
        .or_else(|| algebra::simplify(op, args))
        .or_else(|| pairs::simplify(op, args))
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

/// Where a load that cannot fault lies in the launch's data.
pub(crate) fn argument_offset(builder: &Builder, access: &Access, args: &[Term<'_>]) -> Option<u32> {
    let is_plain =
        access.action == Action::Load && access.size >= 4 && matches!(access.space, Space::Global | Space::Flat);
    let (pointer, offset) = args[2].with_constant(Op::Add).unwrap_or((args[2], 0));
    let fits = offset.checked_add(access.bytes())? <= builder.header().launch_bytes.into();
    let is_launch_data = pointer.kind() == Kind::Input(Input::LaunchData) && args[1].constant() == Some(0);
    (is_plain && is_launch_data && access.scale == 1 && fits).then_some(offset as u32)
}
