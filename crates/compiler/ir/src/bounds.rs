//! What is known of a value's bits from its operands alone.

use crate::{Function, Input, Kind, Op, Type, Value};

#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    /// The bits that may be set.
    pub bits: u64,
    /// The greatest value, read as unsigned.
    pub max: u64,
    /// Read as a single, the value is a NaN or at least this.
    pub floor: f32,
}

impl Bounds {
    fn new(ty: Type, bits: u64, max: u64) -> Self {
        let max = max.min(ty.all_ones());
        let bits = bits & u64::MAX.checked_shr(max.leading_zeros()).unwrap_or(0);
        Self { bits, max: max.min(bits), floor: f32::NEG_INFINITY }
    }

    pub(crate) fn of(function: &Function, kind: Kind, ty: Type, args: &[Value]) -> Self {
        let at_most = |max| Self::new(ty, u64::MAX, max);
        match kind {
            Kind::Const(bits) => Self { bits, max: bits, floor: f32::from_bits(bits as u32).max(f32::NEG_INFINITY) },
            Kind::Table(id) => {
                let lanes = function.table(id).iter();
                Self::new(ty, lanes.clone().fold(0, |all, lane| all | lane), lanes.copied().max().unwrap_or(0))
            }
            Kind::Input(Input::WaveIndex) => at_most(u64::from(function.header.max_waves) - 1),
            Kind::Input(Input::LaunchData) => Self::new(ty, !7, u64::MAX),
            Kind::Extract(_) => match function[args[0]].kind {
                Kind::Access(access) => at_most(u64::MAX >> (64 - 8 * access.size)),
                _ => at_most(u64::MAX),
            },
            Kind::Op(op) => Self {
                floor: floor(function, op, args).filter(|_| ty == Type::I32).unwrap_or(f32::NEG_INFINITY),
                ..Self::of_op(function, op, ty, args).unwrap_or(at_most(u64::MAX))
            },
            _ => at_most(u64::MAX),
        }
    }

    fn of_op(function: &Function, op: Op, ty: Type, args: &[Value]) -> Option<Self> {
        let operand = |at: usize| function[args[at.min(args.len() - 1)]].bounds;
        let a = operand(0);
        let b = operand(1);
        let c = operand(2);
        let count = || function.constant(args[1]).map(|count| count as u32 % ty.bits());
        let from_bit = |bit: u32| u64::MAX.checked_shl(bit).unwrap_or(0);
        let is_positive = a.max < function[args[0]].ty.sign_bit();
        let (bits, max) = match op {
            Op::Add if a.bits & b.bits == 0 => (a.bits | b.bits, a.max + b.max),
            Op::Add => (from_bit((a.bits | b.bits).trailing_zeros()), a.max.saturating_add(b.max)),
            Op::Sub => (from_bit((a.bits | b.bits).trailing_zeros()), u64::MAX),
            Op::Mul => (from_bit(a.bits.trailing_zeros() + b.bits.trailing_zeros()), a.max.saturating_mul(b.max)),
            Op::And => (a.bits & b.bits, a.max.min(b.max)),
            Op::Or | Op::Xor => (a.bits | b.bits, a.max.saturating_add(b.max)),
            Op::Shl => (a.bits << count()?, a.max.saturating_mul(1 << count()?)),
            Op::ShrU => (a.bits >> count()?, a.max >> count()?),
            Op::ShrS if is_positive => (a.bits >> count()?, a.max >> count()?),
            Op::MinU => (a.bits | b.bits, a.max.min(b.max)),
            Op::DivU => (u64::MAX, a.max),
            Op::RemU => (u64::MAX, a.max.min(b.max)),
            Op::Select => (b.bits | c.bits, b.max.max(c.max)),
            Op::CountOnes | Op::LeadingZeros | Op::TrailingZeros => (u64::MAX, ty.bits().into()),
            Op::ZeroExtend | Op::Low => (a.bits, a.max),
            Op::High => (a.bits >> 32, a.max >> 32),
            Op::SignExtend => (from_bit(a.bits.trailing_zeros()), u64::MAX),
            Op::F32ToF16 => (0xffff, 0xffff),
            _ => return None,
        };
        Some(Self::new(ty, bits, max))
    }
}

/// Follows sums of squares, which is what most roots are taken of.
fn floor(function: &Function, op: Op, args: &[Value]) -> Option<f32> {
    let of = |value: Value| Some(function[value].bounds.floor).filter(|&floor| floor >= 0.0);
    match (op, args) {
        (Op::FMul, &[a, b]) => (a == b).then_some(0.0),
        (Op::Fma, &[a, b, c]) => of(c).filter(|_| a == b),
        (Op::FAdd, &[a, b]) => Some(of(a)? + of(b)?),
        (Op::Flush, &[a]) => of(a).map(|floor| if floor >= f32::MIN_POSITIVE { floor } else { 0.0 }),
        _ => None,
    }
}
