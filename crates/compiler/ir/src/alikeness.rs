//! Proves that the workgroups of a launch, or the waves of a workgroup, do something alike.
//!
//! Call a value *particular* if it may differ between two of them. That starts with their ids and with what they load,
//! and spreads by data and by control. What nothing particular decides is the same in all.

use crate::{Action, BlockId, End, Flow, Function, Input, Kind, Space, Value};
use std::collections::BTreeSet;

/// Whether all waves of a workgroup come to the same barriers in the same order.
pub fn waves_meet_alike(function: &Function) -> bool {
    let is_source = |kind| match kind {
        Kind::Input(input) => input == Input::WaveIndex,
        // What they read at one address is the same, unless others may be writing it.
        Kind::Access(access) => {
            access.action != Action::Load || access.coherent || access.may_be_private(&function.header)
        }
        kind => matches!(kind, Kind::Clock | Kind::Signalled | Kind::Read(_) | Kind::ReadIndexed(_)),
    };
    let flow = &Flow::new(function);
    !Particular::new(function, flow, &Vec::from_iter(function.values()), &is_source).steers_a_barrier()
}

/// Whether all workgroups touch the same LDS between the same barriers, so that a check need follow that in only one.
/// False for a function that is not a whole kernel.
pub fn lds_use_repeats(function: &Function) -> bool {
    let flow = &Flow::new(function);
    if flow.order.iter().any(|&block| matches!(function[block].end, End::Leave(..))) {
        return false;
    }
    let is_live = flow.live_values(function);
    let values: Vec<_> = function.values().filter(|value| is_live[value.index()]).collect();
    let is_source = |kind| match kind {
        Kind::Input(input) => matches!(input, Input::GroupId(_) | Input::GroupSize(_) | Input::Placement),
        kind => matches!(kind, Kind::Access(_) | Kind::Clock | Kind::Signalled),
    };
    let particular = Particular::new(function, flow, &values, &is_source);
    let repeats = |value: Value| match function[value].kind {
        Kind::Read(_) | Kind::ReadIndexed(_) => false,
        Kind::Access(access) if access.space == Space::Flat => false,
        Kind::Access(access) if access.space == Space::Lds => {
            let args = access.split(&function[value].args);
            let mut place = [args.mask, args.base, args.index].into_iter().chain(args.rows.iter().copied());
            matches!(access.action, Action::Load | Action::Store)
                && !particular.is_steered[function[value].block.index()]
                && !place.any(|arg| particular.values[arg.index()])
        }
        Kind::Signal => !particular.is_steered[function[value].block.index()],
        _ => true,
    };
    values.into_iter().all(repeats) && !particular.steers_a_barrier()
}

struct Particular<'f> {
    function: &'f Function,
    flow: &'f Flow,
    /// Whether a value of this kind is particular whatever its operands.
    is_source: &'f dyn Fn(Kind) -> bool,
    values: Vec<bool>,
    /// For each block: a particular value may decide whether, or how often, it runs.
    is_steered: Vec<bool>,
    /// For each block: the ways from a branch on a particular value meet there.
    is_join: Vec<bool>,
}

impl<'f> Particular<'f> {
    fn new(function: &'f Function, flow: &'f Flow, live: &[Value], is_source: &'f dyn Fn(Kind) -> bool) -> Self {
        let mut particular = Self {
            function,
            flow,
            is_source,
            values: vec![false; function.values().len()],
            is_steered: vec![false; function.block_count()],
            is_join: vec![false; function.block_count()],
        };
        let mut unproved = live.to_vec();
        let mut branches = flow.order.clone();
        loop {
            let before = unproved.len();
            unproved.retain(|&value| {
                particular.values[value.index()] = particular.follows(value);
                !particular.values[value.index()]
            });
            if unproved.len() == before {
                return particular;
            }
            branches.retain(|&block| !particular.steer_from(block));
        }
    }

    fn steers_a_barrier(&self) -> bool {
        let is_barrier = |block: &&BlockId| matches!(self.function[**block].end, End::Barrier(_));
        self.flow.order.iter().filter(is_barrier).any(|block| self.is_steered[block.index()])
    }

    /// Whether a value is particular, given those that are known to be.
    fn follows(&self, value: Value) -> bool {
        let inst = &self.function[value];
        match inst.kind {
            kind if (self.is_source)(kind) => true,
            Kind::Phi { .. } if self.is_steered[inst.block.index()] || self.is_join[inst.block.index()] => true,
            _ => inst.args.iter().any(|arg| self.values[arg.index()]),
        }
    }

    /// If the block branches on a particular value, marks all that lies between it and where its ways meet.
    fn steer_from(&mut self, branch: BlockId) -> bool {
        if !self.function[branch].end.operand().is_some_and(|condition| self.values[condition.index()]) {
            return false;
        }
        let mut seen = BTreeSet::new();
        let mut frontier = BTreeSet::new();
        let mut has_way_out = false;
        let mut block = branch;
        loop {
            let end = self.function[block].end;
            has_way_out |= end == End::Finish;
            let unseen = end.successors().into_iter().filter(|&next| seen.insert(next));
            frontier.extend(unseen.map(|next| self.flow.rank(next)));
            let Some(earliest) = frontier.pop_first() else { return true };
            block = self.flow.order[earliest as usize];
            if frontier.is_empty() && !has_way_out {
                self.is_join[block.index()] = true;
                return true;
            }
            self.is_steered[block.index()] = true;
        }
    }
}
