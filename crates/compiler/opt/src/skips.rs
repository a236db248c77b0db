//! The branches that skip code when no lane is active, and whether a wave could tell that it had not skipped.
//!
//! A pair of waves skips only when both are empty, so an empty wave may be carried through the code beside the other.
//! Compiled code cannot tell, but assembly can: by a store that ignores the exec mask, or by a scalar that records the
//! way taken, such as the count of a loop's iterations.

use crate::demand::Demand;
use rukh_ir::{Action, BlockId, EmptyTest, End, Flow, Function, Kind, Loops, Op, Schedule, Value};
use rustc_hash::FxHashSet;

pub(crate) struct Skip {
    pub block: BlockId,
    pub test: EmptyTest,
    /// The active lanes at the branch. The test's mask is these, or these under a uniform condition.
    exec: Value,
    if_empty: BlockId,
    if_active: BlockId,
}

impl Skip {
    /// `exec` is the mask of active lanes at the end of `block`.
    pub fn find(function: &Function, block: BlockId, exec: Value, differs_by_wave: &[bool]) -> Option<Self> {
        let End::Branch(condition, then, otherwise) = function[block].end else { return None };
        let test = function.empty_test(condition)?;
        let is_shared = |value: Value| !differs_by_wave[value.index()];
        let is_exec_or_empty = |mask: Value| mask == exec || function.constant(mask) == Some(0);
        let is_shared_choice = |mask: Value| is_shared(mask) && is_all_or_none(function, mask);
        let follows_exec = match (function[test.mask].kind, &function[test.mask].args[..]) {
            _ if test.mask == exec => true,
            (Kind::Op(Op::Select), &[choice, a, b]) => is_shared(choice) && is_exec_or_empty(a) && is_exec_or_empty(b),
            (Kind::Op(Op::And), &[a, b]) => a == exec && is_shared_choice(b) || b == exec && is_shared_choice(a),
            _ => false,
        };
        let if_empty = if test.holds_if_empty { then } else { otherwise };
        let if_active = if test.holds_if_empty { otherwise } else { then };
        follows_exec.then_some(Self { block, test, exec, if_empty, if_active })
    }

    /// Whether every way to a block takes this branch with active lanes.
    fn guards(&self, function: &Function, flow: &Flow, block: BlockId) -> bool {
        let mut entries = function[self.if_active].predecessors.iter();
        let is_only_entry = entries.all(|&from| from == self.block || flow.dominates(self.if_active, from));
        is_only_entry && !flow.is_back_edge(self.block, self.if_active) && flow.dominates(self.if_active, block)
    }

    /// The blocks at which the two ways from the branch meet, short of going round a loop.
    fn joins(&self, function: &Function, flow: &Flow) -> Vec<BlockId> {
        // For each block, the edge or the join that every way from the branch to it comes through.
        let mut source: Vec<Option<(BlockId, BlockId)>> = vec![None; function.block_count()];
        let mut joins = Vec::new();
        for &block in &flow.order[flow.rank(self.block) as usize + 1..] {
            let source_by =
                |&from: &BlockId| if from == self.block { Some((from, block)) } else { source[from.index()] };
            let sources: FxHashSet<_> = function[block].predecessors.iter().filter_map(source_by).collect();
            if sources.len() > 1 {
                joins.push(block);
                source[block.index()] = Some((block, block));
            } else {
                source[block.index()] = sources.into_iter().next();
            }
        }
        joins
    }
}

fn is_all_or_none(function: &Function, mask: Value) -> bool {
    let mut pending = vec![mask];
    let mut seen = FxHashSet::default();
    while let Some(value) = pending.pop() {
        match function[value].kind {
            _ if !seen.insert(value) => {}
            Kind::Const(bits) if bits == 0 || bits == u32::MAX.into() => {}
            Kind::Phi { .. } | Kind::Op(Op::And | Op::Or | Op::Xor) => pending.extend(&function[value].args),
            Kind::Op(Op::Select) => pending.extend(&function[value].args[1..]),
            _ => return false,
        }
    }
    true
}

