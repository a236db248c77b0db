//! A sampler, and its descriptor. That has hardware's layout, since compilers put constant ones into code objects.

use crate::{Lanes, each_lane};

/// What lies beyond an image's edge. Numbered as in a descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressMode {
    Wrap = 0,
    Mirror = 1,
    Clamp = 2,
    /// Texels of zeros.
    Border = 6,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    Nearest,
    Linear,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampler {
    pub address_modes: [AddressMode; 3],
    /// Coordinates go from 0 to 1, and do not count texels.
    pub is_normalized: bool,
    pub filter: Filter,
    /// Between the levels of a mipmap. `None` keeps to the first.
    pub level_filter: Option<Filter>,
}

impl AddressMode {
    /// For the border, a position that is outside stays so.
    #[inline(always)]
    pub(crate) fn apply(self, positions: &Lanes<i32>, size: u32) -> Lanes<u32> {
        let size = size as i32;
        match self {
            Self::Clamp => each_lane(|lane| positions[lane].min(size - 1).max(0) as u32),
            Self::Border => each_lane(|lane| positions[lane] as u32),
            Self::Wrap => each_lane(|lane| positions[lane].rem_euclid(size) as u32),
            Self::Mirror => each_lane(|lane| {
                let in_period = positions[lane].rem_euclid(2 * size);
                in_period.min(2 * size - 1 - in_period) as u32
            }),
        }
    }
}

impl Sampler {
    pub fn descriptor(&self) -> [u32; 4] {
        const HIGHEST_LEVEL: u32 = 0xfff;
        let modes = self.address_modes.into_iter().rfold(0, |bits, mode| bits << 3 | mode as u32);
        let filter = self.filter as u32;
        let level_filter = self.level_filter.map_or(0, |filter| filter as u32 + 1);
        [
            modes | u32::from(!self.is_normalized) << 15,
            HIGHEST_LEVEL << 12,
            filter << 20 | filter << 22 | level_filter << 26,
            0,
        ]
    }

    /// `None` for one that only graphics have, such as with anisotropy or a coloured border.
    pub(crate) fn from_descriptor(words: [u32; 4], has_alpha: bool) -> Option<Self> {
        use AddressMode::*;
        let mode =
            |axis: u32| [Wrap, Mirror, Clamp, Border].into_iter().find(|&it| it as u32 == words[0] >> (3 * axis) & 7);
        let filter = |number: u32| [Filter::Nearest, Filter::Linear].get(number as usize).copied();
        // OpenCL asks for an opaque black border on an image without alpha, where that reads as 1 in any case.
        const OPAQUE_BLACK: u32 = 1;
        let border = words[3] >> 30;
        let has_clear_border = border == 0 || border == OPAQUE_BLACK && !has_alpha;
        has_clear_border.then_some(Self {
            address_modes: [mode(0)?, mode(1)?, mode(2)?],
            is_normalized: words[0] >> 15 & 1 == 0,
            filter: filter(words[2] >> 20 & 3)?,
            level_filter: (words[2] >> 26 & 3).checked_sub(1).and_then(filter),
        })
    }
}
