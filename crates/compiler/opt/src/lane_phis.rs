//! Gives a known lane of a vector phi a uniform phi of its own. Compilers spill scalars, such as masks and return
//! addresses, into the lanes of a vector register, and this follows them through joins and around loops.
//!
//! **Needs** promoted registers.
//!
//! **Sound because** branches are uniform, so a lane of a phi is that lane of the operand of the edge that was taken.
//!
//! **Gives up on** lanes that are known only at run time.

use crate::rebuild::rebuild;
use rukh_ir::{Flow, Function, Kind, Op, Type, Value};
use rustc_hash::FxHashMap;
use std::collections::BTreeSet;

pub(crate) fn split_lanes(function: &Function) -> Option<Function> {
    let flow = Flow::new(function);
    let live = flow.live_values(function);
    let lane_read_by = |value: Value| {
        let [vector, lane] = function.args_of(value, Kind::ReadLane)?;
        Some((vector, function.constant(lane)? as u32 % function.header.lanes))
    };
    let mut pending: Vec<_> = function.values().filter(|value| live[value.index()]).filter_map(lane_read_by).collect();
    let mut wanted = BTreeSet::new();
    while let Some((vector, lane)) = pending.pop() {
        let phi = source(function, vector, lane);
        if function[phi].kind.is_phi() && function[phi].varying && wanted.insert((phi, lane)) {
            pending.extend(function[phi].args.iter().map(|&arg| (arg, lane)));
        }
    }
    (!wanted.is_empty()).then_some(())?;

    Some(rebuild(function, |rebuild| {
        let mut phis = FxHashMap::default();
        rebuild.run(&flow, |rebuild, value| {
            for &key in wanted.range((value, 0)..(value, u32::MAX)) {
                phis.insert(key, rebuild.builder.phi(Type::I32, false, false));
            }
            let (vector, lane) = lane_read_by(value)?;
            phis.get(&(source(function, vector, lane), lane)).copied()
        });
        for &(phi, lane) in &wanted {
            rebuild.set_incoming(phi, phis[&(phi, lane)], |rebuild, at| {
                let vector = source(function, function[phi].args[at], lane);
                let read = || rebuild.get(vector).read_lane(rebuild.builder.word(lane));
                phis.get(&(vector, lane)).copied().unwrap_or_else(read)
            });
        }
    }))
}

/// Looks through the selections that write other lanes.
fn source(function: &Function, mut vector: Value, lane: u32) -> Value {
    while let Some([condition, then, otherwise]) = function.args_of(vector, Kind::Op(Op::Select))
        && let Kind::Table(id) = function[condition].kind
    {
        vector = if function.table(id)[lane as usize] != 0 { then } else { otherwise };
    }
    vector
}
