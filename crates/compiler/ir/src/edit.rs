//! The two changes that are made to a function in place. All others build a new one.

use crate::{BlockId, End, Flow, Function};

impl Function {
    /// Takes the branches on constants, and removes the edges that can no longer be taken. Tells whether there were
    /// any.
    pub fn prune_edges(&mut self) -> bool {
        for block in 0..self.blocks.len() {
            if let End::Branch(condition, then, otherwise) = self.blocks[block].end
                && let Some(holds) = self.constant(condition)
            {
                self.blocks[block].end = End::Goto(if holds != 0 { then } else { otherwise });
            }
        }
        let flow = Flow::new(self);
        let still_leads =
            |from: BlockId, to| flow.is_reached(from) && self[from].end.successors().contains(&BlockId(to));
        let kept = self
            .blocks
            .iter()
            .zip(0..)
            .map(|(block, id)| block.predecessors.iter().map(|&from| still_leads(from, id)).collect());
        let kept: Vec<Vec<bool>> = kept.collect();
        for phi in self.insts.iter_mut().filter(|inst| inst.kind.is_phi()) {
            let mut kept = kept[phi.block.index()].iter();
            phi.args.retain(|_| kept.next() == Some(&true));
        }
        for (block, kept) in self.blocks.iter_mut().zip(&kept) {
            let mut kept = kept.iter();
            block.predecessors.retain(|_| kept.next() == Some(&true));
        }
        kept.iter().flatten().any(|kept| !kept)
    }

    /// Marks as varying only what must be, and tells whether that is less than before.
    pub fn recompute_varying(&mut self) -> bool {
        let count = |whole: &Self| whole.insts.iter().filter(|inst| inst.varying).count();
        let before = count(self);
        self.insts.iter_mut().for_each(|inst| inst.varying = false);
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for value in self.values() {
                let inst = &self[value];
                if !inst.varying && inst.kind.varies(inst.args.iter().map(|&arg| self[arg].varying)) {
                    self.insts[value.index()].varying = true;
                    changed = true;
                }
            }
        }
        count(self) < before
    }
}
