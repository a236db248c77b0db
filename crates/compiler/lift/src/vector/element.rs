//! The types of the elements that dot products, matrices and narrow conversions pack into registers.

use crate::name::{Class, F16, F32, F64, Number, U32};
use crate::operands::Context;
use rukh_ir::{Op, Term};
use rukh_isa::{Field, Operand};

/// What a format does with its highest codes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Specials {
    /// Infinities and NaNs, as in IEEE 754.
    Both,
    /// The highest is a NaN.
    Nan,
    /// All are numbers, and the code of -0 is the NaN.
    NanForMinusZero,
    Neither,
}

/// A float format of 16 bits or fewer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Small {
    exponent: u64,
    fraction: u64,
    bias: u64,
    specials: Specials,
}

pub(crate) const HALF: Small = Small { exponent: 5, fraction: 10, bias: 15, specials: Specials::Both };
pub(crate) const BRAIN: Small = Small { exponent: 8, fraction: 7, bias: 127, specials: Specials::Both };

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Element {
    /// An integer, a single or a double.
    Plain(Number),
    /// A single of which only 10 bits of the fraction count.
    ShortSingle,
    Small(Small),
}

impl Element {
    /// For `iu8` and `iu4`, the `Neg` bit of `source` says whether they have a sign.
    pub fn parse(cx: &Context<'_, '_>, text: &str, source: usize) -> Option<Self> {
        let small = |exponent, fraction, bias, specials| Self::Small(Small { exponent, fraction, bias, specials });
        let is_older = cx.instruction.machine.set.name() == "gfx942";
        Some(match text {
            "f16" => Self::Small(HALF),
            "bf16" => Self::Small(BRAIN),
            "fp8" if is_older => small(4, 3, 8, Specials::NanForMinusZero),
            "bf8" if is_older => small(5, 2, 16, Specials::NanForMinusZero),
            "fp8" => small(4, 3, 7, Specials::Nan),
            "bf8" => small(5, 2, 15, Specials::Both),
            "fp6" => small(2, 3, 1, Specials::Neither),
            "bf6" => small(3, 2, 3, Specials::Neither),
            "fp4" => small(2, 1, 1, Specials::Neither),
            "xf32" => Self::ShortSingle,
            "iu8" | "iu4" => {
                let class =
                    if cx.instruction.source_flag(Field::Neg, source) { Class::Signed } else { Class::Unsigned };
                Self::Plain(Number { class, bits: text[2..].parse().ok()? })
            }
            _ => Self::Plain(Number::parse(text)?),
        })
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Plain(number) => number.bits,
            Self::ShortSingle => 32,
            Self::Small(format) => (1 + format.exponent + format.fraction) as u32,
        }
    }

    pub fn is_float(self) -> bool {
        !matches!(self, Self::Plain(number) if !number.is_float())
    }

    /// As a word, a single or a double. The bits above the element may hold anything.
    pub fn value(self, bits: Term<'_>) -> Term<'_> {
        match self {
            Self::Plain(number) => bits.keep_low(number.bits, number.is_signed()),
            Self::ShortSingle => bits & !0x1fff,
            Self::Small(format) => format.decode(bits),
        }
    }

    /// Whether it is an integer that fits a signed half of a word.
    pub fn is_short_integer(self) -> bool {
        !self.is_float() && self.bits() < 16
    }

    /// The short integers of a word, each widened to a half. Element `k` of each half goes to word `k`.
    pub fn as_halves(self, word: Term<'_>) -> impl Iterator<Item = Term<'_>> {
        let bits = u64::from(self.bits());
        let is_signed = matches!(self, Self::Plain(number) if number.is_signed());
        (0..16 / bits).map(move |at| match is_signed {
            true => (word << (16 - bits - at * bits)).binary(Op::ShrHalves, 16 - bits),
            false => word >> (at * bits) & (((1 << bits) - 1) * 0x1_0001),
        })
    }

    /// An inline constant or any other operand that is not a vector register, as one element.
    pub fn constant<'b>(self, cx: &Context<'_, 'b>, field: Field) -> Term<'b> {
        match (self, cx.instruction.operand(field)) {
            (Self::Small(BRAIN), Some(Operand::Float(_))) => cx.operand(field, F32) >> 16,
            (Self::Small(HALF), _) => cx.operand(field, F16),
            _ => cx.operand(field, if self.bits() == 64 { F64 } else { U32 }),
        }
    }

    /// The bits of element number `at` of these words.
    pub fn pick<'b>(self, words: &[Term<'b>], at: usize) -> Term<'b> {
        let word = at * self.bits() as usize / 32;
        let shift = at as u64 * u64::from(self.bits()) % 32;
        match self.bits() {
            64 => words[word].pack(words[word + 1]),
            bits if shift + u64::from(bits) > 32 => words[word] >> shift | words[word + 1] << (32 - shift),
            _ => words[word] >> shift,
        }
    }

    /// The other way. Each element has only zeros above its bits.
    pub fn pack<'b>(self, elements: &[Term<'b>]) -> Vec<Term<'b>> {
        let bits = self.bits() as usize;
        let mut words = vec![elements[0].builder().word(0); (elements.len() * bits).div_ceil(32)];
        for (at, &element) in elements.iter().enumerate() {
            let word = at * bits / 32;
            let shift = at * bits % 32;
            words[word] = words[word] | (element << shift as u64).resize(rukh_ir::Type::I32);
            if shift + bits > 32 {
                words[word + 1] = if bits == 64 { element.high() } else { element >> (32 - shift) as u64 };
            }
        }
        words
    }
}

