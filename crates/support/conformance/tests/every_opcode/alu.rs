//! The vector unit, apart from conversions and matrices.

use crate::convert;
use crate::numbers::Type;
use crate::wave::{SOURCES, Wave, last_place};
use rukh_ir::Reg;
use rukh_isa::{Field, Format, Generation, Operand};
use std::cmp::Ordering;
use std::f64::consts::TAU;

pub fn model(w: &mut Wave<'_>) -> Option<()> {
    let operation = w.operation.clone();
    let lanes = w.lanes();
    if let Some(("cmp" | "cmpx" | "cmps" | "cmpsx", condition)) = operation.split_once('_') {
        let mut mask = 0;
        for lane in w.active_lanes() {
            w.lane = lane;
            mask |= u64::from(compare(w, condition)?) << lane;
        }
        w.put(Field::Dst, if w.has(Field::Dst) { lanes } else { 0 }, 0, mask.into());
        w.set_register(Reg::Exec, if operation.contains("x_") { lanes } else { 0 }, mask);
        return Some(());
    }
    w.put(Field::Sdst, if w.has(Field::Sdst) { lanes } else { 0 }, 0, 0);
    // The model must be asked even if no lane is active, and is then asked of lane 0.
    let before = w.wanted.clone();
    let is_scalar = matches!(w.instruction.operand(Field::Dst), Some(Operand::Scalar { .. }));
    across_lanes(w).or_else(|| lane(w))?;
    if is_scalar || operation == "writelane" {
        return Some(());
    }
    w.wanted = before;
    for number in w.active_lanes() {
        w.lane = number;
        across_lanes(w).or_else(|| lane(w))?;
        // The first of the pair is `v_dual_mov_b32 v1, v2`.
        if w.instruction.opcode.format == Format::Vopd {
            let [to, from] = [1, 2].map(|register| w.offset(Reg::Vector(register)) + number);
            w.wanted.registers[to] = w.start.registers[from];
        }
    }
    Some(())
}

pub fn holds(condition: &str, order: Option<Ordering>) -> Option<bool> {
    Some(match condition {
        "f" => false,
        "t" | "tru" => true,
        "eq" => order.is_some_and(Ordering::is_eq),
        "lg" | "ne" => order.is_some_and(Ordering::is_ne),
        "lt" => order.is_some_and(Ordering::is_lt),
        "le" => order.is_some_and(Ordering::is_le),
        "gt" => order.is_some_and(Ordering::is_gt),
        "ge" => order.is_some_and(Ordering::is_ge),
        "o" => order.is_some(),
        "u" => order.is_none(),
        _ => !holds(condition.strip_prefix('n')?, order)?,
    })
}

pub fn compare(w: &Wave<'_>, condition: &str) -> Option<bool> {
    let ty = w.source_type();
    if !ty.is_float() {
        return holds(condition, w.integer(Field::Src0, ty, 0).partial_cmp(&w.integer(Field::Src1, ty, 0)));
    }
    let x = w.float(Field::Src0, ty, 0);
    if condition != "class" {
        return holds(condition, x.partial_cmp(&w.float(Field::Src1, ty, 0)));
    }
    let fraction = (ty.nearest(2.0) - ty.nearest(1.0)).ilog2() as usize;
    let kind = [0.0, ty.float((1 << fraction) - 1), f64::MAX].iter().filter(|&&limit| x.abs() > limit).count();
    let class = if x.is_nan() {
        w.bits(Field::Src0, 1, fraction - 1) as usize
    } else if x.is_sign_negative() {
        5 - kind
    } else {
        6 + kind
    };
    Some(w.bits(Field::Src1, 1, class) != 0)
}

