//! The operations that work on each lane by itself. [`eval`](crate::eval) defines them.

use crate::Type;

/// Code that is compiled once for each operation, with the operation as a constant.
pub trait OpVisitor {
    fn visit(self, op: Op);
}

macro_rules! ops {
    ($($(#[$doc:meta])* $name:ident($($operand:ident),*) -> $result:ident;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Op { $($(#[$doc])* $name,)* }

        impl Op {
            pub const ALL: &[Op] = &[$(Op::$name,)*];

            /// The types of the operands and the result, where `ty` is the width that the operation works in.
            #[inline(always)]
            pub const fn signature(self, ty: Type) -> ([Type; 3], Type) {
                match self {
                    $(Op::$name => {
                        let given = [$(ops!(@ty $operand),)* Type::Void, Type::Void];
                        ([given[0], given[1], given[2]], ops!(@ty $result))
                    })*
                }
            }

            #[inline(always)]
            pub fn dispatch(self, visitor: impl OpVisitor) {
                match self { $(Op::$name => visitor.visit(Op::$name),)* }
            }
        }
    };
    (@$ty:ident T) => { $ty };
    (@$ty:ident $fixed:ident) => { Type::$fixed };
}

ops! {
    Add(T, T) -> T;
    Sub(T, T) -> T;
    Mul(T, T) -> T;
    /// Gives 0 for a divisor of 0, as does `RemU`.
    DivU(T, T) -> T;
    RemU(T, T) -> T;
    /// For signed words: the sum, or the limit that it passes.
    AddSaturating(I32, I32) -> I32;
    /// The product of the words' low halves plus that of their high halves, all signed.
    DotHalves(I32, I32) -> I32;
    /// Shifts each half of a word right by itself, with its sign. The count wraps at 16.
    ShrHalves(I32, I32) -> I32;
    /// Whether the sum overflows.
    Carry(I32, I32) -> Bool;
    AddWithCarry(I32, I32, Bool) -> I32;
    SubWithBorrow(I32, I32, Bool) -> I32;
    And(T, T) -> T;
    Or(T, T) -> T;
    Xor(T, T) -> T;
    /// The count of a shift wraps at the width.
    Shl(T, T) -> T;
    ShrU(T, T) -> T;
    ShrS(T, T) -> T;
    MinS(T, T) -> T;
    MinU(T, T) -> T;
    MaxS(T, T) -> T;
    MaxU(T, T) -> T;
    CountOnes(T) -> T;
    LeadingZeros(T) -> T;
    TrailingZeros(T) -> T;
    ReverseBits(T) -> T;
    Eq(T, T) -> Bool;
    LtS(T, T) -> Bool;
    LtU(T, T) -> Bool;
    Select(Bool, T, T) -> T;

    /// Low half, high half.
    Pack(I32, I32) -> I64;
    Low(I64) -> I32;
    High(I64) -> I32;
    ZeroExtend(I32) -> I64;
    SignExtend(I32) -> I64;

    /// Float operations follow IEEE 754, keep denormals and round to nearest even.
    FAdd(T, T) -> T;
    FSub(T, T) -> T;
    FMul(T, T) -> T;
    FDiv(T, T) -> T;
    Fma(T, T, T) -> T;
    /// Rounds towards +∞ instead.
    FmaUp(T, T, T) -> T;
    Sqrt(T) -> T;
    /// `(x, exponent)`: `x` times that power of two.
    Scale(T, I32) -> T;
    /// A NaN loses to a number, and -0 is below +0.
    FMin(T, T) -> T;
    FMax(T, T) -> T;
    Floor(T) -> T;
    Ceil(T) -> T;
    Truncate(T) -> T;
    RoundEven(T) -> T;
    /// Turns a denormal into the zero of its sign.
    Flush(T) -> T;
    FEq(T, T) -> Bool;
    FLt(T, T) -> Bool;
    FLe(T, T) -> Bool;
    Unordered(T, T) -> Bool;

    /// A half lies in the low bits of its word.
    F16ToF32(I32) -> I32;
    F32ToF16(I32) -> I32;
    F32ToF64(I32) -> I64;
    F64ToF32(I64) -> I32;
    SignedToF32(I32) -> I32;
    UnsignedToF32(I32) -> I32;
    SignedToF64(I32) -> I64;
    UnsignedToF64(I32) -> I64;
    /// Rounds towards zero and saturates; a NaN gives 0.
    FloatToSigned(T) -> I32;
    FloatToUnsigned(T) -> I32;

    /// `(either, divisor, dividend)`: one of the two, scaled so that Newton's method meets no denormal.
    DivScale(T, T, T) -> T;
    /// `(divisor, dividend)`: whether `DivScale` changes the quotient.
    DivIsScaled(T, T) -> Bool;
    /// An `Fma` that also undoes that change, and rounds once.
    DivUnscale(T, T, T) -> T;
    /// `(quotient, divisor, dividend)`: gives the quotient its sign, and deals with zeros, infinities and NaNs.
    DivFixup(T, T, T) -> T;
    /// `(x, segment)`: 53 bits of 2/π, from where they matter for reducing `x`.
    TwoOverPiBits(I64, I32) -> I64;

    /// `(value, operands…)`: the value, with the name of the function that it is of the operands. A card may have an
    /// instruction for that. Only a function that is for a card keeps these.
    NamedReciprocal(T, T) -> T;
    NamedReciprocalRoot(T, T) -> T;
    NamedExp2(I32, I32) -> I32;
    NamedLog2(I32, I32) -> I32;
    /// The sum of the products of two words' bytes.
    NamedSignedDot(I32, I32, I32) -> I32;
    NamedUnsignedDot(I32, I32, I32) -> I32;
    /// `(value, factors, addend)`, of singles that are halves. It is their multiply-add once it is rounded to a half.
    NamedHalfFma(I32, I64, I32) -> I32;
}

impl Op {
    /// How many of its operands, from the first on, it reads as floats. A half does not count as one.
    pub fn float_operands(self) -> usize {
        use Op::*;
        match self {
            Sqrt | Scale | Floor | Ceil | Truncate | RoundEven | TwoOverPiBits => 1,
            F32ToF16 | F32ToF64 | F64ToF32 | FloatToSigned | FloatToUnsigned => 1,
            FAdd | FSub | FMul | FDiv | FMin | FMax | FEq | FLt | FLe | Unordered | DivIsScaled => 2,
            Fma | FmaUp | DivScale | DivUnscale | DivFixup => 3,
            _ => 0,
        }
    }

    #[inline(always)]
    pub fn is_named(self) -> bool {
        use Op::*;
        matches!(
            self,
            NamedReciprocal
                | NamedReciprocalRoot
                | NamedExp2
                | NamedLog2
                | NamedSignedDot
                | NamedUnsignedDot
                | NamedHalfFma
        )
    }

    /// Whether it can make a denormal of operands that are none.
    pub fn may_underflow(self) -> bool {
        use Op::*;
        matches!(self, FAdd | FSub | FMul | FDiv | Fma | FmaUp | Scale | F64ToF32 | DivUnscale)
    }

    pub fn commutes(self) -> bool {
        use Op::*;
        matches!(self, Add | AddSaturating | Mul | And | Or | Xor | MinS | MinU | MaxS | MaxU | Eq | FAdd | FMul)
    }
}
