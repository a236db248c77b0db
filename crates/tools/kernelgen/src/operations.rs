//! What each operation of TensorFlow means for one element.

use crate::function::Type::{self, Bool, Float, Signed, Unsigned};
use crate::scalar::Scalar;
use crate::special;
use Meaning::{Binary, Cast, Select, Typed, Unary};

/// A set of element types.
#[derive(Clone, Copy)]
struct Types(&'static str, fn(Type) -> bool);

const ANY: Types = Types("any type", |_| true);
const BOOL: Types = Types("i1", |ty| ty == Bool);
const FLOATS: Types = Types("floats", Type::is_float);
const INTEGERS: Types = Types("integers", |ty| matches!(ty, Signed(_) | Unsigned(_)));
const NUMBERS: Types = Types("floats and integers", |ty| ty != Bool);

enum Meaning {
    Unary(for<'a> fn(Scalar<'a>) -> Scalar<'a>),
    Binary(for<'a> fn(Scalar<'a>, Scalar<'a>) -> Scalar<'a>),
    /// Of two operands. It needs to know a half from the f32 that stands for it.
    Typed(for<'a> fn(Scalar<'a>, Scalar<'a>, Type) -> Scalar<'a>),
    Select,
    Cast,
}

pub struct Operation {
    pub name: &'static str,
    types: Types,
    is_test: bool,
    meaning: Meaning,
}

/// Its result has the type of its operands.
const fn row(name: &'static str, types: Types, meaning: Meaning) -> Operation {
    Operation { name, types, is_test: false, meaning }
}

const fn test(name: &'static str, types: Types, meaning: Meaning) -> Operation {
    Operation { name, types, is_test: true, meaning }
}

const SELU_SCALE: f64 = 1.050_700_987_355_480_5;
const SELU_ALPHA: f64 = 1.673_263_242_354_377_2;

static OPERATIONS: &[Operation] = &[
    row("Cast", ANY, Cast),
    row("SelectV2", ANY, Select),
    row("Identity", ANY, Unary(|x| x)),
    row("OnesLike", ANY, Unary(|x| x.like(1.0))),
    row("ZerosLike", ANY, Unary(|x| x.like(0.0))),
    // Arithmetic.
    row("Add", NUMBERS, Binary(|x, y| x + y)),
    row("AddV2", NUMBERS, Binary(|x, y| x + y)),
    row("Sub", NUMBERS, Binary(|x, y| x - y)),
    row("Mul", NUMBERS, Binary(|x, y| x * y)),
    row("Div", NUMBERS, Binary(quotient)),
    row("RealDiv", NUMBERS, Binary(quotient)),
    row("TruncateDiv", NUMBERS, Typed(|x, y, ty| whole_quotient(x, y, ty, "trunc"))),
    row("FloorDiv", NUMBERS, Typed(floor_quotient)),
    row("Mod", NUMBERS, Binary(remainder)),
    row("TruncateMod", NUMBERS, Binary(remainder)),
    row("FloorMod", NUMBERS, Binary(floor_remainder)),
    row("Reciprocal", NUMBERS, Unary(|x| quotient(x.like(1.0), x))),
    row("Inv", NUMBERS, Unary(|x| quotient(x.like(1.0), x))),
    row("DivNoNan", FLOATS, Binary(|x, y| (x / y).or_where(y.eq(0.0), 0.0))),
    row("MulNoNan", FLOATS, Binary(|x, y| (x * y).or_where(y.eq(0.0), 0.0))),
    row("Neg", NUMBERS, Unary(|x| -x)),
    row("Abs", NUMBERS, Unary(|x| x.abs())),
    row("Sign", NUMBERS, Unary(|x| x.or_where(x.gt(0.0), 1.0).or_where(x.lt(0.0), -1.0))),
    row("Square", NUMBERS, Unary(|x| x * x)),
    row("SquaredDifference", NUMBERS, Typed(squared_difference)),
    row("Pow", NUMBERS, Binary(power)),
    row("Maximum", NUMBERS, Binary(maximum)),
    row("Minimum", NUMBERS, Binary(minimum)),
    row("Ceil", FLOATS, Unary(|x| x.intrinsic("ceil", &[]))),
    row("Floor", FLOATS, Unary(|x| x.floor())),
    row("Rint", FLOATS, Unary(|x| x.intrinsic("rint", &[]))),
    row("Round", NUMBERS, Unary(|x| if x.ty.is_float() { x.intrinsic("rint", &[]) } else { x })),
    row("NextAfter", FLOATS, Typed(next_after)),
    // Bits and truth.
    row("BitwiseAnd", INTEGERS, Binary(|x, y| x & y)),
    row("BitwiseOr", INTEGERS, Binary(|x, y| x | y)),
    row("BitwiseXor", INTEGERS, Binary(|x, y| x ^ y)),
    row("Invert", INTEGERS, Unary(|x| !x)),
    row("LeftShift", INTEGERS, Binary(|x, y| x << shift(y))),
    row("RightShift", INTEGERS, Binary(|x, y| x >> shift(y))),
    row("LogicalAnd", BOOL, Binary(|x, y| x & y)),
    row("LogicalOr", BOOL, Binary(|x, y| x | y)),
    row("LogicalNot", BOOL, Unary(|x| !x)),
    test("Equal", ANY, Binary(|x, y| x.eq(y))),
    test("NotEqual", ANY, Binary(|x, y| x.ne(y))),
    test("Less", NUMBERS, Binary(|x, y| x.lt(y))),
    test("LessEqual", NUMBERS, Binary(|x, y| x.le(y))),
    test("Greater", NUMBERS, Binary(|x, y| y.lt(x))),
    test("GreaterEqual", NUMBERS, Binary(|x, y| y.le(x))),
    test("IsFinite", FLOATS, Unary(|x| x.abs().lt(f64::INFINITY))),
    test("IsInf", FLOATS, Unary(|x| x.abs().eq(f64::INFINITY))),
    test("IsNan", FLOATS, Unary(|x| x.is_nan())),
    // Functions.
    row("Acos", FLOATS, Unary(|x| x.math("acos", &[]))),
    row("Acosh", FLOATS, Unary(|x| x.math("acosh", &[]))),
    row("Asin", FLOATS, Unary(|x| x.math("asin", &[]))),
    row("Asinh", FLOATS, Unary(|x| x.math("asinh", &[]))),
    row("Atan", FLOATS, Unary(|x| x.math("atan", &[]))),
    row("Atan2", FLOATS, Binary(|y, x| y.math("atan2", &[x]))),
    row("Atanh", FLOATS, Unary(|x| x.math("atanh", &[]))),
    row("Cos", FLOATS, Unary(|x| x.math("cos", &[]))),
    row("Cosh", FLOATS, Unary(|x| x.math("cosh", &[]))),
    row("Sin", FLOATS, Unary(|x| x.math("sin", &[]))),
    row("Sinh", FLOATS, Unary(|x| x.math("sinh", &[]))),
    row("Tan", FLOATS, Unary(|x| x.math("tan", &[]))),
    row("Tanh", FLOATS, Unary(|x| x.math("tanh", &[]))),
    row("Erf", FLOATS, Unary(|x| x.math("erf", &[]))),
    row("Erfc", FLOATS, Unary(|x| x.math("erfc", &[]))),
    row("Exp", FLOATS, Unary(|x| x.math("exp", &[]))),
    row("Expm1", FLOATS, Unary(|x| x.math("expm1", &[]))),
    row("Log", FLOATS, Unary(|x| x.math("log", &[]))),
    row("Log1p", FLOATS, Unary(|x| x.math("log1p", &[]))),
    row("Sqrt", FLOATS, Unary(|x| x.math("sqrt", &[]))),
    row("Rsqrt", FLOATS, Unary(|x| x.like(1.0) / x.math("sqrt", &[]))),
    row("Xdivy", FLOATS, Binary(|x, y| (x / y).or_where(x.eq(0.0), 0.0))),
    row("Xlogy", FLOATS, Binary(|x, y| (x * y.math("log", &[])).or_where(x.eq(0.0), 0.0))),
    row("Xlog1py", FLOATS, Binary(|x, y| (x * y.math("log1p", &[])).or_where(x.eq(0.0), 0.0))),
    row("Lgamma", FLOATS, Unary(|x| x.math("lgamma", &[]))),
    // These lose digits to cancellation, so they work in f64.
    row("Digamma", FLOATS, Unary(|x| special::digamma(x.to(Float(64))))),
    row("Polygamma", FLOATS, Binary(|n, x| special::polygamma(n.to(Float(64)), x.to(Float(64))))),
    row("Zeta", FLOATS, Binary(|x, q| special::zeta(x.to(Float(64)), q.to(Float(64))))),
    // Activations.
    row("Relu", NUMBERS, Unary(|x| x.or_where(x.le(0.0), 0.0))),
    row("Relu6", NUMBERS, Unary(|x| x.or_where(x.le(0.0), 0.0).or_where(x.gt(6.0), 6.0))),
    row("ReluGrad", NUMBERS, Binary(|gradient, x| x.like(0.0).or_where(x.gt(0.0), gradient))),
    row("Elu", FLOATS, Unary(|x| x.or_where(x.lt(0.0), x.math("expm1", &[])))),
    row("Selu", FLOATS, Unary(|x| x.or_where(x.lt(0.0), x.math("expm1", &[]) * SELU_ALPHA) * SELU_SCALE)),
    row("Sigmoid", FLOATS, Unary(sigmoid)),
    row("Softplus", FLOATS, Unary(|x| maximum(x, x.like(0.0)) + decay(x).math("log1p", &[]))),
    row("Softsign", FLOATS, Unary(|x| x / (x.abs() + 1.0))),
];

pub fn named(name: &str) -> Option<&'static Operation> {
    OPERATIONS.iter().find(|operation| operation.name == name)
}

