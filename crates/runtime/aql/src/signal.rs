//! Signals. Each is an `amd_signal_t` in memory that kernels reach, and its handle is its address.

use crate::clock::{from_agent_ticks, timestamp, to_agent_ticks};
use crate::condition_variable::{self, ANY_SIGNAL, ConditionVariable};
use parking_lot::Mutex;
use rukh_memory::{Allocation, PAGE, SharedFile, SharedName};
use rukh_runtime::memory::sharing;
use rukh_runtime::process::SPACE;
use rukh_runtime::require;
use rukh_runtime::{Error, Result};
use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

const MOST_SIGNALS: usize = 1 << 20;
/// The words of a signal.
const WORDS: usize = 8;
const BYTES: u64 = 8 * WORDS as u64;
const KIND: usize = 0;
const VALUE: usize = 1;
/// A kernel that changes a signal interrupts the host only if this points somewhere.
const MAILBOX: usize = 2;
const START_TIME: usize = 4;
const END_TIME: usize = 5;
/// A stale handle does not name a new signal until so many have been destroyed since.
const REUSED_AFTER: usize = 1024;
const USER_SIGNAL: u64 = 1;

/// Only the part in use takes memory. The first slot is the mailbox of all.
static ARENA: OnceLock<Arc<Allocation>> = OnceLock::new();
static SLOTS: Mutex<Slots> =
    Mutex::new(Slots { used: 1, free: VecDeque::new(), shared: BTreeMap::new(), free_pages: Vec::new() });

struct Slots {
    /// How many have ever been taken.
    used: usize,
    free: VecDeque<usize>,
    /// The first slots of the pages that other processes can map, and of those that they could.
    shared: BTreeMap<usize, SharedFile>,
    free_pages: Vec<usize>,
}

fn arena() -> Result<&'static Allocation> {
    if ARENA.get().is_none()
        && let Err(surplus) = ARENA.set(SPACE.allocate_for_runtime(BYTES * MOST_SIGNALS as u64)?)
    {
        SPACE.free(surplus.record.start, |_| true);
    }
    Ok(ARENA.wait())
}

impl Slots {
    fn take(&mut self) -> Option<usize> {
        if self.free.len() > REUSED_AFTER || self.used == MOST_SIGNALS {
            return self.free.pop_front();
        }
        self.used += 1;
        Some(self.used - 1)
    }

    fn take_page(&mut self) -> Option<usize> {
        const IN_PAGE: usize = (PAGE / BYTES) as usize;
        self.free_pages.pop().or_else(|| {
            let first = Some(self.used.next_multiple_of(IN_PAGE)).filter(|&first| first < MOST_SIGNALS)?;
            self.free.extend(self.used..first);
            self.used = first + IN_PAGE;
            Some(first)
        })
    }
}

/// It need not be a signal: every use looks it up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Signal(pub u64);

/// Numbered as in a packet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtLeast,
}

#[derive(Clone, Copy)]
pub struct Condition {
    /// `None` for one that HSA does not have. That always holds, so that nothing waits for it.
    pub comparison: Option<Comparison>,
    pub value: i64,
}

impl Condition {
    pub const IS_ZERO: Self = Self { comparison: Some(Comparison::Equal), value: 0 };

    /// `comparison` is its number in a packet, which HSA's functions use too.
    pub fn decode(comparison: u32, value: i64) -> Self {
        let all = [Comparison::Equal, Comparison::NotEqual, Comparison::Less, Comparison::AtLeast];
        Self { comparison: all.get(comparison as usize).copied(), value }
    }

    pub fn holds_for(self, found: i64) -> bool {
        self.comparison.is_none_or(|comparison| match comparison {
            Comparison::Equal => found == self.value,
            Comparison::NotEqual => found != self.value,
            Comparison::Less => found < self.value,
            Comparison::AtLeast => found >= self.value,
        })
    }
}

impl Signal {
    pub const NONE: Self = Self(0);

    pub fn create(value: i64) -> Result<Self> {
        let arena = arena()?;
        let slot = SLOTS.lock().take().ok_or(Error::OutOfMemory)?;
        let words = &arena.words()[slot * WORDS..];
        words[VALUE].store(value as u64, SeqCst);
        words[MAILBOX].store(arena.record.start + 8, SeqCst);
        words[START_TIME].store(0, SeqCst);
        words[END_TIME].store(0, SeqCst);
        words[KIND].store(USER_SIGNAL, SeqCst);
        Ok(Self(arena.record.start + BYTES * slot as u64))
    }

    /// One that other processes can have too: a new one, or theirs. It has a page to itself. Its mailbox is null,
    /// since an address means nothing to the others, so sleepers learn of changes by polling.
    pub fn create_shared(value: i64, name: Option<SharedName>) -> Result<Self> {
        let create = || SharedFile::create(PAGE).map_err(|error| sharing::refused("a signal", error));
        let shared = name.map_or_else(create, sharing::open)?;
        require(shared.size == PAGE)?;
        let arena = arena()?;
        let mut slots = SLOTS.lock();
        let slot = slots.take_page().ok_or(Error::OutOfMemory)?;
        arena.cover_page(BYTES * slot as u64, Some(&shared)).map_err(|error| sharing::refused("a signal", error))?;
        slots.shared.insert(slot, shared);
        if name.is_none() {
            arena.words()[slot * WORDS + VALUE].store(value as u64, SeqCst);
            arena.words()[slot * WORDS + KIND].store(USER_SIGNAL, SeqCst);
        }
        Ok(Self(arena.record.start + BYTES * slot as u64))
    }

