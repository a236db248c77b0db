//! The four formats of 8-bit floats that AMD's GPUs have.
//!
//! Two are those of the Open Compute Project. The other two ("FNUZ") have neither infinities nor a negative zero, whose
//! bits are their only NaN, and their exponent's bias is one more.

use crate::{Element, Type};

const SIGN: u8 = 0x80;

/// With so many bits of fraction.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Float8<const FRACTION: u8, const IS_FNUZ: bool>(pub u8);

impl<const FRACTION: u8, const IS_FNUZ: bool> Float8<FRACTION, IS_FNUZ> {
    const BIAS: i32 = (1 << (6 - FRACTION)) - 1 + IS_FNUZ as i32;
    const NAN: u8 = if IS_FNUZ { SIGN } else { 0x7f };
    const INFINITY: Option<u8> = if !IS_FNUZ && FRACTION == 2 { Some(0x7c) } else { None };
    const LARGEST: u8 = match Self::INFINITY {
        Some(infinity) => infinity - 1,
        None => Self::NAN - 1,
    };
    const VALUES: [f32; 256] = {
        let mut values = [0.0; 256];
        let mut bits = 0;
        while bits < 256 {
            values[bits] = Self::decode(bits as u8);
            bits += 1;
        }
        values
    };

    const fn decode(bits: u8) -> f32 {
        let magnitude = bits & !SIGN;
        let exponent = (magnitude >> FRACTION) as i32;
        let significand = (magnitude & ((1 << FRACTION) - 1)) + if exponent > 0 { 1 << FRACTION } else { 0 };
        let value = match Self::INFINITY {
            Some(infinity) if magnitude == infinity => f32::INFINITY,
            _ if magnitude > Self::LARGEST || bits == Self::NAN => f32::NAN,
            _ => significand as f32 * Self::last_place(if exponent > 0 { exponent } else { 1 }),
        };
        if bits & SIGN == 0 { value } else { -value }
    }

    /// The distance between the numbers that have this field of the exponent.
    const fn last_place(exponent: i32) -> f32 {
        f32::from_bits(((127 + exponent - Self::BIAS - FRACTION as i32) as u32) << 23)
    }
}

impl<const FRACTION: u8, const IS_FNUZ: bool> Element for Float8<FRACTION, IS_FNUZ> {
    const TYPE: Type = match (FRACTION, IS_FNUZ) {
        (3, false) => Type::E4m3,
        (3, true) => Type::E4m3Fnuz,
        (_, false) => Type::E5m2,
        (_, true) => Type::E5m2Fnuz,
    };

    #[inline(always)]
    fn to_double(self) -> f64 {
        let values = &Self::VALUES;
        values[usize::from(self.0)].into()
    }

    /// As in AMD's conversions, a finite number that is too large becomes the largest.
    fn from_double(value: f64) -> Self {
        let sign = if value.is_sign_negative() { SIGN } else { 0 };
        if !value.is_finite() {
            return Self(Self::INFINITY.filter(|_| value.is_infinite()).unwrap_or(Self::NAN) | sign);
        }
        let size = value.abs().min(Self::decode(Self::LARGEST).into());
        let exponent = ((size.to_bits() >> 52) as i32 - 1023 + Self::BIAS).max(1);
        let significand = (size / f64::from(Self::last_place(exponent))).round_ties_even() as u8;
        // The leading bit of the significand, or a carry out of it, adds to the exponent.
        let magnitude = ((exponent as u8 - 1) << FRACTION) + significand;
        Self(if IS_FNUZ && magnitude == 0 { 0 } else { magnitude | sign })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The two limits are those that the format's specification gives.
    fn check<const FRACTION: u8, const IS_FNUZ: bool>(least: f64, largest: f64) {
        let value = |bits| Float8::<FRACTION, IS_FNUZ>(bits).to_double();
        let bits = |value| Float8::<FRACTION, IS_FNUZ>::from_double(value).0;
        assert_eq!([value(1), value(bits(1e30)), value(bits(-1e30))], [least, largest, -largest]);
        assert!(value(bits(f64::NAN)).is_nan() && !value(bits(f64::INFINITY)).is_finite());
        assert_eq!(value(bits(-least / 4.0)), 0.0);
        for below in 0..bits(largest) {
            let middle = (value(below) + value(below + 1)) / 2.0;
            let around = [value(below), middle.next_down(), middle, middle.next_up()];
            assert_eq!(around.map(bits), [below, below, below.next_multiple_of(2), below + 1]);
        }
    }

    #[test]
    fn each_format_has_its_range_and_rounds_to_even() {
        check::<3, false>(2f64.powi(-9), 448.0);
        check::<2, false>(2f64.powi(-16), 57344.0);
        check::<3, true>(2f64.powi(-10), 240.0);
        check::<2, true>(2f64.powi(-17), 57344.0);
    }
}