fn across_lanes(w: &mut Wave<'_>) -> Option<()> {
    let lane = w.lane;
    let m0 = w.register(Reg::Scalar(Operand::M0), 32) as usize;
    let operation = w.operation.clone();
    let of = |field, lane| i128::from(w.bits_in(w.start, lane, field, 32, 0));
    let chosen = w.bits(Field::Src1, 32, 0) as usize;
    let value = match &*operation {
        "nop" | "clrexcp" | "pipeflush" => return Some(()),
        "readlane" => of(Field::Src0, chosen % w.lanes()),
        "readfirstlane" => of(Field::Src0, w.active_lanes().first().copied().unwrap_or(0)),
        "writelane" => {
            w.lane = chosen % w.lanes();
            w.bits(Field::Src0, 32, 0).into()
        }
        "permlane64" if w.lanes() == 32 => return Some(()),
        "permlane64" => of(Field::Src0, lane ^ 32),
        "permlane16" | "permlanex16" | "permlane16_var" | "permlanex16_var" => {
            let column =
                if w.has(Field::Src2) { w.bits(SOURCES[1 + lane / 8 % 2], 4, lane % 8) as usize } else { chosen % 16 };
            let from = ((lane / 16) ^ usize::from(operation.contains('x'))) * 16 + column;
            if w.is_active(from) { of(Field::Src0, from) } else { of(Field::Dst, lane) }
        }
        "permlane16_swap" | "permlane32_swap" => {
            let apart = if operation.contains("16") { 16 } else { 32 };
            let (to, from) = if lane & apart == 0 { (Field::Src0, Field::Dst) } else { (Field::Dst, Field::Src0) };
            w.put(to, 32, 0, of(from, lane ^ apart));
            return Some(());
        }
        "swap" | "swaprel" | "movrels" | "movreld" | "movrelsd" | "movrelsd_2" => {
            let (from, to) = match &*operation {
                "swap" => (0, 0),
                "movrels" => (m0, 0),
                "movreld" => (0, m0),
                "movrelsd" => (m0, m0),
                _ => (m0 & 1023, m0 >> 16),
            };
            let [from, to] = [(Field::Src0, from), (Field::Dst, to)]
                .map(|(field, index)| w.places(field, lane)[0] + index * w.lanes());
            let moved = u32::MAX >> (32 - w.source_type().bits);
            for (to, from) in
                [(to, from), (from, to)].into_iter().take(if operation.starts_with("swap") { 2 } else { 1 })
            {
                w.wanted.registers[to] = w.start.registers[to] & !moved | w.start.registers[from] & moved;
            }
            return Some(());
        }
        _ => return None,
    };
    w.put(Field::Dst, 32, 0, value);
    Some(())
}

pub fn lane(w: &mut Wave<'_>) -> Option<()> {
    let operation = w.operation.clone();
    let ty = w.source_type();
    let result = w.result_type();
    let (name, parts) = operation.strip_prefix("pk_").map_or((&*operation, 1), |name| (name, 2));
    if name.starts_with("cvt") {
        return convert::model(w);
    }
    if result.bits <= 16 && parts == 1 {
        w.accept_upper_half();
    }
    if name.starts_with("dot") {
        return dot(w);
    }
    for at in 0..parts {
        if ty.is_float() && !matches!(name, "pack" | "frexp_exp") {
            let (exact, tolerance) = float(w, name, ty, at)?;
            w.put_float(ty, if name.ends_with("mixhi") { 1 } else { at }, exact, tolerance);
        } else if let Some(value) = integer(w, name, ty, at) {
            w.put(Field::Dst, result.bits.max(16), at, value);
        } else {
            bytes(w, name)?;
        }
    }
    if name.ends_with("mixhi") {
        w.put(Field::Dst, 16, 0, w.bits(Field::Dst, 16, 0).into());
    }
    Some(())
}

/// -0 is below +0, and a NaN loses to a number unless it `wins`.
fn pick(a: f64, b: f64, wanted: Ordering, wins: bool) -> f64 {
    match () {
        () if a.is_nan() || b.is_nan() => {
            if a.is_nan() == wins {
                a
            } else {
                b
            }
        }
        () => {
            if a.total_cmp(&b) == wanted {
                a
            } else {
                b
            }
        }
    }
}

