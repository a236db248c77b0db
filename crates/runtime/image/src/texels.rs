//! Moves the texels at each lane's position between an image and words.

use crate::{Image, LANES, Lanes, Texels, each_lane};
use rukh_memory::Span;

/// Along x, y and z.
pub(crate) type Positions<'p> = [&'p Lanes<u32>; 3];

/// Stands for the address of a texel that the image lacks. No span holds it.
pub(crate) const OUTSIDE: u64 = 0;

impl Image {
    #[inline(always)]
    pub(crate) fn addresses(&self, [x, y, z]: Positions<'_>) -> Lanes<u64> {
        let [width, height, depth] = self.size;
        each_lane(|lane| {
            let is_inside = (x[lane] < width) & (y[lane] < height) & (z[lane] < depth);
            if is_inside { self.address_of([x[lane], y[lane], z[lane]]) } else { OUTSIDE }
        })
    }

    /// The components in memory. A texel that is outside has zeros.
    #[inline(always)]
    pub(crate) fn read(&self, memory: Span<'_>, addresses: &Lanes<u64>) -> Texels {
        let mut words = Texels::default();
        let part =
            |offset: u64, size: u8| each_lane(|lane| memory.read(addresses[lane] + offset, size).unwrap_or(0) as u32);
        match self.format.bytes() {
            1 => words[0] = part(0, 1),
            2 => words[0] = part(0, 2),
            bytes => (0..bytes as usize / 4).for_each(|word| words[word] = part(4 * word as u64, 4)),
        }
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
