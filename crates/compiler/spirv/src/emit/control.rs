//! Gives any graph of blocks the nested form that SPIR-V demands.
//!
//! The blocks stand in reverse postorder, and a variable holds the rank of the one that the wave goes to next. A block
//! that an edge may pass over runs only if that is its own. Each back edge lies within a loop over a stretch of ranks,
//! which goes round while the variable points into it. That holds for loops with several entries too.
//!
//! Vulkan wants all waves at the same barrier, where hardware only counts them. Unless that is proved, the shader has a
//! single barrier in a loop around everything. A wave leaves for it as if it had finished, and resumes in the next round.

use super::Emitter;
use crate::interface::Event;
use crate::writer::{Ty, Val};
use rukh_ir::{BlockId, End, Function, waves_meet_alike};
use spirv::{MemoryAccess, Op, Scope, StorageClass};
use std::ops::Range;

const FINISHED: u32 = u32::MAX;
pub(crate) const VOTE_WORDS: u32 = 3;

/// Whether the shader must have the form with a single barrier.
pub(crate) fn needs_rounds(function: &Function) -> bool {
    let has_barrier = function.block_ids().any(|block| matches!(function[block].end, End::Barrier(_)));
    let may_have_idle_waves = function.header.block_width().is_none();
    has_barrier && (may_have_idle_waves || !waves_meet_alike(function))
}

/// The stretches of ranks that are loops. Any two are nested or apart, and outer ones come first.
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

impl<'w> Emitter<'w> {
    pub(super) fn all_blocks(&self) {
        let writer = self.writer;
        let flow = &self.schedule.flow;
        let loops = flow.back_edges(self.function).map(|(from, to)| flow.rank(to)..flow.rank(from) + 1);
        let loops = &nest(loops.collect());
        let ranks = 1..flow.order.len() as u32;
        // A workgroup at the grid's edge may have fewer waves.
        let threads = (0..3).map(|axis| self.group_size(axis)).fold(writer.word(1), |all, along| all * along);
        let has_threads = (self.wave * u64::from(self.function.header.lanes)).is_below(threads);
        let is_even = self.function.header.block_width().is_some();
        let has_threads = if is_even { writer.constant(Ty::Bool, 1) } else { has_threads };
        let Some(resume) = self.resume else {
            return writer.when(has_threads, || {
                self.block(BlockId::ENTRY);
                self.lasting.swap(&self.values);
                self.stretch(ranks, loops, self.furthest(0..1));
            });
        };
        // The waves vote on another round in three words by turns, so that one can be cleared while one is read.
        let votes = writer.array(StorageClass::Workgroup, VOTE_WORDS);
        let shared = &[MemoryAccess::NON_PRIVATE_POINTER.bits()];
        let turn = writer.variable(Ty::U32);
        turn.store(writer.word(0));
        votes.at(writer.word(0)).store_with(writer.word(0), shared);
        self.barrier(Scope::Workgroup);
        resume.store(has_threads.select(writer.word(0), u64::from(FINISHED)));
        writer.repeat(|| {
            self.next.store(resume.load());
            resume.store(writer.word(FINISHED));
            self.stretch(0..ranks.end, loops, FINISHED);
            let own = turn.load();
            let following = own.equals(u64::from(VOTE_WORDS - 1)).select(own.like(0), own + 1);
            let goes_on = resume.load().differs(u64::from(FINISHED)) & !self.has_event();
            writer.when(goes_on, || votes.at(own).store_with(writer.word(1), shared));
            votes.at(following).store_with(writer.word(0), shared);
            self.barrier(Scope::Workgroup);
            turn.store(following);
            self.made_uniform(votes.at(own).load_with(shared)).differs(0)
        });
        let is_unfinished = resume.load().differs(u64::from(FINISHED)) & !self.has_event();
        writer.when(is_unfinished, || self.note(Event::CutShort));
    }

    /// The highest rank that a wave may be left with by these blocks. A back edge out of them passes over all the rest.
    fn furthest(&self, ranks: Range<u32>) -> u32 {
        let flow = &self.schedule.flow;
        let of_block = |rank: u32| {
            let targets = self.function[flow.order[rank as usize]].end.successors().into_iter();
            let passed = targets.map(|to| flow.rank(to)).map(|to| if to < ranks.start { FINISHED } else { to });
            passed.max().unwrap_or(FINISHED)
        };
        ranks.clone().map(of_block).max().unwrap_or(0)
    }

    /// `loops` has those within it, and maybe others after those. The wave is on its way to no rank above `furthest`.
    fn stretch(&self, ranks: Range<u32>, loops: &[Range<u32>], mut furthest: u32) {
        let writer = self.writer;
        let mut rank = ranks.start;
        while rank < ranks.end {
            let own_loop = loops.iter().position(|stretch| stretch.start == rank);
            let own = own_loop.map_or(rank..rank + 1, |at| loops[at].clone());
            let is_sure = furthest <= rank && self.resume.is_none();
            writer.when(
                if is_sure { writer.constant(Ty::Bool, 1) } else { self.is_next_in(&own) },
                || match own_loop {
                    Some(at) => self.repeat(own.clone(), &loops[at + 1..]),
                    None => self.block(self.schedule.flow.order[rank as usize]),
                },
            );
            let reached = self.furthest(own.clone());
            furthest = if is_sure { reached } else { furthest.max(reached) };
            rank = own.end;
        }
    }

    fn is_next_in(&self, ranks: &Range<u32>) -> Val<'w> {
        (self.next.load() - u64::from(ranks.start)).is_below(ranks.len() as u64)
    }

    fn repeat(&self, ranks: Range<u32>, inner: &[Range<u32>]) {
        let writer = self.writer;
        let flow = &self.schedule.flow;
        let comes_from_outside = |rank: u32| {
            let mut predecessors = self.function[flow.order[rank as usize]].predecessors.iter();
            predecessors.any(|&from| flow.is_reached(from) && !ranks.contains(&flow.rank(from)))
        };
        let has_one_entry = !ranks.clone().skip(1).any(comes_from_outside);
        writer.repeat(|| {
            self.stretch(ranks.clone(), inner, if has_one_entry { ranks.start } else { ranks.end });
            // After an event the values are wrong, and the loop might never end.
            self.is_next_in(&ranks) & !self.has_event()
        });
        writer.when(self.is_next_in(&ranks), || {
            writer.when(!self.has_event(), || self.note(Event::CutShort));
            self.next.store(writer.word(FINISHED));
        });
    }

    /// In any lane of the wave.
    fn has_event(&self) -> Val<'w> {
        let own = self.event[0].load().differs(0);
        self.writer.op(Op::GroupNonUniformAny, Ty::Bool, &[self.scope(Scope::Subgroup), own.id])
    }

    fn block(&self, block: BlockId) {
        let writer = self.writer;
        self.values.take();
        self.unordered.set([block != BlockId::ENTRY; 2]);
        self.schedule.body(block).iter().for_each(|&value| self.define(value));
        let end = self.function[block].end;
        end.successors().into_iter().for_each(|next| self.feed_phis(block, next));
        let rank = |block| writer.word(self.schedule.flow.rank(block));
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
        for &phi in self.schedule.body(to).iter().take_while(|&&value| self.function[value].kind.is_phi()) {
            for (_, operand) in self.function.incoming(phi).filter(|&(block, _)| block == from) {
                self.incoming[&phi]
                    .iter()
                    .zip(0..)
                    .for_each(|(variable, part)| variable.store(self.get(operand, part)));
            }
        }
    }
}