impl Small {
    fn sign(self) -> u64 {
        1 << (self.exponent + self.fraction)
    }

    fn greatest(self) -> u64 {
        match self.specials {
            Specials::Both => self.sign() - (1 << self.fraction) - 1,
            Specials::Nan => self.sign() - 2,
            Specials::NanForMinusZero | Specials::Neither => self.sign() - 1,
        }
    }

    fn decode(self, bits: Term<'_>) -> Term<'_> {
        match self {
            HALF => return bits.unary(Op::F16ToF32),
            BRAIN => return bits << 16,
            _ => {}
        }
        let magnitude = bits & (self.sign() - 1);
        let sign = (bits & self.sign()) << (31 - self.exponent - self.fraction);
        let denormal = magnitude.unary(Op::SignedToF32).fmul(0.5f64.powi((self.bias + self.fraction - 1) as i32));
        let normal = (magnitude << (23 - self.fraction)) + ((127 - self.bias) << 23);
        let number = magnitude.lt_s(1 << self.fraction).select(denormal, normal);
        let is_number = magnitude.lt_s(self.greatest() + 1);
        sign | match self.specials {
            Specials::Both => is_number.select(number, normal | f64::INFINITY),
            Specials::Nan => is_number.select(number, f64::NAN),
            Specials::NanForMinusZero => (bits & 255).equals(128).select(number.like(f64::NAN), number),
            Specials::Neither => number,
        }
    }

    /// Rounds a single to the nearest, or else adds the highest bits of `random` to what is then cut off.
    pub fn encode<'b>(self, single: Term<'b>, random: Option<Term<'b>>, saturates: bool) -> Term<'b> {
        let magnitude = single.fabs();
        let dropped = 23 - self.fraction;
        let lowest = single.like(128 - self.bias);
        let exponent = (magnitude >> 23).max_s(1);
        let significand = magnitude - ((exponent - 1) << 23);
        let shift = (lowest - exponent).max_s(0).min_s(31);
        let lost = !(significand >> shift << shift).equals(significand);
        let aligned = (significand >> shift) + ((exponent - lowest).max_s(0) << 23);
        let code = match random {
            Some(random) => aligned + (random >> (32 - dropped)),
            None => (aligned | lost.to_word()) + (aligned >> dropped & 1) + ((1 << (dropped - 1)) - 1),
        } >> dropped;

        let sign = (single >> 31) * self.sign();
        let greatest = self.greatest();
        let is_infinite = magnitude.equals(f64::INFINITY);
        match self.specials {
            Specials::Neither => sign | code.min_u(greatest),
            Specials::NanForMinusZero => {
                let is_nan = single.is_nan() | if saturates { is_infinite } else { code.like(greatest).lt_u(code) };
                is_nan.select(code.like(128), code.equals(0).select(code, sign | code.min_u(greatest)))
            }
            Specials::Both | Specials::Nan => {
                // Only the formats of 16 bits keep an infinity when they saturate.
                let overflows = is_infinite & u64::from(self.sign() > 128) | u64::from(!saturates);
                sign | single.is_nan().select(code.like(self.sign() - 1), code.min_u(overflows.to_word() + greatest))
            }
        }
    }
}