/// Whether an empty wave that does not skip changes no memory and no scalar. `is_number` marks the values that are
/// used other than as masks.
pub(crate) fn are_invisible(function: &Function, skips: &[Skip], is_number: &[bool]) -> bool {
    let schedule = Schedule::new(function);
    let flow = &schedule.flow;
    // Compilers also test the exec mask where it cannot be empty, as a way to write a jump.
    let is_repeated =
        |skip: &Skip| skips.iter().any(|outer| outer.exec == skip.exec && outer.guards(function, flow, skip.block));
    let mut deciding = skips.iter().filter(|skip| skip.test.mask == skip.exec && !is_repeated(skip)).peekable();
    if deciding.peek().is_none() {
        return true;
    }
    let loops = Loops::new(function, flow);
    let mut demand = Demand::new(function, flow, Some(is_number));
    demand.propagate();
    let mut traces = Traces { function, schedule: &schedule, loops, demand, is_number };
    deciding.all(|skip| !traces.any_of(skip)) && !traces.demand.masks.formulas.is_exhausted()
}

/// Finds what a wave leaves behind in code that it runs with no active lane.
struct Traces<'f> {
    function: &'f Function,
    schedule: &'f Schedule,
    loops: Loops,
    demand: Demand<'f>,
    is_number: &'f [bool],
}

impl Traces<'_> {
    fn any_of(&mut self, skip: &Skip) -> bool {
        let function = self.function;
        let flow = &self.schedule.flow;
        let mut guarded = flow.order.iter().filter(|&&block| skip.guards(function, flow, block));
        let left_loops: Vec<_> =
            self.loops.around(skip.block).filter(|&header| !self.loops.holds(header, skip.if_empty)).collect();
        guarded.any(|&block| self.writes_beyond(block, skip.exec))
            || skip.joins(function, flow).into_iter().any(|join| self.records_way(join, skip))
            || left_loops.into_iter().any(|header| self.records_iterations(header, skip))
    }

    fn is_scalar(&self, value: Value) -> bool {
        self.is_number[value.index()] && !self.function[value].varying
    }

    /// Whether a block may write memory from a lane outside a mask.
    fn writes_beyond(&mut self, block: BlockId, mask: Value) -> bool {
        let allowed = self.demand.masks.of(mask);
        self.schedule.body(block).iter().map(|&value| &self.function[value]).any(|inst| {
            matches!(inst.kind, Kind::Access(access) if access.action != Action::Load) && {
                let writing = self.demand.masks.of(inst.args[0]);
                !self.demand.masks.formulas.implies(writing, allowed)
            }
        })
    }

    /// Whether a scalar that depends on the edge to a block matters to a lane that was inactive at the skip.
    fn records_way(&mut self, join: BlockId, skip: &Skip) -> bool {
        let function = self.function;
        let active = self.demand.masks.of(skip.exec);
        let mut phis = self.schedule.body(join).iter().filter(|&&value| function[value].kind.is_phi());
        phis.any(|&phi| {
            let readers = self.demand.lanes[phi.index()];
            self.is_scalar(phi) && !self.demand.masks.formulas.implies(readers, active)
        })
    }

    /// Whether it shows that a loop goes on after the wave's last lane has left it at `exit`.
    fn records_iterations(&mut self, header: BlockId, exit: &Skip) -> bool {
        let function = self.function;
        let schedule = self.schedule;
        let (inside, outside): (Vec<BlockId>, Vec<BlockId>) =
            schedule.flow.order.iter().partition(|&&block| self.loops.holds(header, block));
        let mut used_outside = outside.iter().flat_map(|&block| {
            let operands = schedule.body(block).iter().flat_map(|&user| function[user].args.iter().copied());
            operands.chain(function[block].end.operand())
        });
        if used_outside
            .any(|value| self.is_scalar(value) && inside.contains(&self.demand.masks.earliest[value.index()]))
        {
            return true;
        }

        // The wave must stay empty in the further iterations, and they must write only from their active lanes.
        let is_exec = |&&value: &&Value| function[value].kind == Kind::Phi { is_exec: true };
        let Some(&exec) = schedule.body(header).iter().find(is_exec) else {
            return inside.into_iter().any(|block| self.writes_beyond(block, exit.exec));
        };
        let staying = self.demand.masks.of(exit.exec);
        let mut next_masks = function.incoming(exec).filter(|(from, _)| inside.contains(from));
        let stays_empty = next_masks.all(|(_, next)| {
            let next = self.demand.masks.of(next);
            self.demand.masks.formulas.implies(next, staying)
        });
        !stays_empty || inside.into_iter().any(|block| self.writes_beyond(block, exec))
    }
}
