//! The vector ALU.

mod approximate;
mod bytes;
pub(crate) mod compare;
pub(crate) mod convert;
mod dot;
pub(crate) mod element;
pub(crate) mod float;
pub(crate) mod integer;
pub(crate) mod lanes;
mod matrix;
mod narrow;
mod packed;
pub(crate) mod rounding;

use crate::name::split_type;
use crate::operands::Context;
use rukh_isa::{Field, Format};

pub(crate) fn lift(cx: &Context<'_, '_>) -> Option<()> {
    let Some(first) = cx.partner().filter(|_| cx.instruction.opcode.format == Format::Vopd) else { return single(cx) };
    // Both operations read before either writes.
    let result = first.register(Field::Dst, 0)?;
    let old = first.word(Field::Dst, 0);
    single(&first).filter(|()| !first.is_refused())?;
    let new = cx.b.read(result);
    cx.b.write(result, old);
    single(cx)?;
    cx.b.write(result, new);
    Some(())
}

fn single(cx: &Context<'_, '_>) -> Option<()> {
    match cx.name.split_once('_').unwrap_or((cx.name, "")) {
        ("nop" | "pipeflush" | "clrexcp", _) => return Some(()),
        ("cvt", conversion) => return convert::lift(cx, conversion),
        ("mfma" | "smfmac" | "wmma" | "swmmac", _) => return matrix::lift(cx),
        (kind, types) if kind.starts_with("dot") => return dot::lift(cx, types),
        _ => {}
    }
    // The functions that work on scalar registers have a second prefix.
    let (operation, number) = split_type(cx.name.trim_start_matches("s_"))?;
    match operation {
        _ if operation.starts_with("cmp") => compare::lift(cx, operation, number),
        _ if operation.starts_with("pk_") || operation.contains("_mix") => packed::lift(cx, operation, number),
        _ if number.is_float() => float::lift(cx, operation, number),
        _ => lanes::lift(cx, operation, number)
            .or_else(|| bytes::lift(cx))
            .or_else(|| integer::lift(cx, operation, number)),
    }
}
