//! Loads, stores and atomics of every family, and the moves between lanes that go through LDS.

use crate::numbers::Type;
use crate::wave::{Wave, read_bits, write_bits};
use fastrand::Rng;
use rukh_conformance::{MEMORY_REGISTER, State, random_word};
use rukh_ir::Reg;
use rukh_isa::{Field, Format, Generation, Instruction, Machine, Opcode, Operand};

const OFFSET: usize = 16;
/// Swaps the lanes of each pair.
const SWIZZLE: u32 = 1 << 10 | 31;

fn is_pair(name: &str) -> bool {
    ["2addr", "read2", "write2", "xchg2"].iter().any(|part| name.contains(part))
}

/// Four unsigned shorts.
fn data_format(generation: Generation) -> u32 {
    match generation {
        Generation::Gfx10 => 69,
        Generation::Gfx11 | Generation::Gfx12 => 55,
        _ => 4 << 4 | 12,
    }
}

pub fn changes(machine: Machine, opcode: &Opcode) -> Vec<(Field, u32)> {
    let offset = match opcode.name {
        "ds_swizzle_b32" => SWIZZLE,
        name if is_pair(name) => 1 << 8,
        _ if opcode.format == Format::Smem && machine.set.generation() == Generation::Gfx7 => OFFSET as u32 / 4,
        name if name.contains("src2") => 128,
        _ => OFFSET as u32,
    };
    let returns =
        u32::from(opcode.is_atomic() && opcode.shape(Field::Dst).is_none() && opcode.format != Format::Global);
    let returns = [Field::Glc, Field::Hint].map(|field| (field, 1)).into_iter().take(2 * returns as usize);
    returns.chain([(Field::Offset, offset), (Field::DataFormat, data_format(machine.set.generation()))]).collect()
}

pub fn prepare(rng: &mut Rng, instruction: &Instruction, state: &mut State, memory: u64) {
    let format = instruction.opcode.format;
    let generation = instruction.generation();
    // Few different words make comparisons succeed.
    let few = [0; 3].map(|_| random_word(rng));
    let data = rukh_exec::register_offset(Reg::Vector(64), state.lanes)
        ..rukh_exec::register_offset(Reg::Vector(100), state.lanes);
    let word = |rng: &mut Rng| if rng.u32(..4) == 0 { random_word(rng) } else { few[rng.usize(..3)] };
    for words in [&mut state.memory[..], &mut state.lds, &mut state.private, &mut state.registers[data]] {
        words.fill_with(|| word(rng));
    }
    for lane in 0..state.lanes as usize {
        let address = 16 * rng.u64(..if format == Format::Scratch { 3 } else { 28 })
            + if format == Format::Flat { memory } else { 0 };
        state.words(Reg::Vector(8))[lane] = address as u32;
        state.words(Reg::Vector(9))[lane] = (address >> 32) as u32;
    }
    let code = data_format(generation);
    let flags =
        if generation >= Generation::Gfx10 { 3 << 28 | code << 12 } else { (code & 15) << 15 | code >> 4 << 12 };
    for (register, value) in [(MEMORY_REGISTER + 2, 4096), (MEMORY_REGISTER + 3, flags | 0o7654), (36, 32)] {
        state.words(Reg::Scalar(register))[0] = value;
    }
}

fn read(w: &Wave<'_>, address: usize, bits: usize) -> u64 {
    match w.instruction.opcode.format {
        Format::Ds => read_bits(|at| w.wanted.lds[at], 8 * address, bits),
        Format::Scratch => read_bits(|at| w.wanted.private[at * w.lanes() + w.lane], 8 * address, bits),
        _ => read_bits(|at| w.wanted.memory[at], 8 * address, bits),
    }
}

fn write(w: &mut Wave<'_>, address: usize, bits: usize, value: u64) {
    let lanes = w.lanes();
    let lane = w.lane;
    match w.instruction.opcode.format {
        Format::Ds => write_bits(&mut w.wanted.lds, |at| at, 8 * address, bits, value),
        Format::Scratch => write_bits(&mut w.wanted.private, |at| at * lanes + lane, 8 * address, bits, value),
        _ => write_bits(&mut w.wanted.memory, |at| at, 8 * address, bits, value),
    }
}

