//! Scalar arithmetic, logic and comparisons.

use crate::name::{I32, Number, U32, U64, split_type};
use crate::operands::{Context, words};
use crate::vector::{compare, convert, float, integer};
use rukh_ir::{Kind, Op, Reg, Term, Type};
use rukh_isa::{Field, Format, Generation, Operand};

pub(crate) fn lift(cx: &Context<'_, '_>) -> Option<()> {
    if let Some(conversion) = cx.name.strip_prefix("cvt_") {
        return convert::lift(cx, conversion);
    }
    let (operation, number) = split_type(cx.name)?;
    if cx.instruction.opcode.format == Format::Sopk {
        return with_immediate(cx, operation, number);
    }
    if let Some(condition) = comparison(cx, operation, number) {
        cx.b.write(Reg::Scc, condition);
        return Some(());
    }
    if number.is_float() {
        return float::lift(cx, operation, number);
    }
    if operation.ends_with("exec") {
        return on_exec(cx, operation, number);
    }
    if operation.starts_with("movrel") {
        return indexed_move(cx, operation, number);
    }
    let with_flag = arithmetic(cx, operation, number)
        .or_else(|| logic(cx, operation, number).map(|result| (result, result.is_nonzero())));
    let result = match with_flag {
        Some((result, flag)) => {
            cx.b.write(Reg::Scc, flag);
            result
        }
        None => without_flag(cx, operation, number)?,
    };
    cx.set_scalar(Field::Dst, result);
    Some(())
}

fn with_immediate(cx: &Context<'_, '_>, operation: &str, number: Number) -> Option<()> {
    let constant = cx.b.word(cx.instruction.field(Field::Immediate)).keep_low(16, number.is_signed());
    let old = cx.operand(Field::Dst, number);
    match operation {
        "movk" => cx.set_scalar(Field::Dst, constant),
        "cmovk" => cx.set_scalar(Field::Dst, cx.b.read(Reg::Scc).select(constant, old)),
        "mulk" => cx.set_scalar(Field::Dst, old * constant),
        "addk" | "addk_co" => {
            cx.b.write(Reg::Scc, integer::sum_overflows(old, constant));
            cx.set_scalar(Field::Dst, old + constant);
        }
        _ => cx.b.write(Reg::Scc, compare::integers(operation.strip_prefix("cmpk_")?, number, old, constant)?),
    }
    Some(())
}

fn comparison<'b>(cx: &Context<'_, 'b>, operation: &str, number: Number) -> Option<Term<'b>> {
    let bit = || cx.source(0, number) >> cx.source(1, U32).resize(number.ty()) & 1;
    match operation {
        "bitcmp0" => Some(bit().equals(0)),
        "bitcmp1" => Some(bit().is_nonzero()),
        _ => compare::sources(cx, operation.strip_prefix("cmp_")?, number),
    }
}

fn bitwise<'b>(operation: &str, sources: impl Fn() -> (Term<'b>, Term<'b>)) -> Option<Term<'b>> {
    let combine: fn(Term<'b>, Term<'b>) -> Term<'b> = match operation {
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        "xor" => |a, b| a ^ b,
        "andn1" | "and_not0" => |a, b| !a & b,
        "andn2" | "and_not1" => |a, b| a & !b,
        "orn1" | "or_not0" => |a, b| !a | b,
        "orn2" | "or_not1" => |a, b| a | !b,
        "nand" => |a, b| !(a & b),
        "nor" => |a, b| !(a | b),
        "xnor" => |a, b| !(a ^ b),
        _ => return None,
    };
    let (a, b) = sources();
    Some(combine(a, b))
}

fn on_exec(cx: &Context<'_, '_>, operation: &str, number: Number) -> Option<()> {
    let (operation, what_is_saved) = operation.rsplit_once('_')?;
    let is_whole = cx.exec().ty() == number.ty();
    let halves = (0..number.bits as u16 / 32).map(|half| cx.scalar_register(Operand::EXEC + half));
    let old = if is_whole { cx.exec() } else { halves.reduce(Term::pack)? };
    let new = bitwise(operation, || (cx.source(0, number), old))?;
    cx.set_scalar(Field::Dst, if what_is_saved == "saveexec" { old } else { new });
    if is_whole {
        cx.b.write(Reg::Exec, new);
    } else {
        words(new).for_each(|(half, word)| cx.set_scalar_register(Operand::EXEC + half, word));
    }
    cx.b.write(Reg::Scc, new.is_nonzero());
    Some(())
}

fn indexed_move(cx: &Context<'_, '_>, operation: &str, number: Number) -> Option<()> {
    let ordinary = |field, at| cx.register(field, at).filter(|&reg| reg < Reg::Scalar(Operand::VCC));
    match operation {
        "movrels" => {
            let read = |at| Some(cx.b.push(Kind::ReadIndexed(ordinary(Field::Src0, at)?), Type::I32, &[cx.m0()]));
            cx.set_scalar(Field::Dst, if number.bits == 64 { read(0)?.pack(read(1)?) } else { read(0)? });
        }
        "movrelsd_2" => {
            let word = cx.b.push(Kind::ReadIndexed(ordinary(Field::Src0, 0)?), Type::I32, &[cx.m0() & 1023]);
            cx.b.effect(Kind::WriteIndexed(ordinary(Field::Dst, 0)?), &[cx.m0() >> 16 & 1023, word]);
        }
        "movreld" => {
            for (at, word) in words(cx.source(0, number)) {
                cx.b.effect(Kind::WriteIndexed(ordinary(Field::Dst, at)?), &[cx.m0(), word]);
            }
        }
        _ => return None,
    }
    Some(())
}

