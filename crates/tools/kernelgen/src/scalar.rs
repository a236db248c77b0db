//! Arithmetic on one element, which writes itself down as LLVM IR.
//!
//! No value here is a half: it is widened to f32 when loaded, and rounded to a half after each operation. That is exact
//! for `+ - * /` and the root, and asks of a target only the two conversions, which gfx7 has too.

use crate::function::Type::{self, Bool, Float, Signed, Unsigned};
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::fmt::{self, Display, Formatter};
use std::ops;

/// Where the functions of mathematics come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Library {
    /// AMD's device library.
    Ocml,
    Libm,
}

/// The body of an LLVM function. Its first block is `b0`.
pub struct Code {
    library: Library,
    lines: RefCell<String>,
    declarations: RefCell<BTreeSet<String>>,
    names: Cell<usize>,
    block: Cell<usize>,
}

impl Code {
    pub fn new(library: Library) -> Self {
        Self {
            library,
            lines: "b0:\n".to_owned().into(),
            declarations: <_>::default(),
            names: 0.into(),
            block: 0.into(),
        }
    }

    /// The body, and the declarations that it needs.
    pub fn finish(self) -> (String, BTreeSet<String>) {
        (self.lines.into_inner(), self.declarations.into_inner())
    }

    pub fn line(&self, text: impl Display) {
        *self.lines.borrow_mut() += &format!("  {text}\n");
    }

    fn name(&self) -> usize {
        self.names.set(self.names.get() + 1);
        self.names.get()
    }

    fn unset(&self, ty: Type) -> Scalar<'_> {
        Scalar { code: self, ty, operand: Operand::Named(self.name()) }
    }

    pub fn value(&self, ty: Type, instruction: impl Display) -> Scalar<'_> {
        let value = self.unset(ty);
        self.line(format_args!("{} = {instruction}", value.operand));
        value
    }

    /// A number that the type cannot hold wraps, or is rounded.
    pub fn constant(&self, ty: Type, number: f64) -> Scalar<'_> {
        let operand = match ty {
            Float(64) => Operand::Float(number),
            Float(_) => Operand::Float((number as f32).into()),
            _ => Operand::Integer(number as i64),
        };
        Scalar { code: self, ty, operand }
    }

    /// The element of type `ty` that has these bits.
    pub fn with_bits(&self, ty: Type, bits: u64) -> Scalar<'_> {
        let unused = 64 - ty.bytes() * 8;
        let operand = Operand::Integer((bits << unused) as i64 >> unused);
        Scalar { code: self, ty: Signed(ty.bytes() * 8), operand }.unpack(ty)
    }

    fn call<'a>(&'a self, ty: Type, name: &str, arguments: &[Scalar<'a>]) -> Scalar<'a> {
        let list = |text: fn(&Scalar) -> String| arguments.iter().map(text).collect::<Vec<_>>().join(", ");
        let head = format!("{} @{name}", spelling(ty));
        self.declarations.borrow_mut().insert(format!("declare {head}({})\n", list(|value| spelling(value.ty))));
        self.value(ty, format_args!("call {head}({})", list(|value| value.to_string())))
    }

    /// A loop of at least one round. `step` takes the state of one round to that of the next.
    pub fn repeat<'a, const N: usize>(
        &'a self,
        rounds: u32,
        first: [Scalar<'a>; N],
        step: impl FnOnce([Scalar<'a>; N]) -> [Scalar<'a>; N],
    ) -> [Scalar<'a>; N] {
        let before = self.block.get();
        let head = self.name();
        let after = self.name();
        self.line(format_args!("br label %b{head}\nb{head}:"));
        self.block.set(head);
        let phis_at = self.lines.borrow().len();
        let round = self.unset(Signed(32));
        let state = first.map(|it| self.unset(it.ty));
        let next = step(state);
        let next_round = round + 1.0;
        let end = self.block.replace(after);
        self.line(format_args!("br {}, label %b{head}, label %b{after}\nb{after}:", next_round.lt(f64::from(rounds))));
        let carried = (0..N).map(|at| [state[at], first[at], next[at]]).chain([[round, round.like(0.0), next_round]]);
        for [now, first, next] in carried {
            let sources = format!("[{}, %b{before}], [{}, %b{end}]", first.operand, next.operand);
            let phi = format!("  {} = phi {} {sources}\n", now.operand, spelling(now.ty));
            self.lines.borrow_mut().insert_str(phis_at, &phi);
        }
        next
    }
}

fn spelling(ty: Type) -> String {
    match ty {
        Float(16) => "half".to_owned(),
        Float(32) => "float".to_owned(),
        Float(_) => "double".to_owned(),
        _ => format!("i{}", ty.bits()),
    }
}

#[derive(Clone, Copy)]
enum Operand {
    Named(usize),
    Integer(i64),
    Float(f64),
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(number) => write!(f, "%v{number}"),
            Self::Integer(number) => write!(f, "{number}"),
            Self::Float(number) => write!(f, "0x{:016X}", number.to_bits()),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Scalar<'a> {
    pub code: &'a Code,
    pub ty: Type,
    operand: Operand,
}

/// With its type.
impl Display for Scalar<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", spelling(self.ty), self.operand)
    }
}

