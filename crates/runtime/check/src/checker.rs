//! The observer that runs the chosen checks.

use crate::Subject;
use crate::barrier::Barriers;
use crate::kernel::note::RecentNotes;
use crate::moment::{Moment, Part, Repeats, Run, by_space};
use crate::overrun::Overruns;
use crate::race::{self, Races};
use crate::sparing::{Allocations, Sparing};
use crate::uninit::Doubts;
use crate::wait::Waits;
use parking_lot::Mutex;
use rukh_exec::{Observer, Shared, Spared, Touch, WaveState};
use rukh_ir::{Action, Reg, Space};
use rukh_report::Finding;
use rukh_settings::Checks;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// What the checks of one launch share.
pub struct Launch {
    pub(crate) subject: Arc<Subject>,
    checks: Checks,
    thread_count: u64,
    last_group: [u32; 3],
    pub(crate) allocations: Arc<Mutex<Allocations>>,
    pub(crate) races: Option<Arc<race::Common>>,
    overruns: Option<Arc<Overruns>>,
}

impl Launch {
    /// `threads` counts those of the whole grid. `None` if no check has to follow the launch.
    pub fn new(subject: &Arc<Subject>, checks: Checks, threads: [u32; 3], block: [u32; 3]) -> Option<Self> {
        let overruns = checks.memory.then(|| Overruns::of_launch(subject, block[0])).flatten().map(Arc::new);
        (checks.observe() || overruns.is_some()).then(|| Self {
            subject: subject.clone(),
            checks,
            thread_count: threads.iter().fold(1, |all, &along| u64::from(along).saturating_mul(all)),
            last_group: [0, 1, 2].map(|axis| threads[axis].saturating_sub(1) / block[axis]),
            allocations: Arc::default(),
            races: checks.race.then(|| Arc::new(race::Common::new(threads, block))),
            overruns,
        })
    }

    pub fn checker(&self) -> Box<dyn Observer> {
        // Where no path lacks a wait, there is nothing to follow.
        let follows_waits = self.checks.wait && !self.subject.has_all_waits();
        Box::new(Checker {
            subject: self.subject.clone(),
            notes: RecentNotes::new(),
            repeats: Repeats::default(),
            runs: Vec::new(),
            sparing: Sparing::new(self.allocations.clone(), self.last_group),
            races: self.races.clone().map(|common| (Barriers::default(), Races::new(common))),
            waits: follows_waits.then(Waits::default),
            doubts: self.checks.uninit.then(|| Doubts::new(self.thread_count)),
            overruns: self.overruns.clone(),
            seeks_overruns: false,
            is_spot_check: !self.checks.observe(),
        })
    }
}

struct Checker {
    subject: Arc<Subject>,
    notes: RecentNotes,
    repeats: Repeats,
    runs: Vec<Run>,
    sparing: Sparing,
    races: Option<(Barriers, Races)>,
    waits: Option<Waits>,
    doubts: Option<Doubts>,
    overruns: Option<Arc<Overruns>>,
    /// In this workgroup.
    seeks_overruns: bool,
    /// It follows only a few workgroups, which are not worth compiling.
    is_spot_check: bool,
}

#[inline(always)]
fn moment<'a>(
    (subject, notes, repeats): (&'a Subject, &'a mut RecentNotes, &'a mut Repeats),
    pc: u32,
    wave: &'a WaveState,
    shared: &'a mut Shared,
) -> Moment<'a> {
    Moment { subject, pc, note: notes.get(subject, pc, wave.scalar(Reg::Mode) as u32), wave, shared, repeats }
}

impl Observer for Checker {
    fn start(&mut self, shared: &mut Shared) {
        let threads: u32 = shared.inputs.group_size.iter().product();
        let waves = threads.div_ceil(shared.header.lanes) as usize;
        if let Some((barriers, races)) = &mut self.races {
            barriers.start(threads, shared.header.lanes);
            races.start(shared, waves);
        }
        self.waits.iter_mut().for_each(|waits| waits.start(waves));
        self.doubts.iter_mut().for_each(|doubts| doubts.start(shared, waves));
        self.seeks_overruns = self.overruns.as_ref().is_some_and(|overruns| overruns.takes_workgroup());
        let has_weighed_values = self.races.as_ref().is_some_and(|(_, races)| races.has_weighed_lds_values);
        shared.spared = self.sparing.choose(&self.subject, shared, !has_weighed_values && self.repeats.is_empty());
    }

    fn needs_every_instruction(&self) -> bool {
        self.is_spot_check || self.waits.is_some() || self.doubts.is_some() && self.subject.has_met_doubts.load(Relaxed)
    }

    fn notice(&mut self, pc: u32, wave: &WaveState, shared: &mut Shared) {
        let now = &mut moment((&self.subject, &mut self.notes, &mut self.repeats), pc, wave, shared);
        if let Some((barriers, races)) = &mut self.races {
            races.instruction(now, barriers.passed(wave));
            barriers.instruction(now);
        }
        self.doubts.iter_mut().for_each(|doubts| doubts.notice(now));
    }

    fn instruction(&mut self, pc: u32, wave: &WaveState, shared: &mut Shared) {
        // Its other waves may run compiled, and what they store in LDS must be known to this one.
        shared.spared = Spared::default();
        self.notice(pc, wave, shared);
        let now = &mut moment((&self.subject, &mut self.notes, &mut self.repeats), pc, wave, shared);
        self.waits.iter_mut().for_each(|waits| waits.instruction(now));
        self.doubts.iter_mut().for_each(|doubts| doubts.instruction(now));
    }

    fn access(&mut self, touch: &Touch<'_>, wave: &WaveState, shared: &mut Shared) {
        let now = &mut moment((&self.subject, &mut self.notes, &mut self.repeats), touch.access.pc, wave, shared);
        self.waits.iter_mut().for_each(|waits| waits.access(touch, now));
        if let Some((barriers, races)) = &mut self.races {
            races.instruction(now, barriers.passed(wave));
            barriers.access(touch, now);
        }
        self.sparing.count_access();
        for (space, lanes) in by_space(touch) {
            let part = Part::new(touch, space, lanes, &mut self.runs);
            if space == Space::Global && touch.access.action != Action::Load {
                self.sparing.note_write(part, &self.subject, now.shared);
            }
            self.doubts.iter_mut().for_each(|doubts| doubts.access(touch, part, now));
            self.races.iter_mut().for_each(|(_, races)| races.access(touch, part, now));
            if let Some(overruns) = self.overruns.as_ref().filter(|_| self.seeks_overruns) {
                overruns.access(touch, part, now);
            }
        }
    }

    fn takes_as_input(&mut self, address: u64, shared: &mut Shared) -> bool {
        self.sparing.takes_as_input(address, shared)
    }

    fn accessed(&mut self) {
        self.races.iter_mut().for_each(|(_, races)| races.unlock());
    }
}

impl Drop for Checker {
    fn drop(&mut self) {
        for (&(kind, pc), &times) in self.repeats.iter().filter(|(_, times)| **times > 0) {
            self.subject.count(kind, pc, times, Finding::default);
        }
    }
}