/// The result, and what becomes of `scc`.
fn arithmetic<'b>(cx: &Context<'_, 'b>, operation: &str, number: Number) -> Option<(Term<'b>, Term<'b>)> {
    let operation = operation.trim_end_matches("_co");
    let shift = operation.strip_prefix("lshl").and_then(|rest| rest.strip_suffix("_add")?.parse::<u64>().ok());
    if shift.is_none()
        && !matches!(operation, "add" | "sub" | "addc" | "subb" | "add_co_ci" | "sub_co_ci" | "min" | "max")
    {
        return None;
    }
    let a = cx.source(0, number);
    let b = cx.source(1, number);
    let less = |a: Term<'b>, b| a.binary(if number.is_signed() { Op::LtS } else { Op::LtU }, b);
    Some(match operation {
        "add" if number.is_signed() => (a + b, integer::sum_overflows(a, b)),
        "sub" if number.is_signed() => (a - b, integer::difference_overflows(a, b)),
        "add" => integer::add_with_carry(a, b, None),
        "sub" => integer::sub_with_borrow(a, b, None),
        "addc" | "add_co_ci" => integer::add_with_carry(a, b, Some(cx.b.read(Reg::Scc))),
        "subb" | "sub_co_ci" => integer::sub_with_borrow(a, b, Some(cx.b.read(Reg::Scc))),
        "min" => (integer::min(number, a, b), less(a, b)),
        "max" if cx.generation() >= Generation::Gfx11 => (integer::max(number, a, b), !less(a, b)),
        "max" => (integer::max(number, a, b), less(b, a)),
        _ => ((a << shift?) + b, ((a.widen(false) << shift?) + b.widen(false)).high().is_nonzero()),
    })
}

/// Those that set `scc` if their result is not zero.
fn logic<'b>(cx: &Context<'_, 'b>, operation: &str, number: Number) -> Option<Term<'b>> {
    let a = || cx.source(0, number);
    let count = || cx.source(1, U32).resize(number.ty());
    let absolute = |x: Term<'b>| x.max_s(x.like(0) - x);
    Some(match operation {
        "not" => !a(),
        "lshl" => a() << count(),
        "lshr" => a() >> count(),
        "ashr" => a().sar(count()),
        "bfe" => integer::extract_bits(a(), count(), count() >> 16 & 127, number.is_signed()),
        "abs" => absolute(a()),
        "absdiff" => absolute(a() - cx.source(1, number)),
        "bcnt0_i32" => (!a()).unary(Op::CountOnes).resize(Type::I32),
        "bcnt1_i32" => a().unary(Op::CountOnes).resize(Type::I32),
        "wqm" => quads(a()) * 15,
        "quadmask" => {
            let quads = quads(a());
            let count = u64::from(number.bits / 4);
            (0..count).fold(quads.like(0), |all, quad| all | quads >> (3 * quad) & 1 << quad)
        }
        _ => bitwise(operation, || (a(), cx.source(1, number)))?,
    })
}

/// The lowest bit of each four that has any set.
fn quads(mask: Term<'_>) -> Term<'_> {
    let pairs = mask | mask >> 1;
    (pairs | pairs >> 2) & 0x1111_1111_1111_1111
}

fn without_flag<'b>(cx: &Context<'_, 'b>, operation: &str, number: Number) -> Option<Term<'b>> {
    let a = || cx.source(0, number);
    let b = || cx.source(1, number);
    let word = |source| cx.source(source, U32);
    let one_shifted = |source| cx.b.constant(number.ty(), 1) << word(source).resize(number.ty());
    let old = || cx.operand(Field::Dst, if number.bits == 64 { U64 } else { I32 });
    Some(match operation {
        "mov" | "sext_i32" => a(),
        "cmov" => cx.b.read(Reg::Scc).select(a(), old()),
        "cselect" => cx.b.read(Reg::Scc).select(a(), b()),
        "add_nc" => a() + b(),
        "sub_nc" => a() - b(),
        "mul" => a() * b(),
        "mul_hi" => integer::wide_product(number, a(), b()).high(),
        "brev" => a().unary(Op::ReverseBits),
        "bfm" => (one_shifted(0) - 1) << word(1).resize(number.ty()),
        "bitset0" => old() & !one_shifted(0),
        "bitset1" => old() | one_shifted(0),
        "ff0_i32" => integer::find_bit(Op::TrailingZeros, !a()),
        "ff1_i32" | "ctz_i32" => integer::find_bit(Op::TrailingZeros, a()),
        "flbit" | "flbit_i32" | "clz_i32" | "cls" | "cls_i32" => integer::find_leading_bit(number, a()),
        "pack_ll_b32" => word(0) & 0xffff | word(1) << 16,
        "pack_lh_b32" => word(0) & 0xffff | word(1) & 0xffff_0000,
        "bitreplicate_b64" => {
            let steps = [16, 8, 4, 2, 1].map(|gap| (gap, u64::MAX / ((1 << gap) + 1)));
            steps.into_iter().fold(a().widen(false), |bits, (gap, kept)| (bits | bits << gap) & kept) * 3
        }
        "pack_hl_b32" => word(0) >> 16 | word(1) << 16,
        "pack_hh_b32" => word(0) >> 16 | word(1) & 0xffff_0000,
        _ => return None,
    })
}
