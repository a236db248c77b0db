//! Checks that a function keeps the IR's rules.

use crate::{End, Function, Kind, Reg, Schedule, Space, Type, Value};

/// The first broken rule, with the value or block that breaks it.
pub fn verify(function: &Function) -> Result<(), String> {
    let schedule = Schedule::new(function);
    for &block in &schedule.flow.order {
        let exists_in = |user, value| schedule.block_of(value).is_some_and(|at| schedule.flow.dominates(at, user));
        for &value in schedule.body(block) {
            let inst = &function[value];
            let has_operands = match inst.kind {
                Kind::Phi { .. } => {
                    inst.args.len() == function[block].predecessors.len()
                        && function.incoming(value).all(|(from, arg)| exists_in(from, arg))
                }
                _ => inst.args.iter().all(|&arg| arg < value && exists_in(block, arg)),
            };
            let varies = inst.kind.varies(inst.args.iter().map(|&arg| function[arg].varying));
            let complaint = match () {
                () if !has_operands => "an operand does not dominate it",
                () if varies && !inst.varying => "it varies but is marked uniform",
                () if !has_right_types(function, value) => "an operand has the wrong type, or must not vary",
                () => continue,
            };
            return Err(format!("{}: {complaint}", function.line(value)));
        }
        let is_sound = match function[block].end {
            End::Branch(condition, then, otherwise) => is_uniform(function, condition, Type::Bool) && then != otherwise,
            End::Barrier(next) => function[next].predecessors == [block],
            End::Leave(_, pc) => is_uniform(function, pc, Type::I64),
            End::Goto(_) | End::Finish | End::Trap(..) => true,
        };
        if !is_sound {
            return Err(format!("{block} has a bad end: {:?}", function[block].end));
        }
    }
    Ok(())
}

fn is_uniform(function: &Function, value: Value, ty: Type) -> bool {
    function[value].ty == ty && !function[value].varying
}

fn has_right_types(function: &Function, value: Value) -> bool {
    let inst = &function[value];
    let lanes = function.header.lanes as usize;
    let ty = |arg: Value| function[arg].ty;
    let is_mask = |arg| is_uniform(function, arg, function.header.mask_type());
    let is_index = |arg| is_uniform(function, arg, Type::I32);
    let fits = |reg, arg| {
        ty(arg) == function.header.register_type(reg) && (matches!(reg, Reg::Vector(_)) || !function[arg].varying)
    };
    match (inst.kind, &inst.args[..]) {
        (Kind::Op(op), args) => {
            let (operands, result) = op.signature(function.operand_type(value));
            result == inst.ty && args.iter().map(|&arg| ty(arg)).eq(operands.into_iter().filter(|&ty| ty != Type::Void))
        }
        (Kind::Phi { .. }, args) => args.iter().all(|&arg| ty(arg) == inst.ty),
        (Kind::Access(access), args) if args.len() >= 3 + access.data_operands() => {
            let args = access.split(args);
            is_mask(args.mask)
                && is_uniform(function, args.base, Type::I64)
                && (matches!(access.space, Space::Global | Space::Flat) || ty(args.index) == Type::I32)
                && args.data.iter().all(|&data| ty(data) == access.element_type())
                && args.rows.iter().all(|&row| !function[row].varying)
        }
        (Kind::Product(product), args) => {
            args.len() == product.operands(lanes) && args.iter().all(|&arg| ty(arg) == product.element_type())
        }
        (Kind::Extract(at), &[from]) => match function[from].kind {
            Kind::Product(product) => usize::from(at) < product.results(lanes),
            kind => matches!(kind, Kind::Access(access) if at < access.count),
        },
        (Kind::LaneBit | Kind::Active | Kind::Notice(_), &[mask]) => is_mask(mask),
        (Kind::Ballot, &[condition, mask]) => ty(condition) == Type::Bool && is_mask(mask),
        (Kind::ReadLane, &[from, lane]) => ty(from) == Type::I32 && is_index(lane),
        (Kind::Shuffle, &[from, lane]) => ty(from) == Type::I32 && ty(lane) == Type::I32,
        (Kind::Scatter, &[from, lane, mask]) => ty(from) == Type::I32 && ty(lane) == Type::I32 && is_mask(mask),
        (Kind::Write(reg), &[written]) => fits(reg, written),
        (Kind::ReadIndexed(_), &[index]) => is_index(index),
        (Kind::WriteIndexed(reg), &[index, written]) => is_index(index) && fits(reg, written),
        (Kind::TrapIf(..) | Kind::Claim, &[condition]) => is_uniform(function, condition, Type::Bool),
        (Kind::Prefetch, &[address]) => is_uniform(function, address, Type::I64),
        (_, args) => args.is_empty(),
    }
}
