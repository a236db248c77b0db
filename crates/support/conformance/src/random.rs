//! Random words that are often at the edge of some type.

use fastrand::Rng;

const EDGES: [u32; 20] = [
    0,
    1,
    31,
    32,
    0xff,
    0x3c00,
    0x7bff,
    0x7c00,
    0x8000,
    0xffff,
    0x7f_ffff,
    0x80_0000,
    0x3f80_0000,
    0x3ff0_0000,
    0x41e0_0000,
    0x4f00_0000,
    0x4f80_0000,
    0x7f7f_ffff,
    0x7f80_0000,
    0x7ff0_0000,
];

pub fn random_word(rng: &mut Rng) -> u32 {
    let edge = EDGES[rng.usize(..EDGES.len())];
    match rng.u32(..8) {
        0 | 1 => edge,
        2 => edge ^ 1 << 31,
        3 => edge.wrapping_neg(),
        4 => edge << 16 | EDGES[rng.usize(..10)],
        5 => (rng.f32() * 20.0 - 10.0).to_bits(),
        _ => rng.u32(..),
    }
}
