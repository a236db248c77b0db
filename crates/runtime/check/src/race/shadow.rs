//! What is remembered of each word that a launch has touched.

use crate::moment::Run;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

const WORDS: usize = 256;
const SHARDS: usize = 16;
/// An observer starts its own table of pages afresh when that has so many.
const MOST_KNOWN_PAGES: usize = 1 << 14;

/// One access to a word. From the lowest bits up: its bytes, the lane, the wave, the instruction and the time.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Stamp(u64);

impl Stamp {
    const LANE: u32 = 4;
    const WAVE: u32 = 10;
    const SOURCE: u32 = 15;
    const TIME: u32 = 29;

    /// Without a lane and bytes. `None` if a number is too large.
    pub fn new(time: u64, source: usize, wave: usize) -> Option<Self> {
        (time < 1 << (64 - Self::TIME) && source < 1 << (Self::TIME - Self::SOURCE))
            .then_some(Self(time << Self::TIME | (source as u64) << Self::SOURCE | (wave as u64) << Self::WAVE))
    }

    /// Neighbouring lanes of one access that follow each other within the word share a stamp.
    #[inline(always)]
    pub fn after(self, old: Self, lane: usize, bytes: u8) -> Self {
        let continues = bytes != 15
            && old.0 >> Self::WAVE == self.0 >> Self::WAVE
            && bytes.trailing_zeros() == 8 - old.bytes().leading_zeros()
            && old.lane() + (old.bytes().count_ones() / bytes.count_ones()) as usize == lane;
        Self(if continues { old.0 } else { self.0 | (lane as u64) << Self::LANE } | u64::from(bytes))
    }

    #[inline(always)]
    pub fn bytes(self) -> u8 {
        self.0 as u8 & 15
    }

    #[inline(always)]
    fn lane(self) -> usize {
        (self.0 >> Self::LANE) as usize % 64
    }

    /// The lane that touched one of these bytes, where each lane touched so many.
    pub fn lane_of(self, bytes: u8, each: u64) -> usize {
        let before = (self.bytes() & bytes).trailing_zeros() - self.bytes().trailing_zeros();
        self.lane() + before as usize / each as usize
    }

    #[inline(always)]
    pub fn wave(self) -> usize {
        (self.0 >> Self::WAVE) as usize % 32
    }

    pub fn source(self) -> usize {
        (self.0 % (1 << Self::TIME)) as usize >> Self::SOURCE
    }

    #[inline(always)]
    pub fn time(self) -> u64 {
        self.0 >> Self::TIME
    }
}

/// How a word has served to synchronise.
#[derive(Clone, Copy)]
pub(super) struct Signal {
    /// The latest at which an atomic changed it.
    pub time: u64,
    /// More than one workgroup has.
    pub is_common: bool,
    /// A wave has looked at it for a change, so plain stores to it stand for atomic ones.
    pub is_flag: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Plane {
    Write,
    Read,
    Atomic,
}

type Cells = OnceLock<Box<[AtomicU64; WORDS]>>;

fn new_cells() -> Box<[AtomicU64; WORDS]> {
    Box::new([const { AtomicU64::new(0) }; WORDS])
}

/// Each plane takes memory only once it is used.
#[derive(Default)]
pub(super) struct Page {
    stamps: [Cells; 3],
    signals: Cells,
}

/// The record of one word.
#[derive(Clone, Copy)]
pub(super) struct Word<'p> {
    page: &'p Page,
    at: usize,
}

