//! The meaning of each [`Op`], on one lane.

use crate::{Op, Type, division, rounding};
use half::f16;
use std::ops::{Add, Div, Mul, Sub};

/// `ty` is the width that the operation works in. Operands and result have zeros above their types' bits.
#[inline(always)]
pub fn eval(op: Op, ty: Type, [a, b, c]: [u64; 3]) -> u64 {
    let single = || f32::from_bits(a as u32);
    match op {
        Op::Select => {
            if a != 0 {
                b
            } else {
                c
            }
        }
        Op::AddSaturating => ((a as i32).saturating_add(b as i32) as u32).into(),
        Op::DotHalves => {
            let product = |shift: u32| i32::from((a >> shift) as i16) * i32::from((b >> shift) as i16);
            (product(0).wrapping_add(product(16)) as u32).into()
        }
        Op::ShrHalves => {
            let shifted = |shift: u32| u32::from(((a >> shift) as i16 >> (b % 16)) as u16) << shift;
            (shifted(0) | shifted(16)).into()
        }
        Op::Carry => (a as u32).overflowing_add(b as u32).1.into(),
        Op::AddWithCarry => (a as u32).wrapping_add(b as u32).wrapping_add(c as u32).into(),
        Op::SubWithBorrow => (a as u32).wrapping_sub(b as u32).wrapping_sub(c as u32).into(),
        Op::Pack => a | b << 32,
        Op::Low | Op::ZeroExtend => (a as u32).into(),
        Op::High => a >> 32,
        Op::SignExtend => a as i32 as u64,
        Op::F16ToF32 => f16::from_bits(a as u16).to_f32().raw(),
        Op::F32ToF16 => f16::from_f32(single()).to_bits().into(),
        Op::F32ToF64 => f64::from(single()).raw(),
        Op::F64ToF32 => (f64::from_bits(a) as f32).raw(),
        Op::SignedToF32 => (a as i32 as f32).raw(),
        Op::UnsignedToF32 => (a as u32 as f32).raw(),
        Op::SignedToF64 => f64::from(a as i32).raw(),
        Op::UnsignedToF64 => f64::from(a as u32).raw(),
        Op::TwoOverPiBits => two_over_pi_bits(a, b as u32).raw(),
        _ if op.is_named() => a,
        _ if ty.bits() == 64 => wide(op, a, b, c),
        _ => narrow(op, a as u32, b as u32, c as u32),
    }
}

/// What the steps of a division need of a float format.
pub(crate) trait Float:
    Copy + PartialOrd + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    const TYPE: Type;
    const FRACTION_BITS: u32;
    const BIAS: i32;

    fn from_raw(bits: u64) -> Self;
    fn raw(self) -> u64;
    fn fma(self, factor: Self, addend: Self) -> Self;
}

