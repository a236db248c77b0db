//! The formats that programs ask for, numbered as HSA does. Kernels can read those numbers behind a descriptor.

use crate::{Format, Number};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChannelType {
    Snorm8 = 0,
    Snorm16 = 1,
    Unorm8 = 2,
    Unorm16 = 3,
    Unorm555 = 5,
    Unorm565 = 6,
    Unorm101010 = 7,
    Signed8 = 8,
    Signed16 = 9,
    Signed32 = 10,
    Unsigned8 = 11,
    Unsigned16 = 12,
    Unsigned32 = 13,
    Half = 14,
    Float = 15,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChannelOrder {
    A = 0,
    R = 1,
    Rg = 3,
    Ra = 5,
    Rgb = 6,
    Rgba = 8,
    Bgra = 9,
    Argb = 10,
    Abgr = 11,
    Srgba = 14,
    Sbgra = 15,
    Intensity = 16,
    Luminance = 17,
    Depth = 18,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Channels {
    pub ty: ChannelType,
    pub order: ChannelOrder,
}

/// What a component of a result is, as a descriptor numbers it: a constant, or a component of the texel in memory.
pub(crate) const ZERO: u8 = 0;
pub(crate) const ONE: u8 = 1;
pub(crate) const X: u8 = 4;
const Y: u8 = 5;
const Z: u8 = 6;
const W: u8 = 7;

impl Channels {
    pub fn from_numbers(ty: u32, order: u32) -> Option<Self> {
        use ChannelOrder::*;
        use ChannelType::*;
        let normalized = [Snorm8, Snorm16, Unorm8, Unorm16, Unorm555, Unorm565, Unorm101010];
        let plain = [Signed8, Signed16, Signed32, Unsigned8, Unsigned16, Unsigned32, Half, Float];
        let orders = [A, R, Rg, Ra, Rgb, Rgba, Bgra, Argb, Abgr, Srgba, Sbgra, Intensity, Luminance, Depth];
        Some(Self {
            ty: normalized.into_iter().chain(plain).find(|&known| known as u32 == ty)?,
            order: orders.into_iter().find(|&known| known as u32 == order)?,
        })
    }

    pub(crate) fn swizzle(self) -> [u8; 4] {
        use ChannelOrder::*;
        match self.order {
            A => [ZERO, ZERO, ZERO, X],
            R => [X, ZERO, ZERO, ONE],
            Rg => [X, Y, ZERO, ONE],
            Ra => [X, ZERO, ZERO, Y],
            Rgb => [Z, Y, X, ONE],
            Rgba | Srgba => [X, Y, Z, W],
            Bgra | Sbgra => [Z, Y, X, W],
            Argb => [Y, Z, W, X],
            Abgr => [W, Z, Y, X],
            Intensity => [X, X, X, X],
            Luminance => [X, X, X, ONE],
            Depth => [X, ZERO, ZERO, ZERO],
        }
    }

    /// `None` if the order and the type do not go together.
    pub fn format(self) -> Option<Format> {
        use ChannelOrder::*;
        use ChannelType::*;
        let packed = |widths| (self.order == Rgb).then_some(Format { widths, number: Number::Unorm });
        let (bits, number) = match self.ty {
            Unorm555 => return packed([5, 5, 5, 1]),
            Unorm565 => return packed([5, 6, 5, 0]),
            Unorm101010 if self.order == Rgba => {
                return Some(Format { widths: [10, 10, 10, 2], number: Number::Unorm });
            }
            Unorm101010 => return packed([10, 10, 10, 2]),
            Unorm8 if matches!(self.order, Srgba | Sbgra) => (8, Number::Srgb),
            _ if matches!(self.order, Rgb | Srgba | Sbgra) => return None,
            Snorm8 => (8, Number::Snorm),
            Snorm16 => (16, Number::Snorm),
            Unorm8 => (8, Number::Unorm),
            Unorm16 => (16, Number::Unorm),
            Signed8 => (8, Number::Signed),
            Signed16 => (16, Number::Signed),
            Signed32 => (32, Number::Signed),
            Unsigned8 => (8, Number::Unsigned),
            Unsigned16 => (16, Number::Unsigned),
            Unsigned32 => (32, Number::Unsigned),
            Half => (16, Number::Float),
            Float => (32, Number::Float),
        };
        let swizzle = self.swizzle();
        Some(Format { widths: [X, Y, Z, W].map(|stored| if swizzle.contains(&stored) { bits } else { 0 }), number })
    }
}
