//! Says where the waves of a kernel are that does not end.

use crate::Subject;
use crate::kernel::subject::thread_id;
use rukh_exec::{Program, Stop, WaveState, Workgroup};
use rukh_isa::Instruction;
use rukh_lift::{branch_target, falls_through};
use rukh_report::{Finding, FindingKind, Related, Site};
use std::time::Duration;

/// A launch, as one of its workgroups sees it between two turns.
pub struct Stall<'a> {
    pub subject: &'a Subject,
    pub program: &'a dyn Program,
    /// `None` if the last one has just finished.
    pub group: Option<&'a Workgroup>,
    pub elapsed: Duration,
    pub started_groups: u64,
    pub all_groups: u64,
}

/// Reports that the launch has run out of time.
pub fn hang(stall: &Stall<'_>) {
    let (pc, finding) = stall.describe("was stopped after");
    stall.subject.count(FindingKind::Hang, pc, 1, || finding);
}

impl Stall<'_> {
    /// For a launch that goes on.
    pub fn progress(&self) -> Finding {
        self.subject.complete(self.describe("has been running for").1)
    }

    fn describe(&self, verb: &str) -> (u32, Finding) {
        let mut finding =
            Finding::new(FindingKind::Hang, format!("the kernel {verb} {:.1} s", self.elapsed.as_secs_f64()));
        let mut places: Vec<(u32, &WaveState)> = Vec::new();
        for wave in self.group.iter().flat_map(|group| group.active_waves()) {
            places.extend(self.place(wave).map(|pc| (pc, wave)));
        }
        places.sort_by_key(|&(pc, wave)| (wave.blocked.is_some(), pc));
        places.dedup_by_key(|&mut (pc, _)| pc);

        let entry = self.subject.kernel().descriptor.entry as u32;
        finding.site = places.first().map_or_else(|| self.subject.site(entry, &[]), |&(pc, wave)| self.site(pc, wave));
        for &(pc, wave) in places.iter().skip(1) {
            let message =
                if wave.blocked.is_some() { "another wave waits at this barrier" } else { "another wave is here" };
            finding.related.push(Related { message: message.to_owned(), site: self.site(pc, wave) });
        }
        finding.notes.push(format!("{} of its {} workgroups had started", self.started_groups, self.all_groups));
        (places.first().map_or(entry, |place| place.0), finding)
    }

    fn place(&self, wave: &WaveState) -> Option<u32> {
        let pc = self.program.pc(wave)?;
        match wave.blocked {
            Some(Stop::Barrier) => pc.checked_sub(4),
            Some(_) => None,
            // The first instructions of a loop often carry the line before it. Its accesses and branches have their
            // own.
            None => {
                let is_telling = |(at, instruction): &(u64, Instruction)| {
                    let format = instruction.opcode.format;
                    !format.is_scalar_alu() && !format.is_vector_alu()
                        || branch_target(instruction, *at).is_some()
                        || !falls_through(instruction)
                };
                Some(self.subject.kernel().instructions(pc.into()).find(is_telling).map_or(pc, |(at, _)| at as u32))
            }
        }
    }

    fn site(&self, pc: u32, wave: &WaveState) -> Site {
        let Some(shared) = self.group.map(|group| &group.shared) else { return Site::default() };
        // Compiled code keeps the mask to itself.
        let lane = (!wave.is_suspended).then(|| wave.active(&shared.header)).filter(|&active| active != 0);
        let thread = lane.map(|active| wave.index * shared.header.lanes + active.trailing_zeros());
        let thread = thread.map(|thread| thread_id(thread, shared.inputs.group_size));
        Site { workgroup: Some(shared.inputs.group_id), thread, ..self.subject.site(pc, &wave.all_calls()) }
    }
}
