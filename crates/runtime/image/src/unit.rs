//! Serves the request of one instruction.

use crate::format::nearest;
use crate::sampling::{FRACTION_BITS, Footprint, STEPS, add_weighted};
use crate::texels::OUTSIDE;
use crate::{Filter, Geometry, Image, LANES, Lanes, Sampler, Texels, each_lane};
use rukh_ir::image::{DESCRIPTOR, Level, Operation, Request, SAMPLER_OR_TEXEL};
use rukh_memory::{Intent, Span};

/// The corners whose components a gather gives, in its order.
const GATHERED_CORNERS: [usize; 4] = [0b10, 0b11, 0b01, 0b00];

pub struct Unit {
    pub image: Image,
    request: Request,
    /// That of the address.
    geometry: Geometry,
    sampler: Option<Sampler>,
}

impl Unit {
    /// From the operands that all lanes share. `None` if a descriptor has no meaning.
    pub fn new(operand: impl Fn(usize) -> u32) -> Option<Self> {
        let request = Request::from_word(operand(0))?;
        let image = Image::from_descriptor(std::array::from_fn(|word| operand(DESCRIPTOR + word)))?;
        let geometry = match (request.dimension, image.geometry) {
            (Some(dimension), _) => Geometry::of_dimension(dimension.into())?,
            (None, Geometry::Lines) if !request.names_layer => Geometry::Line,
            (None, Geometry::Planes) if !request.names_layer => Geometry::Plane,
            (None, geometry) => geometry,
        };
        let mut sampler = None;
        if matches!(request.operation, Operation::Sample | Operation::Gather) {
            let words = std::array::from_fn(|word| operand(SAMPLER_OR_TEXEL + word));
            let given = Sampler::from_descriptor(words, image.has_alpha())?;
            // Integers are not blended.
            let filter = |filter| if image.format.is_integer() { Filter::Nearest } else { filter };
            sampler = Some(Sampler {
                is_normalized: given.is_normalized && !request.is_unnormalized,
                filter: if request.operation == Operation::Gather { Filter::Linear } else { filter(given.filter) },
                level_filter: given.level_filter.map(filter),
                ..given
            });
        }
        Some(Self { image, request, geometry, sampler })
    }

    pub fn intent(&self) -> Intent {
        if self.request.operation == Operation::Store { Intent::Write } else { Intent::Read }
    }

    /// `memory` holds the whole image. `texel` is read only for a store, and only in the lanes of `mask`.
    #[inline(always)]
    pub fn run(&self, memory: Span<'_>, mask: u32, texel: &Texels, address: &[Lanes<u32>]) -> Texels {
        let format = self.image.format;
        let results = match (self.request.operation, &self.sampler) {
            (_, Some(sampler)) => self.sample(memory, sampler, address),
            (Operation::Measure, _) => return self.measure(&address[0]),
            (Operation::Locate, _) => {
                let addresses = self.locate(mask, address);
                let [low, high] = [0, 32].map(|shift| addresses.map(|address| (address >> shift) as u32));
                return [low, high, addresses.map(|address| (address != OUTSIDE).into()), [0; _]];
            }
            (Operation::Store, _) => {
                let widened = || texel.map(|halves| halves.map(|half| format.widen(half)));
                let texel = if self.request.is_narrow { &widened() } else { texel };
                self.image.write(memory, &self.locate(mask, address), texel);
                return Texels::default();
            }
            _ => self.image.swizzled(&self.image.read(memory, &self.locate(mask, address))),
        };
        if self.request.is_narrow { results.map(|words| words.map(|word| format.narrow(word))) } else { results }
    }

    fn coordinates(&self) -> usize {
        self.geometry.axes() + usize::from(self.geometry.has_layers())
    }

