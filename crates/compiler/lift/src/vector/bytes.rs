//! Instructions that treat a word as four bytes or two shorts.

use super::integer::saturate;
use crate::name::{I16, I32, Number, U32, U64};
use crate::operands::Context;
use rukh_ir::Term;
use rukh_isa::Field;

pub(super) fn lift<'b>(cx: &Context<'_, 'b>) -> Option<()> {
    let word = |source| cx.source(source, U32);
    let from_bytes = |byte: &dyn Fn(u64) -> Term<'b>| (0..4).fold(cx.b.word(0), |word, at| word | byte(at) << (8 * at));
    let byte = |source, at| part(word(source), at, 8);
    let total = |sum: Term<'b>, addend: Term<'b>, bits| match cx.clamps() {
        true => saturate(sum.widen(false) + addend.widen(false), Number { bits, ..U32 }),
        false => (sum + addend).keep_low(bits, false),
    };
    let sad = |width| distance(word(0), word(1), width, cx.name.starts_with('m'));
    // For each of the first four places at which a pair of words holds four bytes.
    let sliding = |at: u64| distance((cx.source(0, U64) >> (8 * at)).low(), word(1), 8, cx.name.starts_with('m'));
    let two_bytes = |to, half: &dyn Fn(usize) -> Term<'b>| {
        let [low, high] = [0, 1].map(|at| saturate(half(at), Number { bits: 8, ..to }) & 255);
        cx.set_bits(16, low | high << 8);
    };
    match cx.name {
        "perm_b32" => cx.set(U32, from_bytes(&|at| permuted_byte(word(0), word(1), byte(2, at)))),
        "lerp_u8" => cx.set(U32, from_bytes(&|at| (byte(0, at) + byte(1, at) + (byte(2, at) & 1)) >> 1)),
        "sad_u8" | "msad_u8" => cx.set(U32, total(sad(8), word(2), 32)),
        "sad_hi_u8" => cx.set(U32, total(sad(8) << 16, word(2), 32)),
        "sad_u16" => cx.set(U32, total(sad(16), word(2), 32)),
        "sad_u32" => cx.set(U32, total(sad(32), word(2), 32)),
        "qsad_pk_u16_u8" | "mqsad_pk_u16_u8" => {
            let [a, b, c, d] = [0, 1, 2, 3].map(|at| total(sliding(at), part(cx.source(2, U64), at, 16).low(), 16));
            cx.set(U64, (a | b << 16).pack(c | d << 16));
        }
        "mqsad_u32_u8" => {
            cx.set_words(Field::Dst, (0..4).map(|at| total(sliding(at.into()), cx.word(Field::Src2, at), 32)))
        }
        "sat_pk_u8_i16" => two_bytes(U32, &|at| cx.unpack(word(0) >> (16 * at as u64), I16)),
        "ashr_pk_i8_i32" => two_bytes(I32, &|at| word(at).sar(word(2))),
        "ashr_pk_u8_i32" => two_bytes(U32, &|at| word(at).sar(word(2))),
        _ => return None,
    }
    Some(())
}

fn part(value: Term<'_>, at: u64, width: u32) -> Term<'_> {
    (value >> (at * u64::from(width))).keep_low(width, false)
}

/// The sum of the differences between the parts of two words. A mask leaves out those that are 0 in the reference.
fn distance<'b>(word: Term<'b>, reference: Term<'b>, width: u32, is_masked: bool) -> Term<'b> {
    (0..u64::from(32 / width)).fold(word.like(0), |sum, at| {
        let a = part(word, at, width);
        let b = part(reference, at, width);
        sum + (b.is_nonzero() | u64::from(!is_masked)).select(a.max_u(b) - a.min_u(b), 0)
    })
}

/// Selectors 0 to 7 pick a byte, 8 to 11 the sign of a short, 12 zeros, and the rest ones.
fn permuted_byte<'b>(high: Term<'b>, low: Term<'b>, selector: Term<'b>) -> Term<'b> {
    let byte = selector.lt_u(4).select(low, high) >> (selector << 3) & 255;
    let sign = (selector.lt_u(10).select(low, high) >> ((selector << 4) + 15) & 1) * 255;
    let fixed = selector.equals(12).select(selector.like(0), 255);
    selector.lt_u(8).select(byte, selector.lt_u(12).select(sign, fixed))
}
