//! Integer arithmetic and bit fields. The scalar unit and the packed instructions share these.

use super::narrow;
use crate::name::{Number, U16, U32};
use crate::operands::Context;
use rukh_ir::{Op, Term, Type};
use rukh_isa::Field;

pub(super) fn lift(cx: &Context<'_, '_>, operation: &str, number: Number) -> Option<()> {
    if operation.starts_with("mad_") && operation.ends_with("64") {
        return wide_mad(cx, number);
    }
    if cx.has(Field::Sdst) {
        return with_carry(cx, operation);
    }
    if number.bits == 64 {
        cx.set(number, on_pairs(cx, operation, number)?);
    } else if let Some(result) = bitwise(cx, operation, number) {
        cx.set(number, result);
    } else if let Some(result) = mixed_widths(cx, operation, number).or_else(|| on_words(cx, operation, number)) {
        cx.set(U32, result);
    } else {
        cx.set(number, arithmetic(operation, number, cx.clamps(), |source| cx.source(source, number))?);
    }
    Some(())
}

fn on_pairs<'b>(cx: &Context<'_, 'b>, operation: &str, number: Number) -> Option<Term<'b>> {
    let value = |source| cx.source(source, number);
    let count = |source| cx.source(source, U32).widen(false);
    match operation {
        "mov" => Some(value(0)),
        "lshl_add" => Some((value(0) << (count(1) & 7).lt_u(5).select(count(1) & 7, 0)) + value(2)),
        _ if operation.ends_with("rev") => shift(operation, value(1), count(0)),
        _ => shift(operation, value(0), count(1)),
    }
}

fn bitwise<'b>(cx: &Context<'_, 'b>, operation: &str, number: Number) -> Option<Term<'b>> {
    let a = || cx.source(0, number);
    let b = || cx.source(1, number);
    let c = || cx.source(2, number);
    Some(match operation {
        "mov" | "accvgpr_mov" | "accvgpr_read" | "accvgpr_write" => a(),
        "cndmask" => if cx.has(Field::Src2) { cx.mask(Field::Src2) } else { cx.vcc() }.lane_bit().select(b(), a()),
        "not" => !a(),
        "and" => a() & b(),
        "or" => a() | b(),
        "xor" => a() ^ b(),
        "bitop3" => by_truth_table(cx.instruction.field(Field::TruthTable), &[a(), b(), c()], a()),
        _ => return None,
    })
}

/// The first input chooses between the table's halves. The result has the type of `like`.
fn by_truth_table<'b>(table: u32, inputs: &[Term<'b>], like: Term<'b>) -> Term<'b> {
    let [first, rest @ ..] = inputs else { return like.like(u64::from(table & 1).wrapping_neg()) };
    let [if_clear, if_set] = [table, table >> (1 << rest.len())].map(|half| by_truth_table(half, rest, like));
    if_clear ^ *first & (if_clear ^ if_set)
}

/// The operations that exist for 16 bits too.
pub(super) fn arithmetic<'b>(
    operation: &str,
    number: Number,
    clamp: bool,
    source: impl Fn(usize) -> Term<'b>,
) -> Option<Term<'b>> {
    let a = || source(0);
    let b = || source(1);
    let c = || source(2);
    let min = |a, b| min(number, a, b);
    let max = |a, b| max(number, a, b);
    // A result that is to saturate is first worked out in 64 bits.
    let x = |at| if clamp { source(at).widen(number.is_signed()) } else { source(at) };
    let fit = |exact| if clamp { saturate(exact, number) } else { exact };
    Some(match operation {
        "add" | "add_nc" => fit(x(0) + x(1)),
        "sub" | "sub_nc" => fit(x(0) - x(1)),
        "subrev" | "subrev_nc" => fit(x(1) - x(0)),
        "mad" | "mad_legacy" => fit(x(0) * x(1) + x(2)),
        "mul_lo" => a() * b(),
        "min" => min(a(), b()),
        "max" => max(a(), b()),
        "min3" => min(min(a(), b()), c()),
        "max3" => max(max(a(), b()), c()),
        "minmax" => max(min(a(), b()), c()),
        "maxmin" => min(max(a(), b()), c()),
        "med3" => max(min(a(), b()), min(max(a(), b()), c())),
        "lshl" | "lshr" | "ashr" => shift(operation, a(), b())?,
        _ => shift(operation, b(), a() & u64::from(number.bits - 1))?,
    })
}

