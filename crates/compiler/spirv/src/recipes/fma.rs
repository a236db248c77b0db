//! A multiply-add that rounds once, for a card that does not fuse, and for rounding upwards.

use super::{Format, minus};
use rukh_ir::{Op, Term, Type};

pub(super) fn nearest<'b>(a: Term<'b>, b: Term<'b>, c: Term<'b>) -> Term<'b> {
    if a.ty() == Type::I64 { in_integers([a, b, c], false) } else { odd_double([a, b, c]).unary(Op::F64ToF32) }
}

pub(super) fn upwards<'b>(a: Term<'b>, b: Term<'b>, c: Term<'b>) -> Term<'b> {
    if a.ty() == Type::I64 {
        return in_integers([a, b, c], true);
    }
    let sum = odd_double([a, b, c]);
    let nearest = sum.unary(Op::F64ToF32);
    nearest.unary(Op::F32ToF64).flt(sum).select(nearest + (nearest.sar(31) | 1), nearest)
}

/// The result for singles, as a double that is rounded to odd. To round that again gives what one rounding would.
fn odd_double(operands: [Term<'_>; 3]) -> Term<'_> {
    let [a, b, c] = operands.map(|single| single.unary(Op::F32ToF64));
    let product = a.fmul(b);
    let sum = product.fadd(c);
    // Knuth's way to the sum's exact error, which is a NaN if the sum is not finite.
    let part = sum.fsub(product);
    let error = product.fsub(sum.fsub(part)).fadd(c.fsub(part));
    let towards_zero = sum + (sum ^ error).sar(63);
    sum.like(0).flt(error.fabs()).select(towards_zero | 1, sum)
}

#[derive(Clone, Copy)]
struct Wide<'b> {
    high: Term<'b>,
    low: Term<'b>,
}

fn bit(condition: Term<'_>) -> Term<'_> {
    condition.to_word().widen(false)
}

impl<'b> Wide<'b> {
    /// Of factors below 2⁶³.
    fn product(a: Term<'b>, b: Term<'b>) -> Self {
        let [a0, a1, b0, b1] = [a.low(), a.high(), b.low(), b.high()].map(|half| half.widen(false));
        let middle = a0 * b1 + a1 * b0;
        Self { high: a1 * b1, low: a0 * b0 }.plus(Self { high: middle >> 32, low: middle << 32 })
    }

    fn plus(self, other: Self) -> Self {
        let low = self.low + other.low;
        Self { high: self.high + other.high + bit(low.lt_u(other.low)), low }
    }

    fn or_else(self, condition: Term<'b>, other: Self) -> Self {
        Self { high: condition.select(self.high, other.high), low: condition.select(self.low, other.low) }
    }

    fn negated_if(self, condition: Term<'b>) -> Self {
        let zero = self.low.like(0);
        Self { high: !self.high + bit(self.low.equals(0)), low: zero - self.low }.or_else(condition, self)
    }

    /// By a count below 128. If that drops any bit, the lowest is set.
    fn shifted_right(self, count: Term<'b>) -> Self {
        let is_far = !count.lt_u(64);
        let by_word = Self { high: self.high.like(0), low: self.high | bit(self.low.is_nonzero()) };
        let Self { high, low } = by_word.or_else(is_far, self);
        let spill = |word: Term<'b>| word << 1 << (count ^ 63);
        Self { high: high >> count, low: low >> count | spill(high) | bit(spill(low).is_nonzero()) }
    }
}

/// A finite double's significand with its highest bit at the top, and the power of two that the lowest is worth.
fn split(x: Term<'_>) -> [Term<'_>; 2] {
    let field = (x.fabs() >> 52).max_u(1);
    let significand = x.fabs() - ((field - 1) << 52);
    let zeros = significand.unary(Op::LeadingZeros);
    [significand << zeros, field - zeros - 1075]
}

fn in_integers<'b>([a, b, c]: [Term<'b>; 3], is_upwards: bool) -> Term<'b> {
    let format = Format::of(a);
    let [[of_a, power_of_a], [of_b, power_of_b], [of_c, power_of_c]] = [a, b, c].map(split);
    // Both terms stay below 2¹²⁶, so their sum has room for its sign.
    let product = Wide::product(of_a >> 1, of_b >> 1);
    let power_of_product = power_of_a + power_of_b + 2;
    let addend = Wide { high: of_c >> 2, low: a.like(0) };
    let power_of_addend = c.fabs().equals(0).select(power_of_product, power_of_c - 62);
    let power = power_of_product.max_s(power_of_addend);
    let signed = |term: Wide<'b>, own: Term<'b>, sign: Term<'b>| {
        term.shifted_right((power - own).min_u(127)).negated_if(sign.lt_s(0))
    };
    let sum = signed(product, power_of_product, a ^ b).plus(signed(addend, power_of_addend, c));
    let is_negative = sum.high.lt_s(0);
    let sum = sum.negated_if(is_negative);

    let is_short = sum.high.equals(0);
    let Wide { high, low } = Wide { high: sum.low, low: a.like(0) }.or_else(is_short, sum);
    let zeros = high.unary(Op::LeadingZeros);
    let top = high << zeros | low >> 1 >> (zeros ^ 63) | bit((low << zeros).is_nonzero());
    let field = power - zeros + is_short.select(a.like(63 + format.bias), 127 + format.bias);
    let below_normal = (a.like(1) - field).max_s(0).min_u(127);
    let top = Wide { high: a.like(0), low: top }.shifted_right(below_normal).low;
    let carry = if is_upwards { is_negative.select(a.like(0), 0x7ff) } else { (top >> 11 & 1) + 0x3ff };
    let rounded = (top >> 11) + (((top & 0x7ff) + carry) >> 11);
    let limit = if is_upwards { a.like(format.infinity()) - bit(is_negative) } else { a.like(format.infinity()) };
    let magnitude = ((((field + minus(1)).max_s(0).min_s(2 * format.bias)) << 52) + rounded).min_u(limit);
    let result = high.equals(0).select(a.like(0), magnitude | bit(is_negative) << 63);

    let is_finite = |x: Term<'b>| x.fabs().lt_u(format.infinity());
    let is_plain = |x: Term<'b>| is_finite(x) & x.fabs().is_nonzero();
    (is_plain(a) & is_plain(b)).select(is_finite(c).select(result, c), a.fmul(b).fadd(c))
}
