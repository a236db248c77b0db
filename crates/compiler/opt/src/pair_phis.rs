//! Joins two phis that are the halves of a 64-bit value, so that it stays whole around a loop.
//!
//! **Needs** promoted registers.
//!
//! **Sound because** any two phis of one block are the halves of a phi of their packed operands. That they meet in a
//! `Pack` only says that joining them will pay.
//!
//! **Gives up on** halves of which only one varies, and on a phi that is already half of another pair.

use crate::rebuild::rebuild;
use rukh_ir::{Flow, Function, Kind, Op, Type, Value};
use rustc_hash::FxHashMap;

pub(crate) fn pair_phis(function: &Function) -> Option<Function> {
    let flow = Flow::new(function);
    let pairs = find_pairs(function, &flow.live_values(function));
    if pairs.is_empty() {
        return None;
    }
    Some(rebuild(function, |rebuild| {
        let mut wholes = Vec::new();
        rebuild.run(&flow, |rebuild, value| {
            let &[low, high] = pairs.get(&value)?;
            let whole = rebuild.builder.phi(Type::I64, function[low].varying, false);
            wholes.push((whole, low, high));
            rebuild.set(low, whole.low());
            rebuild.set(high, whole.high());
            Some(rebuild.get(value))
        });
        for (whole, low, high) in wholes {
            rebuild.set_incoming(low, whole, |rebuild, at| {
                rebuild.get(function[low].args[at]).pack(rebuild.get(function[high].args[at]))
            });
        }
    }))
}

/// The pair of each phi that has one. Halves that meet in a `Pack` are followed back through earlier phis.
fn find_pairs(function: &Function, live: &[bool]) -> FxHashMap<Value, [Value; 2]> {
    let packs = function.values().filter(|value| live[value.index()]);
    let mut pending: Vec<[Value; 2]> = packs.filter_map(|value| function.args_of(value, Kind::Op(Op::Pack))).collect();
    let mut pairs = FxHashMap::default();
    while let Some(pair @ [low, high]) = pending.pop() {
        let a = &function[low];
        let b = &function[high];
        let are_twins = a.kind.is_phi() && b.kind.is_phi() && a.block == b.block && a.varying == b.varying;
        if are_twins && low != high && !pairs.contains_key(&low) && !pairs.contains_key(&high) {
            pairs.extend([(low, pair), (high, pair)]);
            pending.extend(a.args.iter().zip(&b.args).map(|(&low, &high)| [low, high]));
        }
    }
    pairs
}