pub fn model(w: &mut Wave<'_>, memory: u64) -> Option<()> {
    let name = w.instruction.opcode.name;
    let format = w.instruction.opcode.format;
    if ["inv", "_wb", "dcache", "prefetch", "atc_probe", "ds_nop"].iter().any(|part| name.contains(part)) {
        return Some(());
    }
    if ["gws", "time", "waveid", "block", "_tr_", "condxchg"].iter().any(|part| name.contains(part)) {
        return None;
    }
    let m0 = w.register(Reg::Scalar(Operand::M0), 32) as usize;
    let active = w.active_lanes();
    for second in 0..1 + usize::from(is_pair(name)) {
        for &lane in if format == Format::Smem { &[0] } else { &active[..] } {
            w.lane = lane;
            let start = w.bits(Field::Addr, 64, 0) - if format == Format::Flat { memory } else { 0 }
                + w.bits(Field::Soffset, 32, 0) * if name.starts_with("s_scratch") { 64 } else { 1 };
            let address = start as usize
                + if name.contains("addtid") { 4 * lane } else { 0 }
                + if format == Format::Ds && !w.has(Field::Addr) { m0 } else { 0 };
            match &*w.operation {
                "swizzle" | "bpermute" | "bpermute_fi" | "permute" => between_lanes(w),
                "append" | "consume" => {
                    let old = read_bits(|at| w.start.lds[at], 8 * (address + OFFSET), 32);
                    let count = active.len() as u64;
                    write(
                        w,
                        address + OFFSET,
                        32,
                        if name == "ds_append" { old + count } else { old.wrapping_sub(count) },
                    );
                    w.put(Field::Dst, 32, 0, old.into());
                }
                _ if name.contains("format") => formatted(w, address + OFFSET),
                _ => access(w, address, second),
            }
        }
    }
    Some(())
}

fn between_lanes(w: &mut Wave<'_>) {
    let span = if matches!(w.instruction.generation(), Generation::Gfx10 | Generation::Gfx11) { 32 } else { w.lanes() };
    let named =
        |lane: usize| lane / span * span + (w.bits_in(w.start, lane, Field::Addr, 32, 0) as usize + OFFSET) / 4 % span;
    let (from, field) = match &*w.operation {
        "swizzle" => (Some(w.lane ^ 1), Field::Addr),
        "permute" => (w.active_lanes().into_iter().rfind(|&other| named(other) == w.lane), Field::Data0),
        _ => (Some(named(w.lane)), Field::Data0),
    };
    let value = from
        .filter(|&from| w.is_active(from) || w.operation.ends_with("fi"))
        .map_or(0, |from| w.bits_in(w.start, from, field, 32, 0));
    w.put(Field::Dst, 32, 0, value.into());
}

fn formatted(w: &mut Wave<'_>, address: usize) {
    let name = w.instruction.opcode.name;
    let count = name.len() - name.rfind('_').unwrap_or(0) - 1;
    let is_short = name.contains("d16");
    let width = if is_short && w.instruction.generation() != Generation::Gfx8 { 16 } else { 32 };
    let first = usize::from(name.contains("_hi"));
    for at in 0..4 {
        if name.contains("store") {
            let source = if at < count { first + at } else { first };
            let value = w.bits(Field::Data0, width, source) & if is_short { 0xffff } else { u64::MAX };
            let is_zero = at >= count && w.instruction.generation() < Generation::Gfx12;
            write(w, address + 2 * at, 16, if is_zero { 0 } else { value.min(0xffff) });
        } else if at < count {
            w.put(Field::Data0, width, first + at, read(w, address + 2 * at, 16).into());
        }
    }
}

fn element_type(w: &Wave<'_>) -> Type {
    let words = || w.operation.split('_');
    let by_word = words().find_map(|word| match word {
        "byte" | "ubyte" => Some(w.ty("u8")),
        "sbyte" => Some(w.ty("i8")),
        "short" | "ushort" => Some(w.ty("u16")),
        "sshort" => Some(w.ty("i16")),
        _ => Some(Type { bits: 32 * word.strip_prefix("dwordx")?.parse::<usize>().ok()?, ..w.ty("u32") }),
    });
    let class = words().find_map(|word| {
        ["smin", "smax", "fmin", "fmax", "fcmpswap"].contains(&word).then(|| usize::from(word.starts_with('s')) + 1)
    });
    let names = if w.operation.ends_with("_x2") { ["u64", "f64", "i64"] } else { ["u32", "f32", "i32"] };
    by_word.or(w.types.last().copied()).unwrap_or(w.ty(names[class.unwrap_or(0)]))
}

