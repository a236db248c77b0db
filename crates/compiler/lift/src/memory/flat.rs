//! `flat_`, `global_` and `scratch_` instructions.

use super::lds::transposed;
use super::transfer::{Location, Transfer};
use crate::name::{U32, U64};
use crate::operands::Context;
use rukh_ir::{Action, Space};
use rukh_isa::{Field, Format};

pub(super) fn lift(cx: &Context<'_, '_>) -> Option<()> {
    let is_to_lds = cx.name.contains("lds") || cx.instruction.flag(Field::Lds);
    let transfer = Transfer::parse(cx.name).filter(|transfer| !is_to_lds || transfer.action == Action::Load)?;
    let by_lane = if cx.name.contains("addtid") { cx.b.lane_id() << 2 } else { cx.operand(Field::Addr, U32) };
    let (space, address) = match cx.instruction.opcode.format {
        Format::Scratch => (Space::Private, cx.operand(Field::Base, U32) + by_lane),
        Format::Global if cx.has(Field::Base) => (Space::Global, cx.scalar(Field::Base, U64) + by_lane.widen(false)),
        Format::Global => (Space::Global, cx.operand(Field::Addr, U64)),
        _ => (Space::Flat, cx.operand(Field::Addr, U64)),
    };
    let at = Location { space, address: address + cx.instruction.offset() as u64, mask: cx.exec() };
    if cx.name.ends_with("block") {
        block(cx, transfer, at);
        return Some(());
    }
    let read = transfer.run(cx, at, &transfer.data(cx, Field::Data0));
    match cx.name {
        "load_tr_b128" if cx.b.header().lanes == 32 => cx.set_words(Field::Dst, transposed(&read, 16, 8)),
        // The manual does not say where these put each element.
        "load_tr_b128" | "load_tr_b64" => return None,
        _ if is_to_lds => transfer.deliver_to_lds(cx, &read),
        _ if cx.has(Field::Dst) => transfer.deliver(cx, Field::Dst, &read),
        _ => {}
    }
    Some(())
}

/// Moves those of 32 registers that have a bit in `m0`.
fn block<'b>(cx: &Context<'_, 'b>, transfer: Transfer, at: Location<'b>) {
    let field = if transfer.action == Action::Load { Field::Dst } else { Field::Data0 };
    for word in (0..32).filter(|&word| cx.register(field, word).is_some()) {
        let is_wanted = (cx.m0() & 1 << word).is_nonzero();
        let old = cx.word(field, word);
        let at = Location { address: at.address + 4 * u64::from(word), mask: is_wanted.select(at.mask, 0), ..at };
        for read in transfer.run(cx, at, &[old][..usize::from(field == Field::Data0)]) {
            cx.set_word(field, word, is_wanted.select(read, old));
        }
    }
}
