//! Holds one access against the record of each word that it touches, and adds it there.

use super::clock::{News, Past};
use super::shadow::{Plane, Shadow, Signal, Stamp, Word};
use crate::kernel::role::Role;
use crate::moment::{Moment, Part, Run, address_bits};
use crate::streams::note_unseen_order;
use rukh_exec::{Touch, lanes_of};
use rukh_ir::{Action, Atomic, Op, Space};

/// What a lane touches of one word.
#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub lane: usize,
    /// That of the word.
    pub address: u64,
    /// A bit for each.
    pub bytes: u8,
}

#[derive(Clone, Copy)]
pub(super) struct Conflict {
    pub space: Space,
    pub piece: Piece,
    pub earlier: Stamp,
    pub plane: Plane,
    /// The two are in order, but the cache may hide the earlier.
    pub lacks_acquire: bool,
}

pub(super) struct Judge<'a, 'm> {
    touch: &'a Touch<'a>,
    space: Space,
    runs: &'a [Run],
    stamp: Stamp,
    past: Past<'a>,
    now: &'a mut Moment<'m>,
    pub news: News,
    pub has_met_equal_writes: bool,
    /// The first.
    pub conflict: Option<Conflict>,
}

impl<'a, 'm> Judge<'a, 'm> {
    #[inline]
    pub fn new(touch: &'a Touch<'a>, part: Part<'a>, stamp: Stamp, past: Past<'a>, now: &'a mut Moment<'m>) -> Self {
        Self {
            touch,
            space: part.space,
            runs: part.runs,
            stamp,
            past,
            now,
            news: News::default(),
            has_met_equal_writes: false,
            conflict: None,
        }
    }

    pub fn examine(&mut self, role: Role, shadow: &mut Shadow) {
        match role {
            Role::Read => self.each_run(shadow, Plane::Read, |judge, word, piece| {
                judge.check(word, piece, Plane::Atomic);
                judge.check_acquired(word, piece);
                judge.read(word, piece);
            }),
            Role::Opening => self.each_piece(shadow, |judge, word, piece| {
                judge.read(word, piece);
                judge.acquire(word);
            }),
            Role::Poll | Role::Volatile => self.each_piece(shadow, |judge, word, _| {
                word.set_signal(Signal { is_flag: true, ..word.signal() });
                judge.acquire(word);
            }),
            Role::Write => self.each_run(shadow, Plane::Write, Self::write),
            Role::Publish => self.each_piece(shadow, Self::check_atomic),
            Role::Update { returns } => {
                self.each_piece(shadow, |judge, word, piece| judge.update(word, piece, returns))
            }
        }
    }

    /// Records an atomic, once it has been examined.
    pub fn release(&mut self, shadow: &mut Shadow) {
        self.each_piece(shadow, |judge, word, piece| {
            if !judge.is_futile(word, piece) {
                judge.record_atomic(word, piece);
            }
        });
    }