macro_rules! width {
    ($name:ident, $ty:ident, $unsigned:ty, $signed:ty, $float:ty) => {
        impl Float for $float {
            const TYPE: Type = Type::$ty;
            const FRACTION_BITS: u32 = <$float>::MANTISSA_DIGITS - 1;
            const BIAS: i32 = <$float>::MAX_EXP - 1;

            #[inline(always)]
            fn from_raw(bits: u64) -> Self {
                Self::from_bits(bits as $unsigned)
            }

            #[inline(always)]
            fn raw(self) -> u64 {
                self.to_bits().into()
            }

            #[inline(always)]
            fn fma(self, factor: Self, addend: Self) -> Self {
                self.mul_add(factor, addend)
            }
        }

        #[inline(always)]
        fn $name(op: Op, a: $unsigned, b: $unsigned, c: $unsigned) -> u64 {
            let x = <$float>::from_bits(a);
            let y = <$float>::from_bits(b);
            let z = <$float>::from_bits(c);
            let result: $unsigned = match op {
                Op::Add => a.wrapping_add(b),
                Op::Sub => a.wrapping_sub(b),
                Op::Mul => a.wrapping_mul(b),
                Op::DivU => a.checked_div(b).unwrap_or(0),
                Op::RemU => a.checked_rem(b).unwrap_or(0),
                Op::And => a & b,
                Op::Or => a | b,
                Op::Xor => a ^ b,
                Op::Shl => a.wrapping_shl(b as u32),
                Op::ShrU => a.wrapping_shr(b as u32),
                Op::ShrS => (a as $signed).wrapping_shr(b as u32) as $unsigned,
                Op::MinS => (a as $signed).min(b as $signed) as $unsigned,
                Op::MinU => a.min(b),
                Op::MaxS => (a as $signed).max(b as $signed) as $unsigned,
                Op::MaxU => a.max(b),
                Op::CountOnes => a.count_ones().into(),
                Op::LeadingZeros => a.leading_zeros().into(),
                Op::TrailingZeros => a.trailing_zeros().into(),
                Op::ReverseBits => a.reverse_bits(),
                Op::Eq => (a == b).into(),
                Op::LtS => ((a as $signed) < b as $signed).into(),
                Op::LtU => (a < b).into(),
                Op::FAdd => (x + y).to_bits(),
                Op::FSub => (x - y).to_bits(),
                Op::FMul => (x * y).to_bits(),
                Op::FDiv => (x / y).to_bits(),
                Op::Fma => x.mul_add(y, z).to_bits(),
                Op::FmaUp => rounding::fma_up(x, y, z).to_bits(),
                Op::Sqrt => x.sqrt().to_bits(),
                Op::Scale => scale(x, b as i32).to_bits(),
                Op::FMin if x == y => a | b,
                Op::FMax if x == y => a & b,
                Op::FMin if x < y || y.is_nan() => a,
                Op::FMax if x > y || y.is_nan() => a,
                Op::FMin | Op::FMax => b,
                Op::Floor => x.floor().to_bits(),
                Op::Ceil => x.ceil().to_bits(),
                Op::Truncate => x.trunc().to_bits(),
                Op::RoundEven => x.round_ties_even().to_bits(),
                Op::Flush if x.abs() < <$float>::MIN_POSITIVE => a & !(<$unsigned>::MAX >> 1),
                Op::Flush => a,
                Op::FEq => (x == y).into(),
                Op::FLt => (x < y).into(),
                Op::FLe => (x <= y).into(),
                Op::Unordered => (x.is_nan() | y.is_nan()).into(),
                Op::FloatToSigned => (x as i32 as u32).into(),
                Op::FloatToUnsigned => (x as u32).into(),
                Op::DivScale => division::scale(x, y, z).to_bits(),
                Op::DivIsScaled => division::is_scaled(x, y).into(),
                Op::DivUnscale => division::unscale(x, y, z).to_bits(),
                Op::DivFixup => division::fixup(x, y, z).to_bits(),
                _ => unreachable!("{op:?} has one width"),
            };
            result.into()
        }
    };
}

width!(narrow, I32, u32, i32, f32);
width!(wide, I64, u64, i64, f64);

/// Of the three factors, only the last can round a result that is not zero.
#[inline(always)]
fn scale<F: Float>(x: F, exponent: i32) -> F {
    let within_range = |exponent: i32| exponent.clamp(1 - F::BIAS, F::BIAS);
    let last = within_range(exponent);
    let second = within_range(exponent - last);
    let power = |part: i32| F::from_raw(((part + F::BIAS) as u64) << F::FRACTION_BITS);
    x * power(within_range(exponent - last - second)) * power(second) * power(last)
}

/// The fraction of 2/π, to 1,201 bits, from the highest down.
pub const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_0000,
];

/// Up to this biased exponent of its first operand, [`Op::TwoOverPiBits`] depends on the segment alone.
pub const LAST_PLAIN_EXPONENT: u32 = 1077;

fn two_over_pi_bits(x: u64, segment: u32) -> f64 {
    let exponent = (x >> 52 & 0x7ff) as u32;
    let skipped = (segment & 31) * 53 + exponent.saturating_sub(LAST_PLAIN_EXPONENT);
    let word = |offset| u128::from(TWO_OVER_PI.get((skipped / 64 + offset) as usize).copied().unwrap_or(0));
    let bits = ((word(0) << 64 | word(1)) << (skipped % 64) >> 75) as f64;
    let scale = -53 - skipped as i32 + if exponent >= 1968 { 128 } else { 0 };
    // In two steps, since the whole scale may be below the smallest double.
    let first = scale.max(-1000);
    bits * division::power_of_two::<f64>(first) * division::power_of_two::<f64>((scale - first).max(-1000))
}
