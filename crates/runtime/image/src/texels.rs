//! Moves the texels at each lane's position between an image and words.

use crate::{Image, LANES, Lanes, Texels, each_lane};
use rukh_memory::Span;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Along x, y and z.
pub(crate) type Positions<'p> = [&'p Lanes<u32>; 3];

/// From here on, addresses stand for texels that the image lacks. No span holds them.
pub(crate) const OUTSIDE: u64 = 1 << 60;

/// Texels of a word or more are aligned to one.
#[inline(always)]
fn fetch_words<const WORDS: usize>(memory: Span<'_>, addresses: &Lanes<u64>, words: &mut Texels) {
    static ZEROS: [AtomicU32; 4] = [const { AtomicU32::new(0) }; _];
    let first = memory.range().start.next_multiple_of(4);
    let cells = memory.words(first, memory.range().end.saturating_sub(first) as usize / 4).unwrap_or_default();
    for (lane, address) in addresses.iter().enumerate() {
        let at = (address.wrapping_sub(first) / 4) as usize;
        let texel = cells.get(at..at + WORDS).unwrap_or(&ZEROS[..WORDS]);
        for (word, cell) in words.iter_mut().zip(texel) {
            word[lane] = cell.load(Relaxed);
        }
    }
}

impl Image {
    #[inline(always)]
    pub(crate) fn addresses(&self, [x, y, z]: Positions<'_>) -> Lanes<u64> {
        let [x, y, z] = [self.offsets(0, x), self.offsets(1, y), self.offsets(2, z)];
        each_lane(|lane| (self.address + x[lane] + y[lane] + z[lane]).min(OUTSIDE))
    }

    /// What each position along one axis adds to an address. For one that is outside, that is at least [`OUTSIDE`].
    #[inline(always)]
    pub(crate) fn offsets(&self, axis: usize, positions: &Lanes<u32>) -> Lanes<u64> {
        let size = self.size[axis];
        let pitch = if axis == 0 { self.format.bytes() } else { self.row_pitch };
        let rows = if axis == 2 { self.slice_rows } else { 1 };
        let is_outside = each_lane(|lane| u32::from(positions[lane] >= size));
        let steps = each_lane(|lane| positions[lane].min(size - 1).wrapping_mul(rows));
        each_lane(|lane| u64::from(steps[lane]) * u64::from(pitch) + u64::from(is_outside[lane]) * OUTSIDE)
    }

    /// The words of each texel. One that is outside has zeros.
    #[inline(always)]
    pub(crate) fn fetch(&self, memory: Span<'_>, addresses: &Lanes<u64>, words: &mut Texels) {
        match self.format.bytes() {
            4 => fetch_words::<1>(memory, addresses, words),
            8 => fetch_words::<2>(memory, addresses, words),
            16 => fetch_words::<4>(memory, addresses, words),
            1 => words[0] = each_lane(|lane| memory.read(addresses[lane], 1).unwrap_or(0) as u32),
            _ => words[0] = each_lane(|lane| memory.read(addresses[lane], 2).unwrap_or(0) as u32),
        }
    }

    /// The components in memory.
    #[inline(always)]
    pub(crate) fn read(&self, memory: Span<'_>, addresses: &Lanes<u64>) -> Texels {
        let mut words = Texels::default();
        self.fetch(memory, addresses, &mut words);
        let mut components = Texels::default();
        for (component, values) in components.iter_mut().enumerate().take(self.format.components()) {
            *values = self.format.decode(&words, component);
        }
        components
    }

    /// A texel that is outside is dropped.
    #[inline(always)]
    pub(crate) fn write(&self, memory: Span<'_>, addresses: &Lanes<u64>, seen: &Texels) {
        let words = self.encode(|component| seen[component]);
        let bytes = self.format.bytes();
        for lane in 0..LANES {
            for (offset, word) in (0..bytes.into()).step_by(4).zip(&words) {
                memory.write(addresses[lane] + offset, bytes.min(4) as u8, word[lane].into());
            }
        }
    }
}
