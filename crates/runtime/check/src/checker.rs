//! The observer that runs the chosen checks.

use crate::Subject;
use crate::barrier::Barriers;
use crate::moment::{Moment, Repeats};
use crate::race::{self, Races};
use crate::uninit::Doubts;
use crate::wait::Waits;
use rukh_exec::{Observer, Shared, Touch, WaveState};
use rukh_ir::Reg;
use rukh_report::Finding;
use rukh_settings::Checks;
use std::sync::Arc;

/// What the checks of one launch share.
pub struct Launch {
    subject: Arc<Subject>,
    checks: Checks,
    races: Option<Arc<race::Common>>,
}

impl Launch {
    /// `threads` counts those of the whole grid.
    pub fn new(subject: Arc<Subject>, checks: Checks, threads: [u32; 3], block: [u32; 3]) -> Self {
        Self { subject, checks, races: checks.race.then(|| Arc::new(race::Common::new(threads, block))) }
    }

    pub fn checker(&self) -> Box<dyn Observer> {
        Box::new(Checker {
            subject: self.subject.clone(),
            repeats: Repeats::default(),
            races: self.races.clone().map(|common| (Barriers::default(), Races::new(common))),
            waits: self.checks.wait.then(Waits::default),
            doubts: self.checks.uninit.then(Doubts::default),
        })
    }
}

struct Checker {
    subject: Arc<Subject>,
    repeats: Repeats,
    races: Option<(Barriers, Races)>,
    waits: Option<Waits>,
    doubts: Option<Doubts>,
}

#[inline(always)]
fn moment<'a>(
    (subject, repeats): (&'a Subject, &'a mut Repeats),
    pc: u32,
    wave: &'a WaveState,
    shared: &'a mut Shared,
) -> Moment<'a> {
    Moment { subject, pc, note: subject.note(pc, wave.scalar(Reg::Mode) as u32), wave, shared, repeats }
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
    }

    fn instruction(&mut self, pc: u32, wave: &WaveState, shared: &mut Shared) {
        let now = &mut moment((&self.subject, &mut self.repeats), pc, wave, shared);
        if let Some((barriers, races)) = &mut self.races {
            races.instruction(now, barriers.passed(wave));
            barriers.instruction(now);
        }
        self.waits.iter_mut().for_each(|waits| waits.instruction(now));
        self.doubts.iter_mut().for_each(|doubts| doubts.instruction(now));
    }

    fn access(&mut self, touch: &Touch<'_>, wave: &WaveState, shared: &mut Shared) {
        let now = &mut moment((&self.subject, &mut self.repeats), touch.access.pc, wave, shared);
        self.waits.iter_mut().for_each(|waits| waits.access(touch, now));
        self.doubts.iter_mut().for_each(|doubts| doubts.access(touch, now));
        if let Some((barriers, races)) = &mut self.races {
            barriers.access(touch, now);
            races.access(touch, now);
        }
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
