//! Removes branches on constants, unreachable blocks, phis with one value and dead values, and finds uniform phis.
//!
//! **Needs** nothing.
//!
//! **Sound because** branches are uniform, so all lanes come to a phi by the same edge: it varies only if an operand
//! does. A phi whose operands are itself and one other value equals that value, which dominates it. The same holds
//! where the others are one expression: all that it is made from dominates each edge, and so the phi.
//!
//! **Gives up on** a cycle of phis that together have one value.

use crate::rebuild::rebuild;
use rukh_ir::{Flow, Function, Kind, Value};

/// Each round folds what the last has made constant. Long chains of that are rare, and harmless to leave.
const ROUNDS: usize = 12;
/// How many operations deep two expressions are compared.
const LIKENESS_DEPTH: u32 = 4;

pub(crate) fn simplify(mut function: Function) -> Function {
    for round in 0.. {
        let pruned = function.prune_edges();
        let flow = Flow::new(&function);
        let same_as = redundant_phis(&function, &flow);
        let more_uniform = function.recompute_varying();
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

/// Whether two values are the same expression. Work on vectors is made anew in each branch that needs it.
fn are_alike(function: &Function, a: Value, b: Value, depth: u32) -> bool {
    let are_like_operations = || {
        let mut args = function[a].args.iter().zip(&function[b].args);
        let is_operation = matches!(function[a].kind, Kind::Op(_)) && function[a].kind == function[b].kind;
        is_operation && args.all(|(&a, &b)| are_alike(function, a, b, depth - 1))
    };
    a == b || depth > 0 && are_like_operations()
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
            let only =
                others.next().filter(|&first| others.all(|other| are_alike(function, first, other, LIKENESS_DEPTH)));
            only.inspect(|&only| same_as[phi.index()] = only).is_none()
        });
        if phis.len() == before {
            return function.values().map(|value| find(&same_as, value)).collect();
        }
    }
}