impl Word<'_> {
    #[inline(always)]
    fn load(self, cells: &Cells) -> u64 {
        cells.get().map_or(0, |cells| cells[self.at].load(Ordering::Relaxed))
    }

    #[inline(always)]
    fn store(self, cells: &Cells, bits: u64) {
        cells.get_or_init(new_cells)[self.at].store(bits, Ordering::Relaxed);
    }

    #[inline(always)]
    pub fn get(self, plane: Plane) -> Stamp {
        Stamp(self.load(&self.page.stamps[plane as usize]))
    }

    #[inline(always)]
    pub fn set(self, plane: Plane, stamp: Stamp) {
        self.store(&self.page.stamps[plane as usize], stamp.0);
    }

    #[inline(always)]
    pub fn signal(self) -> Signal {
        let bits = self.load(&self.page.signals);
        Signal { time: bits >> 2, is_common: bits & 2 != 0, is_flag: bits & 1 != 0 }
    }

    #[inline(always)]
    pub fn set_signal(self, Signal { time, is_common, is_flag }: Signal) {
        self.store(&self.page.signals, time << 2 | u64::from(is_common) << 1 | u64::from(is_flag));
    }
}

/// The records of adjacent words. Most of those were made by one access, so a question is asked once for each access.
pub(super) struct Row<'p> {
    page: &'p Page,
    words: Range<usize>,
}

impl Row<'_> {
    #[inline(always)]
    fn cells<'c>(&self, plane: &'c Cells) -> &'c [AtomicU64] {
        plane.get().map_or(&[], |cells| &cells[self.words.clone()])
    }

    /// `holds` must be false for a word that has no stamp.
    #[inline(always)]
    pub fn has_any(&self, plane: Plane, holds: impl Fn(Stamp) -> bool) -> bool {
        let cells = self.cells(&self.page.stamps[plane as usize]);
        let stamps = || cells.iter().map(|cell| cell.load(Ordering::Relaxed));
        let mut cleared = 0;
        let is_new = |bits: &u64| std::mem::replace(&mut cleared, bits >> Stamp::WAVE) != bits >> Stamp::WAVE;
        stamps().fold(0, |all, bits| all | bits) != 0 && stamps().filter(is_new).any(|bits| holds(Stamp(bits)))
    }

    #[inline(always)]
    pub fn has_flag(&self) -> bool {
        self.cells(&self.page.signals).iter().any(|cell| cell.load(Ordering::Relaxed) & 1 != 0)
    }

    /// `first` is the stamp of the first lane, and the others follow it. A word keeps an old read that `stays`.
    #[inline(always)]
    pub fn record(&self, plane: Plane, first: Stamp, words_per_lane: usize, stays: impl Fn(Stamp) -> bool) {
        let cells = &self.page.stamps[plane as usize].get_or_init(new_cells)[self.words.clone()];
        if plane == Plane::Write && words_per_lane == 1 {
            let stamps = (0..).map(|lane| first.0 + (lane << Stamp::LANE));
            return cells.iter().zip(stamps).for_each(|(cell, stamp)| cell.store(stamp, Ordering::Relaxed));
        }
        let mut asked = 0;
        let mut is_kept = false;
        let mut stamp = first.0;
        let mut words_left = words_per_lane;
        for cell in cells {
            let old = cell.load(Ordering::Relaxed);
            if old >> Stamp::WAVE != asked {
                asked = old >> Stamp::WAVE;
                is_kept = stays(Stamp(old));
            }
            if !is_kept {
                cell.store(stamp, Ordering::Relaxed);
            }
            words_left -= 1;
            if words_left == 0 {
                words_left = words_per_lane;
                stamp += 1 << Stamp::LANE;
            }
        }
    }
}

/// The pages of global memory, for all of a launch's workgroups.
#[derive(Default)]
pub(super) struct Global {
    shards: [Mutex<FxHashMap<u64, Arc<Page>>>; SHARDS],
    /// Each bit locks the pages whose numbers end alike.
    locks: AtomicU64,
}

