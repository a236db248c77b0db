//! Splits a varying phi whose lanes all move together into a fixed vector and a uniform phi.
//!
//! **Needs** promoted registers.
//!
//! **Sound because** each operand is the phi itself or one common root, plus uniform amounts. By induction the phi is
//! that root plus a uniform sum, in wrapping arithmetic. The root dominates every edge that enters from outside the
//! phi's own loop, so it dominates the phi.
//!
//! **Gives up on** a step that is merged with inactive lanes, and on steps other than sums and differences.

use crate::rebuild::{Rebuild, rebuild};
use rukh_ir::{Flow, Function, Kind, Op, Term, Type, Value};

pub(crate) fn split_phis(function: &Function) -> Option<Function> {
    let roots: Vec<Option<Value>> = function.values().map(|value| common_root(function, value)).collect();
    roots.iter().any(Option::is_some).then_some(())?;
    let flow = Flow::new(function);
    Some(rebuild(function, |rebuild| {
        let mut offsets = Vec::new();
        rebuild.run(&flow, |rebuild, value| {
            let root = rebuild.get(roots[value.index()]?);
            let offset = rebuild.builder.phi(function[value].ty, false, false);
            offsets.push((value, offset));
            Some(root + offset)
        });
        for (phi, offset) in offsets {
            rebuild.set_incoming(phi, offset, |rebuild, at| {
                let arg = function[phi].args[at];
                let start = if root(function, arg) == phi { offset } else { offset.like(0) };
                add_steps(rebuild, arg, start)
            });
        }
    }))
}

/// The varying and the uniform operand of a sum or difference that has one of each.
fn step(function: &Function, value: Value) -> Option<(Value, Op, Value)> {
    let Kind::Op(op @ (Op::Add | Op::Sub)) = function[value].kind else { return None };
    let [a, b] = function.args_of(value, Kind::Op(op))?;
    match (function[a].varying, function[b].varying) {
        (true, false) => Some((a, op, b)),
        (false, true) if op == Op::Add => Some((b, op, a)),
        _ => None,
    }
}

/// What is left of a value without the uniform amounts that were added to it.
fn root(function: &Function, mut value: Value) -> Value {
    while let Some((inner, ..)) = step(function, value) {
        value = inner;
    }
    value
}

fn add_steps<'b>(rebuild: &mut Rebuild<'_, 'b>, mut value: Value, mut sum: Term<'b>) -> Term<'b> {
    while let Some((inner, op, amount)) = step(rebuild.old, value) {
        value = inner;
        sum = sum.binary(op, rebuild.get(amount));
    }
    sum
}

fn common_root(function: &Function, phi: Value) -> Option<Value> {
    let inst = &function[phi];
    if !inst.kind.is_phi() || !inst.varying || inst.ty == Type::Bool {
        return None;
    }
    let mut others = inst.args.iter().map(|&arg| root(function, arg)).filter(|&root| root != phi);
    others.next().filter(|&first| function[first].varying && others.all(|other| other == first))
}
