//! Where an image's texels lie, and its descriptor.
//!
//! The descriptor has gfx9's layout on every processor, since the fields that AMD's device library reads are in the
//! same places in all. Its last two words, where hardware keeps the data of compression, hold the pitches.

use crate::channels::{ONE, X, ZERO};
use crate::{Channels, Format, Lanes, Texels};
use rukh_isa::{DataFormat, Generation};

/// Of the address of an image that has a descriptor.
pub const ALIGNMENT: u64 = 256;
/// Along x and y.
pub const MOST_TEXELS: u32 = 1 << 14;
/// Along z.
pub const MOST_LAYERS: u32 = 1 << 13;

/// Numbered as an instruction's dimension.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Geometry {
    Line,
    Plane,
    Volume,
    /// Six layers for each cube.
    Cube,
    Lines,
    Planes,
    /// A line of any length, which kernels reach by the instructions for formatted buffers.
    Buffer,
}

impl Geometry {
    pub(crate) fn of_dimension(dimension: u32) -> Option<Self> {
        [Self::Line, Self::Plane, Self::Volume, Self::Cube, Self::Lines, Self::Planes].get(dimension as usize).copied()
    }

    /// Those along which it is filtered.
    pub fn axes(self) -> usize {
        match self {
            Self::Line | Self::Lines | Self::Buffer => 1,
            Self::Plane | Self::Planes | Self::Cube => 2,
            Self::Volume => 3,
        }
    }

    /// Layers lie along z.
    pub fn has_layers(self) -> bool {
        matches!(self, Self::Lines | Self::Planes | Self::Cube)
    }

