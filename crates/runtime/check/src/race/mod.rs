//! `--check race`: two waves touch one byte, at least one of them writes it, and nothing orders the two.

mod clock;
mod finding;
mod judge;
mod shadow;

use crate::kernel::role::Role;
use crate::moment::{Moment, Part};
use crate::streams::note_unseen_order;
use clock::{Clock, Timeline};
use judge::Judge;
use rukh_exec::{Shared, Touch, lanes_of};
use rukh_ir::{Action, Space};
pub(crate) use shadow::Plane;
use shadow::{Global, Shadow, Stamp};
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// So many reads may lie between one and the atomic that it opens.
const REMEMBERED_READS: usize = 16;

/// What the workgroups of a launch share.
pub(crate) struct Common {
    threads: [u32; 3],
    block: [u32; 3],
    timeline: Arc<Timeline>,
    global: Arc<Global>,
    pub writes_host_memory: AtomicBool,
}

impl Common {
    pub fn new(threads: [u32; 3], block: [u32; 3]) -> Self {
        Self {
            threads,
            block,
            timeline: Arc::default(),
            global: Arc::default(),
            writes_host_memory: AtomicBool::new(false),
        }
    }

    /// The global memory that the launch has used in one way, in rising order, with the number of a source for each.
    pub fn stretches(&self, plane: Plane) -> Vec<(Range<u64>, usize)> {
        self.global.stretches(plane)
    }

    fn groups(&self) -> [u64; 3] {
        [0, 1, 2].map(|axis| self.threads[axis].div_ceil(self.block[axis]).into())
    }

    fn number(&self, id: [u32; 3]) -> u64 {
        let [x, y, z] = id.map(u64::from);
        let [width, height, _] = self.groups();
        (z * height + y) * width + x
    }

    /// The id and the size of the workgroup that had this time.
    fn owner(&self, time: u64) -> Option<([u32; 3], [u32; 3])> {
        let number = self.timeline.owner(time)?;
        let [width, height, _] = self.groups();
        let id = [number % width, number / width % height, number / width / height].map(|id| id as u32);
        Some((id, [0, 1, 2].map(|axis| self.block[axis].min(self.threads[axis] - id[axis] * self.block[axis]))))
    }
}

pub(crate) struct Races {
    common: Arc<Common>,
    clock: Clock,
    shadow: Shadow,
    /// For each wave, the sources of its last reads, and the first lane's address in each.
    last_reads: [VecDeque<(usize, u64)>; u32::BITS as usize],
    is_full: bool,
    /// A word of LDS has served as a flag, or two writes of it were let pass because their values were equal.
    pub has_weighed_lds_values: bool,
}

impl Races {
    pub fn new(common: Arc<Common>) -> Self {
        let clock = Clock::new(common.timeline.clone());
        let shadow = Shadow::new(common.global.clone());
        Self { common, clock, shadow, last_reads: Default::default(), is_full: false, has_weighed_lds_values: false }
    }

    pub fn start(&mut self, shared: &Shared, waves: usize) {
        self.clock.start(self.common.number(shared.inputs.group_id), waves);
        self.last_reads.iter_mut().for_each(VecDeque::clear);
        self.shadow.start(shared.lds.len());
    }

    /// `entered` is the phase that a barrier has just let the wave into.
    #[inline]
    pub fn instruction(&mut self, now: &Moment<'_>, entered: Option<u64>) {
        let wave = now.wave.index as usize;
        entered.inspect(|&phase| self.clock.pass_barrier(wave, phase));
        if now.note.waits_for_stores {
            self.clock.complete_stores(wave);
        }
        if now.note.invalidates_cache {
            self.clock.acquire();
        }
    }