impl Operation {
    /// The type for operands of these types, or `None` if any will do. An error goes on from the operation's name.
    pub fn result(&self, operands: &[Type]) -> Result<Option<Type>, String> {
        let count = match self.meaning {
            Unary(_) | Cast => 1,
            Binary(_) | Typed(_) => 2,
            Select => 3,
        };
        if operands.len() != count {
            return Err(format!("takes {count} operand{}, not {}", if count == 1 { "" } else { "s" }, operands.len()));
        }
        match *operands {
            [condition, _, _] if condition != Bool => Err(format!("takes a condition of i1, not of {condition}")),
            [.., x, y] if x != y => Err(format!("takes operands of one type, not {x} and {y}")),
            [.., ty] if !self.types.1(ty) => Err(format!("takes {}, not {ty}", self.types.0)),
            _ if matches!(self.meaning, Cast) => Ok(None),
            _ => Ok(Some(if self.is_test { Bool } else { operands[count - 1] })),
        }
    }

    /// For operands that [`Self::result`] has passed.
    pub fn apply<'a>(&self, operands: &[Scalar<'a>], result: Type) -> Scalar<'a> {
        let unrounded = match self.meaning {
            Unary(meaning) => meaning(operands[0]),
            Binary(meaning) => meaning(operands[0], operands[1]),
            Typed(meaning) => meaning(operands[0], operands[1], result),
            Select => operands[2].or_where(operands[0], operands[1]),
            Cast => operands[0],
        };
        unrounded.rounded(result)
    }
}

