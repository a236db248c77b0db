//! Finds the *walks*: loads by which each lane moves through a stretch of memory of its own, such as its row.
//!
//! Such a load is a gather in every iteration of its loop. In its place, each lane reads the elements of several
//! iterations at once. That is sound in a loop that writes no global memory and has no fence or barrier. Another wave
//! of the workgroup can write only while this one yields, and what was read ahead does not outlive a yield.

use crate::access::usable_rows;
use rukh_ir::{Action, BlockId, End, Function, Kind, Loops, Op, Schedule, Space, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::BTreeMap;

/// A load that moves further in a round would not find enough there.
const LONGEST_STEP: u64 = 8;

pub struct Walk {
    /// The block that opens its loop. What was read is forgotten when the loop is entered.
    pub header: BlockId,
    /// The uniform part of the index, if that moves and not the base.
    pub counter: Option<Value>,
}

pub fn find(function: &Function, schedule: &Schedule) -> BTreeMap<Value, Walk> {
    let flow = &schedule.flow;
    let loops = Loops::new(function, &schedule.flow);
    let earliest = flow.earliest_blocks(function);
    let disturbs = |&value: &Value| match function[value].kind {
        Kind::Access(access) => access.action != Action::Load && matches!(access.space, Space::Global | Space::Flat),
        kind => matches!(kind, Kind::Fence | Kind::Poll | Kind::Interrupt | Kind::Signal),
    };
    let is_disturbed = |&&block: &&BlockId| {
        matches!(function[block].end, End::Barrier(_)) || schedule.body(block).iter().any(disturbs)
    };
    let disturbed: FxHashSet<_> =
        flow.order.iter().filter(is_disturbed).flat_map(|&block| loops.around(block)).collect();

    let walk = |value: Value| {
        let Kind::Access(access) = function[value].kind else { return None };
        let header = loops.around(schedule.block_of(value)?).next().filter(|header| !disturbed.contains(header))?;
        let is_global = matches!(access.space, Space::Global | Space::Flat);
        (is_global && function[value].varying && usable_rows(&access).is_none() && access.bytes() <= LONGEST_STEP)
            .then_some(())?;
        let stays = |value: Value| !loops.holds(header, earliest[value.index()]);
        let args = access.split(&function[value].args);
        let (counter, step) = if stays(args.index) {
            (None, step(function, args.base, header, &stays, &mut FxHashMap::default())?)
        } else {
            let [a, b] = function.args_of(args.index, Kind::Op(Op::Add)).filter(|_| stays(args.base))?;
            let counter =
                Some(if stays(a) { b } else { stays(b).then_some(a)? }).filter(|&part| !function[part].varying)?;
            (
                Some(counter),
                step(function, counter, header, &stays, &mut FxHashMap::default())?.checked_mul(access.scale.into())?,
            )
        };
        (1..=LONGEST_STEP).contains(&step).then_some((value, Walk { header, counter }))
    };
    function.values().filter_map(walk).collect()
}

/// By how much a uniform value grows in each round. It is only a guess at whether reading ahead will pay.
fn step(
    function: &Function,
    value: Value,
    header: BlockId,
    stays: &impl Fn(Value) -> bool,
    known: &mut FxHashMap<Value, Option<u64>>,
) -> Option<u64> {
    if let Some(&step) = known.get(&value) {
        return step;
    }
    let mut of = |value| step(function, value, header, stays, known);
    let found = match (function[value].kind, &function[value].args[..]) {
        _ if stays(value) => Some(0),
        (Kind::Phi { .. }, args) if function[value].block == header => args.iter().find_map(|&next| {
            let [own, amount] = function.args_of(next, Kind::Op(Op::Add))?;
            function.constant(amount).filter(|_| own == value)
        }),
        (Kind::Op(Op::Add), &[a, b]) => of(a)?.checked_add(of(b)?),
        (Kind::Op(Op::Shl), &[a, count]) => of(a)?.checked_shl(function.constant(count)? as u32),
        (Kind::Op(Op::ZeroExtend | Op::SignExtend), &[a]) => of(a),
        _ => None,
    };
    *known.entry(value).or_insert(found)
}
