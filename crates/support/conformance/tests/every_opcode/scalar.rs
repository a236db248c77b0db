//! The scalar unit.

use crate::alu;
use crate::wave::Wave;
use rukh_ir::Reg;
use rukh_isa::{Field, Format, Generation, Operand};

const WITHOUT_EFFECT: [&str; 18] = [
    "nop",
    "wait",
    "sleep",
    "setprio",
    "clause",
    "delay_alu",
    "icache_inv",
    "inst_prefetch",
    "set_inst_prefetch",
    "incperflevel",
    "decperflevel",
    "ttracedata",
    "wakeup",
    "version",
    "cbranch_cdbg",
    "barrier_wait",
    "barrier$",
    "barrier_signal$",
];

/// Whether the instruction branches.
pub fn model(w: &mut Wave<'_>) -> Option<bool> {
    let scc = w.register(Reg::Scc, 1) != 0;
    let lanes = w.lanes();
    let [exec, vcc] = [Reg::Exec, Reg::Scalar(Operand::VCC)].map(|mask| w.register(mask, lanes) != 0);
    Some(match &*w.operation {
        "branch" => true,
        "cbranch_scc0" => !scc,
        "cbranch_scc1" => scc,
        "cbranch_vccz" => !vcc,
        "cbranch_vccnz" => vcc,
        "cbranch_execz" => !exec,
        "cbranch_execnz" => exec,
        name if WITHOUT_EFFECT.iter().any(|start| format!("{name}$").starts_with(start)) => false,
        _ => compute(w).map(|()| false)?,
    })
}

fn bitwise(operation: &str, a: i128, b: i128) -> Option<i128> {
    Some(match operation {
        "and" => a & b,
        "or" => a | b,
        "xor" => a ^ b,
        "nand" => !(a & b),
        "nor" => !(a | b),
        "xnor" => !(a ^ b),
        "andn1" | "and_not0" => !a & b,
        "andn2" | "and_not1" => a & !b,
        "orn1" | "or_not0" => !a | b,
        "orn2" | "or_not1" => a | !b,
        _ => return None,
    })
}

