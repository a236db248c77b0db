//! `ds_` instructions: LDS, and the moves between lanes that go through its hardware.

use super::transfer::{Location, Transfer};
use crate::name::{Number, U32, split_type};
use crate::operands::Context;
use crate::vector::lanes::fetch_active;
use rukh_ir::{Action, Atomic, Kind, Space, Term, Type};
use rukh_isa::{Field, Generation};

pub(super) fn lift<'b>(cx: &Context<'_, 'b>) -> Option<()> {
    let offset = u64::from(cx.instruction.field(Field::Offset));
    let at =
        |offset: u64| Location { space: Space::Lds, address: cx.operand(Field::Addr, U32) + offset, mask: cx.exec() };
    let other_lane = || {
        // gfx10 treats a wide wave as two narrow ones here.
        let within = if cx.instruction.generation() == Generation::Gfx10 { 31 } else { 63 };
        at(offset).address >> 2 & within | cx.b.lane_id() & !within
    };
    let set = |value| {
        cx.set_word(Field::Dst, 0, value);
        Some(())
    };
    match cx.name {
        _ if cx.instruction.flag(Field::Gds) => return None,
        "nop" => return Some(()),
        "swizzle_b32" => return set(fetch_active(cx, cx.word(Field::Addr, 0), swizzled_lane(cx, offset as u32)?)),
        "bpermute_b32" => return set(fetch_active(cx, cx.word(Field::Data0, 0), other_lane())),
        "permute_b32" => {
            return set(cx.b.pure(Kind::Deliver, Type::I32, &[cx.word(Field::Data0, 0), other_lane(), cx.exec()]));
        }
        _ => {}
    }

    let (operation, transfer) = parse(cx.name)?;
    let read = if operation.contains('2') {
        let unit = u64::from(transfer.bytes) * if operation.ends_with("st64") { 64 } else { 1 };
        let both = [(offset & 255, Field::Data0), (offset >> 8, Field::Data1)];
        both.map(|(count, field)| transfer.run(cx, at(count * unit), &transfer.data(cx, field))).concat()
    } else if let Action::Atomic(atomic @ (Atomic::CompareExchange | Atomic::ClearAndSet)) = transfer.action {
        // Unlike the other families, this one names the value to compare with first.
        let fields =
            if atomic == Atomic::CompareExchange { [Field::Data1, Field::Data0] } else { [Field::Data0, Field::Data1] };
        let data: Vec<_> =
            fields.into_iter().flat_map(|field| (0..transfer.words()).map(move |at| cx.word(field, at))).collect();
        transfer.run(cx, at(offset), &data)
    } else {
        transfer.run(cx, at(offset), &transfer.data(cx, Field::Data0))
    };
    if cx.has(Field::Dst) {
        transfer.deliver(cx, Field::Dst, &read);
    }
    Some(())
}

fn parse(name: &str) -> Option<(&str, Transfer)> {
    let (operation, rest) = name.split_once('_')?;
    let action = match operation.trim_end_matches("st64").trim_end_matches('2') {
        "read" => Action::Load,
        "write" => Action::Store,
        atomic => {
            let (whole, number) = split_type(name)?;
            (whole.trim_end_matches("_rtn") == operation).then_some(())?;
            return Some((operation, Transfer::atomic(atomic, number)?));
        }
    };
    let (unit, half) = Transfer::split_half(rest)?;
    let number = Number::parse(unit)?;
    Some((operation, Transfer { action, bytes: (number.bits / 8) as u8, signed: number.is_signed(), half }))
}

fn swizzled_lane<'b>(cx: &Context<'_, 'b>, pattern: u32) -> Option<Term<'b>> {
    let (low, middle, high) = (pattern & 31, pattern >> 5 & 31, pattern >> 10 & 31);
    let lanes =
        |source: &dyn Fn(u32) -> u32| Some(cx.b.table(Type::I32, |lane| (lane & 32 | source(lane & 31)).into()));
    match pattern >> 12 {
        0..8 => lanes(&|lane| (lane & low | middle) ^ high),
        8..12 => lanes(&|lane| lane & !3 | pattern >> (2 * (lane & 3)) & 3),
        _ => None,
    }
}
