//! Which blocks lie in which loops. A cycle that can be entered at several blocks does not count as one.

use crate::{BlockId, Flow, Function};

pub struct Loops {
    /// For each block, the one that opens the innermost loop around it.
    innermost: Vec<Option<BlockId>>,
    /// For a block that opens a loop, the same of the next loop out.
    outer: Vec<Option<BlockId>>,
}

impl Loops {
    pub fn new(function: &Function, flow: &Flow) -> Self {
        let mut loops =
            Self { innermost: vec![None; function.block_count()], outer: vec![None; function.block_count()] };
        for &header in flow.order.iter().rev() {
            let inside =
                |block: BlockId| function[block].predecessors.iter().filter(move |&&from| flow.dominates(header, from));
            let mut pending: Vec<BlockId> = inside(header).copied().filter(|&from| flow.is_reached(from)).collect();
            if !pending.is_empty() {
                loops.innermost[header.index()] = Some(header);
            }
            while let Some(block) = pending.pop() {
                match loops.around(block).last() {
                    Some(inner) if inner == header => {}
                    Some(inner) => {
                        loops.outer[inner.index()] = Some(header);
                        pending.extend(inside(inner));
                    }
                    None => {
                        loops.innermost[block.index()] = Some(header);
                        pending.extend(inside(block));
                    }
                }
            }
        }
        loops
    }

    /// The blocks that open the loops around one, from the innermost out.
    pub fn around(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(self.innermost[block.index()], |header| self.outer[header.index()])
    }

    pub fn holds(&self, header: BlockId, block: BlockId) -> bool {
        self.around(block).any(|other| other == header)
    }
}
