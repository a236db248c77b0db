//! The recipes for floats.

use super::{Format, division, fma, minus};
use rukh_ir::{LAST_PLAIN_EXPONENT, Op, TWO_OVER_PI, Term};

pub(super) fn recipe<'b>(op: Op, [a, b, c]: [Term<'b>; 3]) -> Option<Term<'b>> {
    let format = Format::of(a);
    Some(match op {
        Op::Fma => fma::nearest(a, b, c),
        Op::FmaUp => fma::upwards(a, b, c),
        Op::Scale => scale(a, b),
        Op::FMin => a.feq(b).select(a | b, (a.flt(b) | b.is_nan()).select(a, b)),
        Op::FMax => a.feq(b).select(a & b, (b.flt(a) | b.is_nan()).select(a, b)),
        // Drivers may make these of other operations, and Mesa's lose a sign or the rounding on the way.
        Op::Truncate => truncate(a),
        Op::RoundEven => round_even(a),
        Op::Floor => floor(a),
        Op::Ceil => floor(a.fneg()).fneg(),
        Op::Flush => (a & format.infinity()).equals(0).select(a & format.sign, a),
        Op::F16ToF32 => from_half(a),
        Op::F32ToF16 => to_half(a),
        Op::DivScale => division::scale(a, b, c),
        Op::DivIsScaled => division::is_scaled(a, b),
        Op::DivUnscale => division::unscale(a, b, c),
        Op::DivFixup => division::fixup(a, b, c),
        Op::TwoOverPiBits => two_over_pi_bits(a, b),
        _ => return None,
    })
}

fn truncate(x: Term<'_>) -> Term<'_> {
    let format = Format::of(x);
    let exponent = (x.fabs() >> format.fraction_bits) - format.bias;
    let fraction = x.like((1 << format.fraction_bits) - 1) >> exponent.min_s(format.fraction_bits);
    x & exponent.lt_s(0).select(x.like(format.sign), !fraction)
}

fn round_even(x: Term<'_>) -> Term<'_> {
    let format = Format::of(x);
    // From here on a float has no fraction, so a sum that reaches it is rounded to a whole number.
    let whole = (1u64 << format.fraction_bits) as f64;
    let rounded = x.fabs().fadd(whole).fsub(whole);
    x.fabs().flt(whole).select(rounded | x & format.sign, x)
}

fn floor(x: Term<'_>) -> Term<'_> {
    let truncated = x.unary(Op::Truncate);
    x.flt(truncated).select(truncated.fsub(1.0), truncated)
}

/// Of the three factors, only the last can round a result that is not zero.
fn scale<'b>(x: Term<'b>, exponent: Term<'b>) -> Term<'b> {
    let format = Format::of(x);
    let within_range = |exponent: Term<'b>| exponent.max_s(minus(format.bias - 1)).min_s(format.bias);
    let last = within_range(exponent);
    let second = within_range(exponent - last);
    let parts = [within_range(exponent - last - second), second, last];
    parts.into_iter().fold(x, |x, part| x.fmul(format.power(part, x)))
}

/// The exponents' biases differ by this, in a single's place.
const REBIAS: u64 = (127 - 15) << 23;

/// A card's own conversions may flush denormals, and round as they like.
fn from_half(half: Term<'_>) -> Term<'_> {
    let magnitude = half & 0x7fff;
    let denormal = magnitude.unary(Op::UnsignedToF32).fmul(2f64.powi(-24));
    let special = magnitude << 13 | magnitude.equals(0x7c00).select(half.like(0x7f80_0000), 0x7fc0_0000);
    let large = magnitude.lt_u(0x7c00).select((magnitude << 13) + REBIAS, special);
    magnitude.lt_u(0x400).select(denormal, large) | (half & 0x8000) << 16
}

fn to_half(single: Term<'_>) -> Term<'_> {
    const LEAST_NORMAL: u64 = 0x3880_0000;
    let magnitude = single.fabs();
    // Beside a half, a single's last bit is worth the least denormal, so the sum rounds to those.
    let denormal = magnitude.fadd(0.5) - 0.5;
    let normal = ((magnitude - REBIAS + 0xfff + (magnitude >> 13 & 1)) >> 13).min_u(0x7c00);
    let nan = magnitude >> 13 & 0x3ff | 0x7e00;
    let large = magnitude.lt_u(0x7f80_0001).select(normal, nan);
    magnitude.lt_u(LEAST_NORMAL).select(denormal, large) | single >> 16 & 0x8000
}

fn two_over_pi_bits<'b>(x: Term<'b>, segment: Term<'b>) -> Term<'b> {
    let format = Format::of(x);
    let exponent = format.exponent_field(x);
    let plain = u64::from(LAST_PLAIN_EXPONENT);
    let skipped = (segment & 31) * 53 + (exponent.max_u(plain) - plain);
    let word = |number: Term<'b>| {
        TWO_OVER_PI
            .into_iter()
            .zip(0..)
            .fold(x.like(0), |rest, (word, at)| number.equals(at).select(x.like(word), rest))
    };
    let shift = (skipped & 63).widen(false);
    let bits = (word(skipped >> 6) << shift | word((skipped >> 6) + 1) >> 1 >> (shift ^ 63)) >> 11;
    let halves = [bits.high(), bits.low()].map(|half| half.unary(Op::UnsignedToF64));
    let whole = halves[0].fmul(2f64.powi(32)).fadd(halves[1]);
    let scale = exponent.lt_u(1968).select(exponent.like(minus(53)), 128 - 53) - skipped;
    let first = scale.max_s(minus(1000));
    let [first, second] = [first, (scale - first).max_s(minus(1000))].map(|part| format.power(part, x));
    whole.fmul(first).fmul(second)
}
