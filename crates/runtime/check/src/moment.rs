//! The instruction that a check is looking at, and how the check reports it.

use crate::Subject;
use crate::kernel::note::Note;
use crate::kernel::subject::thread_id;
use rukh_exec::{Shared, Touch, WaveState, lanes_of, locate};
use rukh_ir::{Action, Space};
use rukh_report::{Finding, FindingKind, Site};
use rustc_hash::FxHashMap;

pub(crate) struct Moment<'a> {
    pub subject: &'a Subject,
    pub pc: u32,
    pub note: &'a Note,
    pub wave: &'a WaveState,
    pub shared: &'a mut Shared,
    pub repeats: &'a mut Repeats,
}

/// How often each finding has come again since it was reported. Counting here spares the lock.
pub(crate) type Repeats = FxHashMap<(FindingKind, u32), u64>;

impl Moment<'_> {
    #[inline]
    pub fn active(&self) -> u64 {
        self.wave.active(&self.shared.header)
    }

    /// The lane of an access that is to blame. A scalar one acts for the first that is active.
    #[inline]
    pub fn lane(&self, lane: usize) -> usize {
        if self.note.is_scalar { self.active().trailing_zeros() as usize % 64 } else { lane }
    }

    /// The number in its workgroup.
    pub fn thread(&self, lane: usize) -> u32 {
        self.wave.index * self.shared.header.lanes + lane as u32
    }

    pub fn site(&self, lane: usize) -> Site {
        self.site_of(self.pc, &self.wave.calls, self.thread(lane))
    }

    /// That of any thread of this workgroup.
    pub fn site_of(&self, pc: u32, calls: &[u32], thread: u32) -> Site {
        let inputs = &self.shared.inputs;
        let workgroup = Some(inputs.group_id);
        let thread = Some(thread_id(thread, inputs.group_size));
        Site { workgroup, thread, ..self.subject.site(pc, calls) }
    }

    /// Counts a finding once more, if it has been reported.
    pub fn repeats(&mut self, kind: FindingKind, pc: u32) -> bool {
        self.repeats.get_mut(&(kind, pc)).map(|count| *count += 1).is_some()
    }

    /// Blames the instruction at `pc`.
    #[cold]
    pub fn report(&mut self, kind: FindingKind, pc: u32, explain: impl FnOnce(&Self) -> Finding) {
        if !self.repeats(kind, pc) {
            self.subject.count(kind, pc, 1, || explain(self));
            self.repeats.insert((kind, pc), 0);
        }
    }
}

/// The memories that an access really goes to, each with its lanes.
#[inline]
pub(crate) fn by_space(touch: &Touch<'_>) -> impl Iterator<Item = (Space, u64)> {
    let space_of = |lane: usize| locate(touch.access.space, touch.addresses[lane]).0;
    let mut rest = touch.mask;
    std::iter::from_fn(move || {
        let space = space_of(lanes_of(rest).next()?);
        let lanes = match touch.access.space {
            Space::Flat => lanes_of(rest).filter(|&lane| space_of(lane) == space).fold(0, |all, lane| all | 1 << lane),
            _ => rest,
        };
        rest &= !lanes;
        Some((space, lanes))
    })
}

/// Neighbouring lanes of an access whose bytes follow each other without a gap. Of neighbours that load from one
/// address, only the first counts.
#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub first_lane: usize,
    pub lanes: u64,
    /// Without an aperture.
    pub start: u64,
    pub end: u64,
}

/// The lanes of an access that go to one memory.
#[derive(Clone, Copy)]
pub(crate) struct Part<'a> {
    pub space: Space,
    pub lanes: u64,
    pub runs: &'a [Run],
}

impl<'a> Part<'a> {
    /// `runs` is room for the list.
    #[inline]
    pub fn new(touch: &Touch<'_>, space: Space, lanes: u64, runs: &'a mut Vec<Run>) -> Self {
        let bits = address_bits(space);
        let bytes = touch.access.bytes();
        let is_load = touch.access.action == Action::Load;
        runs.clear();
        let mut rest = lanes;
        while rest != 0 {
            let first_lane = rest.trailing_zeros() as usize;
            let active = &touch.addresses[first_lane..][..(rest >> first_lane).trailing_ones() as usize];
            let first = active[0];
            let is_repeated = is_load && active.get(1) == Some(&first);
            let step = if is_repeated { 0 } else { bytes };
            let count = count_in_step(active, step);
            rest &= !(u64::MAX >> (64 - count) << first_lane);
            let counted = if is_repeated { 1 } else { count as u64 };
            let start = first & bits;
            let lanes = u64::MAX >> (64 - counted) << first_lane;
            runs.push(Run { first_lane, lanes, start, end: start.saturating_add(counted * bytes) });
        }
        Self { space, lanes, runs }
    }
}

/// How many addresses, from the first on, are `step` apart.
#[inline(always)]
fn count_in_step(addresses: &[u64], step: u64) -> usize {
    /// So many steps cover a row of 16 lanes.
    const PIECE: usize = 15;
    let is_in_step = |pair: &[u64]| pair[1].wrapping_sub(pair[0]) == step;
    // Without a branch for each lane, this becomes vector code.
    let are_all_in_step = |piece: &[u64]| {
        let misses = piece.iter().zip(&piece[1..]).map(|(before, after)| after.wrapping_sub(*before) ^ step);
        misses.fold(0, |all, miss| all | miss) == 0
    };
    let mut count = 1;
    if addresses.get(..2).is_some_and(is_in_step) {
        while addresses.get(count - 1..count + PIECE).is_some_and(are_all_in_step) {
            count += PIECE;
        }
    }
    count + addresses[count - 1..].windows(2).take_while(|pair| is_in_step(pair)).count()
}

/// What is left of an address in a memory once its aperture is taken off.
#[inline]
pub(crate) fn address_bits(space: Space) -> u64 {
    if space == Space::Global { u64::MAX } else { u32::MAX.into() }
}
