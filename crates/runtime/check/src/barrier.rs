//! `barrier-divergence`: a barrier that only some of a workgroup's threads come to.
//!
//! Threads that have returned hold no barrier up, and much code relies on that. So threads that are missing at one
//! count only once they turn up at another barrier, or at a write that those who waited make too.

use crate::kernel::note::Step;
use crate::moment::{Moment, by_space};
use rukh_exec::{Touch, WaveState};
use rukh_ir::{Action, Space};
use rukh_report::{Finding, FindingKind, Related};

/// A thread at an instruction.
#[derive(Clone, Default)]
struct Visit {
    pc: u32,
    /// Most code makes none, and an empty list is free to copy and compare.
    calls: Option<Box<[u32]>>,
    thread: u32,
}

impl Visit {
    #[inline]
    fn new(now: &Moment<'_>, lanes: u64) -> Self {
        let calls = (!now.wave.calls.is_empty()).then(|| now.wave.calls[..].into());
        Self { pc: now.pc, calls, thread: now.thread(lanes.trailing_zeros() as usize % 64) }
    }

    fn calls(&self) -> &[u32] {
        self.calls.as_deref().unwrap_or_default()
    }

    #[inline]
    fn is_at(&self, now: &Moment<'_>) -> bool {
        self.pc == now.pc && self.calls().iter().eq(&now.wave.calls)
    }
}

#[derive(Clone, Default)]
struct Wave {
    /// The lanes that have a thread.
    lanes: u64,
    /// How many barriers it has come to.
    phase: u64,
    is_waiting: bool,
    last_barrier: Visit,
    /// The lanes that were not active there.
    absent: u64,
    /// Since that barrier.
    last_write: Option<Visit>,
}

#[derive(Default)]
pub(crate) struct Barriers {
    waves: Vec<Wave>,
    /// The highest phase, and the first to come to its barrier.
    meeting: (u64, Visit),
    /// The phase and the last write of each wave that has finished.
    finished: Vec<(u64, Visit)>,
}

impl Barriers {
    pub fn start(&mut self, threads: u32, lanes: u32) {
        let wave = |first: u32| Wave { lanes: u64::MAX >> (64 - lanes.min(threads - first)), ..Wave::default() };
        self.waves.clear();
        self.waves.extend((0..threads).step_by(lanes as usize).map(wave));
        self.finished.clear();
        self.meeting.0 = 0;
    }

    /// The phase that a wave enters, if this is its first instruction after a barrier.
    #[inline]
    pub fn passed(&mut self, wave: &WaveState) -> Option<u64> {
        let wave = &mut self.waves[wave.index as usize];
        std::mem::take(&mut wave.is_waiting).then_some(wave.phase)
    }

    #[inline]
    pub fn instruction(&mut self, now: &mut Moment<'_>) {
        match now.note.step {
            Step::Onward => {}
            Step::Barrier => self.arrive(now),
            Step::Finish => {
                let wave = &mut self.waves[now.wave.index as usize];
                self.finished.extend(wave.last_write.take().map(|write| (wave.phase, write)));
            }
        }
    }

    fn arrive(&mut self, now: &mut Moment<'_>) {
        let wave = &mut self.waves[now.wave.index as usize];
        let active = now.active() & wave.lanes;
        let visit = Visit::new(now, if active == 0 { wave.lanes } else { active });
        wave.phase += 1;
        if wave.absent & active != 0 {
            let skipper = Visit::new(now, wave.absent & active);
            report(now, &wave.last_barrier, &skipper, "this thread skipped it, and comes to another barrier here");
        } else if wave.phase == self.meeting.0 && !self.meeting.1.is_at(now) {
            report(now, &self.meeting.1, &visit, "this thread waits at another barrier meanwhile");
        }
        if wave.phase > self.meeting.0 {
            self.meeting = (wave.phase, visit.clone());
        }
        wave.is_waiting = true;
        wave.last_barrier = visit;
        wave.absent = wave.lanes & !active;
        wave.last_write = None;
    }

    #[inline]
    pub fn access(&mut self, touch: &Touch<'_>, now: &mut Moment<'_>) {
        const GOES_ON: &str = "this thread skipped it, and goes on with the others here";
        let is_shared = || by_space(touch).any(|(space, _)| space != Space::Private);
        if touch.access.action == Action::Load || now.note.is_scalar || !is_shared() {
            return;
        }
        let wave = &mut self.waves[now.wave.index as usize];
        if touch.mask & wave.absent != 0 && touch.mask & !wave.absent != 0 {
            report(now, &wave.last_barrier, &Visit::new(now, touch.mask & wave.absent), GOES_ON);
            wave.absent = 0;
        }
        let skipper = self.finished.iter().position(|(phase, write)| *phase < wave.phase && write.is_at(now));
        if let Some(at) = skipper {
            report(now, &wave.last_barrier, &self.finished.swap_remove(at).1, GOES_ON);
        }
        wave.last_write = Some(Visit::new(now, touch.mask));
    }
}

fn report(now: &mut Moment<'_>, barrier: &Visit, other: &Visit, message: &str) {
    now.report(FindingKind::BarrierDivergence, barrier.pc, |now| {
        let [site, other] = [barrier, other].map(|visit| now.site_of(visit.pc, visit.calls(), visit.thread));
        Finding {
            message: "only some threads of the workgroup wait at this barrier".to_owned(),
            site,
            related: vec![Related { message: message.to_owned(), site: other }],
            help: Some("a barrier must not depend on a condition that differs within a workgroup".to_owned()),
            ..Finding::default()
        }
    });
}
