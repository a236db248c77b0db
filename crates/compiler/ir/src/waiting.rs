//! Proves that a loop is not a wait for another thread.
//!
//! A wait cannot be recognised by its instructions: at the scope of a workgroup, an atomic load and a fence are an
//! ordinary load and nothing. So the question is turned round. Call a value *observed* if it may depend, by data or by
//! control, on something that the loop reads from outside the wave's own values. If no observed value decides when the
//! loop ends, its number of iterations is fixed when it is entered, and no other thread can change that.
//!
//! Every other loop may be a wait, though most are searches.

use crate::{Action, BlockId, End, Flow, Function, Kind, Loops, Value};

/// Whether a wave may wait anywhere in the function, or in code that it leaves for.
pub fn may_wait(function: &Function) -> bool {
    let flow = Flow::new(function);
    let leaves = flow.order.iter().any(|&block| matches!(function[block].end, End::Leave(..)));
    leaves || any_may_wait(function, &flow, flow.back_edges(function))
}

/// Whether any of these back edges closes a loop that may be a wait.
pub fn any_may_wait(
    function: &Function,
    flow: &Flow,
    back_edges: impl IntoIterator<Item = (BlockId, BlockId)>,
) -> bool {
    let loops = Loops::new(function, flow);
    let earliest = flow.earliest_blocks(function);
    back_edges.into_iter().any(|(latch, header)| {
        let is_natural = flow.dominates(header, latch);
        !is_natural || Observed::new(function, flow, &loops, &earliest, header).decides_end(latch)
    })
}

/// The observed values of one loop.
struct Observed<'f> {
    function: &'f Function,
    flow: &'f Flow,
    loops: &'f Loops,
    header: BlockId,
    blocks: Vec<BlockId>,
    is_observed: Vec<bool>,
}

impl<'f> Observed<'f> {
    fn new(function: &'f Function, flow: &'f Flow, loops: &'f Loops, earliest: &[BlockId], header: BlockId) -> Self {
        let blocks = flow.order.iter().copied().filter(|&block| loops.holds(header, block)).collect();
        let is_observed = vec![false; function.values().len()];
        let mut observed = Self { function, flow, loops, header, blocks, is_observed };
        let mut unproved: Vec<_> =
            function.values().filter(|value| loops.holds(header, earliest[value.index()])).collect();
        loop {
            let before = unproved.len();
            unproved.retain(|&value| {
                observed.is_observed[value.index()] = observed.follows(value);
                !observed.is_observed[value.index()]
            });
            if unproved.len() == before {
                return observed;
            }
        }
    }

    /// Whether a value of the loop is observed, given those that are known to be.
    fn follows(&self, value: Value) -> bool {
        let inst = &self.function[value];
        match inst.kind {
            Kind::Access(access) => access.action != Action::Store,
            // A register that is no value may have been given anything earlier in the loop.
            Kind::Clock | Kind::Signalled | Kind::Read(_) | Kind::ReadIndexed(_) => true,
            _ if inst.args.iter().any(|arg| self.is_observed[arg.index()]) => true,
            Kind::Phi { .. } => self.decides_way_to(inst.block),
            _ => false,
        }
    }

    fn branches_on_observed(&self, block: BlockId) -> bool {
        self.function[block].end.operand().is_some_and(|condition| self.is_observed[condition.index()])
    }

    /// Whether an observed value may choose by which edge, or how often, the wave comes to a block of the loop.
    fn decides_way_to(&self, join: BlockId) -> bool {
        let flow = self.flow;
        let latches = self.function[join].predecessors.iter().filter(|&&from| flow.is_back_edge(from, join)).count();
        let mut branches = self.blocks.iter().copied().filter(|&block| self.branches_on_observed(block));
        if join == self.header {
            return latches > 1 && branches.next().is_some();
        }
        let on_the_way = flow.rank(flow.dominator(join))..flow.rank(join);
        branches.any(|block| {
            let closes_cycle = latches > 0 && flow.rank(block) >= flow.rank(join);
            on_the_way.contains(&flow.rank(block)) || closes_cycle && self.may_return(block, join)
        })
    }

    /// Whether a later block may be part of a cycle through `start`.
    fn may_return(&self, block: BlockId, start: BlockId) -> bool {
        let is_natural = self.loops.around(start).next() == Some(start);
        !is_natural || self.loops.holds(start, block)
    }

    /// An exit is observed if its test is, or if an observed branch may lead the iteration past that test.
    fn decides_end(&self, latch: BlockId) -> bool {
        let has_observed_branch = self.blocks.iter().any(|&block| self.branches_on_observed(block));
        let is_exit = |&block: &BlockId| {
            self.function[block].end.successors().iter().any(|&next| !self.loops.holds(self.header, next))
        };
        let is_observed =
            |exit: BlockId| self.branches_on_observed(exit) || has_observed_branch && !self.flow.dominates(exit, latch);
        // A loop that never ends starves others just as a wait does.
        let mut exits = self.blocks.iter().copied().filter(is_exit).peekable();
        exits.peek().is_none() || exits.any(is_observed)
    }
}
