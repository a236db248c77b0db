//! `buffer_` instructions, which find their memory through a descriptor in four scalar registers.

use super::transfer::{Location, Transfer};
use crate::name::U32;
use crate::operands::Context;
use rukh_ir::{Kind, Op, Space, Trap};
use rukh_isa::Field;

pub(super) fn lift(cx: &Context<'_, '_>) -> Option<()> {
    let (b, instruction) = (cx.b, cx.instruction);
    let transfer =
        Transfer::parse(cx.name).filter(|_| !instruction.flag(Field::Lds) && !instruction.flag(Field::Tfe))?;
    let [base_low, second, records, flags] = [0, 1, 2, 3].map(|at| cx.word(Field::Base, at));
    let (stride, is_swizzled, adds_lane) = (second >> 16 & 0x3fff, second.lt_s(0), (flags >> 23 & 1).is_nonzero());
    let has_index = instruction.flag(Field::Idxen);
    let index = if has_index { cx.word(Field::Addr, 0) } else { b.word(0) };
    let offset = if instruction.flag(Field::Offen) { cx.word(Field::Addr, has_index.into()) } else { b.word(0) };
    let (offset, wave_offset) = (offset + instruction.offset() as u64, cx.scalar(Field::Soffset, U32));

    // Compilers use both flags together, for private memory, and otherwise neither.
    let is_private = is_swizzled & adds_lane & u64::from(!has_index);
    b.effect(Kind::TrapIf(Trap::Unsupported, cx.pc), &[(is_swizzled | adds_lane) & !is_private]);
    // A wave's offset counts the bytes of all its lanes.
    let private_address = (base_low + wave_offset).binary(Op::DivU, u64::from(b.header().lanes)) + offset;
    let start = base_low.pack(second & 0xffff) + wave_offset.widen(false) + index.widen(false) * stride.widen(false);

    let read = transfer.word_by_word(&transfer.data(cx, Field::Data0), |word, at, data| {
        let private =
            Location { space: Space::Private, address: private_address + at, mask: is_private.select(cx.exec(), 0) };
        let offset = (offset + at).widen(false);
        let is_within =
            stride.equals(0).select(!records.widen(false).lt_u(offset + u64::from(word.bytes)), index.lt_u(records));
        let global = Location {
            space: Space::Global,
            address: start + offset,
            mask: is_within.ballot((!is_private).select(cx.exec(), 0)),
        };
        let both = word.run(cx, private, data).into_iter().zip(word.run(cx, global, data));
        both.map(|(private, global)| is_private.select(private, is_within.select(global, 0))).collect()
    });
    if transfer.returns(cx) {
        transfer.deliver(cx, Field::Data0, &read);
    }
    Some(())
}
