//! DPP: an instruction's first source comes from another lane.

use super::{Context, words};
use rukh_ir::{Term, Type};
use rukh_isa::{Extension, Field};

pub(crate) fn is_active<'b>(cx: &Context<'_, 'b>, lane: Term<'b>) -> Term<'b> {
    cx.exec().lane_bit().to_word().shuffle(lane).is_nonzero()
}

/// The first source as DPP moves it, and the lanes that get a result.
pub(crate) fn dpp<'b>(cx: &Context<'_, 'b>, value: Term<'b>) -> (Term<'b>, Term<'b>) {
    let b = cx.b;
    let instruction = cx.instruction;
    let control = instruction.field(Field::DppControl);
    let is_dpp8 = instruction.extension == Some(Extension::Dpp8);
    let source_of = |lane: u32| {
        if is_dpp8 { Some(Some(lane & !7 | control >> (3 * (lane & 7)) & 7)) } else { dpp_source(control, lane) }
    };
    if source_of(0).is_none() {
        return (cx.refuse(value.ty()), cx.exec());
    }
    let from = b.table(Type::I32, |lane| source_of(lane).flatten().unwrap_or(lane).into());
    let exists = b.table(Type::Bool, |lane| source_of(lane).flatten().is_some().into());
    let is_valid = exists & (is_active(cx, from) | u64::from(instruction.field(Field::FetchInactive)));
    let moved = words(value).map(|(_, word)| word.shuffle(from)).reduce(Term::pack).unwrap_or(value);

    let in_mask = |field, bit: u32| is_dpp8 || instruction.field(field) >> bit & 1 != 0;
    let is_chosen = b.table(Type::Bool, |lane| {
        (in_mask(Field::RowMask, lane / 16) && in_mask(Field::BankMask, lane / 4 % 4)).into()
    });
    if is_dpp8 || instruction.flag(Field::BoundControl) {
        (is_valid.select(moved, 0), is_chosen.ballot(cx.exec()))
    } else {
        (moved, (is_chosen & is_valid).ballot(cx.exec()))
    }
}

/// The lane that `lane` reads, if it has one. The outer `None` is for a control that does not exist.
fn dpp_source(control: u32, lane: u32) -> Option<Option<u32>> {
    let row = lane & !15;
    let column = lane & 15;
    let count = control & 15;
    Some(match control {
        0..=0xff => Some(lane & !3 | control >> (2 * (lane & 3)) & 3),
        0x101..=0x10f => (column + count < 16).then_some(lane + count),
        0x111..=0x11f => column.checked_sub(count).map(|column| row | column),
        0x121..=0x12f => Some(row | column.wrapping_sub(count) & 15),
        0x130 => (lane < 63).then_some(lane + 1),
        0x134 => Some((lane + 1) % 64),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + 63) % 64),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => row.checked_sub(1),
        0x143 => (lane >= 32).then_some(31),
        0x150..=0x15f => Some(row | count),
        0x160..=0x16f => Some(lane ^ count),
        _ => return None,
    })
}
