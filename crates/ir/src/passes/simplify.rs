//! Removes branches on constants, unreachable blocks, phis with one value and dead values, and finds uniform phis.
//!
//! **Needs** nothing.
//!
//! **Sound because** branches are uniform, so all lanes come to a phi by the same edge: it varies only if an operand
//! does. A phi whose operands are itself and one other value equals that value, which dominates it.
//!
//! **Gives up on** a cycle of phis that together have one value.

use super::rebuild::rebuild;
use crate::{BlockId, End, Flow, Function, Value};

/// Each round folds what the last has made constant. Long chains of that are rare, and harmless to leave.
const ROUNDS: usize = 12;

pub(super) fn simplify(mut function: Function) -> Function {
    for round in 0.. {
        let pruned = prune_edges(&mut function);
        let flow = Flow::new(&function);
        let same_as = redundant_phis(&function, &flow);
        let more_uniform = find_varying(&mut function);
        let is_settled = !pruned && !more_uniform && function.values().all(|value| same_as[value.index()] == value);
        if round == ROUNDS || is_settled && round > 0 {
            break;
        }
        function = rebuild(&function, |rebuild| {
            rebuild.run(&flow, |rebuild, value| {
                (same_as[value.index()] != value).then(|| rebuild.get(same_as[value.index()]))
            });
        });
    }
    function
}

fn prune_edges(function: &mut Function) -> bool {
    for block in 0..function.blocks.len() {
        if let End::Branch(condition, then, otherwise) = function.blocks[block].end
            && let Some(holds) = function.constant(condition)
        {
            function.blocks[block].end = End::Goto(if holds != 0 { then } else { otherwise });
        }
    }
    let flow = Flow::new(function);
    let still_leads =
        |from: BlockId, to| flow.is_reached(from) && function[from].end.successors().contains(&BlockId(to));
    let kept = function
        .blocks
        .iter()
        .zip(0..)
        .map(|(block, id)| block.predecessors.iter().map(|&from| still_leads(from, id)).collect());
    let kept: Vec<Vec<bool>> = kept.collect();
    for phi in function.insts.iter_mut().filter(|inst| inst.kind.is_phi()) {
        let mut kept = kept[phi.block.index()].iter();
        phi.args.retain(|_| kept.next() == Some(&true));
    }
    for (block, kept) in function.blocks.iter_mut().zip(&kept) {
        let mut kept = kept.iter();
        block.predecessors.retain(|_| kept.next() == Some(&true));
    }
    kept.iter().flatten().any(|kept| !kept)
}

/// For each value, the one that it always equals.
fn redundant_phis(function: &Function, flow: &Flow) -> Vec<Value> {
    let mut same_as: Vec<Value> = function.values().collect();
    let find = |same_as: &[Value], mut value: Value| {
        while same_as[value.index()] != value {
            value = same_as[value.index()];
        }
        value
    };
    let is_phi = |&value: &Value| function[value].kind.is_phi() && flow.is_reached(function[value].block);
    let mut phis: Vec<Value> = function.values().filter(is_phi).collect();
    loop {
        let before = phis.len();
        phis.retain(|&phi| {
            let mut others = function[phi].args.iter().map(|&arg| find(&same_as, arg)).filter(|&arg| arg != phi);
            let only = others.next().filter(|&first| others.all(|other| other == first));
            only.inspect(|&only| same_as[phi.index()] = only).is_none()
        });
        if phis.len() == before {
            return function.values().map(|value| find(&same_as, value)).collect();
        }
    }
}

/// Marks as varying only what must be, and tells whether that is less than before.
fn find_varying(function: &mut Function) -> bool {
    let count = |function: &Function| function.insts.iter().filter(|inst| inst.varying).count();
    let before = count(function);
    function.insts.iter_mut().for_each(|inst| inst.varying = false);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for value in function.values() {
            let inst = &function[value];
            if !inst.varying && inst.kind.varies(inst.args.iter().map(|&arg| function[arg].varying)) {
                function.insts[value.index()].varying = true;
                changed = true;
            }
        }
    }
    count(function) < before
}