/// The exact result, and how far off one may be.
fn float(w: &Wave<'_>, name: &str, ty: Type, at: usize) -> Option<(f64, f64)> {
    let half = w.ty("f16");
    let single = w.ty("f32");
    let [a, b, c] = match name {
        _ if name.contains("mix") => {
            [w.float(Field::Src0, half, 0), w.float(Field::Src1, single, 0), w.float(Field::Src2, half, 1)]
        }
        _ if name.contains("mac") => [Field::Src0, Field::Src1, Field::Dst].map(|field| w.float(field, ty, at)),
        _ if name.ends_with("mk") => [Field::Src0, Field::Src2, Field::Src1].map(|field| w.float(field, ty, at)),
        _ => SOURCES.map(|field| w.float(field, ty, at)),
    };
    let ty = if name.contains("mix") { single } else { ty };
    let round = |x: f64| ty.float(ty.nearest(x));
    let least = ty.float(ty.nearest(2.0) - ty.nearest(1.0));
    let flush = |x: f64| if x.abs() < least { 0f64.copysign(x) } else { x };
    let fma = |a: f64, b: f64, c: f64| {
        if ty.bits == 32 { (a as f32).mul_add(b as f32, c as f32).into() } else { a.mul_add(b, c) }
    };
    let (name, is_legacy) = ["_legacy", "_dx9_zero"]
        .iter()
        .find_map(|end| name.strip_suffix(end))
        .map_or((name, false), |name| (name, ty.bits == 32));
    let (x, y) = if (is_legacy || name == "mullit") && (a == 0.0 || b == 0.0) { (0.0, 0.0) } else { (a, b) };
    let keeps_nan = name.contains("imum");
    let min = |a, b| pick(a, b, Ordering::Less, keeps_nan);
    let max = |a, b| pick(a, b, Ordering::Greater, keeps_nan);
    let [p, q, r] = [a, b, c].map(flush);
    let axis = if r.abs() >= p.abs() && r.abs() >= q.abs() { 2 } else { usize::from(q.abs() >= p.abs()) };
    let major = [p, q, r][axis];
    let face = 2 * axis + usize::from([p, q, r][axis] < 0.0);
    let exact = match name {
        "add" => a + b,
        "sub" => a - b,
        "subrev" => b - a,
        "mul" => x * y,
        "mullit" => {
            if b > f32::MIN.into() && c > 0.0 {
                x * y
            } else {
                f32::MIN.into()
            }
        }
        _ if name.starts_with("fma") && is_legacy => flush(fma(flush(x), flush(y), r)),
        _ if name.starts_with("fma") => fma(a, b, c),
        _ if name.starts_with("mad") || name == "mac" => flush(round(flush(round(flush(x) * flush(y))) + r)),
        "min" if is_legacy => {
            if a < b {
                a
            } else {
                b
            }
        }
        "max" if is_legacy => {
            if a >= b {
                a
            } else {
                b
            }
        }
        "min" | "minimum" => min(a, b),
        "max" | "maximum" => max(a, b),
        "min3" | "minimum3" => min(min(a, b), c),
        "max3" | "maximum3" => max(max(a, b), c),
        "minmax" | "minimummaximum" => max(min(a, b), c),
        "maxmin" | "maximumminimum" => min(max(a, b), c),
        "med3" if a.is_nan() || b.is_nan() || c.is_nan() => min(min(a, b), c),
        "med3" => min(max(a, b), max(min(a, b), c)),
        "floor" => a.floor(),
        "ceil" => a.ceil(),
        "trunc" => a.trunc(),
        "rndne" => a.round_ties_even(),
        "fract" => pick(round(a - a.floor()), ty.float(ty.nearest(1.0) - 1), Ordering::Less, true),
        "frexp_mant" => scale(a, -exponent(a)),
        "ldexp" => scale(a, w.integer(Field::Src1, w.ty(if ty.bits == 16 { "i16" } else { "i32" }), 0)),
        "cubeid" => face as f64,
        "cubesc" => [-r, r, p, p, p, -p][face],
        "cubetc" => [-q, -q, r, -r, -q, -q][face],
        "cubema" => 2.0 * major,
        // Where the operands alone do not settle the quotient, the first gives its size.
        "div_fixup" if !(b.is_normal() || b.is_subnormal()) || !(c.is_normal() || c.is_subnormal()) => c / b,
        "div_fixup" => {
            let field = |x: f64| exponent(x.abs().max(least / 2.0));
            let size = if field(c) - field(b) < if ty.bits == 64 { -1075 } else { -150 } {
                0.0
            } else if a.is_nan() {
                f64::INFINITY
            } else {
                a
            };
            size.copysign(b.signum() * c.signum())
        }
        _ => return approximate(w, name, ty, if ty.bits == 32 { p } else { a }, is_legacy),
    };
    Some((exact, 0.0))
}

fn approximate(w: &Wave<'_>, name: &str, ty: Type, x: f64, is_legacy: bool) -> Option<(f64, f64)> {
    let turns =
        if x.is_finite() && x.abs() > 256.0 && w.instruction.generation() < Generation::Gfx10 { 0.0 } else { x % 1.0 };
    let exact = match name.split('_').next()? {
        "rcp" => 1.0 / x,
        "sqrt" => x.sqrt(),
        "rsq" => 1.0 / x.sqrt(),
        "exp" => x.exp2(),
        "log" => x.log2(),
        "sin" | "cos" => {
            let exact = if name == "sin" { (TAU * turns).sin() } else { (TAU * turns).cos() };
            return Some((exact, last_place(ty, exact).max(0.5f64.powi(22))));
        }
        _ => return None,
    };
    Some(match exact {
        _ if exact.is_infinite() && name.ends_with("clamp") => (ty.float(ty.nearest(exact) - 1), 0.0),
        _ if exact.is_infinite() && is_legacy && name.starts_with('r') => (0f64.copysign(exact), 0.0),
        _ if ty.bits == 32 && exact.abs() < f32::MIN_POSITIVE.into() => (0f64.copysign(exact), 0.0),
        _ => (exact, last_place(ty, exact)),
    })
}

