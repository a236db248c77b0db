//! The types that opcodes name, as the manuals' tables give them.

use half::{bf16, f16};

#[derive(Clone, Copy, PartialEq, Debug)]
pub struct Type {
    pub name: &'static str,
    pub bits: usize,
    /// gfx942 has 8-bit floats of its own.
    pub is_gfx942: bool,
}

impl Type {
    pub fn parse(name: &'static str, is_gfx942: bool) -> Option<Self> {
        let (class, bits) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
        ["f", "bf", "fp", "xf", "i", "u", "iu", "b"].contains(&class).then_some(())?;
        Some(Self { name, bits: bits.parse().ok()?, is_gfx942 })
    }

    pub fn is_float(self) -> bool {
        self.name.contains('f')
    }

    pub fn is_signed(self) -> bool {
        self.name.starts_with('i')
    }

    pub fn integer(self, bits: u64) -> i128 {
        let spare = 128 - self.bits;
        if self.is_signed() { i128::from(bits) << spare >> spare } else { (u128::from(bits) << spare >> spare) as i128 }
    }

    pub fn saturate(self, value: i128) -> i128 {
        let size = 1 << self.bits;
        if self.is_signed() { value.clamp(-size / 2, size / 2 - 1) } else { value.clamp(0, size - 1) }
    }

    pub fn float(self, bits: u64) -> f64 {
        let sign = if bits >> (self.bits - 1) & 1 == 0 { 1.0 } else { -1.0 };
        let magnitude = bits & (u64::MAX >> (65 - self.bits));
        let (fraction, bias) = match self.name {
            "f64" => return f64::from_bits(bits),
            "f32" | "xf32" => return f32::from_bits(bits as u32).into(),
            "f16" => return f16::from_bits(bits as u16).into(),
            "bf16" => return bf16::from_bits(bits as u16).into(),
            _ if self.is_gfx942 && bits == 0x80 => return f64::NAN,
            "fp8" if self.is_gfx942 => (3, 8),
            "bf8" if self.is_gfx942 => (2, 16),
            "fp8" if magnitude == 0x7f => return f64::NAN,
            "fp8" => (3, 7),
            "bf8" => return f16::from_bits((bits as u16) << 8).into(),
            "fp6" => (3, 1),
            "bf6" => (2, 3),
            _ => (1, 1),
        };
        let exponent = (magnitude >> fraction) as i32;
        let rest = (magnitude % (1 << fraction)) as f64 / f64::from(1 << fraction);
        sign * if exponent == 0 { 2.0 * rest } else { 1.0 + rest } * 2f64.powi(exponent - bias)
    }

    /// The bits of the nearest float, found by a search among all of them.
    pub fn nearest(self, value: f64) -> u64 {
        self.rounded(value, |below, above, code| {
            let middle = (below + above) / 2.0;
            value.abs() > middle || value.abs() == middle && code % 2 == 1
        })
    }

    /// `goes_up` gets the magnitudes on either side, and the code of the lower.
    pub fn rounded(self, value: f64, goes_up: impl Fn(f64, f64, u64) -> bool) -> u64 {
        let sign = u64::from(value.is_sign_negative()) << (self.bits - 1);
        match self.bits {
            64 => return value.to_bits(),
            32 => return (value as f32).to_bits().into(),
            _ => {}
        }
        let last_where = |holds: &dyn Fn(f64) -> bool| {
            (0..self.bits - 1)
                .rev()
                .fold(0, |code, bit| if holds(self.float(code | 1 << bit)) { code | 1 << bit } else { code })
        };
        let greatest = last_where(&f64::is_finite);
        let code = last_where(&|x| x.is_finite() && x <= value.abs());
        let above = if code == greatest { 2.0 * self.float(code) - self.float(code - 1) } else { self.float(code + 1) };
        let code = code + u64::from(value.abs() > self.float(code) && goes_up(self.float(code), above, code));
        match () {
            () if self.bits < 8 => sign | if value.is_nan() { greatest } else { code.min(greatest) },
            () if self.is_gfx942 && self.bits == 8 && (value.is_nan() || code > greatest) => 0x80,
            () if self.is_gfx942 && self.bits == 8 && code == 0 => 0,
            () if value.is_nan() => (1 << (self.bits - 1)) - 1,
            () => sign | code,
        }
    }
}
