//! Dropout. Each element's random number follows from the generator's state and the element's index, so a mask depends
//! on neither the layout nor the threads.

use super::map;
use super::traverse::TILE;
use rukh_tensor::rows::Rows;
use rukh_tensor::scratch::Scratch;
use rukh_tensor::tiles::{Tiles, packed_strides};
use rukh_tensor::{Blend, OwnMemory, Simd, Team, Tensor};

/// The state of SplitMix64, which can jump to any of its numbers.
#[derive(Clone, Copy, Debug)]
pub struct Generator(pub u64);

impl Generator {
    fn number(self, index: u64) -> u64 {
        let mut bits = self.0.wrapping_add(index.wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        bits = (bits ^ bits >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ bits >> 31
    }

    /// One whose numbers have nothing to do with this one's.
    pub fn successor(self) -> Self {
        Self(self.number(u64::MAX - 1))
    }

    /// From two words of 32 bits.
    pub fn load(simd: Simd, from: &Tensor<'_>) -> Self {
        let words = Scratch::<f64>::of(simd, from);
        Self(words[0] as u64 | (words[1] as u64) << 32)
    }

    pub fn store(self, simd: Simd, to: &Tensor<'_>) {
        let mut words = [self.0 as u32, (self.0 >> 32) as u32].map(f64::from);
        simd.copy(&Tensor::packed(&mut words, &[2]), to);
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Dropout {
    /// The share of the elements that become 0. The others grow, so that the mean stays.
    pub rate: f32,
}

impl Dropout {
    /// Writes 1 for each element that is kept, and 0 for the others.
    pub fn draw(self, team: &Team, generator: Generator, mask: Tensor<'_>) {
        let threshold = (f64::from(self.rate) * 2f64.powi(32)) as u64;
        let strides = packed_strides(mask.lens(), 1);
        let tiles = Tiles::new(mask.lens(), TILE);
        team.for_each(tiles.count(), |tile| {
            let tile = tiles.get(tile);
            let first: usize = tile.iter().zip(&strides).map(|(range, stride)| range.start * stride).sum();
            Rows::<f32>::write(team.simd, &mask.tile(0, &tile), 0, Blend::REPLACE, &[], |rows| {
                for (index, keeps) in (first as u64..).zip(rows.get(0)) {
                    *keeps = u8::from(generator.number(index) >> 32 >= threshold).into();
                }
            });
        });
    }

    /// The gradient is the same function, of `dy`.
    pub fn apply(self, team: &Team, x: Tensor<'_>, mask: Tensor<'_>, y: Tensor<'_>) {
        let scale = if self.rate < 1.0 { (1.0 - self.rate).recip() } else { 0.0 };
        map(team, [x, mask], y, Blend::REPLACE, |[x, keeps]: [f32; 2]| if keeps == 0.0 { 0.0 } else { x * scale });
    }

    /// For a caller that does not keep the mask.
    pub fn draw_and_apply(self, team: &Team, generator: Generator, x: Tensor<'_>, y: Tensor<'_>) {
        let mut mask = Scratch::<f32>::new(x.count());
        let mask = Tensor::packed(&mut mask, x.lens());
        self.draw(team, generator, mask);
        self.apply(team, x, mask, y);
    }
}
