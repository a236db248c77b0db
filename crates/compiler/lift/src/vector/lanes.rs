//! Moves between lanes and between indexed registers.

use crate::name::{Number, U32};
use crate::operands::Context;
use crate::operands::dpp::is_active;
use rukh_ir::{Kind, Reg, Term, Type};
use rukh_isa::Field;

pub(super) fn lift(cx: &Context<'_, '_>, operation: &str, number: Number) -> Option<()> {
    let b = cx.b;
    let vector_register =
        |field| cx.register(field, 0).filter(|reg| matches!(reg, Reg::Vector(_)) && cx.instruction.extension.is_none());
    match operation {
        "readlane" => cx.set_scalar(Field::Dst, cx.operand(Field::Src0, U32).read_lane(cx.scalar(Field::Src1, U32))),
        "readfirstlane" => cx.set_scalar(Field::Dst, cx.first_active(cx.operand(Field::Src0, U32))),
        "writelane" => {
            let mask = b.all_lanes().like(1) << cx.scalar(Field::Src1, U32).resize(b.header().mask_type());
            b.write(
                vector_register(Field::Dst)?,
                mask.lane_bit().select(cx.scalar(Field::Src0, U32), cx.word(Field::Dst, 0)),
            );
        }
        "swap" if number.bits == 16 => {
            let shifts = [3, 0].map(|bit| 16 * u64::from(cx.instruction.source_flag(Field::OpSel, bit)));
            let first = cx.word(Field::Dst, 0) >> shifts[0];
            let second = cx.word(Field::Src0, 0) >> shifts[1];
            vector_register(Field::Src0)?;
            cx.set_word(Field::Dst, 0, cx.inserted(Field::Dst, second, shifts[0], 16));
            cx.set_word(Field::Src0, 0, cx.inserted(Field::Src0, first, shifts[1], 16));
        }
        "permlane16_swap" | "permlane32_swap" => {
            let [first, second] = [Field::Dst, Field::Src0].map(|field| cx.word(field, 0));
            let apart = if operation.contains("16") { 16 } else { 32 };
            let is_lower = (b.lane_id() & apart).equals(0);
            let other = b.lane_id() ^ apart;
            vector_register(Field::Src0)?;
            cx.set_word(Field::Dst, 0, is_lower.select(first, second.shuffle(other)));
            cx.set_word(Field::Src0, 0, is_lower.select(first.shuffle(other), second));
        }
        "permlane64" if b.header().lanes == 32 => {}
        "permlane64" => cx.set(U32, cx.source(0, U32).shuffle(b.lane_id() ^ 32)),
        "swap" => {
            let [first, second] = [Field::Dst, Field::Src0].map(|field| cx.word(field, 0));
            vector_register(Field::Src0)?;
            cx.set_word(Field::Dst, 0, second);
            cx.set_word(Field::Src0, 0, first);
        }
        "permlane16" | "permlanex16" | "permlane16_var" | "permlanex16_var" => {
            let selectors =
                || (b.lane_id() & 8).equals(0).select(cx.scalar(Field::Src1, U32), cx.scalar(Field::Src2, U32));
            let column =
                if cx.has(Field::Src2) { selectors() >> (b.lane_id() << 2) } else { cx.operand(Field::Src1, U32) };
            let from = b.lane_id() & !15 ^ if operation.contains('x') { 16 } else { 0 } | column & 15;
            let [any_lane, zero_fill] = [0, 1].map(|bit| cx.instruction.source_flag(Field::OpSel, bit));
            let is_valid = is_active(cx, from) | u64::from(any_lane);
            let otherwise = if zero_fill { b.word(0) } else { cx.word(Field::Dst, 0) };
            cx.set_word(Field::Dst, 0, is_valid.select(cx.operand(Field::Src0, U32).shuffle(from), otherwise));
        }
        "movrels" | "movreld" | "movrelsd" | "movrelsd_2" | "swaprel" => {
            let has_two = matches!(operation, "movrelsd_2" | "swaprel");
            let index =
                |field| if has_two { cx.m0() >> if field == Field::Dst { 16 } else { 0 } & 1023 } else { cx.m0() };
            let read = |field| Some(b.push(Kind::ReadIndexed(vector_register(field)?), Type::I32, &[index(field)]));
            let write = |field, value| {
                let merged = cx.exec().lane_bit().select(value, read(field)?);
                b.effect(Kind::WriteIndexed(vector_register(field)?), &[index(field), merged]);
                Some(())
            };
            let value = if operation == "movreld" { cx.source(0, U32) } else { read(Field::Src0)? };
            if operation == "swaprel" {
                write(Field::Src0, read(Field::Dst)?)?;
            }
            if operation == "movrels" { cx.set(U32, value) } else { write(Field::Dst, value)? }
        }
        _ => return None,
    }
    Some(())
}

/// Each lane reads the lane that it names, or 0 if that one is inactive.
pub(crate) fn fetch_active<'b>(cx: &Context<'_, 'b>, value: Term<'b>, from: Term<'b>) -> Term<'b> {
    cx.exec().lane_bit().select(value, 0).shuffle(from)
}