/// `second` is 1 for the second address of a pair.
fn access(w: &mut Wave<'_>, start: usize, second: usize) {
    let name = w.instruction.opcode.name;
    let ty = element_type(w);
    let data = [Field::Data0, Field::Data1][second];
    let result = if w.has(Field::Dst) { Field::Dst } else { Field::Data0 };
    let address = match () {
        () if is_pair(name) => {
            start + second * ty.bits / 8 * if name.contains("st64") || name.contains("stride64") { 64 } else { 1 }
        }
        () if name.contains("src2") => start,
        () => start + w.instruction.offset() as usize,
    };
    let unit = ty.bits.min(32);
    let count = ty.bits.div_ceil(32);
    let half = usize::from(name.contains("_hi"));
    let verb = w
        .operation
        .split('_')
        .find(|word| !["buffer", "scratch", "atomic"].contains(word))
        .unwrap_or_default()
        .to_owned();
    match verb.trim_end_matches("st64").trim_end_matches('2') {
        "load" | "read" => {
            for at in 0..count {
                let value = Type { bits: unit, ..ty }.integer(read(w, address + 4 * at, unit));
                if name.contains("_lds_") {
                    let word = (w.register(Reg::Scalar(Operand::M0), 32) as usize + OFFSET) / 4
                        + w.lane * count.next_power_of_two()
                        + at;
                    w.wanted.lds.get_mut(word).into_iter().for_each(|word| *word = value as u32);
                } else {
                    w.put(result, if name.contains("d16") { 16 } else { 32 }, second * count + at + half, value);
                }
            }
        }
        "store" | "write" if !name.contains("src2") => {
            (0..count).for_each(|at| write(w, address + 4 * at, unit, w.bits(data, 32, at) >> (16 * half)));
        }
        verb => {
            let bits = ty.bits.max(32);
            let old = read(w, address, bits);
            let first = if name.contains("src2") { read(w, address + 512, bits) } else { w.bits(data, bits, 0) };
            let other = if w.has(Field::Data1) { w.bits(Field::Data1, bits, 0) } else { w.bits(data, bits, 1) };
            let new = atomic(verb, name, ty, [old, first, other]);
            // Arithmetic on a NaN may give any other, and so the lanes after this one cannot be followed.
            let has_nan = |bits: u64| (0..32 / ty.bits.min(32)).any(|at| ty.float(bits >> (16 * at)).is_nan());
            let found = Wave { wanted: w.found.clone(), operation: String::new(), types: Vec::new(), ..*w };
            let is_open = ty.is_float() && matches!(verb, "add" | "pk") && has_nan(new);
            write(w, address, bits, if is_open { keep_nans(ty, new, read(&found, address, bits)) } else { new });
            if w.has(Field::Dst) || w.instruction.returns_old_value() {
                let returned = w.bits_in(w.found, w.lane, result, bits, second);
                w.put(result, bits, second, if ty.is_float() { keep_nans(ty, old, returned) } else { old }.into());
            }
        }
    }
}

/// `wanted`, but with the NaNs of `found` in place of its own.
fn keep_nans(ty: Type, wanted: u64, found: u64) -> u64 {
    let part = |bits: u64, at: usize| bits >> (at * ty.bits) & u64::MAX >> (64 - ty.bits);
    let chosen =
        |at| if ty.float(part(wanted, at)).is_nan() && ty.float(part(found, at)).is_nan() { found } else { wanted };
    (0..32 / ty.bits.min(32)).map(|at| part(chosen(at), at) << (at * ty.bits)).sum()
}

fn atomic(verb: &str, name: &str, ty: Type, [old, data, other]: [u64; 3]) -> u64 {
    let (data, other) = if verb == "cmpst" { (other, data) } else { (data, other) };
    let order = |a: u64, b: u64| {
        if ty.is_float() { ty.float(a).total_cmp(&ty.float(b)) } else { ty.integer(a).cmp(&ty.integer(b)) }
    };
    let is_nan = |bits| ty.is_float() && ty.float(bits).is_nan();
    let sum = |shift: usize| ty.nearest(ty.float(old >> shift) + ty.float(data >> shift)) << shift;
    match verb {
        "swap" | "wrxchg" | "storexchg" | "write" => data,
        "cmpswap" | "fcmpswap" | "cmpst" | "cmpstore" => {
            if if ty.is_float() { ty.float(old) == ty.float(other) } else { old == other } { data } else { old }
        }
        "pk" => sum(0) | sum(16),
        "add" if ty.is_float() => sum(0),
        "add" => old.wrapping_add(data),
        _ if verb == "csub" || name.contains("sub_clamp") => old.saturating_sub(data),
        "sub" => old.wrapping_sub(data),
        "rsub" => data.wrapping_sub(old),
        "cond" => old.checked_sub(data).unwrap_or(old),
        "wrap" => old.checked_sub(data).unwrap_or(old + other),
        "and" => old & data,
        "or" => old | data,
        "xor" => old ^ data,
        "mskor" => old & !data | other,
        "inc" => {
            if old >= data {
                0
            } else {
                old + 1
            }
        }
        "dec" => {
            if old == 0 || old > data {
                data
            } else {
                old - 1
            }
        }
        _ if is_nan(data) || is_nan(old) => {
            if is_nan(data) {
                old
            } else {
                data
            }
        }
        _ if verb.ends_with("min") => std::cmp::min_by(old, data, |&a, &b| order(a, b)),
        _ => std::cmp::max_by(old, data, |&a, &b| order(a, b)),
    }
}
