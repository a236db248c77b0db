//! `buffer_` and `tbuffer_` instructions, which find their memory through a descriptor in four scalar registers.

use super::formats;
use super::transfer::{Location, Transfer};
use crate::name::{U32, U64};
use crate::operands::Context;
use rukh_ir::{Action, Kind, Op, Space, Term, Trap};
use rukh_isa::{Field, Generation};

pub(super) fn lift(cx: &Context<'_, '_>) -> Option<()> {
    let buffer = Buffer::new(cx);
    let is_to_lds = cx.instruction.flag(Field::Lds);
    (!cx.instruction.flag(Field::Tfe)).then_some(())?;
    if cx.name.contains("format") {
        return formats::lift(cx, &buffer).filter(|()| !is_to_lds);
    }
    let transfer = Transfer::parse(cx.name).filter(|transfer| !is_to_lds || transfer.action == Action::Load)?;
    let read = transfer.word_by_word(&transfer.data(cx, Field::Data0), |word, at, data| {
        buffer.run(word, at, buffer.offset.like(at + u64::from(word.bytes)), cx.exec(), data)
    });
    if is_to_lds {
        transfer.deliver_to_lds(cx, &read);
    } else if transfer.returns(cx) {
        transfer.deliver(cx, Field::Data0, &read);
    }
    Some(())
}

pub(super) struct Buffer<'c, 'i, 'b> {
    cx: &'c Context<'i, 'b>,
    /// The descriptor's last word.
    pub flags: Term<'b>,
    records: Term<'b>,
    stride: Term<'b>,
    index: Term<'b>,
    offset: Term<'b>,
    wave_offset: Term<'b>,
    /// Where the lane's record starts.
    start: Term<'b>,
    /// The same in private memory, unless the processor has other means for that.
    private: Option<(Term<'b>, Term<'b>)>,
}

impl<'c, 'i, 'b> Buffer<'c, 'i, 'b> {
    fn new(cx: &'c Context<'i, 'b>) -> Self {
        let b = cx.b;
        let instruction = cx.instruction;
        let [base_low, second, records, flags] = [0, 1, 2, 3].map(|at| cx.word(Field::Base, at));
        let scale =
            if cx.generation() == Generation::Gfx12 { b.word(0x5320) >> (flags >> 16 & 12) & 15 } else { b.word(0) };
        let stride = (second >> 16 & 0x3fff) << scale;
        let adds_lane = (flags >> 23 & 1).is_nonzero();
        let is_swizzled = (second >> if cx.generation() >= Generation::Gfx11 { 30 } else { 31 }).is_nonzero();
        let has_index = instruction.flag(Field::Idxen);
        let index = if has_index { cx.word(Field::Addr, 0) } else { b.word(0) };
        let offset = if instruction.flag(Field::Offen) { cx.word(Field::Addr, has_index.into()) } else { b.word(0) };
        let offset = offset + instruction.offset() as u64;
        let wave_offset = cx.scalar(Field::Soffset, U32);

        // Compilers use both flags together, for private memory, and otherwise neither.
        let may_be_private = !has_index && cx.generation() < Generation::Gfx11 && !instruction.machine.set.is_cdna3();
        let is_private = is_swizzled & adds_lane & u64::from(may_be_private);
        b.effect(Kind::TrapIf(Trap::Unsupported, cx.pc), &[(is_swizzled | adds_lane) & !is_private]);
        // A wave's offset counts the bytes of all its lanes.
        let private = may_be_private
            .then(|| (is_private, (base_low + wave_offset).binary(Op::DivU, u64::from(b.header().lanes))));
        let by_lane = if instruction.flag(Field::Addr64) {
            cx.operand(Field::Addr, U64)
        } else {
            index.widen(false) * stride.widen(false)
        };
        let start = base_low.pack(second & 0xffff) + wave_offset.widen(false) + by_lane;
        Self { cx, flags, records, stride, index, offset, wave_offset, start, private }
    }

    /// Whether the buffer holds `reach` bytes from the lane's offset on.
    ///
    /// A check by bytes counts the scalar offset too. The manuals of gfx9 leave it out, but Tensile's kernels for those
    /// processors rely on it to stay within their matrices.
    fn holds(&self, reach: Term<'b>) -> Term<'b> {
        let cx = self.cx;
        let records = self.records.widen(false);
        let end = self.offset.widen(false) + reach.widen(false);
        let end_in_buffer = end + self.wave_offset.widen(false);
        let has_record = self.index.lt_u(self.records);
        let has_bytes = !records.lt_u(end_in_buffer);
        match cx.generation() {
            _ if cx.instruction.flag(Field::Addr64) => end.equals(end),
            Generation::Gfx8 => !records.lt_u(end_in_buffer + self.index.widen(false) * self.stride.widen(false)),
            Generation::Gfx7 | Generation::Gfx9 if !cx.instruction.flag(Field::Idxen) => has_bytes,
            Generation::Gfx7 | Generation::Gfx9 => self.stride.equals(0).select(has_bytes, has_record),
            _ => {
                let ways = [has_record & !self.stride.widen(false).lt_u(end), has_record, records.is_nonzero()];
                ways.into_iter()
                    .zip(0..)
                    .fold(has_bytes, |others, (way, number)| (self.flags >> 28 & 3).equals(number).select(way, others))
            }
        }
    }

    /// An access `further` bytes on, in the lanes of `mask` that have room for `reach` bytes. The others read 0.
    pub fn run(
        &self,
        transfer: Transfer,
        further: u64,
        reach: Term<'b>,
        mask: Term<'b>,
        data: &[Term<'b>],
    ) -> Vec<Term<'b>> {
        let cx = self.cx;
        let is_within = self.holds(reach);
        let in_global = |mask| {
            let address = self.start + self.offset.widen(false) + further;
            let read = transfer.run(cx, Location { space: Space::Global, address, mask: is_within.ballot(mask) }, data);
            read.into_iter().map(|word| is_within.select(word, 0))
        };
        let Some((is_private, start)) = self.private else { return in_global(mask).collect() };
        let at = Location {
            space: Space::Private,
            address: start + (self.offset + further),
            mask: is_private.select(mask, 0),
        };
        let both = transfer.run(cx, at, data).into_iter().zip(in_global((!is_private).select(mask, 0)));
        both.map(|(private, global)| is_private.select(private, global)).collect()
    }
}
