//! The structures that describe a texture, in the runtime's form and in the driver's.

use crate::array;
use crate::element::{ChannelBits, Element};
use crate::error::{Error, require};
use rukh_image::{ALIGNMENT, AddressMode, Channels, Filter, Geometry, Image, MOST_TEXELS, Sampler};
use rukh_runtime::{Address, Handle};
use std::ffi::{c_int, c_uint};

pub const ARRAY: c_int = 0;
pub const MIPMAPPED: c_int = 1;
pub const LINEAR: c_int = 2;
pub const PITCHED: c_int = 3;
/// The flags of the driver's form.
const AS_INTEGER: c_uint = 1;
const NORMALIZED_COORDINATES: c_uint = 2;
const SRGB: c_uint = 0x10;

/// `hipResourceDesc`, and with an [`Element`] the start of `HIP_RESOURCE_DESC`. An array needs only its handle.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Resource<E = ChannelBits> {
    pub kind: c_int,
    pub data: Address,
    pub element: E,
    /// Linear memory has its bytes here. Otherwise these are the width, the height and the pitch.
    pub sizes: [usize; 3],
}

/// `hipTextureDesc`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Reading {
    pub address_modes: [c_int; 3],
    pub filter: c_int,
    pub reads_normalized: c_int,
    pub is_srgb: c_int,
    pub border: [f32; 4],
    pub has_normalized_coordinates: c_int,
    pub levels: Levels,
}

/// The fields about mipmaps that several structures share.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Levels {
    pub anisotropy: c_uint,
    pub filter: c_int,
    pub bias: f32,
    pub range: [f32; 2],
}

/// The start of `HIP_TEXTURE_DESC`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DriverReading {
    address_modes: [c_int; 3],
    filter: c_int,
    flags: c_uint,
    levels: Levels,
    border: [f32; 4],
}

/// `hipResourceViewDesc`, and the start of the driver's. As in AMD's runtime, only its format counts.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct View {
    pub format: c_int,
    extent: [usize; 3],
    levels_and_layers: [c_uint; 4],
}

impl<E> Resource<E> {
    pub fn with_element<F>(self, convert: impl FnOnce(E) -> F) -> Resource<F> {
        Resource { kind: self.kind, data: self.data, element: convert(self.element), sizes: self.sizes }
    }
}

impl Resource {
    pub fn array(&self) -> Handle {
        Handle(self.data.0 as usize)
    }

    /// `view` gives an array's texels another format of the same size.
    pub fn image(&self, reading: &Reading, view: Option<Element>) -> Result<(Image, Channels), Error> {
        let channels = |element: Element| element.channels(reading.reads_normalized != 0, reading.is_srgb == 1);
        if matches!(self.kind, ARRAY | MIPMAPPED) {
            let own = array::describe(self.array()).map_err(|_| Error::InvalidValue)?.element;
            let channels = channels(view.unwrap_or(own))?;
            return Ok((array::image(self.array(), channels)?, channels));
        }
        require(view.is_none() && !self.data.is_null() && self.data.0.is_multiple_of(ALIGNMENT))?;
        let element = self.element.element()?;
        let channels = channels(element)?;
        let [width, height, pitch] = self.sizes;
        let image = match self.kind {
            LINEAR => {
                // The headers' default for a size is the greatest number.
                let held = self.data.record().map_or(usize::MAX, |record| (record.end() - self.data.0) as usize);
                let bytes = if width == c_uint::MAX as usize { width.min(held) } else { width };
                Image::new(Geometry::Buffer, [bytes / element.bytes()?, 1, 1], channels)
            }
            PITCHED if width.max(height) < MOST_TEXELS as usize && pitch.is_multiple_of(ALIGNMENT as usize) => {
                Image::new(Geometry::Plane, [width, height, 1], channels).and_then(|image| image.with_pitches(pitch, 0))
            }
            _ => None,
        };
        let mut image = image.ok_or(Error::InvalidValue)?;
        image.address = self.data.0;
        require(self.data.record()?.holds(image.address, image.bytes()))?;
        Ok((image, channels))
    }
}

impl Reading {
    pub fn flags(&self) -> c_uint {
        let flag = |holds: bool, flag| if holds { flag } else { 0 };
        flag(self.reads_normalized == 0, AS_INTEGER)
            | flag(self.has_normalized_coordinates == 1, NORMALIZED_COORDINATES)
            | flag(self.is_srgb == 1, SRGB)
    }

    pub fn set_flags(&mut self, flags: c_uint) {
        self.reads_normalized = (flags & AS_INTEGER == 0).into();
        self.has_normalized_coordinates = (flags & NORMALIZED_COORDINATES != 0).into();
        self.is_srgb = (flags & SRGB != 0).into();
    }

    /// As in AMD's runtime, the border is black whatever colour is asked for.
    pub fn sampler(&self, resource: &Resource) -> Sampler {
        let is_normalized = self.has_normalized_coordinates != 0;
        let mode = |axis: usize| match self.address_modes[axis] {
            0 if is_normalized => AddressMode::Wrap,
            2 if is_normalized => AddressMode::Mirror,
            3 => AddressMode::Border,
            _ => AddressMode::Clamp,
        };
        let filter = |number| if number == 1 { Filter::Linear } else { Filter::Nearest };
        Sampler {
            address_modes: [0, 1, 2].map(mode),
            is_normalized,
            filter: filter(self.filter),
            level_filter: (resource.kind == MIPMAPPED).then(|| filter(self.levels.filter)),
        }
    }
}

impl From<DriverReading> for Reading {
    fn from(DriverReading { address_modes, filter, flags, levels, border }: DriverReading) -> Self {
        let mut reading = Self { address_modes, filter, border, levels, ..Self::default() };
        reading.set_flags(flags);
        reading
    }
}

impl From<Reading> for DriverReading {
    fn from(reading: Reading) -> Self {
        let Reading { address_modes, filter, border, levels, .. } = reading;
        Self { address_modes, filter, flags: reading.flags(), levels, border }
    }
}
