//! Gives any graph of blocks the nested form that SPIR-V demands.
//!
//! The blocks stand in a row, and a variable holds the rank of the one that the wave goes to next. A block that an edge
//! may pass over runs only if that is its own, and so do those after it that it dominates. A loop goes round while the
//! variable points into its stretch. That holds for loops with several entries too.
//!
//! Vulkan wants all waves at the same barrier, where hardware only counts them. Unless that is proved, the shader has a
//! single barrier, in a loop around everything. A wave leaves for it as if it had finished, and resumes after it.

use super::Emitter;
use crate::interface::Event;
use crate::writer::{Pointer, Ty, Val};
use rukh_ir::{BlockId, End};
use spirv::{MemoryAccess, Scope, StorageClass};
use std::ops::Range;

const FINISHED: u32 = u32::MAX;
pub(crate) const VOTE_WORDS: u32 = 3;
/// Below this depth, blocks stand side by side again. Mesa's software driver goes wrong at a depth of 80.
const DEEPEST: u32 = 16;

/// Blocks that are written together.
struct Stretch<'l> {
    ranks: Range<u32>,
    /// Those within it, and maybe others.
    loops: &'l [Range<u32>],
    /// At its start, the wave is on its way to no higher rank.
    furthest: u32,
    depth: u32,
}

impl<'w> Emitter<'w> {
    pub(super) fn all_blocks(&self) {
        let writer = self.writer;
        let layout = &self.plan.layout;
        let header = self.function.header;
        let all = Stretch { ranks: 0..layout.order.len() as u32, loops: &layout.loops, furthest: FINISHED, depth: 0 };
        // A workgroup at the grid's edge may have fewer waves.
        let threads = (0..3).map(|axis| self.group_size(axis)).fold(writer.word(1), |all, along| all * along);
        let has_threads = (self.wave * u64::from(header.lanes)).is_below(threads);
        let has_threads = if header.block_width().is_some() { writer.always() } else { has_threads };
        writer.when(!self.is_cancelled(), || match self.resume {
            Some(resume) => self.in_rounds(&all, resume, has_threads),
            None => writer.when(has_threads, || {
                self.block(BlockId::ENTRY);
                self.lasting.swap(&self.values);
                self.stretch(&Stretch { ranks: 1..all.ranks.end, furthest: self.furthest(0..1), ..all });
            }),
        });
    }

    /// The waves vote on another round in three words by turns, so that one can be cleared while one is read.
    fn in_rounds(&self, all: &Stretch<'_>, resume: Pointer<'w>, has_threads: Val<'w>) {
        let writer = self.writer;
        let votes = writer.array(StorageClass::Workgroup, VOTE_WORDS);
        let shared = &[MemoryAccess::NON_PRIVATE_POINTER.bits()];
        let turn = writer.variable(Ty::U32);
        turn.store(writer.word(0));
        votes.at(writer.word(0)).store_with(writer.word(0), shared);
        self.barrier(Scope::Workgroup);
        resume.store(has_threads.select(writer.word(0), u64::from(FINISHED)));
        self.repeat(|| {
            self.next.store(self.events.are_absent().select(resume.load(), u64::from(FINISHED)));
            resume.store(writer.word(FINISHED));
            self.stretch(all);
            let own = turn.load();
            let following = own.equals(u64::from(VOTE_WORDS - 1)).select(own.like(0), own + 1);
            let goes_on = resume.load().differs(u64::from(FINISHED));
            writer.when(goes_on, || votes.at(own).store_with(writer.word(1), shared));
            votes.at(following).store_with(writer.word(0), shared);
            self.barrier(Scope::Workgroup);
            turn.store(following);
            self.made_uniform(votes.at(own).load_with(shared)).differs(0)
        });
    }

    fn rank(&self, block: BlockId) -> u32 {
        self.plan.layout.rank(block).expect("an edge leads there")
    }

    /// The highest rank that a wave may be left with by these blocks. One that goes back, or is held in a loop by an
    /// event, passes over all the rest.
    fn furthest(&self, ranks: Range<u32>) -> u32 {
        let of_block = |rank: u32| {
            let targets = self.function[self.plan.layout.block(rank)].end.successors().into_iter();
            let passed = targets.map(|to| self.rank(to)).map(|to| if to <= rank { FINISHED } else { to });
            passed.max().unwrap_or(FINISHED)
        };
        ranks.map(of_block).max().unwrap_or(0)
    }