fn compute(w: &mut Wave<'_>) -> Option<()> {
    let ty = w.source_type();
    let result = w.result_type();
    let operation = w.operation.clone();
    let scc = i128::from(w.register(Reg::Scc, 1));
    let m0 = w.register(Reg::Scalar(Operand::M0), 32) as usize;
    let old = w.integer(Field::Dst, result, 0);
    if let Some(condition) = operation.strip_prefix("cmp_") {
        let holds = alu::compare(w, condition)?;
        w.set_register(Reg::Scc, 1, holds.into());
        return Some(());
    }
    if w.types.iter().any(|ty| ty.is_float()) {
        return alu::lane(w);
    }
    let short = w.ty(if ty.is_signed() { "i16" } else { "u16" });
    let (a, b) = match w.instruction.opcode.format {
        Format::Sopk => (old, w.integer(Field::Immediate, short, 0)),
        _ => (w.integer(Field::Src0, ty, 0), w.integer(Field::Src1, ty, 0)),
    };
    let size = ty.bits as i128;
    let unsigned = |value: i128| value & ((1 << ty.bits) - 1);
    let first = a & (size - 1);
    let count = b & (size - 1);
    let with_overflow = |value| (value, Some(ty.saturate(value) != value));
    let with_test = |value| (value, Some(unsigned(value) != 0));
    let by_quads =
        |place: &dyn Fn(i128) -> i128| (0..size / 4).filter(|quad| a >> (4 * quad) & 15 != 0).map(place).sum::<i128>();
    let (value, flag) = match &*operation {
        "mov" | "sext" => (a, None),
        "movk" => (b, None),
        "cmov" => (if scc != 0 { a } else { old }, None),
        "cmovk" => (if scc != 0 { b } else { old }, None),
        "cselect" => (if scc != 0 { a } else { b }, None),
        "add" | "sub" if ty.bits == 64 => (if operation == "add" { a + b } else { a - b }, None),
        "add" | "addk" => with_overflow(a + b),
        "sub" => with_overflow(a - b),
        "addc" | "add_ci" => with_overflow(a + b + scc),
        "subb" | "sub_ci" => with_overflow(a - b - scc),
        "lshl1_add" | "lshl2_add" | "lshl3_add" | "lshl4_add" => {
            with_overflow((a << operation[4..5].parse::<u32>().ok()?) + b)
        }
        "mul" | "mulk" => (a.wrapping_mul(b), None),
        "mul_hi" => ((a * b) >> 32, None),
        "min" => (a.min(b), Some(a < b)),
        "max" => (a.max(b), Some(a > b || a == b && w.instruction.generation() >= Generation::Gfx11)),
        "abs" => with_test(a.abs()),
        "absdiff" => with_test(ty.integer((a - b) as u64).abs()),
        "not" => with_test(!a),
        "lshl" => with_test(a << count),
        "lshr" | "ashr" => with_test(a >> count),
        "bfe" => with_test(alu::bit_field(a, count, (b >> 16 & 127).min(size), ty.is_signed())),
        "bfm" => (((1 << first) - 1) << count, None),
        "bcnt0" => with_test(unsigned(!a).count_ones().into()),
        "bcnt1" => with_test(a.count_ones().into()),
        "ff0" => (alu::lowest_bit(unsigned(!a)), None),
        "ff1" | "ctz" => (alu::lowest_bit(a), None),
        "flbit" | "clz" | "cls" => (alu::highest_bit(a, size), None),
        "brev" => (((a as u64).reverse_bits() >> (64 - size)).into(), None),
        "bitset0" => (old & !(1 << first), None),
        "bitset1" => (old | 1 << first, None),
        "bitreplicate" => ((0..32).map(|bit| ((a >> bit & 1) * 3) << (2 * bit)).sum(), None),
        "wqm" => with_test(by_quads(&|quad| 15 << (4 * quad))),
        "quadmask" => with_test(by_quads(&|quad| 1 << quad)),
        "movrels" | "movreld" | "movrelsd_2" => {
            let (from, to) = if operation == "movrels" {
                (m0, 0)
            } else if operation == "movreld" {
                (0, m0)
            } else {
                (m0 & 1023, m0 >> 16)
            };
            for (source, place) in w.places(Field::Src0, 0).into_iter().zip(w.places(Field::Dst, 0)) {
                w.wanted.registers[place + to] = w.start.registers[source + from];
            }
            return Some(());
        }
        "getreg" => (w.register(Reg::Mode, 1).into(), None),
        "bitcmp0" | "bitcmp1" => {
            w.set_register(Reg::Scc, 1, (a >> count & 1 == i128::from(operation == "bitcmp1")).into());
            return Some(());
        }
        name if name.starts_with("cmpk_") => {
            w.set_register(Reg::Scc, 1, alu::holds(&name[5..], a.partial_cmp(&b))?.into());
            return Some(());
        }
        name if name.starts_with("pack_") => {
            let half = |field, at: usize| i128::from(w.bits(field, 16, usize::from(&name[at..=at] == "h")));
            (half(Field::Src0, 5) | half(Field::Src1, 6) << 16, None)
        }
        name if name.ends_with("exec") => {
            // A narrow wave keeps the mask's other half as an ordinary register.
            let high = if w.lanes() == 64 {
                w.register(Reg::Exec, 64) >> 32
            } else {
                w.register(Reg::Scalar(Operand::EXEC + 1), 32)
            };
            let exec = unsigned((high << 32 | w.register(Reg::Exec, 32)).into());
            let (name, saved) = name.rsplit_once('_')?;
            let new = unsigned(bitwise(name, a, exec)?);
            w.set_register(Reg::Exec, ty.bits.min(w.lanes()), new as u64);
            w.set_register(Reg::Scalar(Operand::EXEC + 1), ty.bits.saturating_sub(w.lanes()), (new >> 32) as u64);
            (if saved == "saveexec" { exec } else { new }, Some(new != 0))
        }
        name => with_test(bitwise(name, a, b)?),
    };
    w.put(Field::Dst, result.bits.max(32), 0, value);
    flag.into_iter().for_each(|flag| w.set_register(Reg::Scc, 1, flag.into()));
    Some(())
}
