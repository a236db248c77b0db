//! How a texel lies in memory, and what a kernel sees of it.

use crate::{Lanes, Texels, each_lane};
use half::f16;
use std::sync::LazyLock;

/// Numbered as in a descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Number {
    Unorm = 0,
    Snorm = 1,
    Unsigned = 4,
    Signed = 5,
    Float = 7,
    /// As `Unorm`, with a gamma on the first three components.
    Srgb = 9,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// In bits, from the lowest component up. Those that it lacks have 0.
    pub widths: [u8; 4],
    pub number: Number,
}

/// Each data format, with its number in a descriptor.
const DATA_FORMATS: [(u32, [u8; 4]); 12] = [
    (1, [8, 0, 0, 0]),
    (2, [16, 0, 0, 0]),
    (3, [8, 8, 0, 0]),
    (4, [32, 0, 0, 0]),
    (5, [16, 16, 0, 0]),
    (9, [10, 10, 10, 2]),
    (10, [8, 8, 8, 8]),
    (11, [32, 32, 0, 0]),
    (12, [16, 16, 16, 16]),
    (14, [32, 32, 32, 32]),
    (16, [5, 6, 5, 0]),
    (17, [5, 5, 5, 1]),
];
const NUMBER_SHIFT: u32 = 6;

static LINEAR_OF_SRGB: LazyLock<[f32; 256]> = LazyLock::new(|| {
    std::array::from_fn(|byte| {
        let encoded = byte as f64 / 255.0;
        (if encoded <= 0.04045 { encoded / 12.92 } else { ((encoded + 0.055) / 1.055).powf(2.4) }) as f32
    })
});

fn srgb_of_linear(linear: f64) -> f64 {
    if linear <= 0.003_130_8 { 12.92 * linear } else { 1.055 * linear.powf(1.0 / 2.4) - 0.055 }
}

impl Format {
    pub(crate) fn code(self) -> u32 {
        let data_format = DATA_FORMATS.iter().find(|known| known.1 == self.widths).map_or(0, |known| known.0);
        data_format | (self.number as u32) << NUMBER_SHIFT
    }

    pub(crate) fn from_code(code: u32) -> Option<Self> {
        use Number::*;
        let (_, widths) = *DATA_FORMATS.iter().find(|known| known.0 == code % (1 << NUMBER_SHIFT))?;
        let mut numbers = [Unorm, Snorm, Unsigned, Signed, Float, Srgb].into_iter();
        Some(Self { widths, number: numbers.find(|&number| number as u32 == code >> NUMBER_SHIFT)? })
    }

    #[inline(always)]
    pub fn bytes(self) -> u32 {
        self.first_bit(4) / 8
    }

    #[inline(always)]
    pub fn components(self) -> usize {
        self.widths.iter().filter(|&&width| width > 0).count()
    }

    #[inline(always)]
    pub fn is_integer(self) -> bool {
        matches!(self.number, Number::Unsigned | Number::Signed)
    }

    /// What a component reads as that is always 1.
    #[inline(always)]
    pub(crate) fn one(self) -> u32 {
        if self.is_integer() { 1 } else { 1f32.to_bits() }
    }

    #[inline(always)]
    fn first_bit(self, component: usize) -> u32 {
        let [first, second, third, fourth] = self.widths.map(u32::from);
        [0, first, first + second, first + second + third, first + second + third + fourth][component]
    }

    #[inline(always)]
    fn number_of(self, component: usize) -> Number {
        if (self.number, component) == (Number::Srgb, 3) { Number::Unorm } else { self.number }
    }

    /// One component of each lane's texel, as an integer or the bits of a float.
    #[inline(always)]
    pub(crate) fn decode(self, words: &Texels, component: usize) -> Lanes<u32> {
        let first = self.first_bit(component);
        let spare = 32 - u32::from(self.widths[component]);
        let word = &words[first as usize / 32];
        let at_top = |lane: usize| word[lane] << (spare - first % 32);
        let unsigned = |lane| at_top(lane) >> spare;
        let signed = |lane| at_top(lane) as i32 >> spare;
        match self.number_of(component) {
            Number::Unsigned => each_lane(unsigned),
            Number::Signed => each_lane(|lane| signed(lane) as u32),
            Number::Float if spare == 0 => *word,
            Number::Float => each_lane(|lane| f16::from_bits(unsigned(lane) as u16).to_f32_const().to_bits()),
            Number::Unorm => {
                let greatest = (u32::MAX >> spare) as f32;
                each_lane(|lane| (unsigned(lane) as i32 as f32 / greatest).to_bits())
            }
            Number::Snorm => {
                let greatest = (i32::MAX >> spare) as f32;
                each_lane(|lane| (signed(lane) as f32 / greatest).max(-1.0).to_bits())
            }
            Number::Srgb => {
                let table = &*LINEAR_OF_SRGB;
                each_lane(|lane| table[unsigned(lane) as usize % 256].to_bits())
            }
        }
    }

    /// The words of each lane's texel. Numbers saturate, and round to the nearest.
    #[inline(always)]
    pub(crate) fn encode(self, components: &Texels) -> Texels {
        let mut words = Texels::default();
        for (component, values) in components.iter().enumerate().take(self.components()) {
            let first = self.first_bit(component);
            let spare = 32 - u32::from(self.widths[component]);
            let greatest = u32::MAX >> spare;
            let greatest_signed = i32::MAX >> spare;
            let float = |lane: usize| f64::from(f32::from_bits(values[lane]));
            let scaled = |fraction: f64, least: f64, scale: f64| nearest(fraction.clamp(least, 1.0) * scale) as u32;
            let bits = match self.number_of(component) {
                Number::Unsigned => each_lane(|lane| values[lane].min(greatest)),
                Number::Signed => {
                    each_lane(|lane| (values[lane] as i32).clamp(!greatest_signed, greatest_signed) as u32)
                }
                Number::Float if spare == 0 => *values,
                Number::Float => each_lane(|lane| f16::from_f32(f32::from_bits(values[lane])).to_bits().into()),
                Number::Unorm => each_lane(|lane| scaled(float(lane), 0.0, greatest.into())),
                Number::Snorm => each_lane(|lane| scaled(float(lane), -1.0, greatest_signed.into())),
                Number::Srgb => each_lane(|lane| scaled(srgb_of_linear(float(lane)), 0.0, greatest.into())),
            };
            let word = &mut words[first as usize / 32];
            *word = each_lane(|lane| word[lane] | (bits[lane] & greatest) << (first % 32));
        }
        words
    }

    /// A component as an instruction with `d16` reads it.
    pub(crate) fn narrow(self, component: u32) -> u32 {
        if self.is_integer() { component & 0xffff } else { f16::from_f32(f32::from_bits(component)).to_bits().into() }
    }

    pub(crate) fn widen(self, half: u32) -> u32 {
        match self.number {
            Number::Unsigned => half & 0xffff,
            Number::Signed => half as i16 as u32,
            _ => f16::from_bits(half as u16).to_f32().to_bits(),
        }
    }
}

/// For a number that fits. A NaN gives 0. Unlike a conversion, this sum has a vector instruction on every CPU.
#[inline(always)]
pub(crate) fn nearest(number: f64) -> i32 {
    const SHIFTER: f64 = 1.5 * (1u64 << 52) as f64;
    if number.is_nan() { 0 } else { (number + SHIFTER).to_bits() as i32 }
}
