//! Puts the blocks in a row, in which each loop is one stretch. A block's *rank* is its place there.

use rukh_ir::{BlockId, Flow, Function, Loops};
use std::ops::Range;

pub(crate) struct Layout {
    /// Only an edge that closes a loop points backwards.
    pub order: Vec<BlockId>,
    ranks: Vec<Option<u32>>,
    /// Each back edge lies within one, and leads to its start. Any two are nested or apart, and outer ones come first.
    pub loops: Vec<Range<u32>>,
}

impl Layout {
    pub fn new(function: &Function, flow: &Flow) -> Self {
        // To move a loop's blocks up to its header turns no edge round, since only the header has one from outside.
        let natural = Loops::new(function, flow);
        let mut order = flow.order.clone();
        order.sort_by_cached_key(|&block| {
            let mut path: Vec<_> = [block].into_iter().chain(natural.around(block)).map(|it| flow.rank(it)).collect();
            path.reverse();
            path
        });
        let mut ranks = vec![None; function.block_count()];
        let mut loops = Vec::new();
        for (&block, rank) in order.iter().zip(0..) {
            ranks[block.index()] = Some(rank);
            let earlier = function[block].end.successors().into_iter().filter_map(|to| ranks[to.index()]);
            loops.extend(earlier.map(|start| start..rank + 1));
        }
        Self { order, ranks, loops: nest(loops) }
    }

    /// `None` for a block that is never reached.
    pub fn rank(&self, block: BlockId) -> Option<u32> {
        self.ranks[block.index()]
    }

    pub fn block(&self, rank: u32) -> BlockId {
        self.order[rank as usize]
    }

    pub fn is_in_loop(&self, rank: u32) -> bool {
        self.loops.iter().any(|stretch| stretch.contains(&rank))
    }
}

/// Lengthens each stretch until it holds all of those that start within it.
fn nest(mut loops: Vec<Range<u32>>) -> Vec<Range<u32>> {
    loops.sort_by_key(|stretch| (stretch.start, u32::MAX - stretch.end));
    loops.dedup_by_key(|stretch| stretch.start);
    for at in (0..loops.len()).rev() {
        let mut end = loops[at].end;
        for later in &loops[at + 1..] {
            if later.start < end {
                end = end.max(later.end);
            }
        }
        loops[at].end = end;
    }
    loops
}