    /// For a plain read or write, which `plane` records. Only runs that may conflict go to `visit`.
    #[inline(always)]
    fn each_run(&mut self, shadow: &mut Shadow, plane: Plane, mut visit: impl FnMut(&mut Self, Word<'_>, Piece)) {
        for run in self.runs {
            if !self.record_if_clear(shadow, run, plane) {
                self.each_piece_of(shadow, run, &mut visit);
            }
        }
    }

    /// Records a run of whole words at once, if all that they remember is in the wave's past.
    #[inline(always)]
    fn record_if_clear(&self, shadow: &mut Shadow, run: &Run, plane: Plane) -> bool {
        let bytes = self.touch.access.bytes();
        let words_per_lane = bytes / 4;
        let Some(row) = shadow.row(self.space == Space::Lds, run.start..run.end) else { return false };
        let is_concurrent = |stamp| self.past.is_concurrent(stamp);
        let is_clear = bytes.is_multiple_of(4)
            && !row.has_any(Plane::Atomic, is_concurrent)
            && !row.has_any(Plane::Write, |stamp| is_concurrent(stamp) || self.past.is_unacquired(stamp))
            && (plane == Plane::Read || !row.has_flag() && !row.has_any(Plane::Read, is_concurrent));
        if is_clear {
            let first = self.stamp.after(Stamp::default(), self.now.lane(run.first_lane), 15);
            row.record(plane, first, words_per_lane as usize, |old| plane == Plane::Read && is_concurrent(old));
        }
        is_clear
    }

    #[inline(always)]
    fn each_piece(&mut self, shadow: &mut Shadow, mut visit: impl FnMut(&mut Self, Word<'_>, Piece)) {
        for run in self.runs {
            self.each_piece_of(shadow, run, &mut visit);
        }
    }

    #[inline(always)]
    fn each_piece_of(&mut self, shadow: &mut Shadow, run: &Run, visit: &mut impl FnMut(&mut Self, Word<'_>, Piece)) {
        let length = self.touch.access.bytes();
        let bits = address_bits(self.space);
        let is_lds = self.space == Space::Lds;
        for lane in lanes_of(run.lanes) {
            let start = self.touch.addresses[lane] & bits;
            let mut word = start / 4;
            let mut left = (u64::MAX >> (64 - length.min(64))) as u128;
            left <<= start % 4;
            while left != 0 {
                if let Some(record) = shadow.word(is_lds, word) {
                    visit(self, record, Piece { lane, address: 4 * word, bytes: left as u8 & 15 });
                }
                word += 1;
                left >>= 4;
            }
        }
    }

    #[inline(always)]
    fn clashes(&self, earlier: Stamp, piece: Piece) -> bool {
        self.past.is_concurrent(earlier) && earlier.bytes() & piece.bytes != 0
    }

    #[inline(always)]
    fn check(&mut self, word: Word<'_>, piece: Piece, plane: Plane) {
        let earlier = word.get(plane);
        if self.clashes(earlier, piece) {
            self.suspect(word, Conflict { space: self.space, piece, earlier, plane, lacks_acquire: false });
        }
    }

    /// A cache holds only what has been read through it. Much code relies on that, and has a fence only on the writer's
    /// side. So a workgroup that has passed any fence is trusted, unless it has since read the word's old value.
    #[inline(always)]
    fn check_acquired(&mut self, word: Word<'_>, piece: Piece) {
        let earlier = word.get(Plane::Write);
        if self.past.is_unacquired(earlier) && earlier.bytes() & piece.bytes != 0 && !self.now.note.is_scalar {
            let read = word.get(Plane::Read).time();
            if !self.past.has_fenced() || read < earlier.time() && self.past.has_cached(read) {
                let plane = Plane::Write;
                self.suspect(word, Conflict { space: self.space, piece, earlier, plane, lacks_acquire: true });
            }
        }
    }

    #[cold]
    fn suspect(&mut self, word: Word<'_>, conflict: Conflict) {
        let is_harmless = match conflict.plane {
            Plane::Write => word.signal().is_flag,
            Plane::Read => false,
            // It is the very atomic that the workgroup has learnt of.
            Plane::Atomic => self.space == Space::Global && conflict.earlier.time() == self.past.horizon,
        };
        if !is_harmless {
            self.conflict.get_or_insert(conflict);
        }
    }

    #[inline(always)]
    fn put(&self, word: Word<'_>, piece: Piece, plane: Plane, old: Stamp) {
        word.set(plane, self.stamp.after(old, self.now.lane(piece.lane), piece.bytes));
    }

    /// Of reads or atomics that nothing orders, the earlier stays: it also races with what this wave does next.
    #[inline(always)]
    fn witness(&self, word: Word<'_>, piece: Piece, plane: Plane) {
        let old = word.get(plane);
        if !self.past.is_concurrent(old) {
            self.put(word, piece, plane, old);
        }
    }

    #[inline(always)]
    fn read(&mut self, word: Word<'_>, piece: Piece) {
        self.check(word, piece, Plane::Write);
        self.witness(word, piece, Plane::Read);
    }

    #[inline(always)]
    fn write(&mut self, word: Word<'_>, piece: Piece) {
        if word.signal().is_flag {
            self.check_atomic(word, piece);
            return self.record_atomic(word, piece);
        }
        let old = word.get(Plane::Write);
        if self.clashes(old, piece) && self.changes_nothing(piece) {
            // Whichever of two equal writes comes first, all that is read after one is the same. A read before both is
            // another matter: two that add to the same old value write the same.
            if word.get(Plane::Read).time() < old.time() {
                self.check(word, piece, Plane::Read);
            }
            word.set(Plane::Read, Stamp::default());
            self.has_met_equal_writes = true;
        } else {
            [Plane::Write, Plane::Read, Plane::Atomic].into_iter().for_each(|plane| self.check(word, piece, plane));
        }
        self.put(word, piece, Plane::Write, old);
    }

    fn update(&mut self, word: Word<'_>, piece: Piece, returns: bool) {
        let signal = word.signal();
        if returns && !signal.is_flag && self.polls(word, piece) {
            word.set_signal(Signal { is_flag: true, ..signal });
        }
        if word.signal().is_flag && self.space == Space::Global {
            note_unseen_order();
        }
        if !self.is_futile(word, piece) {
            self.check_atomic(word, piece);
        }
        if returns {
            self.acquire(word);
        }
    }

    /// Whether an atomic that returns is one that takes a lock, or only looks.
    fn polls(&self, word: Word<'_>, piece: Piece) -> bool {
        match self.touch.access.action {
            Action::Atomic(Atomic::Exchange) => true,
            Action::Atomic(Atomic::CompareExchange) => !self.was_opened(word),
            Action::Atomic(Atomic::Combine(Op::Add | Op::Sub | Op::Or | Op::Xor)) => {
                (self.touch.operand)(0, piece.lane) == 0
            }
            _ => false,
        }
    }

    fn was_opened(&self, word: Word<'_>) -> bool {
        let read = word.get(Plane::Read);
        let source = self.now.subject.notes().source(read.source()).filter(|_| read.bytes() != 0);
        source.is_some_and(|source| source.role() == Role::Opening)
    }

    /// An atomic on a flag that leaves it as it is has only looked.
    #[inline]
    fn is_futile(&mut self, word: Word<'_>, piece: Piece) -> bool {
        word.signal().is_flag && self.touch.access.action != Action::Store && self.changes_nothing(piece)
    }

    #[inline]
    fn check_atomic(&mut self, word: Word<'_>, piece: Piece) {
        self.check(word, piece, Plane::Write);
        if self.clashes(word.get(Plane::Read), piece) && !self.was_opened(word) {
            self.check(word, piece, Plane::Read);
        }
    }

    #[inline]
    fn record_atomic(&mut self, word: Word<'_>, piece: Piece) {
        let signal = word.signal();
        let is_common = signal.is_common || signal.time != 0 && !self.past.is_own(signal.time);
        word.set_signal(Signal { time: signal.time.max(self.stamp.time()), is_common, ..signal });
        self.witness(word, piece, Plane::Atomic);
    }

    /// Learns of whatever changed the word last. Any plain store may have been meant as a flag.
    fn acquire(&mut self, word: Word<'_>) {
        let signal = word.signal();
        for (time, is_common) in [(word.get(Plane::Write).time(), false), (signal.time, signal.is_common)] {
            let latest = if self.past.is_own(time) && !is_common { &mut self.news.own } else { &mut self.news.others };
            *latest = time.max(*latest);
        }
    }

    /// Whether the lane leaves the element in which the piece starts as it is.
    fn changes_nothing(&mut self, piece: Piece) -> bool {
        let access = self.touch.access;
        let start = self.touch.addresses[piece.lane] & address_bits(self.space);
        let size = u64::from(access.size);
        let operand = |number| (self.touch.operand)(number, piece.lane);
        let element = piece.address.saturating_sub(start) / size;
        let address = start + element * size;
        let shared = &mut *self.now.shared;
        let old = match self.space {
            Space::Lds => shared
                .lds
                .get(address as usize..(address + size) as usize)
                .map(|bytes| bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte))),
            _ => shared.view.span(address, rukh_memory::Intent::Read).and_then(|span| span.read(address, access.size)),
        };
        old.is_some_and(|old| match access.action {
            Action::Atomic(atomic) => {
                atomic.apply(access.element_type(), old, [operand(0), operand(atomic.operands() - 1)]) == old
            }
            Action::Store => operand(element as usize) & u64::MAX >> (64 - 8 * size) == old,
            Action::Load | Action::Image(_) => true,
        })
    }
}
