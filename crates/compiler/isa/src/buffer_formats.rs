//! The formats of a buffer's elements.

use crate::Generation;

/// Each data format from number 1 on: the widths of its components from the lowest up, and a bit for each kind of
/// number that it has a unified format for in gfx10, and from gfx11 on.
const DATA_FORMATS: [([u8; 4], u8, u8); 14] = [
    ([8, 0, 0, 0], 0x3f, 0x3f),
    ([16, 0, 0, 0], 0xbf, 0xbf),
    ([8, 8, 0, 0], 0x3f, 0x3f),
    ([32, 0, 0, 0], 0xb0, 0xb0),
    ([16, 16, 0, 0], 0xbf, 0xbf),
    ([11, 11, 10, 0], 0xbf, 0x80),
    ([10, 11, 11, 0], 0xbf, 0x80),
    ([2, 10, 10, 10], 0x3f, 0x33),
    ([10, 10, 10, 2], 0x3f, 0x3f),
    ([8, 8, 8, 8], 0x3f, 0x3f),
    ([32, 32, 0, 0], 0xb0, 0xb0),
    ([16, 16, 16, 16], 0xbf, 0xbf),
    ([32, 32, 32, 0], 0xb0, 0xb0),
    ([32, 32, 32, 32], 0xb0, 0xb0),
];

#[derive(Clone, Copy)]
pub struct DataFormat {
    /// Before gfx10, a descriptor holds this and the kind of number.
    pub number: u32,
    /// Of its components, from the lowest up.
    pub widths: [u8; 4],
    /// From gfx10 on: a bit for each kind of number that it has. Those have the unified formats from `first_unified`
    /// on.
    pub kinds: u8,
    pub first_unified: u32,
}

impl DataFormat {
    pub fn all(generation: Generation) -> impl Iterator<Item = Self> {
        (1..).zip(DATA_FORMATS).scan(1, move |next, (number, (widths, on_gfx10, later))| {
            let kinds = if generation == Generation::Gfx10 { on_gfx10 } else { later };
            let first_unified = std::mem::replace(next, *next + kinds.count_ones());
            Some(Self { number, widths, kinds, first_unified })
        })
    }
}
