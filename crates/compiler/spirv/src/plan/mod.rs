//! What is decided before a shader is written.

mod addresses;
mod alignment;
mod layout;

use crate::Target;
pub(crate) use addresses::{Addresses, Group, Sum};
pub(crate) use layout::Layout;
use rukh_ir::{Action, BlockId, End, Function, Kind, Schedule, Space, Value, waves_meet_alike};
use smallvec::SmallVec;

pub(crate) struct Plan<'f> {
    pub function: &'f Function,
    schedule: Schedule,
    pub layout: Layout,
    pub addresses: Addresses,
    /// A wave may come to a barrier after it has written to global memory.
    pub writes_before_barrier: bool,
    /// What only an address or a native instruction's stand-in used is not.
    is_needed: Vec<bool>,
    /// The needed values that a block other than their own uses.
    is_used_elsewhere: Vec<bool>,
}

/// Whether the shader must have the form with a single barrier.
pub(crate) fn needs_rounds(function: &Function) -> bool {
    let has_barrier = function.block_ids().any(|block| matches!(function[block].end, End::Barrier(_)));
    let may_have_idle_waves = function.header.block_width().is_none();
    has_barrier && (may_have_idle_waves || !waves_meet_alike(function))
}

fn writes_before_barrier(function: &Function, schedule: &Schedule) -> bool {
    let writes = |&value: &Value| match function[value].kind {
        Kind::Access(access) => access.action != Action::Load && matches!(access.space, Space::Global | Space::Flat),
        _ => false,
    };
    let mut pending = schedule.flow.order.clone();
    pending.retain(|&block| schedule.body(block).iter().any(writes));
    let mut is_reached = vec![false; function.block_count()];
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut is_reached[block.index()], true) {
            pending.extend(function[block].end.successors());
        }
    }
    function.block_ids().any(|block| is_reached[block.index()] && matches!(function[block].end, End::Barrier(_)))
}

impl<'f> Plan<'f> {
    pub fn new(function: &'f Function, target: &Target) -> Self {
        let schedule = Schedule::new(function);
        let layout = Layout::new(function, &schedule.flow);
        let addresses = Addresses::new(function, &schedule, &layout);
        let unmarked = vec![false; function.values().len()];
        let writes_before_barrier = writes_before_barrier(function, &schedule);
        let mut plan = Self {
            function,
            schedule,
            layout,
            addresses,
            writes_before_barrier,
            is_needed: unmarked.clone(),
            is_used_elsewhere: unmarked,
        };
        plan.mark_needed(target);
        plan
    }

    /// In their order, the phis first.
    pub fn body(&self, block: BlockId) -> impl Iterator<Item = Value> {
        self.schedule.body(block).iter().copied().filter(|value| self.is_needed[value.index()])
    }

    pub fn values(&self) -> impl Iterator<Item = Value> {
        self.layout.order.iter().flat_map(|&block| self.body(block))
    }

    pub fn is_used_elsewhere(&self, value: Value) -> bool {
        self.is_used_elsewhere[value.index()] && self.function.constant(value).is_none()
    }

    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        self.schedule.flow.dominates(above, below)
    }

    fn mark_needed(&mut self, target: &Target) {
        let function = self.function;
        let mut pending = Vec::new();
        for &block in &self.layout.order {
            let effects = self.schedule.body(block).iter().copied().filter(|&value| function[value].kind.has_effect());
            pending.extend(effects.chain(function[block].end.operand()).map(|value| (block, value)));
        }
        while let Some((user, value)) = pending.pop() {
            let Some(block) = self.schedule.block_of(value) else { continue };
            self.is_used_elsewhere[value.index()] |= user != block;
            if std::mem::replace(&mut self.is_needed[value.index()], true) {
                continue;
            }
            match function[value].kind {
                Kind::Phi { .. } => pending.extend(function.incoming(value)),
                _ => pending.extend(self.operands(value, target).into_iter().map(|arg| (block, arg))),
            }
        }
    }

    /// Those that the shader uses.
    pub fn operands(&self, value: Value, target: &Target) -> SmallVec<[Value; 4]> {
        if let Some((_, operands)) = target.natives.named(self.function, value) {
            return operands.into();
        }
        let inst = &self.function[value];
        match inst.kind {
            Kind::Op(op) if op.is_named() => inst.args[..1].into(),
            Kind::Shuffle if matches!(self.function[inst.args[1]].kind, Kind::Table(_)) => inst.args[..1].into(),
            Kind::Access(access) => {
                let args = access.split(&inst.args);
                self.addresses.of(value).sum.terms.iter().chain(args.data).copied().chain([args.mask]).collect()
            }
            _ => inst.args.clone(),
        }
    }
}