/// LLVM gives no meaning to a division by 0, nor to one that overflows, so 0 and -1 are dealt with apart.
fn plain_divisor(y: Scalar) -> Scalar {
    y.or_where(if y.ty.is_signed() { y.eq(0.0) | y.eq(-1.0) } else { y.eq(0.0) }, 1.0)
}

/// An integer divided by 0 has all bits set.
fn quotient<'a>(x: Scalar<'a>, y: Scalar<'a>) -> Scalar<'a> {
    match x.ty {
        Float(_) => x / y,
        Signed(_) => (x / plain_divisor(y)).or_where(y.eq(-1.0), -x).or_where(y.eq(0.0), -1.0),
        _ => (x / plain_divisor(y)).or_where(y.eq(0.0), -1.0),
    }
}

fn whole_quotient<'a>(x: Scalar<'a>, y: Scalar<'a>, ty: Type, rounding: &str) -> Scalar<'a> {
    if ty.is_float() { (x / y).rounded(ty).intrinsic(rounding, &[]) } else { quotient(x, y) }
}

fn floor_quotient<'a>(x: Scalar<'a>, y: Scalar<'a>, ty: Type) -> Scalar<'a> {
    let whole = whole_quotient(x, y, ty, "floor");
    if ty.is_signed() { whole - is_against(x % plain_divisor(y), y).to(ty) } else { whole }
}