/// As C's `frexp` gives it.
fn exponent(x: f64) -> i128 {
    match x {
        _ if x.is_subnormal() => exponent(x * 2f64.powi(100)) - 100,
        _ if x.is_normal() => i128::from(x.to_bits() >> 52 & 0x7ff) - 1022,
        _ => 0,
    }
}

/// Only the last step can round.
pub fn scale(x: f64, power: i128) -> f64 {
    let two_to = |power: i128| f64::from_bits(((power + 1023) as u64) << 52);
    let last = power.clamp(-1000, 1000);
    let before = (power - last).clamp(-1000, 1000);
    x * two_to((power - last - before).clamp(-1000, 1000)) * two_to(before) * two_to(last)
}

pub fn bit_field(value: i128, first: i128, width: i128, is_signed: bool) -> i128 {
    let field = value >> first & ((1 << width) - 1);
    if is_signed && width > 0 && field >> (width - 1) != 0 { field - (1 << width) } else { field }
}

pub fn lowest_bit(value: i128) -> i128 {
    if value == 0 { -1 } else { value.trailing_zeros().into() }
}

/// How far from the top the first bit is that differs from the sign.
pub fn highest_bit(value: i128, size: i128) -> i128 {
    (0..size).find(|at| (value >> (size - 1 - at) & 1 != 0) != (value < 0)).unwrap_or(-1)
}

fn integer(w: &mut Wave<'_>, name: &str, ty: Type, at: usize) -> Option<i128> {
    let lane = w.lane;
    let result = w.result_type();
    let a = w.integer(Field::Src0, ty, at);
    let b = w.integer(Field::Src1, ty, at);
    let c = w.integer(Field::Src2, result, at);
    let mask = if w.has(Field::Src2) {
        w.bits(Field::Src2, 1, lane)
    } else {
        w.register(Reg::Scalar(Operand::VCC), 64) >> lane & 1
    };
    let last = ty.bits as i128 - 1;
    let carry = if w.has(Field::Src2) { i128::from(mask) } else { 0 };
    if w.has(Field::Sdst) && !name.starts_with("div") {
        let x = a & 0xffff_ffff;
        let y = b & 0xffff_ffff;
        let exact = match name.trim_end_matches("_ci") {
            "add" | "addc" => x + y + carry,
            "sub" | "subb" => x - y - carry,
            "subrev" | "subbrev" => y - x - carry,
            _ => a * b + c,
        };
        w.put(Field::Sdst, 1, lane, exact >> result.bits);
        return Some(exact);
    }
    Some(match name {
        "mov" if w.operation == "pk_mov" => w.integer(SOURCES[at], ty, 0),
        "mov" | "accvgpr_mov" | "accvgpr_read" | "accvgpr_write" => a,
        "cndmask" => {
            if mask != 0 {
                b
            } else {
                a
            }
        }
        "add" => a + b,
        "sub" => a - b,
        "subrev" => b - a,
        "add3" => a + b + c,
        "mul" | "mul_lo" => a * b,
        "mul_hi" => (a * b) >> 32,
        "mad" | "mad_legacy" => a * b + c,
        "min" => a.min(b),
        "max" => a.max(b),
        "min3" => a.min(b).min(c),
        "max3" => a.max(b).max(c),
        "minmax" => a.min(b).max(c),
        "maxmin" => a.max(b).min(c),
        "med3" => a + b + c - a.min(b).min(c) - a.max(b).max(c),
        "not" => !a,
        "and" => a & b,
        "or" => a | b,
        "xor" => a ^ b,
        "xnor" => !(a ^ b),
        "or3" => a | b | c,
        "xor3" => a ^ b ^ c,
        "and_or" => a & b | c,
        "xad" => (a ^ b) + c,
        "bitop3" => (0..=last)
            .map(|bit| {
                i128::from(
                    w.instruction.field(Field::TruthTable)
                        >> (4 * (a >> bit & 1) + 2 * (b >> bit & 1) + (c >> bit & 1))
                        & 1,
                ) << bit
            })
            .sum(),
        "lshl" => a << (b & last),
        "lshr" | "ashr" => a >> (b & last),
        "lshlrev" => b << (a & last),
        "lshrrev" | "ashrrev" => b >> (a & last),
        "lshl_add" if ty.bits == 64 => (a << if b & 7 > 4 { 0 } else { b & 7 }) + c,
        "lshl_add" => (a << (b & 31)) + c,
        "lshl_or" => a << (b & 31) | c,
        "add_lshl" => (a + b) << (c & 31),
        "bfe" => bit_field(a, b & 31, c & 31, ty.is_signed()),
        "bfi" => a & b | !a & c,
        "bfm" => ((1 << (a & 31)) - 1) << (b & 31),
        "bfrev" => (a as u32).reverse_bits().into(),
        "alignbit" => (a << 32 | b) >> (c & 31),
        "alignbyte" => (a << 32 | b) >> (8 * (c & 3)),
        "bcnt" => i128::from(a.count_ones()) + b,
        "mbcnt_lo" => i128::from((a & ((1 << lane) - 1)).count_ones()) + b,
        "mbcnt_hi" => i128::from((a << 32 & ((1 << lane) - 1)).count_ones()) + b,
        "ffbh" | "clz" | "cls" => highest_bit(a, 32),
        "ffbl" | "ctz" => lowest_bit(a),
        "prng" => (a << 1) ^ ((a >> 31) * 197),
        "pack" => a | b << 16,
        "frexp_exp" => exponent(w.float(Field::Src0, ty, 0)),
        _ => return None,
    })
}

