//! Filtering within one level of an image. As on hardware, a coordinate is first rounded to 1/256 of a texel.

use crate::format::nearest;
use crate::{AddressMode, Filter, Geometry, Image, LANES, Lanes, Sampler, Texels, each_lane};
use rukh_memory::Span;

pub(crate) const FRACTION_BITS: u32 = 8;
pub(crate) const STEPS: i32 = 1 << FRACTION_BITS;
/// In steps. Coordinates that are further out count as this far.
const FURTHEST: f64 = (1 << 30) as f64;

/// The two texels along one axis that a coordinate lies between.
#[derive(Default)]
struct Between {
    offsets: [Lanes<u64>; 2],
    weights: [Lanes<f32>; 2],
}

/// The texels of one level around each lane's coordinates.
pub(crate) struct Footprint<'i> {
    level: &'i Image,
    /// Along the others there is one texel.
    blended_axes: usize,
    along: [Between; 3],
}

/// Adds a texel's share to a sum of floats. One without weight is left out, since it may be a NaN.
#[inline(always)]
pub(crate) fn add_weighted(sums: &mut Lanes<u32>, values: &Lanes<u32>, weights: &Lanes<f32>) {
    for lane in 0..LANES {
        let value = f32::from_bits(if weights[lane] == 0.0 { 0 } else { values[lane] });
        sums[lane] = (f32::from_bits(sums[lane]) + weights[lane] * value).to_bits();
    }
}

impl<'i> Footprint<'i> {
    /// `coordinates` are floats: one for each axis of the geometry, and then any layer.
    #[inline(always)]
    pub fn new(level: &'i Image, geometry: Geometry, sampler: &Sampler, coordinates: &[Lanes<u32>]) -> Self {
        let is_linear = sampler.filter == Filter::Linear;
        let mut along: [Between; 3] = Default::default();
        for (axis, between) in along.iter_mut().enumerate().take(geometry.axes()) {
            let size = level.size[axis];
            let is_cube = geometry == Geometry::Cube;
            let mode = if is_cube { AddressMode::Clamp } else { sampler.address_modes[axis] };
            let scale = f64::from(STEPS) * if sampler.is_normalized || is_cube { size.into() } else { 1.0 };
            // A texel's value is that of its middle.
            let middle = if is_linear { STEPS / 2 } else { 0 };
            let steps = each_lane(|lane| {
                let exact = f64::from(f32::from_bits(coordinates[axis][lane])) * scale;
                nearest(exact.clamp(-FURTHEST, FURTHEST)) - middle
            });
            let before = each_lane(|lane| steps[lane] >> FRACTION_BITS);
            between.offsets[0] = level.offsets(axis, &mode.apply(&before, size));
            if is_linear {
                between.offsets[1] = level.offsets(axis, &mode.apply(&each_lane(|lane| before[lane] + 1), size));
                between.weights[1] = each_lane(|lane| (steps[lane] & (STEPS - 1)) as f32 / STEPS as f32);
                between.weights[0] = each_lane(|lane| 1.0 - between.weights[1][lane]);
            }
        }
        if geometry.has_layers() {
            let given = &coordinates[geometry.axes()];
            let layers = each_lane(|lane| {
                let layer = nearest(f64::from(f32::from_bits(given[lane])).clamp(0.0, FURTHEST));
                // The coordinate of a face counts eight for each cube before its own.
                if geometry == Geometry::Cube { layer / 8 * 6 + layer % 8 } else { layer }
            });
            along[2].offsets[0] = level.offsets(2, &AddressMode::Clamp.apply(&layers, level.size[2]));
        }
        Self { level, blended_axes: if is_linear { geometry.axes() } else { 0 }, along }
    }

    /// `corner` has a bit for each axis along which it is the further texel.
    #[inline(always)]
    fn addresses(&self, corner: usize) -> Lanes<u64> {
        let along = |axis: usize| &self.along[axis].offsets[corner >> axis & 1];
        each_lane(|lane| self.level.address + along(0)[lane] + along(1)[lane] + along(2)[lane])
    }

    #[inline(always)]
    pub fn corner(&self, memory: Span<'_>, corner: usize) -> Texels {
        self.level.read(memory, &self.addresses(corner))
    }

    #[inline(always)]
    pub fn blend(&self, memory: Span<'_>) -> Texels {
        if self.blended_axes == 0 {
            return self.corner(memory, 0);
        }
        let mut sums = Texels::default();
        let mut words = Texels::default();
        let format = self.level.format;
        for corner in 0..1 << self.blended_axes {
            let mut weights = [1.0; _];
            for (axis, between) in self.along.iter().enumerate().take(self.blended_axes) {
                weights = each_lane(|lane| weights[lane] * between.weights[corner >> axis & 1][lane]);
            }
            self.level.fetch(memory, &self.addresses(corner), &mut words);
            for (component, sum) in sums.iter_mut().enumerate().take(format.components()) {
                add_weighted(sum, &format.decode(&words, component), &weights);
            }
        }
        sums
    }
}