    pub fn largest_size(self) -> [u32; 3] {
        let height = if self.axes() > 1 { MOST_TEXELS } else { 1 };
        let depth = if self.axes() > 2 || self.has_layers() { MOST_LAYERS } else { 1 };
        [if self == Self::Buffer { u32::MAX } else { MOST_TEXELS }, height, depth]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Image {
    pub address: u64,
    pub geometry: Geometry,
    /// In texels, and at least 1 along each axis.
    pub size: [u32; 3],
    pub format: Format,
    pub row_pitch: u32,
    /// How many rows a slice has room for.
    pub slice_rows: u32,
    /// Each further level follows the one before, without gaps between its rows.
    pub levels: u32,
    pub(crate) swizzle: [u8; 4],
}

/// A descriptor's type counts the dimensions from this.
const FIRST_TYPE: u32 = 8;

impl Image {
    /// One level, without gaps, at address 0. `None` if there is no such format, or the size is beyond the limits.
    pub fn new(geometry: Geometry, size: [usize; 3], channels: Channels) -> Option<Self> {
        let format = channels.format()?;
        let fits = size.iter().zip(geometry.largest_size()).all(|(along, most)| (1..=most as usize).contains(along));
        let size = fits.then_some(size.map(|along| along as u32))?;
        let row_pitch = size[0].checked_mul(format.bytes())?;
        let swizzle = channels.swizzle();
        Some(Self { address: 0, geometry, size, format, row_pitch, slice_rows: size[1], levels: 1, swizzle })
    }

    /// In bytes; 0 leaves no gaps. `None` if they are too small, or a slice is no whole number of rows.
    pub fn with_pitches(self, row: usize, slice: usize) -> Option<Self> {
        let row_pitch = if row == 0 { self.row_pitch } else { row.try_into().ok()? };
        let has_slices = slice != 0 && self.size[2] > 1;
        let slice_rows = if has_slices { (slice / row_pitch as usize).try_into().ok()? } else { self.size[1] };
        let image = Self { row_pitch, slice_rows, ..self };
        (image.has_room() && (!has_slices || image.slice_pitch() == slice as u64)).then_some(image)
    }

    fn has_room(&self) -> bool {
        self.row_pitch >= self.size[0] * self.format.bytes()
            && self.slice_rows >= self.size[1]
            && self.slice_pitch() < 1 << 40
    }

    pub fn slice_pitch(&self) -> u64 {
        u64::from(self.row_pitch) * u64::from(self.slice_rows)
    }

    /// One of its levels, as an image of its own.
    pub fn level(&self, number: u32) -> Self {
        (0..number).fold(Self { levels: 1, ..*self }, |larger, _| {
            let halved =
                |axis: usize| if axis < self.geometry.axes() { larger.size[axis] / 2 } else { larger.size[axis] };
            let size = [0, 1, 2].map(|axis| halved(axis).max(1));
            let address = larger.address + larger.slice_pitch() * u64::from(larger.size[2]);
            Self { address, size, row_pitch: size[0] * self.format.bytes(), slice_rows: size[1], ..larger }
        })
    }

    #[inline(always)]
    pub fn address_of(&self, [x, y, z]: [u32; 3]) -> u64 {
        let row = u64::from(z) * u64::from(self.slice_rows) + u64::from(y);
        self.address
            .wrapping_add(row.wrapping_mul(self.row_pitch.into()) + u64::from(x) * u64::from(self.format.bytes()))
    }

    /// From its address to the end of its last texel.
    pub fn bytes(&self) -> u64 {
        let last = self.level(self.levels - 1);
        let [width, height, depth] = last.size;
        last.address_of([width, height - 1, depth - 1]).wrapping_sub(self.address)
    }

    /// What a kernel sees of the components in memory.
    #[inline(always)]
    pub(crate) fn swizzled(&self, stored: &Texels) -> Texels {
        let mut seen = Texels::default();
        for (values, source) in seen.iter_mut().zip(self.swizzle) {
            match source {
                X.. => *values = stored[usize::from(source - X)],
                ONE => *values = [self.format.one(); _],
                _ => {}
            }
        }
        seen
    }

    pub(crate) fn has_alpha(&self) -> bool {
        self.swizzle[3] != ONE
    }

    /// The words in memory for the components that a kernel writes.
    #[inline(always)]
    pub(crate) fn encode(&self, seen: impl Fn(usize) -> Lanes<u32>) -> Texels {
        let source = |stored: u8| self.swizzle.iter().position(|&source| source == X + stored);
        self.format.encode(&[0, 1, 2, 3].map(|stored| source(stored).map_or([0; _], &seen)))
    }

    /// The bytes of one texel. It asks only for the components that it keeps.
    pub fn encode_one(&self, seen: impl Fn(usize) -> u32) -> Vec<u8> {
        let words = self.encode(|component| [seen(component); _]);
        words.iter().flat_map(|word| word[0].to_le_bytes()).take(self.format.bytes() as usize).collect()
    }

    fn swizzle_bits(&self) -> u32 {
        self.swizzle.into_iter().rfold(0, |bits, source| bits << 3 | u32::from(source))
    }

    /// `None` for a buffer whose format the processor lacks, or whose stores would need a swizzle.
    pub fn descriptor(&self, generation: Generation) -> Option<[u32; 8]> {
        if self.geometry == Geometry::Buffer {
            return self.buffer_descriptor(generation);
        }
        let [last_x, last_y, last_z] = self.size.map(|along| along - 1);
        Some([
            (self.address >> 8) as u32,
            (self.address >> 40) as u32 | self.format.code() << 20,
            last_x | last_y << 14,
            self.swizzle_bits() | (self.levels - 1) << 16 | (FIRST_TYPE + self.geometry as u32) << 28,
            last_z,
            // Before gfx9 this is where the last layer is.
            last_z << 13,
            self.slice_rows,
            self.row_pitch,
        ])
    }

    fn buffer_descriptor(&self, generation: Generation) -> Option<[u32; 8]> {
        let is_in_order = (0..self.format.components()).all(|stored| self.swizzle[stored] == X + stored as u8);
        let data = DataFormat::all(generation).find(|data| is_in_order && data.widths == self.format.widths)?;
        let kind = self.format.number as u32;
        (u32::from(data.kinds) >> kind & 1 != 0).then_some(())?;
        let format = match generation {
            Generation::Gfx7 | Generation::Gfx8 | Generation::Gfx9 => data.number << 3 | kind,
            _ => data.first_unified + (u32::from(data.kinds) % (1 << kind)).count_ones(),
        };
        let records = if generation == Generation::Gfx8 { self.row_pitch } else { self.size[0] };
        let second = (self.address >> 32) as u32 | self.format.bytes() << 16;
        Some([self.address as u32, second, records, self.swizzle_bits() | format << 12, 0, 0, 0, 0])
    }

    /// `None` for a descriptor that rukh has not made.
    pub(crate) fn from_descriptor(words: [u32; 8]) -> Option<Self> {
        let swizzle = [0, 3, 6, 9].map(|shift| (words[3] >> shift & 7) as u8);
        let image = Self {
            address: u64::from(words[1] & 0xff) << 40 | u64::from(words[0]) << 8,
            geometry: Geometry::of_dimension((words[3] >> 28).checked_sub(FIRST_TYPE)?)?,
            size: [words[2] % MOST_TEXELS, (words[2] >> 14) % MOST_TEXELS, words[4] % MOST_LAYERS].map(|last| last + 1),
            format: Format::from_code(words[1] >> 20)?,
            row_pitch: words[7],
            slice_rows: words[6],
            levels: (words[3] >> 16 & 15) + 1,
            swizzle,
        };
        let is_sound = swizzle.iter().all(|source| matches!(*source, ZERO | ONE | X..));
        (image.has_room() && is_sound).then_some(image)
    }
}