impl Global {
    /// Only whole words count, since another stream may use the rest of one.
    pub fn stretches(&self, plane: Plane) -> Vec<(Range<u64>, usize)> {
        let mut pages: Vec<_> = self.shards.iter().flat_map(|shard| shard.lock().clone()).collect();
        pages.sort_unstable_by_key(|(number, _)| *number);
        let mut stretches: Vec<(Range<u64>, usize)> = Vec::new();
        for (number, page) in &pages {
            let cells = page.stamps[plane as usize].get().into_iter().flat_map(|cells| cells.iter());
            for (cell, address) in cells.zip((4 * WORDS as u64 * number..).step_by(4)) {
                let stamp = Stamp(cell.load(Ordering::Relaxed));
                match stretches.last_mut() {
                    _ if stamp.bytes() != 15 => {}
                    Some((last, source)) if (last.end, *source) == (address, stamp.source()) => last.end += 4,
                    _ => stretches.push((address..address + 4, stamp.source())),
                }
            }
        }
        stretches
    }
}

/// The pages as one observer reaches them.
pub(super) struct Shadow {
    global: Arc<Global>,
    lds: Vec<Page>,
    known: FxHashMap<u64, usize>,
    held: Vec<Arc<Page>>,
    /// The number of the last page, and its place among those held.
    last: (u64, usize),
    locked: u64,
}

impl Shadow {
    pub fn new(global: Arc<Global>) -> Self {
        Self {
            global,
            lds: Default::default(),
            known: Default::default(),
            held: Default::default(),
            last: (u64::MAX, 0),
            locked: 0,
        }
    }

    /// The stamps that the last workgroup left in LDS may stay, since their times are past.
    pub fn start(&mut self, lds_bytes: usize) {
        self.lds.resize_with(lds_bytes.div_ceil(4 * WORDS), Page::default);
        self.lds.iter_mut().for_each(|page| drop(page.signals.take()));
    }

    /// By the address divided by 4. `None` past the end of LDS.
    #[inline(always)]
    pub fn word(&mut self, is_lds: bool, word: u64) -> Option<Word<'_>> {
        let number = word / WORDS as u64;
        let at = word as usize % WORDS;
        if is_lds {
            return Some(Word { page: self.lds.get(number as usize)?, at });
        }
        if number != self.last.0 {
            self.last = (number, self.known.get(&number).copied().unwrap_or_else(|| self.fetch(number)));
        }
        Some(Word { page: &self.held[self.last.1], at })
    }

    /// `None` unless the bytes are whole words of one page.
    #[inline(always)]
    pub fn row(&mut self, is_lds: bool, bytes: Range<u64>) -> Option<Row<'_>> {
        let Word { page, at } = self.word(is_lds, bytes.start / 4)?;
        let end = at + ((bytes.end - bytes.start) / 4) as usize;
        ((bytes.start | bytes.end).is_multiple_of(4) && end <= WORDS).then_some(Row { page, words: at..end })
    }

    #[inline(never)]
    fn fetch(&mut self, number: u64) -> usize {
        if self.held.len() == MOST_KNOWN_PAGES {
            self.held.clear();
            self.known.clear();
        }
        self.held.push(self.global.shards[number as usize % SHARDS].lock().entry(number).or_default().clone());
        self.known.insert(number, self.held.len() - 1);
        self.held.len() - 1
    }

    /// Until [`Self::unlock`], no other thread writes or polls these addresses, so memory and its record agree.
    pub fn lock(&mut self, runs: &[Run]) {
        let lock_of = |address: u64| 1 << (address / (4 * WORDS as u64) % 64);
        let wanted = runs.iter().fold(0, |all, run| all | lock_of(run.start) | lock_of(run.end - 1));
        let take = |held: u64| (held & wanted == 0).then_some(held | wanted);
        while self.global.locks.fetch_update(Ordering::Acquire, Ordering::Relaxed, take).is_err() {
            std::thread::yield_now();
        }
        self.locked = wanted;
    }

    #[inline]
    pub fn unlock(&mut self) {
        if self.locked != 0 {
            self.global.locks.fetch_and(!std::mem::take(&mut self.locked), Ordering::Release);
        }
    }
}

impl Drop for Shadow {
    fn drop(&mut self) {
        self.unlock();
    }
}
