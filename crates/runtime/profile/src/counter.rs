//! Follows the waves of a launch, and adds what they do to the totals of their kernel, by source line.

use crate::counts::{Counts, Unit};
use crate::memory;
use crate::totals::{self, Totals};
use rukh_device::{Kernel, Launch, Observe};
use rukh_exec::{Observer, Shared, Touch, WaveState};
use rukh_ir::{Action, Space};
use rukh_object::Frame;
use rukh_settings::variable;
use rustc_hash::FxHashMap;
use std::sync::{Arc, LazyLock};

/// Has the launch counted, if the profile is to have counters.
pub fn count(launch: &mut Launch) {
    static IS_WANTED: LazyLock<bool> = LazyLock::new(|| rukh_settings::path(variable::COUNTERS).is_some());
    if *IS_WANTED {
        launch.observe(Arc::new(Counted(launch.kernel().clone())));
    }
}

struct Counted(Arc<Kernel>);

impl Observe for Counted {
    fn observer(&self) -> Box<dyn Observer> {
        let banks = self.0.device.identity().model.lds_banks().into();
        Box::new(Counter { kernel: self.0.clone(), banks, by_pc: FxHashMap::default() })
    }
}

struct Counter {
    kernel: Arc<Kernel>,
    banks: u64,
    by_pc: FxHashMap<u32, (Unit, Counts)>,
}

impl Counter {
    fn at(&mut self, pc: u32) -> &mut (Unit, Counts) {
        let unit = || self.kernel.code().decode(pc.into()).map_or(Unit::ScalarAlu, |it| Unit::of(it.opcode.format));
        self.by_pc.entry(pc).or_insert_with(|| (unit(), Counts::default()))
    }
}

impl Observer for Counter {
    fn instruction(&mut self, pc: u32, wave: &WaveState, shared: &mut Shared) {
        let (unit, counts) = self.at(pc);
        counts.instructions[*unit as usize] += 1;
        if !unit.is_scalar() {
            counts.lanes += u64::from(shared.header.lanes);
            counts.active_lanes += u64::from(wave.active(&shared.header).count_ones());
        }
    }

    fn access(&mut self, &Touch { access, mask, addresses, .. }: &Touch<'_>, _: &WaveState, _: &mut Shared) {
        let mut global = Vec::new();
        let mut lds = Vec::new();
        for lane in (0..).zip(addresses.iter().copied()).filter(|(number, _)| mask >> number & 1 != 0) {
            match (access.space, (lane.1 >> 32) as u32) {
                (Space::Private, _) | (Space::Flat, Space::PRIVATE_APERTURE) => {}
                (Space::Lds, _) | (Space::Flat, Space::LDS_APERTURE) => lds.push(lane),
                _ => global.push(lane),
            }
        }
        let is_atomic = matches!(access.action, Action::Atomic(_));
        let conflicts = memory::bank_conflicts(&lds, access.bytes(), is_atomic, self.banks);
        let (_, counts) = self.at(access.pc);
        counts.bank_conflicts += conflicts;
        counts.uncoalesced += u64::from(memory::is_uncoalesced(&global, access.bytes()));
    }
}

impl Drop for Counter {
    fn drop(&mut self) {
        let mut totals = Totals::default();
        for (&pc, &(_, counts)) in &self.by_pc {
            let frames = self.kernel.frames(pc.into());
            let frame = Frame::of_user(&frames).filter(|frame| frame.line > 0);
            let (file, line) = frame.map_or(("", 0), |frame| (&frame.file, frame.line));
            totals.count(file, line, counts);
        }
        totals::add(self.kernel.name(), totals);
    }
}
