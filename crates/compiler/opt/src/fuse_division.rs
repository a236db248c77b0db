//! Replaces the whole sequence of a correctly rounded division by one `FDiv`, which gives the same bits.
//!
//! **Needs** the merges with inactive lanes to be gone, as `demand` leaves them.
//!
//! **Sound because** every step is matched, with its operands, from the final fix-up back to the divisor and dividend.
//! The tests in `division.rs` hold that sequence against the host's division.
//!
//! **Gives up on** any other sequence, such as one with fewer refinements or with flushes between its steps.

use crate::rebuild::rebuild;
use rukh_ir::{Flow, Function, Kind, Op, Term, Type};

pub(crate) fn fuse(function: &Function) -> Function {
    rebuild(function, |rebuild| {
        rebuild.run(&Flow::new(function), |rebuild, value| {
            let [quotient, divisor, dividend] =
                function.args_of(value, Kind::Op(Op::DivFixup))?.map(|arg| rebuild.get(arg));
            let flushed = quotient.of(Op::Flush).map(|[inner]| inner);
            is_quotient(flushed.unwrap_or(quotient), divisor, dividend)?;
            let exact = dividend.fdiv(divisor);
            Some(if flushed.is_some() { exact.unary(Op::Flush) } else { exact })
        });
    })
}

fn without_flush(term: Term<'_>) -> Term<'_> {
    term.of(Op::Flush).map_or(term, |[inner]| inner)
}

/// Follows the sequence backwards from its last step.
fn is_quotient<'b>(result: Term<'b>, divisor: Term<'b>, dividend: Term<'b>) -> Option<()> {
    let [is_scaled, unscaled, plain] = result.of(Op::Select)?;
    let steps @ [remainder, reciprocal, quotient] = plain.of(Op::Fma)?;
    (is_scaled == divisor.binary(Op::DivIsScaled, dividend) && unscaled.of(Op::DivUnscale)? == steps).then_some(())?;

    let [below, above] = [divisor, dividend].map(|either| either.ternary(Op::DivScale, divisor, dividend));
    let is_fma = |term: Term<'b>, a: Term<'b>, b: Term<'b>, c: Term<'b>| term == a.fma(b, c) || term == b.fma(a, c);
    let is_remainder = |term, quotient| is_fma(term, below.fneg(), quotient, above);
    // The estimate that `sum = estimate + error * factor` improves, and the error.
    let unpack = |sum: Term<'b>, factor: Option<Term<'b>>| {
        let [a, b, estimate] = sum.of(Op::Fma)?;
        let factor = factor.unwrap_or(estimate);
        Some((estimate, if a == factor { b } else { (b == factor).then_some(a)? }))
    };

    let is_double = result.ty() == Type::I64;
    let mut estimate = reciprocal;
    for _ in 0..if is_double { 2 } else { 1 } {
        let (earlier, error) = unpack(estimate, None)?;
        is_fma(error, below.fneg(), earlier, below.like(1.0)).then_some(())?;
        estimate = earlier;
    }
    // Scaling leaves no denormal in the divisor or its reciprocal, so flushing those changes nothing.
    let unnamed = without_flush(estimate).of(Op::NamedReciprocal).map_or(estimate, |[value, _]| value);
    let [one, inverted] = without_flush(unnamed).of(Op::FDiv)?;
    (one == below.like(1.0) && without_flush(inverted) == below && is_remainder(remainder, quotient)).then_some(())?;

    let first = match is_double {
        true => quotient,
        false => unpack(quotient, Some(reciprocal)).filter(|&(first, error)| is_remainder(error, first))?.0,
    };
    (first == above.fmul(reciprocal) || first == reciprocal.fmul(above)).then_some(())
}
