//! Signals. Each is an `amd_signal_t` in memory that kernels reach, and its handle is its address.

use super::status::Code;
use super::system::{from_agent_ticks, timestamp, to_agent_ticks};
use crate::startup::SPACE;
use parking_lot::Mutex;
use rukh_device::spin_until;
use rukh_memory::Allocation;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, OnceLock, PoisonError};
use std::time::{Duration, Instant};

const MOST_SIGNALS: usize = 1 << 20;
/// The words of a signal.
const WORDS: usize = 8;
const KIND: usize = 0;
const VALUE: usize = 1;
/// A kernel that changes a signal interrupts the host only if this points somewhere.
const MAILBOX: usize = 2;
const START_TIME: usize = 4;
const END_TIME: usize = 5;
/// Kernels and programs may write a value directly, so a sleeper looks again: soon at first, and then less often.
const NAPS: (Duration, Duration) = (Duration::from_micros(200), Duration::from_millis(20));
/// A stale handle does not name a new signal until so many have been destroyed since.
const REUSED_AFTER: usize = 1024;

/// Only the part in use takes memory. The first signal's place is the mailbox of all.
static ARENA: OnceLock<Arc<Allocation>> = OnceLock::new();
/// How many places have been used, and those that are free again.
static PLACES: Mutex<(usize, VecDeque<usize>)> = Mutex::new((1, VecDeque::new()));
/// Signals share these. The first is for those who wait on several.
static BELLS: [Bell; 64] = [const { Bell::new() }; 64];

pub struct Bell {
    lock: std::sync::Mutex<()>,
    variable: Condvar,
    sleepers: AtomicUsize,
}

impl Bell {
    const fn new() -> Self {
        Self { lock: std::sync::Mutex::new(()), variable: Condvar::new(), sleepers: AtomicUsize::new(0) }
    }

    /// The one that rings for every signal.
    pub fn common() -> &'static Self {
        &BELLS[0]
    }

    pub fn ring_all() {
        BELLS.iter().for_each(Self::ring);
    }

    pub fn ring(&self) {
        if self.sleepers.load(SeqCst) > 0 {
            drop(self.lock.lock());
            self.variable.notify_all();
        }
    }

    /// Tells whether the condition came true in time. It may not touch a bell.
    pub fn wait(&self, most: Option<Duration>, holds: impl Fn() -> bool) -> bool {
        let (start, mut nap) = (Instant::now(), NAPS.0);
        if holds() || most != Some(Duration::ZERO) && spin_until(&holds) {
            return true;
        }
        let left = || most.map_or(Duration::MAX, |most| most.saturating_sub(start.elapsed()));
        self.sleepers.fetch_add(1, SeqCst);
        let mut lock = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
        let came_true = loop {
            match (holds(), left()) {
                (false, left) if !left.is_zero() => {
                    lock = self.variable.wait_timeout(lock, nap.min(left)).unwrap_or_else(PoisonError::into_inner).0;
                    nap = NAPS.1.min(2 * nap);
                }
                (came_true, _) => break came_true,
            }
        };
        self.sleepers.fetch_sub(1, SeqCst);
        came_true
    }
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Signal(pub u64);

shown_as!(Signal: |it| format!("{:#x}", it.0));

/// `hsa_signal_condition_t`, with the value that it compares with.
#[derive(Clone, Copy)]
pub struct Condition(pub u32, pub i64);

impl Condition {
    pub const IS_ZERO: Self = Self(0, 0);

    /// One that HSA does not have always holds, so that nothing waits for it.
    pub fn holds_for(self, value: i64) -> bool {
        [value == self.1, value != self.1, value < self.1, value >= self.1]
            .get(self.0 as usize)
            .copied()
            .unwrap_or(true)
    }
}

impl Signal {
    pub const NONE: Self = Self(0);

    pub fn create(value: i64) -> Result<Self, Code> {
        const USER_SIGNAL: u64 = 1;
        let (used, free) = &mut *PLACES.lock();
        let arena = match ARENA.get() {
            Some(arena) => arena,
            None => {
                let arena = SPACE.allocate_for_runtime(8 * (WORDS * MOST_SIGNALS) as u64)?;
                ARENA.get_or_init(|| arena)
            }
        };
        let reused = (free.len() > REUSED_AFTER || *used == MOST_SIGNALS).then(|| free.pop_front()).flatten();
        let place = reused
            .or_else(|| (*used < MOST_SIGNALS).then(|| std::mem::replace(used, *used + 1)))
            .ok_or(Code::OUT_OF_RESOURCES)?;
        let fields = [
            (VALUE, value as u64),
            (MAILBOX, arena.record.start + 8),
            (START_TIME, 0),
            (END_TIME, 0),
            (KIND, USER_SIGNAL),
        ];
        fields.into_iter().for_each(|(field, value)| arena.words()[place * WORDS + field].store(value, SeqCst));
        Ok(Self(arena.record.start + 8 * (place * WORDS) as u64))
    }

    pub fn destroy(self) -> Result<(), Code> {
        let (place, words) = self.find().ok_or(Code::INVALID_SIGNAL)?;
        if words[KIND].swap(0, SeqCst) != 0 {
            PLACES.lock().1.push_back(place);
        }
        self.ring();
        Ok(())
    }

    fn find(self) -> Option<(usize, &'static [AtomicU64])> {
        let arena = ARENA.get()?;
        let offset =
            self.0.checked_sub(arena.record.start).filter(|&offset| offset > 0 && offset % (8 * WORDS as u64) == 0)?;
        let words = arena.words().get(offset as usize / 8..)?.get(..WORDS)?;
        (words[KIND].load(SeqCst) != 0).then_some((offset as usize / 8 / WORDS, words))
    }

    pub fn check(self) -> Result<Self, Code> {
        self.find().map(|_| self).ok_or(Code::INVALID_SIGNAL)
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

    pub fn bell(self) -> &'static Bell {
        &BELLS[1 + (self.0 as usize / 8 / WORDS) % (BELLS.len() - 1)]
    }

    fn ring(self) {
        self.bell().ring();
        Bell::common().ring();
    }

    /// Gives the old value.
    pub fn update(self, change: impl FnOnce(&AtomicU64) -> u64) -> i64 {
        let old = self.cell().map_or(0, change);
        self.ring();
        old as i64
    }

    /// Marks the end of some work that began at `start`.
    pub fn complete(self, start: u64) {
        if let Some((_, words)) = self.find() {
            words[START_TIME].store(to_agent_ticks(start), SeqCst);
            words[END_TIME].store(to_agent_ticks(timestamp()), SeqCst);
            self.update(|cell| cell.fetch_sub(1, SeqCst));
        }
    }

    pub fn times(self) -> Result<[u64; 2], Code> {
        self.find()
            .map(|(_, words)| [START_TIME, END_TIME].map(|time| from_agent_ticks(words[time].load(SeqCst))))
            .ok_or(Code::INVALID_SIGNAL)
    }
}

pub fn destroy_all() {
    let used = PLACES.lock().0;
    ARENA.get().inspect(|arena| {
        (1..used).for_each(|place| _ = Signal(arena.record.start + 8 * (place * WORDS) as u64).destroy())
    });
}