/// A value, or a number that takes the type of the value beside it.
pub trait Beside<'a>: Copy {
    fn beside(self, other: Scalar<'a>) -> Scalar<'a>;
}

impl<'a> Beside<'a> for Scalar<'a> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'a> Beside<'a> for f64 {
    fn beside(self, other: Scalar<'a>) -> Scalar<'a> {
        other.like(self)
    }
}

/// Each with its instruction for floats, for signed integers and for the rest.
macro_rules! operators {
    ($($operator:ident $method:ident $instructions:expr;)*) => {$(
        impl<'a, B: Beside<'a>> ops::$operator<B> for Scalar<'a> {
            type Output = Self;

            fn $method(self, other: B) -> Self {
                self.binary(self.ty, $instructions, other)
            }
        }
    )*};
}

operators! {
    Add add ["fadd", "add", "add"];
    Sub sub ["fsub", "sub", "sub"];
    Mul mul ["fmul", "mul", "mul"];
    Div div ["fdiv", "sdiv", "udiv"];
    Rem rem ["frem", "srem", "urem"];
    Shl shl ["shl"; 3];
    Shr shr ["", "ashr", "lshr"];
    BitAnd bitand ["and"; 3];
    BitOr bitor ["or"; 3];
    BitXor bitxor ["xor"; 3];
}

impl ops::Neg for Scalar<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        if self.ty.is_float() { self.code.value(self.ty, format_args!("fneg {self}")) } else { self.like(0.0) - self }
    }
}

impl ops::Not for Scalar<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ -1.0
    }
}

impl<'a> Scalar<'a> {
    pub fn like(self, number: f64) -> Self {
        self.code.constant(self.ty, number)
    }

    fn binary(self, result: Type, [float, signed, other]: [&str; 3], right: impl Beside<'a>) -> Self {
        let instruction = match self.ty {
            Float(_) => float,
            Signed(_) => signed,
            _ => other,
        };
        self.code.value(result, format_args!("{instruction} {self}, {}", right.beside(self).operand))
    }

    pub fn eq(self, other: impl Beside<'a>) -> Self {
        self.binary(Bool, ["fcmp oeq", "icmp eq", "icmp eq"], other)
    }

    pub fn ne(self, other: impl Beside<'a>) -> Self {
        !self.eq(other)
    }

    pub fn lt(self, other: impl Beside<'a>) -> Self {
        self.binary(Bool, ["fcmp olt", "icmp slt", "icmp ult"], other)
    }

    pub fn le(self, other: impl Beside<'a>) -> Self {
        self.binary(Bool, ["fcmp ole", "icmp sle", "icmp ule"], other)
    }