fn bytes(w: &mut Wave<'_>, name: &str) -> Option<()> {
    let ty = w.source_type();
    let result = w.result_type();
    let part = |field, at| w.integer(field, ty, at);
    let sad = |from: usize| {
        let counted = (0..32 / ty.bits).filter(|&at| !name.starts_with('m') || part(Field::Src1, at) != 0);
        counted.map(|at| (part(Field::Src0, from + at) - part(Field::Src1, at)).abs()).sum::<i128>()
    };
    let addend = |width, at| i128::from(w.bits(Field::Src2, width, at));
    let both = (w.bits(Field::Src0, 32, 0) << 32 | w.bits(Field::Src1, 32, 0)).to_le_bytes();
    let selected = |at| match addend(8, at) as usize {
        byte @ 0..8 => both[byte].into(),
        sign @ 8..12 => -i128::from(both[2 * (sign - 8) + 1] >> 7),
        fixed => -i128::from(fixed > 12),
    };
    let (width, values): (usize, Vec<i128>) = match name {
        "sad" | "msad" => (32, vec![sad(0) + addend(32, 0)]),
        "sad_hi" => (32, vec![(sad(0) << 16) + addend(32, 0)]),
        "qsad_pk" | "mqsad_pk" | "mqsad" => (result.bits, (0..4).map(|at| sad(at) + addend(result.bits, at)).collect()),
        "lerp" => {
            (8, (0..4).map(|at| (part(Field::Src0, at) + part(Field::Src1, at) + addend(8, at) % 2) / 2).collect())
        }
        "perm" => (8, (0..4).map(selected).collect()),
        "sat_pk" => (8, (0..2).map(|at| result.saturate(part(Field::Src0, at))).collect()),
        "ashr_pk" => (8, (0..2).map(|at| result.saturate(part(SOURCES[at], 0) >> addend(5, 0))).collect()),
        _ => return None,
    };
    values.into_iter().enumerate().for_each(|(at, value)| w.put(Field::Dst, width, at, value));
    Some(())
}

fn dot(w: &mut Wave<'_>) -> Option<()> {
    let result = w.result_type();
    let addend = if w.has(Field::Src2) { Field::Src2 } else { Field::Dst };
    let types = [w.types[1], w.source_type()];
    let parts = 0..32 / types[0].bits;
    if !result.is_float() {
        let part = |source: usize, at| match types[source].name.starts_with("iu")
            && !w.instruction.source_flag(Field::Neg, source)
        {
            true => w.bits(SOURCES[source], types[source].bits, at).into(),
            false => w.integer(SOURCES[source], types[source], at),
        };
        let sum = parts.map(|at| part(0, at) * part(1, at)).sum::<i128>() + w.integer(addend, result, 0);
        w.put(Field::Dst, 32, 0, sum);
        return Some(());
    }
    let products = parts.map(|at| w.float(Field::Src0, types[0], at) * w.float(Field::Src1, types[1], at));
    // The manuals' pseudo-code keeps the running sum in a single.
    let rounds_each = result.bits == 32 && types[0].name != "bf16";
    let add = |sum: f64, product: f64| if rounds_each { f64::from((sum + product) as f32) } else { sum + product };
    let sum = products.fold(w.float(addend, result, 0), add);
    w.put_float(result, 0, sum, last_place(result, sum));
    Some(())
}