    #[inline]
    pub fn access(&mut self, touch: &Touch<'_>, part: Part<'_>, now: &mut Moment<'_>) {
        let Some(number) = now.note.source.filter(|_| part.space != Space::Private) else { return };
        let Some(source) = now.subject.notes().source(number) else { return };
        let role = match (source.role(), part.space) {
            // The second half of a load that goes straight to LDS.
            _ if (source.access.action, touch.access.action) == (Action::Load, Action::Store) => Role::Write,
            (Role::Volatile, Space::Lds) => Role::Read,
            (Role::Volatile, _) => Role::Poll,
            (role, _) => role,
        };
        if part.space == Space::Global && !matches!(role, Role::Read | Role::Opening) {
            self.shadow.lock(part.runs);
            self.look_for_signals(role, part, now.shared);
        }
        if part.space == Space::Global && touch.access.action != Action::Load {
            self.clock.begin_store(now.wave.index as usize, role == Role::Write);
        }
        self.learn_of_opening(touch, part.lanes, role, number, now);
        self.follow(touch, part, role, number, now);
        // Compiled code does not say when a plain load is over.
        if touch.is_compiled && touch.access.action == Action::Load && !source.access.coherent {
            self.unlock();
        }
    }

    /// A poll may wait for another stream, and a lone store or an atomic in the host's memory may be a sign to the
    /// host.
    #[inline]
    fn look_for_signals(&self, role: Role, part: Part<'_>, shared: &mut Shared) {
        let allocation = shared.view.allocation(part.runs[0].start);
        let is_of_host = allocation.is_none_or(|allocation| !allocation.record.is_on_device());
        if is_of_host && !self.common.writes_host_memory.load(Relaxed) {
            self.common.writes_host_memory.store(true, Relaxed);
        }
        if role == Role::Poll || is_of_host && (role != Role::Write || part.lanes.count_ones() == 1) {
            note_unseen_order();
        }
    }

    /// In code that is not optimised, a call lies between a read and the atomic that it opens.
    #[inline]
    fn learn_of_opening(&mut self, touch: &Touch<'_>, lanes: u64, role: Role, source: usize, now: &Moment<'_>) {
        let last_reads = &mut self.last_reads[now.wave.index as usize];
        if role == Role::Read {
            if last_reads.len() == REMEMBERED_READS {
                last_reads.pop_front();
            }
            last_reads.push_back((source, touch.addresses[lanes.trailing_zeros() as usize]));
        } else if crate::kernel::role::is_conditional(touch.access.action) {
            let is_target = |address| lanes_of(lanes).any(|lane| touch.addresses[lane] == address);
            let opening = last_reads.drain(..).rfind(|&(_, address)| is_target(address));
            let read = opening.and_then(|(read, _)| now.subject.notes().source(read));
            read.inspect(|read| read.is_opening.store(true, Relaxed));
        }
    }

    #[inline]
    pub fn unlock(&mut self) {
        self.shadow.unlock();
    }

    fn follow(&mut self, touch: &Touch<'_>, part: Part<'_>, role: Role, source: usize, now: &mut Moment<'_>) {
        let wave = now.wave.index as usize;
        let is_lds = part.space == Space::Lds;
        let Some(stamp) = self.stamp(source, wave) else { return };
        let mut judge = Judge::new(touch, part, stamp, self.clock.view(wave, is_lds), now);
        judge.examine(role, &mut self.shadow);
        self.has_weighed_lds_values |=
            is_lds && (judge.has_met_equal_writes || !matches!(role, Role::Read | Role::Write));
        let news = judge.news;
        let conflict = judge.conflict;
        self.clock.learn(wave, news);
        // An atomic passes on what it has just learnt. It keeps the time of a store that may still be under way, which
        // is then not past for those who learn of the atomic.
        let released = if !is_lds && self.clock.has_open_store(wave) { Some(stamp) } else { self.stamp(source, wave) };
        if let (Role::Update { .. } | Role::Publish, Some(stamp)) = (role, released) {
            Judge::new(touch, part, stamp, self.clock.view(wave, is_lds), now).release(&mut self.shadow);
        }
        conflict.inspect(|conflict| finding::report(conflict, touch, &self.common, now));
    }

    #[inline]
    fn stamp(&mut self, source: usize, wave: usize) -> Option<Stamp> {
        let stamp = Stamp::new(self.clock.time(wave), source, wave).filter(|_| !self.is_full);
        if stamp.is_none() && !self.is_full {
            rukh_report::note("a launch is too large for the race check, which skips the rest of it");
            self.is_full = true;
        }
        stamp
    }
}
