//! Operations that SPIR-V lacks, or leaves open in the corners, written in IR with those that it has.
//!
//! [`rukh_ir::eval`] stays the meaning of each. The tests hold every recipe against it.

mod division;
mod floats;
mod fma;
#[cfg(test)]
mod tests;

use rukh_ir::{Atomic, Builder, Function, Header, Kind, Op, Term, Type, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Dish {
    Op(Op),
    /// What an atomic makes of the old value and its operands.
    Update(Atomic),
    /// Of a dividend and a divisor: whether they are far from the ends of the range, their quotient if so, and that of
    /// any two.
    AreOrdinary,
    OrdinaryQuotient,
    AnyQuotient,
}

/// Its operands are the function's arguments, with their numbers in place of offsets.
pub(crate) struct Recipe {
    pub function: Function,
    pub result: Value,
}

impl Recipe {
    /// `None` for an operation that the card does itself.
    pub fn new(dish: Dish, ty: Type) -> Option<Self> {
        let builder = Builder::new(Header { lanes: 32, ..Header::default() });
        let types = if let Dish::Op(op) = dish { op.signature(ty).0 } else { [ty; 3] };
        let operands = [0, 1, 2].map(|number| builder.push(Kind::Argument(number), types[number as usize], &[]));
        let result = match dish {
            Dish::Op(op) => of_integers(op, operands).or_else(|| floats::recipe(op, operands)),
            Dish::Update(atomic) => Some(update(atomic, operands)),
            Dish::AreOrdinary => Some(division::is_ordinary(operands[0]) & division::is_ordinary(operands[1])),
            Dish::OrdinaryQuotient => Some(division::ordinary_quotient(operands[0], operands[1])),
            Dish::AnyQuotient => Some(division::any_quotient(operands[0], operands[1])),
        };
        let result = result?.value();
        Some(Self { function: builder.finish(), result })
    }
}

fn of_integers<'b>(op: Op, [a, b, _]: [Term<'b>; 3]) -> Option<Term<'b>> {
    let is_wide = a.ty() == Type::I64;
    let count_on =
        |first: Term<'b>, second: Term<'b>| first.equals(0).select(second.unary(op) + 32, first.unary(op)).widen(false);
    Some(match op {
        Op::AddSaturating => ((a ^ (a + b)) & (b ^ (a + b))).lt_s(0).select(a.sar(31) ^ 0x7fff_ffff, a + b),
        Op::ShrHalves => (a.keep_low(16, true).sar(b & 15) & 0xffff) | (a.sar(b & 15) & 0xffff_0000),
        // Vulkan has these for words only.
        Op::CountOnes if is_wide => (a.low().unary(op) + a.high().unary(op)).widen(false),
        Op::LeadingZeros if is_wide => count_on(a.high(), a.low()),
        Op::TrailingZeros if is_wide => count_on(a.low(), a.high()),
        Op::ReverseBits if is_wide => a.high().unary(op).pack(a.low().unary(op)),
        _ => return None,
    })
}

fn update<'b>(atomic: Atomic, [old, data, second]: [Term<'b>; 3]) -> Term<'b> {
    let by_halves = |add: &dyn Fn(Term<'b>, Term<'b>) -> Term<'b>| {
        add(old & 0xffff, data & 0xffff) | add(old >> 16, data >> 16) << 16
    };
    match atomic {
        Atomic::Combine(op) => old.binary(op, data),
        Atomic::Exchange => data,
        Atomic::CompareExchange => old.equals(second).select(data, old),
        Atomic::FloatCompareExchange => old.feq(second).select(data, old),
        Atomic::ReverseSub => data - old,
        Atomic::SaturatingSub => old.max_u(data) - data,
        Atomic::Increment => old.lt_u(data).select(old + 1, 0),
        Atomic::Decrement => (old.equals(0) | data.lt_u(old)).select(data, old - 1),
        Atomic::ClearAndSet => old & !data | second,
        Atomic::Wrap => old.lt_u(data).select(old + second, old - data),
        Atomic::AddHalves => by_halves(&|a, b| a.unary(Op::F16ToF32).fadd(b.unary(Op::F16ToF32)).unary(Op::F32ToF16)),
        Atomic::AddBrainFloats => by_halves(&|a, b| {
            let sum = (a << 16).fadd(b << 16);
            sum.is_nan().select(sum >> 16 | 0x40, (sum + 0x7fff + (sum >> 16 & 1)) >> 16)
        }),
    }
}

/// The layout of the floats that a term's type holds.
#[derive(Clone, Copy)]
struct Format {
    fraction_bits: u64,
    bias: u64,
    sign: u64,
}

impl Format {
    fn of(term: Term<'_>) -> Self {
        match term.ty() {
            Type::I64 => Self { fraction_bits: 52, bias: 1023, sign: 1 << 63 },
            _ => Self { fraction_bits: 23, bias: 127, sign: 1 << 31 },
        }
    }

    fn power_of_two(self, exponent: i64) -> u64 {
        self.bias.wrapping_add_signed(exponent) << self.fraction_bits
    }

    fn infinity(self) -> u64 {
        (2 * self.bias + 1) << self.fraction_bits
    }

    fn nan(self) -> u64 {
        self.infinity() | 1 << (self.fraction_bits - 1)
    }

    /// As a word.
    fn exponent_field(self, x: Term<'_>) -> Term<'_> {
        (x.fabs() >> self.fraction_bits).resize(Type::I32)
    }

    /// Two to the power of a signed word, which must give a normal number.
    fn power<'b>(self, exponent: Term<'b>, like: Term<'b>) -> Term<'b> {
        (exponent + self.bias).resize(like.ty()) << self.fraction_bits
    }
}

/// A negative constant, as the bits that a term takes.
fn minus(number: u64) -> u64 {
    number.wrapping_neg()
}
