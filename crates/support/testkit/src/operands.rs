//! Operands for the IR's operations that often lie in a corner, and when two results count as one.

use fastrand::Rng;
use rukh_ir::{Op, Type, eval};

fn random_bits(random: &mut Rng, ty: Type) -> u64 {
    let fraction_bits = if ty == Type::I64 { 52 } else { 23 };
    let top = ty.all_ones() >> 1 >> fraction_bits;
    let fraction = match random.u32(..6) {
        0 => random.u64(..3),
        1 => !random.u64(..3),
        2 => random.u64(..) << random.u32(..fraction_bits),
        3 => random.u64(..) >> random.u32(..64),
        _ => random.u64(..),
    };
    let near_one = top / 2 + random.u64(..70) - 35;
    let fields = [0, random.u64(..60), top - random.u64(..4), near_one, near_one, random.u64(..=top)];
    let float = fields[random.usize(..fields.len())] << fraction_bits | fraction & ((1 << fraction_bits) - 1);
    let bits = match random.u32(..10) {
        0 => random.i64(-70..70) as u64,
        1 => random.i64(-2200..2200) as u64,
        2 => random.u64(..0x1_0000),
        _ => float | (ty.sign_bit() * random.u64(..2)),
    };
    bits & ty.all_ones()
}

pub fn random_operands(random: &mut Rng, op: Op, ty: Type) -> [u64; 3] {
    let types = op.signature(ty).0;
    let [a, mut b, mut c] = types.map(|ty| if ty.bits() == 1 { random.u64(..2) } else { random_bits(random, ty) });
    match random.u32(..8) {
        0 if types[0] == types[1] => b = a,
        // A sum that nearly cancels.
        1 | 2 if op.float_operands() == 3 => c = eval(Op::FMul, ty, [a, b, 0]) ^ ty.sign_bit() ^ random.u64(..4),
        _ => {}
    }
    [a, b, c]
}

/// The payload of a NaN that arithmetic makes is not defined.
pub fn is_same(op: Op, ty: Type, got: u64, wanted: u64) -> bool {
    let result = op.signature(ty).1;
    let is_nan = |bits| eval(Op::Unordered, result, [bits, bits, 0]) != 0;
    let gives_integer = result == Type::Bool || matches!(op, Op::F32ToF16 | Op::FloatToSigned | Op::FloatToUnsigned);
    got == wanted || op.float_operands() > 0 && !gives_integer && is_nan(got) && is_nan(wanted)
}
