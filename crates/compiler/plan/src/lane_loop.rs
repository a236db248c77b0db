//! Finds the loops that are quicker one lane at a time.
//!
//! In such a loop each lane walks through a stretch of memory of its own, for as long as that is, and does little else.
//! As vectors, every load is a gather, and the lanes that have left idle until the last is done.
//!
//! A lane gets the same results alone if the loop only reads, no lane comes back once it has left, no mask is used as a
//! number, and all that outlives the loop is what each lane kept from its own last iteration.

use crate::access::usable_rows;
use crate::storage::stored_parts;
use rukh_ir::{Action, BlockId, EmptyTest, End, Function, Kind, Op, Schedule, Space, Value};
use rustc_hash::FxHashSet;

/// With more operations than this for each gather, vectors win.
const OPERATIONS_PER_GATHER: usize = 6;
/// A counter that moves further in one round does not walk through memory.
const LONGEST_STEP: u64 = 16;
const LONGEST_BODY: usize = 400;

/// A loop of one block that only reads, and whose lanes do not depend on each other.
pub struct LaneLoop {
    pub block: BlockId,
    pub exit: BlockId,
    /// The phi of the active lanes, and those that go round again.
    pub exec: Value,
    pub staying: Value,
    /// What one lane computes, in order, with the phis first.
    pub body: Vec<Value>,
    /// Those of them that are lane masks, of which a lane needs only its own bit.
    pub masks: FxHashSet<Value>,
    /// Each value that is used after the loop, with its phi. A lane that has left keeps it.
    pub results: Vec<(Value, Value)>,
}

pub fn next_round(function: &Function, phi: Value) -> Option<Value> {
    function.incoming(phi).find(|&(from, _)| from == function[phi].block).map(|(_, value)| value)
}

impl LaneLoop {
    pub fn find(
        function: &Function,
        schedule: &Schedule,
        block: BlockId,
        is_used_elsewhere: impl Fn(Value) -> bool,
    ) -> Option<Self> {
        let End::Branch(condition, then, otherwise) = function[block].end else { return None };
        let is_entered_once =
            function[block].predecessors.iter().filter(|&&from| schedule.flow.is_back_edge(from, block)).eq([&block]);
        let EmptyTest { mask: staying, comparison: test, holds_if_empty } = function.empty_test(condition)?;
        let exit = if holds_if_empty { then } else { otherwise };
        if !is_entered_once || exit == block {
            return None;
        }

        let all = Some(schedule.body(block)).filter(|all| all.len() <= LONGEST_BODY)?;
        let exec = *all.iter().find(|&&value| function[value].kind == Kind::Phi { is_exec: true })?;
        let only_shrinks = matches!(function[staying].kind, Kind::Op(Op::And) | Kind::Ballot)
            && function[staying].args.contains(&exec);
        (next_round(function, exec) == Some(staying) && only_shrinks).then_some(())?;

        let body: Vec<Value> = all.iter().copied().filter(|value| ![condition, test].contains(value)).collect();
        let passed_on = schedule
            .body(exit)
            .iter()
            .filter(|&&value| function[value].kind.is_phi())
            .flat_map(|&phi| function.incoming(phi));
        let passed_on: Vec<Value> =
            passed_on.filter(|&(from, _)| from == block).flat_map(|(_, value)| stored_parts(function, value)).collect();
        let kept = |value: Value| {
            let [active, _, phi] = function.args_of(value, Kind::Op(Op::Select))?;
            let is_merge = function.args_of(active, Kind::LaneBit) == Some([exec])
                && function[phi].kind.is_phi()
                && function[phi].block == block;
            (is_merge && next_round(function, phi) == Some(value)).then_some((phi, value))
        };
        let used_later = all.iter().copied().filter(|value| is_used_elsewhere(*value) || passed_on.contains(value));
        let results = used_later.map(kept).collect::<Option<_>>()?;

        let found = Self { block, exit, exec, staying, masks: masks_among(function, &body, exec), body, results };
        let uses_the_test =
            found.body.iter().any(|&value| function[value].args.iter().any(|arg| [condition, test].contains(arg)));
        (!uses_the_test
            && found.body.iter().all(|&value| found.is_lanewise(function, value))
            && found.is_quicker(function))
        .then_some(found)
    }

