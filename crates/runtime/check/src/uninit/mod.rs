//! `--check uninit`: memory that was never written decides a result.
//!
//! Reading such memory is no bug, since padding is copied and compilers widen loads. What was read is a *doubt*, which
//! is followed bit by bit until it decides a branch, an address, or a computed value that goes to global memory. Only
//! an instruction that meets a doubt is traced, so correct code pays for little more than a test of each access.

mod doubt;
mod memory;
mod trace;

use crate::explain::{locate_address, memory_name};
use crate::moment::{Moment, by_space};
use crate::registers::{Register, RegisterSet};
use doubt::Doubt;
use memory::Memory;
use rukh_exec::{Shared, Touch};
use rukh_ir::{Action, Reg, Space};
use rukh_report::{Finding, FindingKind, Related, Site};
use rustc_hash::FxHashMap;
use trace::{Misuse, Outcome, Trace};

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
}

impl Doubts {
    pub fn start(&mut self, shared: &Shared, waves: usize) {
        self.waves.resize_with(waves, Wave::default);
        self.waves.iter_mut().filter(|wave| !wave.doubts.is_empty()).for_each(|wave| *wave = Wave::default());
        self.memory.start(shared.lds.len() as u64);
        self.calls.clear();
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
    pub fn access(&mut self, touch: &Touch<'_>, now: &mut Moment<'_>) {
        for part @ (space, _) in by_space(touch) {
            match (space, touch.access.action) {
                _ if self.is_traced => {}
                (Space::Private, _) if self.memory.has_private_doubts() => self.trace(now),
                (Space::Private, _) => {}
                (_, Action::Store) => self.memory.write_sure(touch, part, now.shared),
                _ if self.memory.is_sure(touch, part, now.shared) => {}
                // Once a load is known to be wrong, following its values would only take time.
                (_, Action::Load) if now.repeats(FindingKind::Uninitialized, now.pc) => {}
                _ => self.trace(now),
            }
        }
    }

    #[inline(never)]
    fn trace(&mut self, now: &mut Moment<'_>) {
        self.is_traced = true;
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
