//! `flat_`, `global_` and `scratch_` instructions.

use super::transfer::{Location, Transfer};
use crate::name::{U32, U64};
use crate::operands::Context;
use rukh_ir::Space;
use rukh_isa::{Field, Format};

pub(super) fn lift(cx: &Context<'_, '_>) -> Option<()> {
    let transfer = Transfer::parse(cx.name).filter(|_| !cx.instruction.flag(Field::Lds))?;
    let (space, address) = match cx.instruction.opcode.format {
        Format::Scratch => (Space::Private, cx.operand(Field::Base, U32) + cx.operand(Field::Addr, U32)),
        Format::Global if cx.has(Field::Base) => {
            (Space::Global, cx.scalar(Field::Base, U64) + cx.operand(Field::Addr, U32).widen(false))
        }
        Format::Global => (Space::Global, cx.operand(Field::Addr, U64)),
        _ => (Space::Flat, cx.operand(Field::Addr, U64)),
    };
    let at = Location { space, address: address + cx.instruction.offset() as u64, mask: cx.exec() };
    let read = transfer.run(cx, at, &transfer.data(cx, Field::Data0));
    if cx.has(Field::Dst) {
        transfer.deliver(cx, Field::Dst, &read);
    }
    Some(())
}