    fn stretch(&self, stretch: &Stretch<'_>) {
        let Stretch { ref ranks, loops, mut furthest, depth } = *stretch;
        let mut rank = ranks.start;
        while rank < ranks.end {
            let own_loop = loops.iter().position(|stretch| stretch.start == rank);
            let own = own_loop.map_or(rank..rank + 1, |at| loops[at].clone());
            let is_sure = furthest <= rank && self.resume.is_none();
            let may_nest = !is_sure && depth < DEEPEST && self.has_one_entry(&own);
            let end = if may_nest { self.end_of_dominated(&own, stretch) } else { own.end };
            self.writer.when(if is_sure { self.writer.always() } else { self.is_next_in(&own) }, || {
                match own_loop {
                    Some(at) => self.go_round(own.clone(), &loops[at + 1..], depth),
                    None => self.block(self.plan.layout.block(rank)),
                }
                let furthest = self.furthest(own.clone());
                self.stretch(&Stretch { ranks: own.end..end, loops, furthest, depth: depth + 1 });
            });
            let reached = self.furthest(rank..end);
            furthest = if is_sure { reached } else { furthest.max(reached) };
            rank = end;
        }
    }

    /// Whether a wave can enter these blocks only at the first.
    fn has_one_entry(&self, ranks: &Range<u32>) -> bool {
        let layout = &self.plan.layout;
        let is_dominated = |rank| self.plan.dominates(layout.block(ranks.start), layout.block(rank));
        self.resume.is_none() && ranks.clone().all(is_dominated)
    }

    /// Of the blocks and whole loops that follow `own`, and that its first block dominates.
    fn end_of_dominated(&self, own: &Range<u32>, within: &Stretch<'_>) -> u32 {
        let layout = &self.plan.layout;
        let is_apart = |&rank: &u32| !self.plan.dominates(layout.block(own.start), layout.block(rank));
        let end = (own.end..within.ranks.end).find(is_apart).unwrap_or(within.ranks.end);
        let cut = within.loops.iter().find(|stretch| (own.end..end).contains(&stretch.start) && stretch.end > end);
        cut.map_or(end, |stretch| stretch.start)
    }

    fn is_next_in(&self, ranks: &Range<u32>) -> Val<'w> {
        match self.has_one_entry(ranks) {
            true => self.next.load().equals(u64::from(ranks.start)),
            false => (self.next.load() - u64::from(ranks.start)).is_below(ranks.len() as u64),
        }
    }

    /// After an event the values are wrong, and a loop might never end. So none starts or goes on then.
    fn go_round(&self, ranks: Range<u32>, inner: &[Range<u32>], depth: u32) {
        let writer = self.writer;
        let has_one_entry = self.has_one_entry(&ranks);
        let earlier_events = self.events.count();
        writer.when(self.events.are_absent(), || {
            self.repeat(|| {
                if has_one_entry {
                    self.forget_values(ranks.clone());
                }
                let furthest = if has_one_entry { ranks.start } else { ranks.end };
                self.stretch(&Stretch { ranks: ranks.clone(), loops: inner, furthest, depth: depth + 2 });
                let is_well =
                    if self.events.count() > earlier_events { self.events.are_absent() } else { writer.always() };
                self.is_next_in(&ranks).and(is_well)
            });
        });
    }

    /// A driver cannot see that a round uses nothing of the last but its header's phis, and would keep it all alive.
    fn forget_values(&self, ranks: Range<u32>) {
        for rank in ranks.clone() {
            for value in self.plan.body(self.plan.layout.block(rank)) {
                let incoming = self.incoming.get(&value).filter(|_| rank != ranks.start);
                let variables = self.variables.get(&value).into_iter().chain(incoming).flatten();
                variables.for_each(|variable| variable.store(self.writer.undefined(variable.ty)));
            }
        }
    }

    fn block(&self, block: BlockId) {
        let writer = self.writer;
        self.values.take();
        self.unordered.set([block != BlockId::ENTRY; 2]);
        self.plan.body(block).for_each(|value| self.define(value));
        let end = self.function[block].end;
        end.successors().into_iter().for_each(|next| self.feed_phis(block, next));
        let rank = |block| writer.word(self.rank(block));
        self.next.store(match end {
            End::Goto(next) => rank(next),
            End::Branch(condition, then, otherwise) => self.get(condition, 0).select(rank(then), rank(otherwise)),
            End::Barrier(next) => match self.resume {
                Some(resume) => {
                    resume.store(rank(next));
                    writer.word(FINISHED)
                }
                None => {
                    self.barrier(Scope::Workgroup);
                    rank(next)
                }
            },
            End::Trap(trap, pc) => {
                self.note(Event::Trap(trap, pc));
                writer.word(FINISHED)
            }
            End::Finish | End::Leave(..) => writer.word(FINISHED),
        });
    }

    fn feed_phis(&self, from: BlockId, to: BlockId) {
        for phi in self.plan.body(to).take_while(|&value| self.function[value].kind.is_phi()) {
            for (_, operand) in self.function.incoming(phi).filter(|&(block, _)| block == from) {
                for (variable, part) in self.incoming[&phi].iter().zip(0..) {
                    variable.store(self.get(operand, part));
                }
            }
        }
    }
}