fn shift<'b>(operation: &str, value: Term<'b>, count: Term<'b>) -> Option<Term<'b>> {
    match operation.trim_end_matches("rev") {
        "lshl" => Some(value << count),
        "lshr" => Some(value >> count),
        "ashr" => Some(value.sar(count)),
        _ => None,
    }
}

/// A signed 64-bit value, brought into the range of `number`.
pub(crate) fn saturate(exact: Term<'_>, number: Number) -> Term<'_> {
    let greatest = u64::MAX >> (64 - number.bits + u32::from(number.is_signed()));
    exact.max_s(if number.is_signed() { !greatest } else { 0 }).min_s(greatest).resize(Type::I32)
}

/// Products of 16 or 24 bits, with a 32-bit result.
fn mixed_widths<'b>(cx: &Context<'_, 'b>, operation: &str, number: Number) -> Option<Term<'b>> {
    let operation = operation.strip_suffix("_i32").or(operation.strip_suffix("_u32")).filter(|_| number.bits < 32)?;
    let result = Number { bits: 32, ..number };
    let a = cx.source(0, number);
    let b = cx.source(1, number);
    let addend = if operation == "mad" { cx.source(2, result) } else { a.like(0) };
    match operation {
        "mul_hi" => Some(wide_product(number, a, b).high()),
        "mul" | "mad" if cx.clamps() => {
            Some(saturate(wide_product(number, a, b) + addend.widen(number.is_signed()), result))
        }
        "mul" | "mad" => Some(a * b + addend),
        _ => None,
    }
}

fn on_words<'b>(cx: &Context<'_, 'b>, operation: &str, number: Number) -> Option<Term<'b>> {
    let a = || cx.source(0, U32);
    let b = || cx.source(1, U32);
    let c = || cx.source(2, U32);
    let lanes_below = |first: u32| cx.b.table(Type::I32, |lane| (1u64 << lane.saturating_sub(first).min(32)) - 1);
    // The high word moves in two steps, since a count of 32 would wrap to 0.
    let funnel = |count: Term<'b>| b() >> count | a() << 1 << !count;
    Some(match operation {
        "prng" => narrow::next_random(a()),
        "xnor" => !(a() ^ b()),
        "or3" => a() | b() | c(),
        "xor3" => a() ^ b() ^ c(),
        "and_or" => a() & b() | c(),
        "add3" => a() + b() + c(),
        "xad" => (a() ^ b()) + c(),
        "lshl_add" => (a() << b()) + c(),
        "add_lshl" => (a() + b()) << c(),
        "lshl_or" => a() << b() | c(),
        "mul_hi" => wide_product(number, a(), b()).high(),
        "bfe" => extract_bits(a(), b(), c() & 31, number.is_signed()),
        "bfi" => a() & b() | !a() & c(),
        "bfm" => ((a().like(1) << a()) - 1) << b(),
        "bfrev" => a().unary(Op::ReverseBits),
        "alignbit" => funnel(cx.source(2, U16)),
        "alignbyte" => funnel(cx.source(2, U16) << 3),
        "bcnt_u32" => a().unary(Op::CountOnes) + b(),
        "mbcnt_lo_u32" => (a() & lanes_below(0)).unary(Op::CountOnes) + b(),
        "mbcnt_hi_u32" => (a() & lanes_below(32)).unary(Op::CountOnes) + b(),
        "ffbh" | "clz_i32" | "cls" => find_leading_bit(number, a()),
        "ffbl" | "ctz_i32" => find_bit(Op::TrailingZeros, a()),
        _ => return None,
    })
}

fn with_carry(cx: &Context<'_, '_>, operation: &str) -> Option<()> {
    let carry = cx.has(Field::Src2).then(|| cx.mask(Field::Src2).lane_bit());
    let a = cx.source(0, U32);
    let b = cx.source(1, U32);
    let ((result, carry), limit) = match operation.split('_').next()? {
        "add" | "addc" => (add_with_carry(a, b, carry), u64::MAX),
        "sub" | "subb" => (sub_with_borrow(a, b, carry), 0),
        "subrev" | "subbrev" => (sub_with_borrow(b, a, carry), 0),
        _ => return None,
    };
    cx.set(U32, if cx.clamps() { carry.select(result.like(limit), result) } else { result });
    cx.set_mask(Field::Sdst, carry);
    Some(())
}

fn wide_mad(cx: &Context<'_, '_>, number: Number) -> Option<()> {
    let result = Number { bits: 64, ..number };
    let product = wide_product(number, cx.source(0, number), cx.source(1, number));
    let addend = cx.source(2, result);
    let sum = product + addend;
    // The mask gets bit 64 of the exact sum.
    let (overflows, top, limit) = if number.is_signed() {
        let overflows = sum_overflows(product, addend);
        (overflows, overflows ^ sum.lt_s(0), addend.sar(63) ^ i64::MAX as u64)
    } else {
        (sum.lt_u(addend), sum.lt_u(addend), sum.like(u64::MAX))
    };
    cx.set(result, if cx.clamps() { overflows.select(limit, sum) } else { sum });
    cx.set_mask(Field::Sdst, top);
    Some(())
}

pub(crate) fn add_with_carry<'b>(a: Term<'b>, b: Term<'b>, carry: Option<Term<'b>>) -> (Term<'b>, Term<'b>) {
    let overflows = a.binary(Op::Carry, b);
    carry.map_or((a + b, overflows), |carry| {
        (a.ternary(Op::AddWithCarry, b, carry), overflows | carry & (a + b).equals(u64::MAX))
    })
}

