//! Instructions that treat a word as four bytes or two shorts.

use super::integer::saturate;
use crate::name::U32;
use crate::operands::Context;
use rukh_ir::Term;

pub(super) fn lift<'b>(cx: &Context<'_, 'b>) -> Option<()> {
    let part = |source, at: u64, width: u32| (cx.source(source, U32) >> (at * u64::from(width))).keep_low(width, false);
    let from_bytes = |byte: &dyn Fn(u64) -> Term<'b>| (0..4).fold(cx.b.word(0), |word, at| word | byte(at) << (8 * at));
    let distance =
        |at, width| part(0, at, width).max_u(part(1, at, width)) - part(0, at, width).min_u(part(1, at, width));
    let sum = |count: u64, term: &dyn Fn(u64) -> Term<'b>| {
        let (sum, addend) = ((0..count).fold(cx.b.word(0), |sum, at| sum + term(at)), cx.source(2, U32));
        if cx.clamps() { saturate(sum.widen(false) + addend.widen(false), U32) } else { sum + addend }
    };
    let result = match cx.name {
        "perm_b32" => from_bytes(&|at| permuted_byte(cx.source(0, U32), cx.source(1, U32), part(2, at, 8))),
        "lerp_u8" => from_bytes(&|at| (part(0, at, 8) + part(1, at, 8) + (part(2, at, 8) & 1)) >> 1),
        "sad_u8" => sum(4, &|at| distance(at, 8)),
        "sad_hi_u8" => sum(4, &|at| distance(at, 8) << 16),
        "sad_u16" => sum(2, &|at| distance(at, 16)),
        "sad_u32" => sum(1, &|at| distance(at, 32)),
        "msad_u8" => sum(4, &|at| part(1, at, 8).is_nonzero().select(distance(at, 8), 0)),
        _ => return None,
    };
    cx.set(U32, result);
    Some(())
}

/// Selectors 0 to 7 pick a byte, 8 to 11 the sign of a short, 12 zeros, and the rest ones.
fn permuted_byte<'b>(high: Term<'b>, low: Term<'b>, selector: Term<'b>) -> Term<'b> {
    let byte = selector.lt_u(4).select(low, high) >> (selector << 3) & 255;
    let sign = (selector.lt_u(10).select(low, high) >> ((selector << 4) + 15) & 1) * 255;
    let fixed = selector.equals(12).select(selector.like(0), 255);
    selector.lt_u(8).select(byte, selector.lt_u(12).select(sign, fixed))
}
