//! `ds_` instructions: LDS, and the moves between lanes that go through its hardware.

use super::transfer::{Location, Transfer};
use crate::name::{Number, U32};
use crate::operands::Context;
use crate::vector::element::Element;
use crate::vector::lanes::fetch_active;
use rukh_ir::{Action, Atomic, Kind, Op, Space, Term, Type};
use rukh_isa::{Field, Generation};

pub(super) fn lift<'b>(cx: &Context<'_, 'b>) -> Option<()> {
    let b = cx.b;
    let offset = u64::from(cx.instruction.field(Field::Offset));
    let start = if cx.has(Field::Addr) { cx.word(Field::Addr, 0) } else { cx.m0() & 0xffff };
    let at = |address| Location { space: Space::Lds, address, mask: cx.exec() };
    let other_lane = || {
        // gfx10 and gfx11 treat a wide wave as two narrow ones here.
        let within = if matches!(cx.generation(), Generation::Gfx10 | Generation::Gfx11) { 31 } else { 63 };
        (start + offset) >> 2 & within | b.lane_id() & !within
    };
    let data = || cx.word(Field::Data0, 0);
    let read = match cx.name {
        _ if cx.instruction.flag(Field::Gds) => return None,
        "nop" => Vec::new(),
        "swizzle_b32" => vec![fetch_active(cx, start, swizzled_lane(cx, offset as u32))],
        "bpermute_b32" => vec![fetch_active(cx, data(), other_lane())],
        "bpermute_fi_b32" => vec![data().shuffle(other_lane())],
        "permute_b32" => vec![b.pure(Kind::Scatter, Type::I32, &[data(), other_lane(), cx.exec()])],
        "append" | "consume" => {
            let action = Action::Atomic(Atomic::Combine(if cx.name == "append" { Op::Add } else { Op::Sub }));
            vec![cx.first_active(Transfer { action, ..Transfer::WORD }.run(cx, at(start + offset), &[b.word(1)])[0])]
        }
        "condxchg32_rtn_b64" => {
            let exchange = |half: u16| {
                let word = cx.word(Field::Data0, half);
                let at = at(((start + offset) & 0xfff8) + 4 * u64::from(half));
                let bits = [word.sar(31), word.sar(31) & word & 0x7fff_ffff];
                Transfer { action: Action::Atomic(Atomic::ClearAndSet), ..Transfer::WORD }.run(cx, at, &bits)[0]
            };
            vec![exchange(0), exchange(1)]
        }
        "read_b96_tr_b6" => return None,
        name if name.contains("_tr_") => {
            let read = Transfer::parse(name)?.run(cx, at(start + offset), &[]);
            transposed(&read, name.rsplit_once("_b")?.1.parse().ok()?, 16)
        }
        name => return transfer(cx, Transfer::parse(name)?, at(start), offset),
    };
    cx.set_words(Field::Dst, read);
    Some(())
}

fn transfer<'b>(cx: &Context<'_, 'b>, transfer: Transfer, start: Location<'b>, offset: u64) -> Option<()> {
    let name = cx.name;
    let at = |address| Location { address, ..start };
    let read = if name.contains("src2") {
        // The second operand lies in LDS too, so many words on as the offset or the address's highest bits say.
        let (address, distance) = match offset >> 15 {
            0 => (start.address, start.address.like(offset).keep_low(15, true)),
            _ => (start.address & 0x1_ffff, start.address.sar(17)),
        };
        let data = Transfer { action: Action::Load, ..transfer }.run(cx, at(address + (distance << 2)), &[]);
        transfer.run(cx, at(address), &data)
    } else if name.contains("2addr") || name.split('_').next()?.contains('2') {
        let unit = u64::from(transfer.bytes) * if name.contains("st64") || name.contains("stride64") { 64 } else { 1 };
        let both = [(offset & 255, Field::Data0), (offset >> 8, Field::Data1)];
        both.map(|(count, field)| transfer.run(cx, at(start.address + count * unit), &transfer.data(cx, field)))
            .concat()
    } else if cx.has(Field::Data1) {
        // Before gfx11, this family alone names the value to compare with first.
        let fields =
            if name.starts_with("cmpst_") { [Field::Data1, Field::Data0] } else { [Field::Data0, Field::Data1] };
        let data = fields.into_iter().flat_map(|field| (0..transfer.words()).map(move |at| cx.word(field, at)));
        transfer.run(cx, at(start.address + offset), &data.collect::<Vec<_>>())
    } else {
        let by_lane = if name.contains("addtid") { cx.b.lane_id() << 2 } else { cx.b.word(0) };
        transfer.run(cx, at(start.address + by_lane + offset), &transfer.data(cx, Field::Data0))
    };
    if cx.has(Field::Dst) {
        transfer.deliver(cx, Field::Dst, &read);
    }
    Some(())
}

/// Each group of `columns` lanes has read a matrix of that width, row by row. Each lane gets one of its columns.
pub(super) fn transposed<'b>(words: &[Term<'b>], bits: u32, columns: u32) -> Vec<Term<'b>> {
    let b = words[0].builder();
    let element = Element::Plain(Number { bits, ..U32 });
    let rows = words.len() as u32 * 32 / bits;
    let of_row = |row: u32| {
        let place = |lane: u32| row * columns + lane % columns;
        let from = b.table(Type::I32, |lane| (lane - lane % columns + place(lane) / rows).into());
        let holds = |at| b.table(Type::Bool, |lane| (place(lane) % rows * bits / 32 == at).into());
        let word =
            words.iter().zip(0..).fold(b.word(0), |others, (word, at)| holds(at).select(word.shuffle(from), others));
        element.value(word >> b.table(Type::I32, |lane| (place(lane) * bits % 32).into()))
    };
    element.pack(&(0..rows).map(of_row).collect::<Vec<_>>())
}

fn swizzled_lane<'b>(cx: &Context<'_, 'b>, pattern: u32) -> Term<'b> {
    let low = pattern & 31;
    let middle = pattern >> 5 & 31;
    let high = pattern >> 10 & 31;
    let source = |lane: u32| match pattern >> 13 {
        0..4 => (lane & low | middle) ^ high,
        6 if cx.generation() >= Generation::Gfx9 => {
            lane & low | (lane + if high & 1 == 0 { middle } else { 32 - middle }) & !low
        }
        7 if cx.generation() >= Generation::Gfx9 => lane.reverse_bits() >> 27 >> low.count_ones() | lane & low,
        _ => lane & !3 | pattern >> (2 * (lane & 3)) & 3,
    };
    cx.b.table(Type::I32, |lane| (lane & 32 | source(lane & 31) & 31).into())
}
