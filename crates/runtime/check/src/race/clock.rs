//! Which accesses of a launch come before which.
//!
//! A vector clock would need an entry for each of a million waves. Here a time is one number, and it only rises along
//! program order, barriers and what a wave learns through a flag or an atomic. A workgroup that learns of a time takes
//! *all* earlier ones as past. That may hide a race, and never makes one up.

use super::shadow::Stamp;
use std::sync::Arc;

/// A workgroup takes so many times at once.
const BLOCK: u64 = 1024;

/// The workgroup of each block of times. Time 0 is before all.
#[derive(Default)]
pub(super) struct Timeline(boxcar::Vec<u64>);

impl Timeline {
    pub fn owner(&self, time: u64) -> Option<u64> {
        self.0.get((time / BLOCK).checked_sub(1)? as usize).copied()
    }
}

#[derive(Clone, Copy, Default)]
struct Wave {
    /// 0 while it is due for a later one.
    time: u64,
    /// What its own workgroup did before this time is past.
    horizon: u64,
    /// It has made a plain store to global memory, and has not waited for it.
    has_open_store: bool,
}

impl Wave {
    fn advance(&mut self, horizon: u64) {
        self.time = 0;
        self.horizon = self.horizon.max(horizon);
    }
}

/// The latest times that an access has learnt of, from its own workgroup and from others.
#[derive(Clone, Copy, Default)]
pub(super) struct News {
    pub own: u64,
    pub others: u64,
}

/// That of one workgroup.
pub(super) struct Clock {
    timeline: Arc<Timeline>,
    group: u64,
    /// The workgroup's first time, and the next that it has not used.
    first: u64,
    next: u64,
    /// What any workgroup did before this time is past.
    horizon: u64,
    /// The horizon when the workgroup last emptied its cache, if it has.
    acquired: Option<u64>,
    /// What it read before this time has left its cache.
    emptied: u64,
    /// The phase that the last barrier began, and when.
    opened: (u64, u64),
    waves: Vec<Wave>,
}

impl Clock {
    pub fn new(timeline: Arc<Timeline>) -> Self {
        Self {
            timeline,
            group: u64::MAX,
            first: 0,
            next: 0,
            horizon: 0,
            acquired: None,
            emptied: 0,
            opened: (0, 0),
            waves: Vec::new(),
        }
    }

    pub fn start(&mut self, group: u64, waves: usize) {
        // One that starts again still owns the times of its first attempt.
        let is_new = std::mem::replace(&mut self.group, group) != group;
        self.take_block();
        if is_new {
            self.first = self.next;
        }
        self.acquired = None;
        self.horizon = 1;
        self.opened = (0, 0);
        self.waves.clear();
        self.waves.resize(waves, Wave { horizon: self.next, ..Wave::default() });
    }

    /// It is later than all times that are in use.
    fn take_block(&mut self) {
        self.next = (self.timeline.0.push(self.group) as u64 + 1) * BLOCK;
    }

    fn tick(&mut self) -> u64 {
        let time = self.next;
        self.next += 1;
        if self.next.is_multiple_of(BLOCK) {
            self.take_block();
        }
        time
    }

    #[inline]
    pub fn time(&mut self, wave: usize) -> u64 {
        if self.waves[wave].time == 0 {
            self.waves[wave].time = self.tick();
        }
        self.waves[wave].time
    }

    /// In machine code, a fence that releases is no more than this wait.
    #[inline]
    pub fn complete_stores(&mut self, wave: usize) {
        self.waves[wave].has_open_store = false;
    }

    /// Any store to global memory may be a flag. What the wave has done so far comes before it, unless an earlier store
    /// may still be under way.
    #[inline]
    pub fn begin_store(&mut self, wave: usize, is_plain: bool) {
        let wave = &mut self.waves[wave];
        if !wave.has_open_store {
            wave.time = 0;
        }
        wave.has_open_store |= is_plain;
    }

    #[inline]
    pub fn has_open_store(&self, wave: usize) -> bool {
        self.waves[wave].has_open_store
    }

    pub fn acquire(&mut self) {
        self.acquired = Some(self.horizon);
        self.emptied = self.next;
    }

    pub fn pass_barrier(&mut self, wave: usize, phase: u64) {
        if phase > self.opened.0 {
            self.opened = (phase, self.tick());
        }
        self.waves[wave].advance(self.opened.1);
    }

    /// Another workgroup's accesses are past only if a fence came between them and its flag.
    pub fn learn(&mut self, wave: usize, news: News) {
        if news.others >= self.next {
            self.take_block();
        }
        let horizon = news.others.max(news.own + 1);
        if horizon > self.waves[wave].horizon || news.others > self.horizon {
            self.horizon = self.horizon.max(news.others);
            self.waves[wave].advance(horizon);
        }
    }

    #[inline]
    pub fn is_own(&self, time: u64) -> bool {
        time / BLOCK == self.next / BLOCK || time >= self.first && self.timeline.owner(time) == Some(self.group)
    }

    /// How the past looks to a wave, in LDS or in global memory.
    #[inline]
    pub fn view(&self, wave: usize, is_lds: bool) -> Past<'_> {
        let own_horizon = self.waves[wave].horizon;
        Past { clock: self, wave, is_lds, own_horizon, horizon: if is_lds { own_horizon } else { self.horizon } }
    }
}

pub(super) struct Past<'c> {
    clock: &'c Clock,
    wave: usize,
    is_lds: bool,
    own_horizon: u64,
    pub horizon: u64,
}

impl Past<'_> {
    /// Whether nothing orders that access before the wave's next.
    #[inline(always)]
    pub fn is_concurrent(&self, stamp: Stamp) -> bool {
        let time = stamp.time();
        time >= self.horizon && (stamp.wave() != self.wave && time >= self.own_horizon || !self.is_own(time))
    }

    /// Whether another workgroup wrote so, and this one has learnt of that and not emptied its cache since.
    #[inline(always)]
    pub fn is_unacquired(&self, write: Stamp) -> bool {
        (self.clock.acquired.unwrap_or(1)..self.clock.horizon).contains(&write.time()) && !self.is_own(write.time())
    }

    /// Whether the workgroup read at that time, and has not emptied its cache since.
    pub fn has_cached(&self, read: u64) -> bool {
        read >= self.clock.emptied && self.is_own(read)
    }

    pub fn has_fenced(&self) -> bool {
        self.clock.acquired.is_some()
    }

    #[inline(always)]
    pub fn is_own(&self, time: u64) -> bool {
        self.is_lds || self.clock.is_own(time)
    }
}