fn remainder<'a>(x: Scalar<'a>, y: Scalar<'a>) -> Scalar<'a> {
    if x.ty.is_float() { x.math("fmod", &[y]) } else { (x % plain_divisor(y)).or_where(y.eq(0.0), x) }
}

fn floor_remainder<'a>(x: Scalar<'a>, y: Scalar<'a>) -> Scalar<'a> {
    let rest = remainder(x, y);
    rest.or_where(is_against(rest, y), rest + y)
}

fn is_against<'a>(rest: Scalar<'a>, divisor: Scalar<'a>) -> Scalar<'a> {
    rest.ne(0.0) & (rest.lt(0.0) ^ divisor.lt(0.0))
}

fn squared_difference<'a>(x: Scalar<'a>, y: Scalar<'a>, ty: Type) -> Scalar<'a> {
    let difference = (x - y).rounded(ty);
    difference * difference
}

/// A negative power of an integer is cut to 0, unless the integer is 1 or -1.
fn power<'a>(x: Scalar<'a>, y: Scalar<'a>) -> Scalar<'a> {
    if x.ty.is_float() {
        return x.math("pow", &[y]);
    }
    let [product, ..] = x.code.repeat(x.ty.bits(), [x.like(1.0), x, y], |[product, square, rest]| {
        [product.or_where((rest & 1.0).ne(0.0), product * square), square * square, rest >> 1.0]
    });
    product.or_where(y.lt(0.0) & x.abs().ne(1.0), 0.0)
}

/// NaN wins.
fn maximum<'a>(x: Scalar<'a>, y: Scalar<'a>) -> Scalar<'a> {
    x.or_where(y.gt(x) | y.is_nan(), y)
}

fn minimum<'a>(x: Scalar<'a>, y: Scalar<'a>) -> Scalar<'a> {
    x.or_where(y.lt(x) | y.is_nan(), y)
}

/// TensorFlow's CPU kernels keep it within the type.
fn shift(by: Scalar) -> Scalar {
    minimum(maximum(by, by.like(0.0)), by.like((by.ty.bits() - 1).into()))
}

fn next_after<'a>(x: Scalar<'a>, y: Scalar<'a>, ty: Type) -> Scalar<'a> {
    let bits = x.pack(ty);
    let stepped = (bits - 1.0).or_where(x.lt(y) ^ x.lt(0.0), bits + 1.0).unpack(ty);
    let least = x.code.with_bits(ty, 1).intrinsic("copysign", &[y]);
    stepped.or_where(x.eq(0.0), least).or_where(x.eq(y) | y.is_nan(), y).or_where(x.is_nan(), x)
}

/// It cannot overflow.
fn decay(x: Scalar) -> Scalar {
    (-x.abs()).math("exp", &[])
}

fn sigmoid(x: Scalar) -> Scalar {
    let small = decay(x);
    small.or_where(x.gt(0.0), 1.0) / (small + 1.0)
}
