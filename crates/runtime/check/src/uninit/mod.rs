//! `--check uninit`: memory that was never written decides a result.
//!
//! Reading such memory is no bug, since padding is copied and compilers widen loads. What was read is a *doubt*, which
//! is followed bit by bit until it decides a branch, an address, or a computed value that goes to global memory. Only
//! an instruction that meets a doubt is traced, so correct code pays for little more than a test of each access.
//!
//! Compiled code makes that test too, but cannot be traced. When it meets a doubt, the workgroup's stores are undone
//! and it starts again on the interpreter, which then keeps the kernel.

pub mod copied;
mod doubt;
mod memory;
mod trace;

use crate::explain::{locate_address, memory_name};
use crate::moment::{Moment, Part};
use crate::registers::{Register, RegisterSet};
use doubt::Doubt;
use memory::Memory;
use rukh_exec::{Shared, StoreLog, Touch};
use rukh_ir::{Action, Reg, Space};
use rukh_report::{Finding, FindingKind, Related, Site};
use rustc_hash::FxHashMap;
use std::sync::atomic::Ordering::Relaxed;
use trace::{Misuse, Outcome, Trace};

/// A workgroup that has stored more cannot start again.
const MOST_LOGGED_BYTES: usize = 16 << 20;

#[derive(Default)]
struct Wave {
    doubted: RegisterSet,
    /// For each of those registers: one for all lanes, or one for each.
    doubts: FxHashMap<Register, Vec<Doubt>>,
}

#[derive(Default)]
pub(crate) struct Doubts {
    waves: Vec<Wave>,
    memory: Memory,
    /// The lists of calls that origins name by their numbers.
    calls: Vec<Vec<u32>>,
    /// The trace of the running instruction has dealt with its accesses.
    is_traced: bool,
    stores: StoreLog,
    /// The log has all that the workgroup has done to global memory, and no other can have relied on that.
    can_restart: bool,
    /// In the whole launch.
    thread_count: u64,
}

impl Doubts {
    pub fn new(thread_count: u64) -> Self {
        Self { thread_count, ..Self::default() }
    }

    pub fn start(&mut self, shared: &Shared, waves: usize) {
        self.waves.resize_with(waves, Wave::default);
        self.waves.iter_mut().filter(|wave| !wave.doubts.is_empty()).for_each(|wave| *wave = Wave::default());
        self.memory.start(shared.lds.len() as u64);
        self.calls.clear();
        self.stores.clear();
        self.can_restart = true;
    }

    #[inline]
    pub fn notice(&mut self, now: &Moment<'_>) {
        self.can_restart &= !now.note.invalidates_cache;
    }

    #[inline]
    pub fn instruction(&mut self, now: &mut Moment<'_>) {
        let wave = &self.waves[now.wave.index as usize];
        let uses = &now.note.uses;
        self.is_traced = false;
        if !wave.doubts.is_empty()
            && (uses.is_indexed || wave.doubted.has_any(&uses.reads) || wave.doubted.has_any(&uses.writes))
        {
            self.trace(now);
        }
    }

    #[inline]
    pub fn access(&mut self, touch: &Touch<'_>, part: Part<'_>, now: &mut Moment<'_>) {
        match (part.space, touch.access.action) {
            _ if self.is_traced && !touch.is_compiled => {}
            (Space::Private, _) if self.memory.has_private_doubts() && !touch.is_compiled => self.trace(now),
            (Space::Private, _) => {}
            (_, Action::Store) => self.memory.write_sure(part, now.shared),
            _ if self.memory.is_sure(part, now.shared) => {}
            // Once a load is known to be wrong, following its values would only take time.
            (_, Action::Load) if now.repeats(FindingKind::Uninitialized, now.pc) => {}
            _ if touch.is_compiled => return self.restart(touch, part, now),
            _ => self.trace(now),
        }
        if part.space == Space::Global && touch.access.action != Action::Load {
            self.note_store(touch, part, now.shared);
        }
    }

    #[inline]
    fn note_store(&mut self, touch: &Touch<'_>, part: Part<'_>, shared: &mut Shared) {
        let allocation = shared.view.allocation(part.runs[0].start);
        if let Some(allocation) = allocation.filter(|it| it.writer_threads.load(Relaxed) != self.thread_count) {
            allocation.writer_threads.store(self.thread_count, Relaxed);
        }
        self.can_restart &= touch.access.action == Action::Store && self.stores.size() < MOST_LOGGED_BYTES;
        if self.can_restart && !shared.needs_interpreter {
            part.runs.iter().for_each(|run| self.stores.note(run.start..run.end, shared));
        }
    }

    /// If the workgroup cannot start again, this doubt is missed.
    #[cold]
    fn restart(&mut self, touch: &Touch<'_>, part: Part<'_>, now: &mut Moment<'_>) {
        now.subject.has_met_doubts.store(true, Relaxed);
        if self.can_restart && !now.shared.needs_interpreter {
            self.stores.undo(now.shared);
            now.shared.needs_restart = true;
        } else if touch.access.action != Action::Load {
            self.memory.write_sure(part, now.shared);
        }
    }

    #[inline(never)]
    fn trace(&mut self, now: &mut Moment<'_>) {
        self.is_traced = true;
        if !std::mem::replace(&mut now.shared.needs_interpreter, true) {
            now.subject.has_met_doubts.store(true, Relaxed);
        }
        let calls = self.calls.iter().rposition(|calls| *calls == now.wave.calls).unwrap_or_else(|| {
            self.calls.push(now.wave.calls.clone());
            self.calls.len() - 1
        });
        let meaning = &now.subject.kept_meaning(now.pc, now.wave.scalar(Reg::Mode) as u32);
        let wave = &mut self.waves[now.wave.index as usize];
        let memory = &mut self.memory;
        let calls = calls as u32;
        let trace = Trace { meaning, wave, memory, now, calls, values: Vec::new(), elements: Vec::new(), misuse: None };
        if let Some(misuse) = trace.run() {
            now.report(FindingKind::Uninitialized, misuse.doubt.origin.pc, |now| self.explain(&misuse, now));
        }
    }

    fn explain(&self, misuse: &Misuse, now: &Moment<'_>) -> Finding {
        let origin = misuse.doubt.origin;
        let space = if origin.is_lds { Space::Lds } else { Space::Global };
        let outcome = match misuse.outcome {
            Outcome::Branch => "a branch",
            Outcome::Address => "an address",
            Outcome::Value => "a result",
        };
        let site = now.site(misuse.lane.unwrap_or(0));
        let site = Site { thread: site.thread.filter(|_| misuse.lane.is_some()), ..site };
        let used = (origin.pc != now.pc).then(|| Related { message: format!("it decides {outcome} here"), site });
        let mut finding = Finding {
            message: format!("{} that was never written is read, and decides {outcome}", memory_name(space)),
            site: now.site_of(origin.pc, &self.calls[origin.calls as usize], origin.thread.into()),
            related: used.into_iter().collect(),
            ..Finding::default()
        };
        locate_address(&mut finding, space, origin.address, now.shared);
        finding
    }
}
