//! Proves that no path through a kernel lacks a wait, so that the kernel need not be followed for that.
//!
//! It is a forward analysis of the loads that may be under way. Where paths join, it keeps each load with the fewest
//! accesses behind it, which is the one that needs the lowest count. It takes all lanes to be active, so it finds
//! whatever a run could. It gives up on kernels that make calls.

use super::{QUEUES, must_wait_for, needed_count};
use crate::Subject;
use crate::kernel::note::{Note, Step};
use crate::kernel::timing::{Queue, Timing};
use crate::registers::Register;
use rukh_lift::{branch_target, falls_through};
use std::collections::{BTreeMap, BTreeSet};

/// No counter goes higher.
const MOST_LATER: u64 = 64;

/// How many later accesses the queue of each load has had, at least.
type UnderWay = BTreeMap<(Register, Queue), u64>;

impl Subject {
    pub(crate) fn has_all_waits(&self) -> bool {
        *self.has_all_waits.get_or_init(|| self.follow_all_paths().is_some())
    }

    fn follow_all_paths(&self) -> Option<()> {
        let descriptor = &self.kernel().descriptor;
        let mut before = BTreeMap::from([(descriptor.entry, UnderWay::new())]);
        let mut changed = BTreeSet::from([descriptor.entry]);
        while let Some(pc) = changed.pop_first() {
            let instruction = self.kernel().decode(pc).ok()?;
            let note = self.note(pc as u32, descriptor.mode);
            let after = after(note, before[&pc].clone())?;
            let is_jump =
                ["s_setpc", "s_swappc", "s_call"].iter().any(|name| instruction.opcode.name.starts_with(name));
            (!is_jump).then_some(())?;
            let goes_on = falls_through(&instruction) && note.step != Step::Finish;
            for next in
                goes_on.then_some(pc + instruction.size as u64).into_iter().chain(branch_target(&instruction, pc))
            {
                let mut joined = before.get(&next).cloned().unwrap_or_default();
                for (&load, &later) in &after {
                    joined.entry(load).and_modify(|known| *known = later.min(*known)).or_insert(later);
                }
                if before.get(&next) != Some(&joined) {
                    before.insert(next, joined);
                    changed.insert(next);
                }
            }
        }
        Some(())
    }
}

/// `None` if the instruction may come too early.
fn after(note: &Note, mut loads: UnderWay) -> Option<UnderWay> {
    loads.keys().all(|&(register, _)| !must_wait_for(note, register)).then_some(())?;
    match note.timing {
        Timing::Immediate => {}
        Timing::Wait(counts) => {
            loads.retain(|&(_, queue), later| u64::from(counts[queue as usize]) > needed_count(queue, *later));
        }
        Timing::Issue { queues, fills } => {
            for ((_, queue), later) in &mut loads {
                *later = MOST_LATER.min(*later + u64::from(queues[*queue as usize]));
            }
            // A flat load may arrive by either of its queues.
            for queue in QUEUES.into_iter().filter(|&queue| fills && queues[queue as usize]) {
                loads.extend(note.uses.writes.iter().map(|&register| ((register, queue), 0)));
            }
        }
    }
    Some(loads)
}