    /// `None` unless it was made to be shared.
    pub fn shared_name(self) -> Option<SharedName> {
        SLOTS.lock().shared.get(&self.find()?.0).map(SharedFile::name)
    }

    /// Tells whether it was a signal.
    pub fn destroy(self) -> bool {
        let (Some((slot, words)), Some(arena)) = (self.find(), ARENA.get()) else { return false };
        let mut slots = SLOTS.lock();
        if slots.shared.remove(&slot).is_some() {
            slots.free_pages.extend(arena.cover_page(BYTES * slot as u64, None).map(|()| slot));
        } else if words[KIND].swap(0, SeqCst) != 0 {
            slots.free.push_back(slot);
        }
        drop(slots);
        self.notify();
        true
    }

    fn find(self) -> Option<(usize, &'static [AtomicU64])> {
        let arena = ARENA.get()?;
        let offset = self.0.checked_sub(arena.record.start).filter(|&offset| offset > 0 && offset % BYTES == 0)?;
        let slot = (offset / BYTES) as usize;
        let words = arena.words().get(slot * WORDS..)?.get(..WORDS)?;
        (words[KIND].load(SeqCst) != 0).then_some((slot, words))
    }

    pub fn exists(self) -> bool {
        self.find().is_some()
    }

    /// `None` if it is not a signal.
    pub fn cell(self) -> Option<&'static AtomicU64> {
        self.find().map(|(_, words)| &words[VALUE])
    }

    pub fn value(self) -> Option<i64> {
        self.cell().map(|cell| cell.load(SeqCst) as i64)
    }

    /// Nothing waits for what is not a signal.
    pub fn meets(self, condition: Condition) -> bool {
        self.value().is_none_or(|value| condition.holds_for(value))
    }

    pub(crate) fn sleepers(self) -> &'static ConditionVariable {
        condition_variable::for_signal((self.0 / BYTES) as usize)
    }

    fn notify(self) {
        self.sleepers().notify();
        ANY_SIGNAL.notify();
    }

    /// Wakes those who wait for it, and gives what `change` gave: the old value.
    pub fn update(self, change: impl FnOnce(&AtomicU64) -> u64) -> i64 {
        let old = self.cell().map_or(0, change);
        self.notify();
        old as i64
    }

    /// Gives the last value that it saw, which after a timeout does not meet the condition.
    pub fn wait(self, condition: Condition, timeout: Option<Duration>) -> Option<i64> {
        let seen = Cell::new(None);
        self.sleepers().wait(timeout, || {
            seen.set(self.value());
            seen.get().is_none_or(|seen| condition.holds_for(seen))
        });
        seen.get()
    }

    /// Marks the end of some work that began at the timestamp `start`.
    pub fn complete(self, start: u64) {
        if let Some((_, words)) = self.find() {
            words[START_TIME].store(to_agent_ticks(start), SeqCst);
            words[END_TIME].store(to_agent_ticks(timestamp()), SeqCst);
            self.update(|cell| cell.fetch_sub(1, SeqCst));
        }
    }

    /// The timestamps of the start and the end of the last work that it marked.
    pub fn times(self) -> Option<[u64; 2]> {
        let (_, words) = self.find()?;
        Some([START_TIME, END_TIME].map(|time| from_agent_ticks(words[time].load(SeqCst))))
    }
}

/// Gives the place of the first that met its condition, and its value. What is not a signal is passed over.
pub fn wait_for_any(all: &[(Signal, Condition)], timeout: Option<Duration>) -> Option<(usize, i64)> {
    let found = Cell::new(None);
    ANY_SIGNAL.wait(timeout, || {
        let mut values = all.iter().enumerate().filter_map(|(at, (signal, _))| Some((at, signal.value()?))).peekable();
        let is_hopeless = values.peek().is_none();
        found.set(values.find(|&(at, value)| all[at].1.holds_for(value)));
        is_hopeless || found.get().is_some()
    });
    found.get()
}

/// Each need meet its condition only once. Gives the values with which they did, and 0 for what is not a signal.
pub fn wait_for_all(all: &[(Signal, Condition)], timeout: Option<Duration>) -> Option<Vec<i64>> {
    let met = vec![Cell::new(None); all.len()];
    ANY_SIGNAL.wait(timeout, || {
        for ((signal, condition), met) in all.iter().zip(&met).filter(|(_, met)| met.get().is_none()) {
            met.set(signal.value().map_or(Some(0), |value| condition.holds_for(value).then_some(value)));
        }
        met.iter().all(|met| met.get().is_some())
    });
    met.into_iter().map(Cell::into_inner).collect()
}

pub fn destroy_all() {
    let used = SLOTS.lock().used;
    if let Some(arena) = ARENA.get() {
        (1..used).for_each(|slot| _ = Signal(arena.record.start + BYTES * slot as u64).destroy());
    }
}
