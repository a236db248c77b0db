//! A value together with its builder, so that IR is written as expressions.

use crate::bounds::Bounds;
use crate::{Builder, Kind, Op, Type, Value};
use smallvec::SmallVec;

/// The arithmetic operators wrap, and `>>` shifts zeros in.
#[derive(Clone, Copy)]
pub struct Term<'b> {
    builder: &'b Builder,
    value: Value,
}

/// A term, or a number that becomes a constant of the other operand's type.
pub trait IntoTerm<'b>: Copy {
    fn beside(self, other: Term<'b>) -> Term<'b>;
}

impl<'b> IntoTerm<'b> for Term<'b> {
    fn beside(self, _: Term<'b>) -> Term<'b> {
        self
    }
}

impl<'b> IntoTerm<'b> for u64 {
    fn beside(self, other: Term<'b>) -> Term<'b> {
        other.builder.constant(other.ty(), self)
    }
}

impl<'b> IntoTerm<'b> for f64 {
    fn beside(self, other: Term<'b>) -> Term<'b> {
        if other.ty() == Type::I64 { self.to_bits() } else { (self as f32).to_bits().into() }.beside(other)
    }
}

impl PartialEq for Term<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.value == other.value
    }
}

macro_rules! binary_methods {
    ($($method:ident $op:ident,)*) => {
        $(pub fn $method(self, other: impl IntoTerm<'b>) -> Self {
            self.binary(Op::$op, other)
        })*
    };
}

macro_rules! operators {
    ($($operator:ident $method:ident $op:ident,)*) => {
        $(impl<'b, T: IntoTerm<'b>> std::ops::$operator<T> for Term<'b> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(Op::$op, other)
            }
        })*
    };
}

operators! {
    Add add Add,
    Sub sub Sub,
    Mul mul Mul,
    BitAnd bitand And,
    BitOr bitor Or,
    BitXor bitxor Xor,
    Shl shl Shl,
    Shr shr ShrU,
}

impl std::ops::Not for Term<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ u64::MAX
    }
}

impl<'b> Term<'b> {
    pub(crate) fn new(builder: &'b Builder, value: Value) -> Self {
        Self { builder, value }
    }

    pub fn builder(self) -> &'b Builder {
        self.builder
    }

    pub fn value(self) -> Value {
        self.value
    }

    pub fn ty(self) -> Type {
        self.builder.function()[self.value].ty
    }

    pub fn constant(self) -> Option<u64> {
        self.builder.function().constant(self.value)
    }

    pub fn kind(self) -> Kind {
        self.builder.function()[self.value].kind
    }

    pub fn varies(self) -> bool {
        self.builder.function()[self.value].varying
    }

    pub fn bounds(self) -> Bounds {
        self.builder.function()[self.value].bounds
    }

    pub fn args(self) -> SmallVec<[Self; 4]> {
        self.builder.function()[self.value].args.iter().map(|&arg| Self::new(self.builder, arg)).collect()
    }

    /// The operands, if this is the result of `op`.
    pub fn of<const N: usize>(self, op: Op) -> Option<[Self; N]> {
        self.of_kind(Kind::Op(op))
    }

    pub(crate) fn of_kind<const N: usize>(self, kind: Kind) -> Option<[Self; N]> {
        Some(self.builder.function().args_of(self.value, kind)?.map(|arg| Self::new(self.builder, arg)))
    }

    /// The operand and the constant, if this is `op` of those.
    pub fn with_constant(self, op: Op) -> Option<(Self, u64)> {
        let [operand, constant] = self.of(op)?;
        Some((operand, constant.constant()?))
    }

    /// A lane of a constant or a table.
    pub fn known_lane(self, lane: u32) -> Option<u64> {
        match self.kind() {
            Kind::Const(bits) => Some(bits),
            Kind::Table(id) => Some(self.builder.function().table(id)[lane as usize]),
            _ => None,
        }
    }

    /// A constant of this term's type.
    pub fn like(self, number: impl IntoTerm<'b>) -> Self {
        number.beside(self)
    }

    pub fn unary(self, op: Op) -> Self {
        self.builder.op(op, &[self])
    }

    pub fn binary(self, op: Op, other: impl IntoTerm<'b>) -> Self {
        self.builder.op(op, &[self, other.beside(self)])
    }

    pub fn ternary(self, op: Op, second: Self, third: Self) -> Self {
        self.builder.op(op, &[self, second, third])
    }

    binary_methods! {
        sar ShrS, min_s MinS, min_u MinU, max_s MaxS, max_u MaxU, equals Eq, lt_s LtS, lt_u LtU, pack Pack,
        fadd FAdd, fsub FSub, fmul FMul, fdiv FDiv, fmin FMin, fmax FMax, feq FEq, flt FLt, fle FLe,
    }

    pub fn fma(self, factor: impl IntoTerm<'b>, addend: impl IntoTerm<'b>) -> Self {
        self.ternary(Op::Fma, factor.beside(self), addend.beside(self))
    }

    pub fn fneg(self) -> Self {
        self ^ self.ty().sign_bit()
    }

    pub fn fabs(self) -> Self {
        self & !self.ty().sign_bit()
    }

    pub fn is_nan(self) -> Self {
        self.binary(Op::Unordered, self)
    }

    pub fn is_nonzero(self) -> Self {
        !self.equals(0)
    }

    /// On a boolean: `then` where it holds, else `otherwise`.
    pub fn select(self, then: Self, otherwise: impl IntoTerm<'b>) -> Self {
        self.ternary(Op::Select, then, otherwise.beside(then))
    }

    /// A boolean as the word 0 or 1.
    pub fn to_word(self) -> Self {
        self.select(self.builder.word(1), 0)
    }

    pub fn low(self) -> Self {
        self.unary(Op::Low)
    }

    pub fn high(self) -> Self {
        self.unary(Op::High)
    }

    /// As 64 bits.
    pub fn widen(self, signed: bool) -> Self {
        match self.ty() {
            Type::I64 => self,
            _ => self.unary(if signed { Op::SignExtend } else { Op::ZeroExtend }),
        }
    }

    /// Cut or zero-extended to an integer type.
    pub fn resize(self, ty: Type) -> Self {
        match (self.ty(), ty) {
            (Type::I64, Type::I32) => self.low(),
            (Type::I32, Type::I64) => self.widen(false),
            _ => self,
        }
    }

    /// The low `bits`, extended to the whole type.
    pub fn keep_low(self, bits: u32, signed: bool) -> Self {
        let spare = u64::from(self.ty().bits() - bits);
        if signed { (self << spare).sar(spare) } else { self & (self.ty().all_ones() >> spare) }
    }

    pub fn lane_bit(self) -> Self {
        self.builder.pure(Kind::LaneBit, Type::Bool, &[self])
    }

    pub fn ballot(self, mask: Self) -> Self {
        self.builder.pure(Kind::Ballot, mask.ty(), &[self, mask])
    }

    pub fn read_lane(self, lane: Self) -> Self {
        self.builder.pure(Kind::ReadLane, self.ty(), &[self, lane])
    }

    pub fn shuffle(self, lane: Self) -> Self {
        self.builder.pure(Kind::Shuffle, self.ty(), &[self, lane])
    }
}
