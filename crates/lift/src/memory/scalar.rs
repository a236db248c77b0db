//! Scalar loads and stores, and the clocks.

use super::transfer::{Location, Transfer};
use crate::name::{U32, U64};
use crate::operands::Context;
use rukh_ir::{Action, Kind, Op, Space, Type};
use rukh_isa::Field;

/// The real-time counter runs at 100 MHz.
const NANOSECONDS_PER_TICK: u64 = 10;

pub(super) fn lift(cx: &Context<'_, '_>) -> Option<()> {
    let clock = || cx.b.push(Kind::Clock, Type::I64, &[]);
    match cx.name {
        "memtime" => cx.set_scalar(Field::Data0, clock()),
        "memrealtime" => cx.set_scalar(Field::Data0, clock().binary(Op::DivU, NANOSECONDS_PER_TICK)),
        name => {
            let transfer = Transfer::parse(name).filter(|transfer| !matches!(transfer.action, Action::Atomic(_)))?;
            let base = cx.scalar(Field::Base, U64) + cx.scalar(Field::Soffset, U32).widen(false);
            // A scalar instruction runs whichever lanes are active.
            let at = Location {
                space: Space::Global,
                address: base + cx.instruction.offset() as u64,
                mask: cx.b.all_lanes().like(1),
            };
            transfer.deliver(cx, Field::Data0, &transfer.run(cx, at, &transfer.data(cx, Field::Data0)));
        }
    }
    Some(())
}
