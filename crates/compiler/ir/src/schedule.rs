//! Gives each live value a block and a turn.

use crate::{BlockId, End, Flow, Function, Kind, Value};

pub struct Schedule {
    pub flow: Flow,
    blocks: Vec<Option<BlockId>>,
    bodies: Vec<Vec<Value>>,
}

impl Schedule {
    /// A pure value stays where it was first wanted if it can, since the machine code's order keeps few values alive.
    pub fn new(function: &Function) -> Self {
        let flow = Flow::new(function);
        let live = flow.live_values(function);
        let earliest = flow.earliest_blocks(function);
        let mut blocks: Vec<Option<BlockId>> = vec![None; live.len()];
        let mut uses = vec![0u32; live.len()];
        function
            .values()
            .filter(|value| live[value.index()])
            .flat_map(|value| &function[value].args)
            .for_each(|arg| uses[arg.index()] += 1);
        let need = |blocks: &mut [Option<BlockId>], value: Value, user: BlockId| {
            let block = &mut blocks[value.index()];
            *block = Some(block.map_or(user, |other| flow.common_dominator(other, user)));
        };
        for &block in &flow.order {
            function[block].end.operand().into_iter().for_each(|value| need(&mut blocks, value, block));
        }
        for phi in function.values().filter(|&value| live[value.index()] && function[value].kind.is_phi()) {
            function.incoming(phi).for_each(|(from, arg)| need(&mut blocks, arg, from));
        }
        for value in function.values().rev().filter(|value| live[value.index()]) {
            let inst = &function[value];
            let first = earliest[value.index()];
            let block = match blocks[value.index()] {
                Some(last) if !inst.kind.is_pinned() && !matches!(inst.kind, Kind::Extract(_)) => {
                    let fits = flow.is_reached(inst.block)
                        && flow.dominates(first, inst.block)
                        && flow.dominates(inst.block, last);
                    let home = if fits { inst.block } else { last };
                    // Compilers let arithmetic trail a barrier, where here its operands would all have to be saved.
                    let ends_operand = inst
                        .args
                        .iter()
                        .any(|&arg| earliest[arg.index()] == first && function[arg].varying && uses[arg.index()] == 1);
                    if ends_operand && function[first].end == End::Barrier(home) { first } else { home }
                }
                _ => first,
            };
            blocks[value.index()] = Some(block);
            if !inst.kind.is_phi() {
                inst.args.iter().for_each(|&arg| need(&mut blocks, arg, block));
            }
        }

        let mut bodies = vec![Vec::new(); function.block_count()];
        for (value, block) in function.values().filter_map(|value| Some((value, blocks[value.index()]?))) {
            bodies[block.index()].push(value);
        }
        bodies.iter_mut().for_each(|body| body.sort_by_key(|&value| !function[value].kind.is_phi()));
        Self { flow, blocks, bodies }
    }

    /// The block's values in their order, the phis first.
    pub fn body(&self, block: BlockId) -> &[Value] {
        &self.bodies[block.index()]
    }

    /// `None` for a dead value.
    pub fn block_of(&self, value: Value) -> Option<BlockId> {
        self.blocks[value.index()]
    }
}
