//! `--check wait`: a register that is used before the wait for its load.
//!
//! Hardware does not stall on such a register. It counts the accesses that are under way, and the code has to wait
//! until a counter has fallen far enough.

mod proof;

use crate::kernel::note::Note;
use crate::kernel::timing::{Queue, Timing};
use crate::moment::Moment;
use crate::registers::{Register, RegisterSet};
use rukh_exec::{Touch, locate};
use rukh_ir::Space;
use rukh_isa::Generation;
use rukh_report::{Finding, FindingKind, Related};

const QUEUES: [Queue; 3] = [Queue::Vector, Queue::Lds, Queue::Scalar];

/// Whether the instruction must come after the wait for a load into the register. Loads into one may follow each other.
fn must_wait_for(note: &Note, register: Register) -> bool {
    let is_load = matches!(note.timing, Timing::Issue { .. });
    note.uses.reads.contains(&register) || !is_load && note.uses.writes.contains(&register)
}

/// The highest count that says that a load has arrived, if so many later accesses have gone into its queue.
fn needed_count(queue: Queue, later: u64) -> u64 {
    if queue == Queue::Scalar { 0 } else { later }
}

/// A register whose load may not have arrived.
#[derive(Clone, Copy)]
struct Pending {
    register: Register,
    lanes: u64,
    pc: u32,
    queue: Queue,
    /// How many accesses its queue had had, with this one.
    number: u64,
}

#[derive(Clone, Default)]
struct Wave {
    issued: [u64; 3],
    pending: Vec<Pending>,
    registers: RegisterSet,
}

#[derive(Default)]
pub(crate) struct Waits(Vec<Wave>);

impl Waits {
    pub fn start(&mut self, waves: usize) {
        self.0.resize_with(waves, Wave::default);
        self.0.iter_mut().for_each(|wave| wave.wait([0; 3]));
    }

    #[inline]
    pub fn instruction(&mut self, now: &mut Moment<'_>) {
        let wave = &mut self.0[now.wave.index as usize];
        let uses = &now.note.uses;
        if !wave.pending.is_empty() && (wave.registers.has_any(&uses.reads) || wave.registers.has_any(&uses.writes)) {
            wave.look_for_misuse(now);
            wave.forget(&uses.writes, now);
        }
        match now.note.timing {
            Timing::Immediate => {}
            Timing::Issue { queues, fills } => wave.issue(queues, if fills { &uses.writes } else { &[] }, now),
            Timing::Wait(counts) => wave.wait(counts),
        }
    }

    /// A flat load that turns out to go to LDS arrives as other loads from there do.
    #[inline]
    pub fn access(&mut self, touch: &Touch<'_>, now: &Moment<'_>) {
        let first = touch.addresses[touch.mask.trailing_zeros() as usize];
        if touch.access.space == Space::Flat && locate(Space::Flat, first).0 == Space::Lds {
            let Wave { issued, pending, .. } = &mut self.0[now.wave.index as usize];
            let own = pending.iter_mut().filter(|load| load.pc == now.pc);
            own.for_each(|load| (load.queue, load.number) = (Queue::Lds, issued[Queue::Lds as usize]));
        }
    }
}

impl Wave {
    fn issue(&mut self, queues: [bool; 3], results: &[Register], now: &Moment<'_>) {
        self.issued.iter_mut().zip(queues).for_each(|(issued, counts)| *issued += u64::from(counts));
        let Some(queue) = QUEUES.into_iter().find(|&queue| queues[queue as usize]) else { return };
        for &register in results {
            if self.registers.has(register) {
                self.pending.retain(|load| load.register != register);
            }
            self.registers.set(register, true);
            let number = self.issued[queue as usize];
            self.pending.push(Pending { register, lanes: now.active(), pc: now.pc, queue, number });
        }
    }

    /// What reads a register after a result has gone there is not to blame as well.
    fn forget(&mut self, written: &[Register], now: &Moment<'_>) {
        self.pending.retain(|load| {
            let is_pending =
                !written.contains(&load.register) || load.register.is_vector() && load.lanes & !now.active() != 0;
            self.registers.set(load.register, is_pending);
            is_pending
        });
    }

    fn needed(issued: &[u64; 3], load: &Pending) -> u64 {
        needed_count(load.queue, issued[load.queue as usize] - load.number)
    }

    fn wait(&mut self, counts: [u32; 3]) {
        self.pending.retain(|load| {
            let is_pending = u64::from(counts[load.queue as usize]) > Self::needed(&self.issued, load);
            self.registers.set(load.register, is_pending);
            is_pending
        });
    }

    #[cold]
    fn look_for_misuse(&self, now: &mut Moment<'_>) {
        let misuse = self.pending.iter().find_map(|load| {
            let lanes = if load.register.is_vector() { load.lanes & now.active() } else { now.active().max(1) };
            let is_read = now.note.uses.reads.contains(&load.register);
            (lanes != 0 && must_wait_for(now.note, load.register)).then_some((load, lanes, is_read))
        });
        let Some((load, lanes, is_read)) = misuse else { return };
        now.report(FindingKind::MissingWait, now.pc, |now| {
            let kernel = now.subject.kernel();
            let count = Self::needed(&self.issued, load);
            let wait = match (load.queue, kernel.machine.set.generation()) {
                (Queue::Vector, Generation::Gfx12) => format!("s_wait_loadcnt {count}"),
                (Queue::Lds, Generation::Gfx12) => format!("s_wait_dscnt {count}"),
                (Queue::Scalar, Generation::Gfx12) => format!("s_wait_kmcnt {count}"),
                (Queue::Vector, _) => format!("s_waitcnt vmcnt({count})"),
                (Queue::Lds | Queue::Scalar, _) => format!("s_waitcnt lgkmcnt({count})"),
            };
            let name = load.register.name(kernel.accumulators().start);
            let verb = if is_read { "read" } else { "written" };
            Finding {
                message: format!("{name} is {verb} before the wait for its load"),
                site: now.site(lanes.trailing_zeros() as usize),
                related: vec![Related { message: "the load is here".to_owned(), site: now.subject.site(load.pc, &[]) }],
                help: Some(format!("put `{wait}` between the two")),
                ..Finding::default()
            }
        });
    }
}