    /// For an address of integers.
    #[inline(always)]
    fn locate(&self, mask: u32, address: &[Lanes<u32>]) -> Lanes<u64> {
        const ZEROS: Lanes<u32> = [0; _];
        let y = if self.geometry.axes() > 1 { &address[1] } else { &ZEROS };
        let has_z = self.geometry.axes() > 2 || self.geometry.has_layers();
        let z = if has_z { &address[self.coordinates() - 1] } else { &ZEROS };
        let has_level = self.request.level == Level::Given;
        let levels = if has_level { &address[self.coordinates()] } else { &ZEROS };
        let mut addresses = [OUTSIDE; _];
        for number in 0..if has_level { self.image.levels } else { 1 } {
            let in_level = self.image.level(number).addresses([&address[0], y, z]);
            let is_here = |lane: usize| levels[lane] == number && mask >> lane & 1 != 0;
            addresses = each_lane(|lane| if is_here(lane) { in_level[lane] } else { addresses[lane] });
        }
        addresses
    }

    fn measure(&self, levels: &Lanes<u32>) -> Texels {
        let mut results = [[0; LANES], [0; _], [0; _], [self.image.levels; _]];
        for lane in (0..LANES).filter(|&lane| levels[lane] < self.image.levels) {
            let [width, height, depth] = self.image.level(levels[lane]).size;
            let size = if self.geometry == Geometry::Lines { [width, depth, 1] } else { [width, height, depth] };
            results.iter_mut().zip(size).for_each(|(result, along)| result[lane] = along);
        }
        results
    }

    #[inline(always)]
    fn sample(&self, memory: Span<'_>, sampler: &Sampler, address: &[Lanes<u32>]) -> Texels {
        let gradient_words = if self.request.level == Level::ByGradients { 2 * self.geometry.axes() } else { 0 };
        let (gradients, coordinates) = address.split_at(gradient_words);
        let has_levels = self.request.level != Level::First && self.image.levels > 1;
        let Some(level_filter) = sampler.level_filter.filter(|_| has_levels) else {
            return self.sample_level(memory, &self.image, sampler, coordinates);
        };
        let last = f64::from(self.image.levels - 1);
        let steps = each_lane(|lane| {
            let level = match self.request.level {
                Level::Given => f32::from_bits(coordinates[self.coordinates()][lane]).into(),
                _ => self.level_of_gradients(sampler, gradients, lane),
            };
            let steps = nearest(level.clamp(0.0, last) * f64::from(STEPS));
            if level_filter == Filter::Linear { steps } else { (steps + STEPS / 2) & -STEPS }
        });
        let mut results = Texels::default();
        for number in 0..self.image.levels {
            let distance = |lane: usize| (steps[lane] - (number << FRACTION_BITS) as i32).abs();
            let weights = each_lane(|lane| (STEPS - distance(lane)).max(0) as f32 / STEPS as f32);
            if weights == [0.0; _] {
                continue;
            }
            let texels = self.sample_level(memory, &self.image.level(number), sampler, coordinates);
            for (result, values) in results.iter_mut().zip(&texels) {
                if level_filter == Filter::Linear {
                    add_weighted(result, values, &weights);
                } else {
                    *result = each_lane(|lane| if weights[lane] == 0.0 { result[lane] } else { values[lane] });
                }
            }
        }
        results
    }

    /// The level at which the longer of the two gradients spans one texel.
    fn level_of_gradients(&self, sampler: &Sampler, gradients: &[Lanes<u32>], lane: usize) -> f64 {
        let squared_length = |gradient: &[Lanes<u32>]| {
            let scales = self.image.size.map(|along| if sampler.is_normalized { along.into() } else { 1.0 });
            let in_texels =
                gradient.iter().zip(scales).map(|(part, scale)| f64::from(f32::from_bits(part[lane])) * scale);
            in_texels.map(|part| part * part).sum::<f64>()
        };
        gradients.chunks(self.geometry.axes()).map(squared_length).fold(0.0, f64::max).log2() / 2.0
    }

    #[inline(always)]
    fn sample_level(&self, memory: Span<'_>, level: &Image, sampler: &Sampler, coordinates: &[Lanes<u32>]) -> Texels {
        let footprint = Footprint::new(level, self.geometry, sampler, coordinates);
        if self.request.operation == Operation::Gather {
            let component = usize::from(self.request.component);
            return GATHERED_CORNERS.map(|corner| level.swizzled(&footprint.corner(memory, corner))[component]);
        }
        level.swizzled(&footprint.blend(memory))
    }
}
