//! Identities of floats.

use crate::{Kind, Op, Term, Type};

pub(super) fn simplify<'b>(op: Op, args: &[Term<'b>]) -> Option<Term<'b>> {
    match (op, args) {
        (Op::Flush, &[x]) => is_never_denormal(x, FLUSH_DEPTH).then_some(x),
        (Op::FLt, &[x, limit]) if x.ty() == Type::I32 => {
            (x.bounds().floor >= f32::from_bits(limit.constant()? as u32)).then(|| x.builder().constant(Type::Bool, 0))
        }
        (Op::Scale, &[x, exponent]) => {
            let (exponent, reach) = (exponent.constant()? as i32, if x.ty() == Type::I64 { 1022 } else { 126 });
            (-reach..=reach).contains(&exponent).then(|| x.fmul(2f64.powi(exponent)))
        }
        _ => None,
    }
}

const FLUSH_DEPTH: u32 = 3;

fn is_never_denormal(x: Term<'_>, depth: u32) -> bool {
    use Op::*;
    let (args, sign) = (x.args(), x.ty().sign_bit());
    let all = |args: &[Term<'_>]| depth > 0 && args.iter().all(|&arg| is_never_denormal(arg, depth - 1));
    match x.kind() {
        Kind::Const(_) => x.unary(Flush) == x,
        Kind::Op(Flush | SignedToF32 | UnsignedToF32 | F16ToF32 | Floor | Ceil | Truncate | RoundEven | Sqrt) => true,
        Kind::Op(FMin | FMax) => all(&args),
        Kind::Op(Select) => all(&args[1..]),
        Kind::Op(Xor) => args[1].constant() == Some(sign) && all(&args[..1]),
        Kind::Op(And) => args[1].constant() == Some(sign - 1) && all(&args[..1]),
        _ => x.ty() == Type::I32 && x.bounds().floor >= f32::MIN_POSITIVE,
    }
}
