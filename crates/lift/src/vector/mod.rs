//! The vector ALU.

mod approximate;
mod bytes;
pub(crate) mod compare;
mod convert;
pub(crate) mod float;
pub(crate) mod integer;
pub(crate) mod lanes;
mod packed;

use crate::name::split_type;
use crate::operands::Context;

pub(crate) fn lift(cx: &Context<'_, '_>) -> Option<()> {
    match cx.name {
        "nop" | "pipeflush" | "clrexcp" => return Some(()),
        name if name.starts_with("cvt_") => return convert::lift(cx, &name[4..]),
        _ => {}
    }
    let (operation, number) = split_type(cx.name)?;
    match operation {
        _ if operation.starts_with("cmp") => compare::lift(cx, operation, number),
        _ if operation.starts_with("pk_") || operation.starts_with("dot") || operation.contains("_mix") => {
            packed::lift(cx, operation, number)
        }
        _ if number.is_float() => float::lift(cx, operation, number),
        _ => lanes::lift(cx, operation).or_else(|| bytes::lift(cx)).or_else(|| integer::lift(cx, operation, number)),
    }
}
