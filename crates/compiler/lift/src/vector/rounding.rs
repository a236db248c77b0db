//! Arithmetic and conversions under each rounding mode.

use rukh_ir::{Op, Term, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rounding {
    Nearest,
    Up,
    Down,
    TowardsZero,
}

impl Rounding {
    pub fn add<'b>(self, a: Term<'b>, b: Term<'b>) -> Term<'b> {
        if self == Self::Nearest { a.fadd(b) } else { self.directed(a, a.like(1.0), Some(b)) }
    }

    pub fn sub<'b>(self, a: Term<'b>, b: Term<'b>) -> Term<'b> {
        if self == Self::Nearest { a.fsub(b) } else { self.add(a, b.fneg()) }
    }

    pub fn mul<'b>(self, a: Term<'b>, b: Term<'b>) -> Term<'b> {
        if self == Self::Nearest { a.fmul(b) } else { self.directed(a, b, None) }
    }

    pub fn fma<'b>(self, a: Term<'b>, b: Term<'b>, c: Term<'b>) -> Term<'b> {
        if self == Self::Nearest { a.fma(b, c) } else { self.directed(a, b, Some(c)) }
    }

    fn directed<'b>(self, a: Term<'b>, b: Term<'b>, c: Option<Term<'b>>) -> Term<'b> {
        let up = |a: Term<'b>, c: Option<Term<'b>>| a.ternary(Op::FmaUp, b, c.unwrap_or(a.like(-0.0)));
        let above = up(a, c);
        let below = up(a.fneg(), c.map(Term::fneg)).fneg();
        match self {
            Self::Down => below,
            Self::TowardsZero => above.like(0.0).flt(above).select(below, above),
            _ => above,
        }
    }

    /// A double as a single, or a single as a half.
    pub fn narrow(self, exact: Term<'_>) -> Term<'_> {
        let (there, back) =
            if exact.ty() == Type::I64 { (Op::F64ToF32, Op::F32ToF64) } else { (Op::F32ToF16, Op::F16ToF32) };
        let nearest = exact.unary(there);
        let goes_outwards = match self {
            Self::Nearest => return nearest,
            Self::Up => exact.like(0.0).flt(exact),
            Self::Down => exact.flt(0.0),
            Self::TowardsZero => exact.builder().constant(Type::Bool, 0),
        };
        let got = nearest.unary(back).fabs();
        let wanted = exact.fabs();
        nearest + (goes_outwards & got.flt(wanted)).to_word() - (!goes_outwards & wanted.flt(got)).to_word()
    }
}