    /// For a load whose base is a counter and whose index stays as it is: that counter, and its step in bytes.
    pub fn steady_step(&self, function: &Function, load: Value) -> Option<(Value, u64)> {
        let base = function[load].args[1];
        let index = function[load].args[2];
        let is_steady = function[base].kind.is_phi() && self.body.contains(&base) && !self.body.contains(&index);
        let [own, step] = function.args_of(is_steady.then(|| next_round(function, base))??, Kind::Op(Op::Add))?;
        Some((base, function.constant(step).filter(|step| own == base && (1..=LONGEST_STEP).contains(step))?))
    }

    fn is_lanewise(&self, function: &Function, value: Value) -> bool {
        let inst = &function[value];
        let takes_no_mask = |args: &[Value]| args.iter().all(|arg| !self.masks.contains(arg));
        match inst.kind {
            Kind::Access(access) => {
                let is_plain_load = access.action == Action::Load
                    && !access.coherent
                    && matches!(access.space, Space::Global | Space::Flat);
                // The index of an access by rows is not kept.
                let has_index = usable_rows(&access).is_none() || !function[inst.args[2]].varying;
                is_plain_load && has_index && inst.args[0] == self.exec && takes_no_mask(&inst.args[1..])
            }
            Kind::LaneBit | Kind::Ballot => true,
            Kind::Phi { .. } | Kind::Op(_) => self.masks.contains(&value) || takes_no_mask(&inst.args),
            Kind::Const(_)
            | Kind::Table(_)
            | Kind::Input(_)
            | Kind::Argument(_)
            | Kind::Extract(_)
            | Kind::Marker(_) => true,
            _ => false,
        }
    }

    fn is_quicker(&self, function: &Function) -> bool {
        let insts = || self.body.iter().map(|&value| (value, &function[value]));
        let gathers: Vec<Value> = insts()
            .filter(|(_, inst)| matches!(inst.kind, Kind::Access(_)) && inst.varying)
            .map(|(_, inst)| inst.args[2])
            .collect();
        let operations = insts().filter(|(_, inst)| inst.varying && matches!(inst.kind, Kind::Op(_))).count();

        let is_short_step = |phi: Value| {
            let sum = next_round(function, phi).and_then(|next| function.args_of(next, Kind::Op(Op::Add)));
            sum.is_some_and(|[own, step]| {
                own == phi
                    && function
                        .constant(step)
                        .is_some_and(|step| function[phi].ty.signed(step).unsigned_abs() <= LONGEST_STEP)
            })
        };
        let counters: Vec<Value> = insts()
            .filter(|(value, inst)| inst.kind.is_phi() && !inst.varying && !self.masks.contains(value))
            .map(|(value, _)| value)
            .collect();
        let walks = !counters.is_empty() && counters.into_iter().all(is_short_step);
        walks
            && gathers.iter().any(|&index| self.moves_by_counters(function, index))
            && operations <= OPERATIONS_PER_GATHER * gathers.len()
    }

    /// Whether all that the loop does to the value is the same in every lane.
    fn moves_by_counters(&self, function: &Function, value: Value) -> bool {
        let mut pending = vec![value];
        let mut seen = FxHashSet::default();
        while let Some(value) = pending.pop() {
            if function[value].varying && self.body.contains(&value) && seen.insert(value) {
                let Kind::Op(_) = function[value].kind else { return false };
                pending.extend(&function[value].args);
            }
        }
        true
    }
}

fn masks_among(function: &Function, body: &[Value], exec: Value) -> FxHashSet<Value> {
    let mut masks = FxHashSet::from_iter([exec]);
    loop {
        let is_mask = |value: &&Value| match function[**value].kind {
            Kind::Ballot => true,
            Kind::Phi { .. } | Kind::Op(Op::And | Op::Or | Op::Xor) => {
                !function[**value].varying && function[**value].args.iter().any(|arg| masks.contains(arg))
            }
            _ => false,
        };
        let before = masks.len();
        let more = body.iter().filter(is_mask).copied().collect::<Vec<_>>();
        masks.extend(more);
        if masks.len() == before {
            return masks;
        }
    }
}
