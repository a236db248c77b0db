//! Identities of floats.

use crate::{Kind, Op, Term, Type};

pub(super) fn simplify<'b>(op: Op, args: &[Term<'b>]) -> Option<Term<'b>> {
    match (op, args) {
        (Op::Flush, &[x]) => is_never_denormal(x, FLUSH_DEPTH).then_some(x),
        (Op::FLt, &[x, limit]) if x.ty() == Type::I32 => {
            (x.bounds().floor >= f32::from_bits(limit.constant()? as u32)).then(|| x.builder().constant(Type::Bool, 0))
        }
        (Op::Scale, &[x, exponent]) => {
            let (fraction, bias) = if x.ty() == Type::I64 { (52, 1023) } else { (23, 127) };
            let is_normal = |exponent: u64| u64::from((exponent as i32).unsigned_abs()) < bias;
            (exponent.constant().is_some_and(is_normal) || exponent.bounds().max < bias)
                .then(|| x.fmul((exponent + bias).resize(x.ty()) << fraction))
        }
        _ => None,
    }
}

const FLUSH_DEPTH: u32 = 3;

fn is_never_denormal(x: Term<'_>, depth: u32) -> bool {
    use Op::*;
    let args = x.args();
    let sign = x.ty().sign_bit();
    let all = |args: &[Term<'_>]| depth > 0 && args.iter().all(|&arg| is_never_denormal(arg, depth - 1));
    match x.kind() {
        Kind::Const(_) => x.unary(Flush) == x,
        Kind::Op(Flush | SignedToF32 | UnsignedToF32 | F16ToF32 | Floor | Ceil | Truncate | RoundEven | Sqrt) => true,
        Kind::Op(FMin | FMax) => all(&args),
        Kind::Op(Select) => all(&args[1..]),
        Kind::Op(Xor) => args[1].constant() == Some(sign) && all(&args[..1]),
        Kind::Op(And) => args[1].constant() == Some(sign - 1) && all(&args[..1]),
        _ => x.builder().function()[x.value()].is_never_denormal(),
    }
}