pub(crate) fn sub_with_borrow<'b>(a: Term<'b>, b: Term<'b>, borrow: Option<Term<'b>>) -> (Term<'b>, Term<'b>) {
    borrow.map_or((a - b, a.lt_u(b)), |borrow| {
        (a.ternary(Op::SubWithBorrow, b, borrow), a.lt_u(b) | borrow & a.equals(b))
    })
}

pub(crate) fn sum_overflows<'b>(a: Term<'b>, b: Term<'b>) -> Term<'b> {
    (((a + b) ^ a) & ((a + b) ^ b)).lt_s(0)
}

pub(crate) fn difference_overflows<'b>(a: Term<'b>, b: Term<'b>) -> Term<'b> {
    ((a ^ b) & ((a - b) ^ a)).lt_s(0)
}

pub(crate) fn min<'b>(number: Number, a: Term<'b>, b: Term<'b>) -> Term<'b> {
    if number.is_signed() { a.min_s(b) } else { a.min_u(b) }
}

pub(crate) fn max<'b>(number: Number, a: Term<'b>, b: Term<'b>) -> Term<'b> {
    if number.is_signed() { a.max_s(b) } else { a.max_u(b) }
}

pub(crate) fn wide_product<'b>(number: Number, a: Term<'b>, b: Term<'b>) -> Term<'b> {
    a.widen(number.is_signed()) * b.widen(number.is_signed())
}

/// `width` bits from bit `offset` on. Past the top, a signed value repeats its sign.
pub(crate) fn extract_bits<'b>(value: Term<'b>, offset: Term<'b>, width: Term<'b>, signed: bool) -> Term<'b> {
    let bits = u64::from(value.ty().bits());
    let shift_right = if signed { Op::ShrS } else { Op::ShrU };
    let spare = value.like(bits) - width.min_u(bits);
    width.equals(0).select(value.like(0), (value.binary(shift_right, offset) << spare).binary(shift_right, spare))
}

/// The number of zeros that `count` finds, or -1 if there is nothing else.
pub(crate) fn find_bit(count: Op, value: Term<'_>) -> Term<'_> {
    value.is_nonzero().select(value.unary(count).resize(Type::I32), u64::MAX)
}

/// How far from the top the first set bit is, or for a signed number the first that differs from the sign.
pub(crate) fn find_leading_bit(number: Number, value: Term<'_>) -> Term<'_> {
    find_bit(Op::LeadingZeros, if number.is_signed() { value ^ value.sar(u64::from(number.bits - 1)) } else { value })
}
