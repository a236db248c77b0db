//! What goes wrong in a wave, and the report of it. Only a wave's first event is kept, since others may follow from it.

use super::Emitter;
use crate::interface::{Event, Launch, Report};
use crate::writer::{Pointer, Ty, Val, Writer};
use rukh_ir::Op;
use spirv::{MemoryAccess, Op as Code, Scope};
use std::cell::RefCell;
use std::mem::offset_of;

pub(super) struct Events<'w> {
    /// Those that the code so far can have.
    pub kinds: RefCell<Vec<Event>>,
    /// The number of the first, its lane and its address. They are uniform, so that a loop's test of them is cheap.
    first: [Pointer<'w>; 3],
    /// For each invocation: how many loops it has begun, less those that have come to their proper end.
    open_loops: Pointer<'w>,
}

impl<'w> Events<'w> {
    pub fn new(writer: &'w Writer) -> Self {
        let zeroed = |ty| {
            let variable = writer.variable(ty);
            variable.store(writer.constant(ty, 0));
            variable
        };
        let first = [Ty::U32, Ty::U32, Ty::U64].map(zeroed);
        Self { kinds: RefCell::default(), first, open_loops: zeroed(Ty::U32) }
    }

    pub fn count(&self) -> usize {
        self.kinds.borrow().len()
    }

    pub fn are_absent(&self) -> Val<'w> {
        self.first[0].load().equals(0)
    }

    fn keep(&self, event: Event, has_happened: Val<'w>, lane: Val<'w>, address: Val<'w>) {
        self.kinds.borrow_mut().push(event);
        let is_first = has_happened.and(self.are_absent());
        for (variable, fact) in self.first.iter().zip([lane.like(self.count() as u64), lane, address]) {
            variable.store(is_first.select(fact, variable.load()));
        }
    }
}

impl<'w> Emitter<'w> {
    /// All of the subgroup must come here.
    pub(super) fn note(&self, event: Event) {
        self.events.keep(event, self.writer.always(), self.writer.word(0), self.writer.constant(Ty::U64, 0));
    }

    /// The same, for the lowest lane that is at fault, if there is one.
    pub(super) fn note_lanes(&self, event: Event, is_at_fault: &[Val<'w>], addresses: &[Val<'w>]) {
        let lanes = self.ballot(is_at_fault);
        let lane = self.operation(Op::TrailingZeros, self.function.header.mask_type(), &[lanes]).low();
        self.events.keep(event, lanes.differs(0), lane, self.read_lane(addresses, lane));
    }

    /// Runs `round` until it gives false, or the driver ends the loop.
    pub(super) fn repeat(&self, round: impl FnOnce() -> Val<'w>) {
        if !self.target.cuts_loops {
            return self.writer.repeat(round);
        }
        // After a loop, the driver's compiler takes its condition to be false. It cannot see through this count.
        let open = self.events.open_loops;
        open.store(open.load() + 1);
        self.writer.repeat(|| {
            let goes_on = round();
            open.store(open.load() - goes_on.select(self.hidden_zero(Ty::U32), 1));
            goes_on
        });
    }

    pub(super) fn is_cancelled(&self) -> Val<'w> {
        self.of_launch(offset_of!(Launch, is_cancelled), Ty::U32).differs(0)
    }

    pub(super) fn report(&self) {
        let writer = self.writer;
        if self.target.cuts_loops {
            writer.when(self.any(&[self.events.open_loops.load().differs(0)]), || self.note(Event::CutShort));
        }
        let report = writer.block(Some(1), size_of::<Report>() as u32 / 4, true);
        let [number, lane, address] = self.events.first.map(Pointer::load);
        writer.when((number.differs(0) | self.is_cancelled()) & self.invocation.equals(0), || {
            let next = writer.pointer_to(Ty::U32, self.of_launch(offset_of!(Launch, next), Ty::U64));
            next.store_with(writer.word(1), &[MemoryAccess::ALIGNED.bits(), 4]);
            let scope = self.scope(Scope::QueueFamily);
            let zero = writer.word(0).id;
            let place = report.at_offset(offset_of!(Report, event));
            let operands = [place.id, scope, zero, zero, number.id, zero];
            writer.when(writer.op(Code::AtomicCompareExchange, Ty::U32, &operands).equals(0), || {
                let put = |offset: usize, words: &[Val<'w>]| {
                    (offset..).step_by(4).zip(words).for_each(|(at, &word)| report.at_offset(at).store(word));
                };
                put(offset_of!(Report, wave), &[self.wave]);
                put(offset_of!(Report, lane), &[lane]);
                put(offset_of!(Report, group), &self.group);
                put(offset_of!(Report, address), &[address.low(), address.high()]);
                put(offset_of!(Report, launch), &[self.of_launch(offset_of!(Launch, number), Ty::U32)]);
            });
        });
    }
}
