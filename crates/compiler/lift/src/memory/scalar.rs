//! Scalar loads, stores and atomics, and the clocks.

use super::transfer::{Location, Transfer};
use crate::control;
use crate::name::{U32, U64};
use crate::operands::Context;
use rukh_ir::{Input, Space, Term, Type};
use rukh_isa::{Field, Generation};

pub(super) fn lift(cx: &Context<'_, '_>) -> Option<()> {
    match cx.name {
        "memtime" => cx.set_scalar(Field::Data0, control::cycles(cx)),
        "memrealtime" => cx.set_scalar(Field::Data0, control::real_time(cx)),
        "get_waveid_in_workgroup" => cx.set_scalar(Field::Data0, cx.b.input(Input::WaveIndex)),
        name => transfer(cx, Transfer::parse(name.trim_start_matches("buffer_").trim_start_matches("scratch_"))?),
    }
    Some(())
}

fn transfer<'b>(cx: &Context<'_, 'b>, transfer: Transfer) {
    let is_buffer = cx.name.starts_with("buffer");
    let aligned = !u64::from(transfer.bytes.min(4) - 1);
    let base = cx.scalar(Field::Base, U64) & if is_buffer { (1 << 48) - 1 } else { u64::MAX };
    let by_register = cx.scalar(Field::Soffset, U32).widen(false) << if cx.name.starts_with("scratch") { 6 } else { 0 };
    // The lowest bits are ignored: from gfx12 on those of each part, and before that those of the sum.
    let of_each = if cx.generation() == Generation::Gfx12 { aligned } else { u64::MAX };
    let offset = (by_register & of_each) + (cx.instruction.offset() as u64 & of_each);
    // A scalar instruction runs whichever lanes are active.
    let at = Location {
        space: Space::Global,
        address: ((base & of_each) + offset) & aligned,
        mask: cx.b.all_lanes().like(1),
    };

    let data = transfer.data(cx, Field::Data0);
    let read = if is_buffer {
        let size =
            (cx.word(Field::Base, 1) >> 16 & 0x3fff).max_u(1).widen(false) * cx.word(Field::Base, 2).widen(false);
        transfer.word_by_word(&data, |word, further, data| {
            let is_within = (offset + further).lt_u(size);
            let at = Location { address: at.address + further, mask: is_within.select(at.mask, 0), ..at };
            word.run(cx, at, data).into_iter().map(|read| is_within.select(read, 0)).collect()
        })
    } else {
        transfer.run(cx, at, &data)
    };
    if transfer.returns(cx) {
        let of_first_lane = |word: Term<'b>| word.read_lane(cx.b.constant(Type::I32, 0));
        transfer.deliver(cx, Field::Data0, &read.into_iter().map(of_first_lane).collect::<Vec<_>>());
    }
}
