//! The two ways in which HIP describes the elements of an array or a texture.

use crate::error::{Error, require};
use rukh_ffi::shown_as;
use rukh_image::{ChannelOrder, ChannelType, Channels};
use std::ffi::{c_int, c_uint};

/// A `hipArray_Format`.
struct Known {
    format: c_int,
    /// Its `hipChannelFormatKind`.
    kind: c_int,
    bits: c_int,
    as_it_is: ChannelType,
    normalized: ChannelType,
}

const fn known(format: c_int, kind: c_int, bits: c_int, as_it_is: ChannelType, normalized: ChannelType) -> Known {
    Known { format, kind, bits, as_it_is, normalized }
}

/// In the order of `hipResourceViewFormat`, which has each with one, two and four channels.
const FORMATS: [Known; 8] = [
    known(1, 1, 8, ChannelType::Unsigned8, ChannelType::Unorm8),
    known(8, 0, 8, ChannelType::Signed8, ChannelType::Snorm8),
    known(2, 1, 16, ChannelType::Unsigned16, ChannelType::Unorm16),
    known(9, 0, 16, ChannelType::Signed16, ChannelType::Snorm16),
    known(3, 1, 32, ChannelType::Unsigned32, ChannelType::Unsigned32),
    known(10, 0, 32, ChannelType::Signed32, ChannelType::Signed32),
    known(16, 2, 16, ChannelType::Half, ChannelType::Half),
    known(32, 2, 32, ChannelType::Float, ChannelType::Float),
];

/// `hipChannelFormatDesc`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct ChannelBits {
    pub bits: [c_int; 4],
    pub kind: c_int,
}

shown_as!(ChannelBits: |channels| format!("{:?}", channels.bits));

/// A `hipArray_Format` and a number of channels, as the driver's structures have them.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Element {
    pub format: c_int,
    pub channel_count: c_uint,
}

impl ChannelBits {
    pub fn element(self) -> Result<Element, Error> {
        let Self { bits, kind } = self;
        let count = bits.iter().take_while(|&&size| size == bits[0]).count();
        let known = FORMATS.iter().find(|known| (known.kind, known.bits) == (kind, bits[0]));
        require(bits[count..].iter().all(|&size| size == 0))?;
        Ok(Element { format: known.ok_or(Error::InvalidValue)?.format, channel_count: count as c_uint })
    }
}

impl Element {
    /// From a `hipResourceViewFormat`. There are no compressed ones.
    pub fn of_view(format: c_int) -> Result<Self, Error> {
        let number = (format as usize).wrapping_sub(1);
        Ok(Self {
            format: FORMATS.get(number / 3).ok_or(Error::InvalidValue)?.format,
            channel_count: 1 << (number % 3),
        })
    }

    fn known(self) -> Result<&'static Known, Error> {
        require(matches!(self.channel_count, 1 | 2 | 4))?;
        FORMATS.iter().find(|known| known.format == self.format).ok_or(Error::InvalidValue)
    }

    pub fn bytes(self) -> Result<usize, Error> {
        Ok(self.known()?.bits as usize / 8 * self.channel_count as usize)
    }

    pub fn bits(self) -> ChannelBits {
        let Ok(known) = self.known() else { return ChannelBits::default() };
        let bits = [0, 1, 2, 3].map(|channel| if channel < self.channel_count { known.bits } else { 0 });
        ChannelBits { bits, kind: known.kind }
    }

    pub fn channels(self, is_normalized: bool, is_srgb: bool) -> Result<Channels, Error> {
        let known = self.known()?;
        let order = match self.channel_count {
            1 => ChannelOrder::R,
            2 => ChannelOrder::Rg,
            _ if is_srgb => ChannelOrder::Srgba,
            _ => ChannelOrder::Rgba,
        };
        Ok(Channels { ty: if is_normalized { known.normalized } else { known.as_it_is }, order })
    }
}
