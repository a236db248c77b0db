//! The order of a function's blocks, and which dominate which.

use crate::{BlockId, End, Function, Value};

const UNREACHED: u32 = u32::MAX;

pub struct Flow {
    /// The reachable blocks in reverse postorder: only an edge that closes a loop points backwards.
    pub order: Vec<BlockId>,
    rank: Vec<u32>,
    dominator: Vec<BlockId>,
    /// The dominator tree in preorder: each block's own number, and the size of its subtree.
    subtree: Vec<(u32, u32)>,
}

impl Flow {
    pub fn new(function: &Function) -> Self {
        let count = function.block_count();
        let order = reverse_postorder(function);
        let mut rank = vec![UNREACHED; count];
        order.iter().zip(0..).for_each(|(block, at)| rank[block.index()] = at);
        let mut flow = Self { order, rank, dominator: vec![BlockId::ENTRY; count], subtree: vec![(0, 1); count] };
        flow.find_dominators(function);
        flow.number_tree();
        flow
    }

    fn find_dominators(&mut self, function: &Function) {
        for round in 0.. {
            let mut changed = false;
            for at in 1..self.order.len() {
                let block = self.order[at];
                let known = |&from: &BlockId| self.is_reached(from) && (round > 0 || !self.is_back_edge(from, block));
                let from = function[block].predecessors.iter().copied().filter(known);
                let dominator = from.reduce(|a, b| self.common_dominator(a, b)).unwrap_or(BlockId::ENTRY);
                changed |= std::mem::replace(&mut self.dominator[block.index()], dominator) != dominator;
            }
            if !changed && round > 0 {
                return;
            }
        }
    }

    fn number_tree(&mut self) {
        for block in self.order[1..].iter().rev() {
            self.subtree[self.dominator[block.index()].index()].1 += self.subtree[block.index()].1;
        }
        let mut taken = vec![1; self.rank.len()];
        for block in &self.order[1..] {
            let parent = self.dominator[block.index()].index();
            self.subtree[block.index()].0 = self.subtree[parent].0 + taken[parent];
            taken[parent] += self.subtree[block.index()].1;
        }
    }

    pub fn is_reached(&self, block: BlockId) -> bool {
        self.rank(block) != UNREACHED
    }

    /// The block's position in `order`.
    pub fn rank(&self, block: BlockId) -> u32 {
        self.rank[block.index()]
    }

    pub fn is_back_edge(&self, from: BlockId, to: BlockId) -> bool {
        self.rank(from) >= self.rank(to)
    }

    pub fn back_edges(&self, function: &Function) -> impl Iterator<Item = (BlockId, BlockId)> {
        let edges =
            self.order.iter().flat_map(|&from| function[from].end.successors().into_iter().map(move |to| (from, to)));
        edges.filter(|&(from, to)| self.is_back_edge(from, to))
    }

    /// Those that a wave can come to again and again without meeting a barrier.
    pub fn back_edges_without_barrier(&self, function: &Function) -> Vec<(BlockId, BlockId)> {
        let barriers: Vec<_> =
            self.order.iter().filter(|&&block| matches!(function[block].end, End::Barrier(_))).collect();
        let meets_one =
            |from, to| barriers.iter().any(|&&barrier| self.dominates(to, barrier) && self.dominates(barrier, from));
        self.back_edges(function).filter(|&(from, to)| !meets_one(from, to)).collect()
    }

    /// The nearest other block that every way to this one leads through.
    pub fn dominator(&self, block: BlockId) -> BlockId {
        self.dominator[block.index()]
    }

    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        let (first, size) = self.subtree[above.index()];
        (first..first + size).contains(&self.subtree[below.index()].0)
    }

    pub fn common_dominator(&self, mut a: BlockId, mut b: BlockId) -> BlockId {
        while a != b {
            let later = if self.rank(a) > self.rank(b) { &mut a } else { &mut b };
            *later = self.dominator[later.index()];
        }
        a
    }

    /// For each value, the first block in which all that it depends on exists.
    pub fn earliest_blocks(&self, function: &Function) -> Vec<BlockId> {
        let mut earliest: Vec<BlockId> = Vec::with_capacity(function.insts.len());
        for inst in &function.insts {
            let of_args = || inst.args.iter().map(|arg| earliest[arg.index()]).max_by_key(|&block| self.rank(block));
            earliest.push(if inst.kind.is_pinned() { inst.block } else { of_args().unwrap_or(BlockId::ENTRY) });
        }
        earliest
    }

    /// For each value, whether an effect or an end of a reachable block depends on it.
    pub fn live_values(&self, function: &Function) -> Vec<bool> {
        let has_effect = |&value: &Value| function[value].kind.has_effect() && self.is_reached(function[value].block);
        let mut pending: Vec<_> = function.values().filter(has_effect).collect();
        pending.extend(self.order.iter().filter_map(|&block| function[block].end.operand()));
        let mut live = vec![false; function.insts.len()];
        while let Some(value) = pending.pop() {
            if !std::mem::replace(&mut live[value.index()], true) {
                pending.extend(&function[value].args);
            }
        }
        live
    }
}

fn reverse_postorder(function: &Function) -> Vec<BlockId> {
    let mut seen = vec![false; function.block_count()];
    let mut order = Vec::new();
    let mut path = vec![(BlockId::ENTRY, function[BlockId::ENTRY].end.successors())];
    while let Some((block, remaining)) = path.last_mut() {
        match remaining.pop() {
            Some(next) if std::mem::replace(&mut seen[next.index()], true) => {}
            Some(next) => path.push((next, function[next].end.successors())),
            None => {
                order.push(*block);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}