    pub fn gt(self, other: impl Beside<'a>) -> Self {
        other.beside(self).lt(self)
    }

    pub fn is_nan(self) -> Self {
        self.ne(self)
    }

    /// This value, but `other` where `condition` holds.
    pub fn or_where(self, condition: Self, other: impl Beside<'a>) -> Self {
        self.code.value(self.ty, format_args!("select {condition}, {}, {self}", other.beside(self)))
    }

    /// One of LLVM's, for floats.
    pub fn intrinsic(self, name: &str, others: &[Self]) -> Self {
        self.code.call(self.ty, &format!("llvm.{name}.{}", self.ty), &[&[self], others].concat())
    }

    /// A function of C's `math.h`, by its name for doubles.
    pub fn math(self, name: &str, others: &[Self]) -> Self {
        let name = match self.code.library {
            Library::Ocml => format!("__ocml_{name}_{}", self.ty),
            Library::Libm => format!("{name}{}", if self.ty == Float(32) { "f" } else { "" }),
        };
        self.code.call(self.ty, &name, &[&[self], others].concat())
    }

    pub fn abs(self) -> Self {
        if self.ty.is_float() { self.intrinsic("fabs", &[]) } else { self.or_where(self.lt(0.0), -self) }
    }

    pub fn floor(self) -> Self {
        self.intrinsic("floor", &[])
    }

    /// As C's casts, but a float that an integer cannot hold saturates, and NaN gives 0.
    pub fn to(self, ty: Type) -> Self {
        let instruction = match (self.ty, ty) {
            (from, to) if spelling(from) == spelling(to) => return Self { ty, ..self },
            (_, Bool) => return self.ne(0.0),
            (Float(from), Float(to)) => ["fptrunc", "fpext"][usize::from(from < to)],
            (Float(from), _) => {
                let name = format!("llvm.fpto{}i.sat.i{}.f{from}", if ty.is_signed() { 's' } else { 'u' }, ty.bits());
                return self.code.call(ty, &name, &[self]);
            }
            (Signed(_), Float(_)) => "sitofp",
            (_, Float(_)) => "uitofp",
            (from, to) if from.bits() > to.bits() => "trunc",
            (Signed(_), _) => "sext",
            _ => "zext",
        };
        self.code.value(ty, format_args!("{instruction} {self} to {}", spelling(ty)))
    }

    /// This value as an element of type `ty` would hold it.
    pub fn rounded(self, ty: Type) -> Self {
        match (self.ty, ty) {
            (Float(64), Float(16)) => self.to_odd_float().rounded(ty),
            // An integer that f32 must round is too large for a half anyway. Without the fence, LLVM would do the
            // arithmetic in halves, and then leave out its rounding on gfx7.
            (_, Float(16)) => self.to(Float(32)).intrinsic("arithmetic.fence", &[]).to(ty).to(Float(32)),
            _ => self.to(ty),
        }
    }

    /// Rounds an inexact double to the f32 whose last bit is set, so that a second rounding does no harm.
    fn to_odd_float(self) -> Self {
        let nearest = self.to(Float(32));
        let bits = nearest.pack(Float(32));
        let back = nearest.to(self.ty).abs();
        let size = self.abs();
        let towards_zero = bits - back.gt(size).to(bits.ty);
        (towards_zero | (back.gt(size) | back.lt(size)).to(bits.ty)).unpack(Float(32))
    }

    /// The bits of this element of type `ty`, as memory holds them.
    pub fn pack(self, ty: Type) -> Self {
        let bits = Unsigned(ty.bytes() * 8);
        if ty.is_float() { self.to(ty).bitcast(bits) } else { self.to(bits) }
    }

    pub fn unpack(self, ty: Type) -> Self {
        if ty.is_float() { self.bitcast(ty).to(Float(ty.bits().max(32))) } else { self.to(ty) }
    }

    fn bitcast(self, ty: Type) -> Self {
        self.code.value(ty, format_args!("bitcast {self} to {}", spelling(ty)))
    }
}
