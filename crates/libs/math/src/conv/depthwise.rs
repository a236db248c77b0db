//! Layers in which each channel is a group, with vectors along the channels. Small images and strides waste no lanes.

use super::shares::Sum;
use super::window::{Layout, Window, part, with_channels};
use super::{Algorithm, Convolution, Shape, phases, unpadded};
use crate::scratch::Scratch;
use crate::simd::Lanewise;
use crate::tiles::{Tile, Tiles, even_part, lens_of, offsets, packed_strides, points};
use crate::{Blend, Simd, Team, Tensor};
use std::ops::Range;

/// The values of a task's largest tensor.
const VALUES: usize = 24 << 10;

impl Shape {
    pub(super) fn is_depthwise(&self) -> bool {
        self.channels() == (1, 1) && self.groups() > 1
    }
}

/// How many channels a task has, and its tiles of `pixels`, each of which stands for `spread` pixels of `x`.
fn plan(simd: Simd, x: &Tensor<'_>, pixels: &[usize], spread: usize) -> (usize, Tiles) {
    let lanes = simd.lanes::<f32>();
    // Each plane is a stream for the prefetcher to follow. With the channels last, a task should use whole lines.
    let most = if x.is_innermost(1) { 64 } else { (VALUES / (x.count() / x.lens()[1])).clamp(16, 64) };
    let channels = even_part(x.lens()[1], most, lanes);
    (channels, Tiles::new(pixels, VALUES / channels / spread))
}

fn spread(shape: &Shape) -> usize {
    (0..3).map(|along| shape.axes[along].stride.min(shape.w[2 + along])).product()
}

/// Some channels of `from`, as a row of `width` for each of its other indices.
fn channels_last(simd: Simd, from: Tensor<'_>, axis: usize, width: usize) -> Scratch<f32> {
    let panel = crate::panel::Panel { columns: 0..from.lens()[axis], width };
    let mut rows = Scratch::new(from.count() / panel.columns.len() * width);
    panel.pack(simd, from, axis, &mut rows);
    rows
}

/// The sums of a tile of pixels, with the channels last.
struct Sums {
    values: Scratch<f32>,
    /// Along `[n, d, h, w]`.
    strides: crate::tiles::Lens,
    width: usize,
}

impl Sums {
    fn new(pixels: &Tile, width: usize) -> Self {
        let strides = packed_strides(&lens_of(pixels), width);
        Self { values: Scratch::new(pixels[0].len() * strides[0]), strides, width }
    }

    /// Computes some outputs of a forward convolution, and puts them at the targets.
    fn convolve(
        &mut self,
        simd: Simd,
        own: &Convolution<'_>,
        pixels: &Tile,
        channels: &Range<usize>,
        targets: &[usize],
    ) {
        let Self { values, width, .. } = self;
        let window = Window::load(simd, &own.shape(), own.x, pixels, channels.clone(), Layout::Vectors);
        let b = &channels_last(simd, own.w.narrowed(0, channels.clone()), 0, *width);
        let rows = &window.outputs(pixels);
        let steps = &window.terms(1);
        Lanewise { a: &window.values, rows, steps, b, width: *width, c: values, targets, accumulate: false }.run(simd);
    }

    fn store(mut self, simd: Simd, to: &Tensor<'_>, blend: Blend) {
        blend.store(simd, &mut self.values, &with_channels(&self.strides, 1), to);
    }
}

/// Padding would spread a weight that is not finite.
fn has_finite_weights(simd: Simd, convolution: &Convolution<'_>) -> bool {
    simd.all_finite(&Scratch::of(simd, &convolution.w))
}

/// Runs `task` on each tile of pixels, with each range of channels.
fn for_each_task(
    team: &Team,
    all: usize,
    (channels, tiles): (usize, Tiles),
    task: &(dyn Fn(Tile, Range<usize>) + Sync),
) {
    let blocks = all.div_ceil(channels);
    team.for_each(blocks * tiles.count(), |index| {
        let first = index / tiles.count() * channels;
        task(tiles.get(index % tiles.count()), first..all.min(first + channels));
    });
}

pub(super) fn forward(team: &Team, convolution: &Convolution<'_>, blend: Blend) {
    let shape = convolution.shape();
    let simd = team.simd;
    if shape.is_padded() && !has_finite_weights(simd, convolution) {
        return super::direct::forward(team, convolution, blend);
    }
    let plan = plan(simd, &convolution.x, &shape.pixels(), spread(&shape));
    for_each_task(team, shape.groups(), plan, &|pixels, channels| {
        let mut sums = Sums::new(&pixels, channels.len().next_multiple_of(simd.lanes::<f32>()));
        sums.convolve(simd, convolution, &pixels, &channels, &offsets(0, &lens_of(&pixels), &sums.strides));
        sums.store(simd, &part(convolution.y, &pixels, channels), blend);
    });
}

/// A task computes all [phases] of its tile, so that it stores each pixel once, beside its neighbours.
pub(super) fn data(team: &Team, convolution: &Convolution<'_>, blend: Blend) {
    let Convolution { x, w, y, axes } = *convolution;
    let shape = convolution.shape();
    let simd = team.simd;
    if !has_finite_weights(simd, convolution) {
        return phases::data(team, convolution, Algorithm::Direct, blend);
    }
    let turned = Convolution { x: y, w, y: x, axes };
    let phases: Vec<_> = points(&shape.phase_counts().map(|count| 0..count))
        .map(|firsts| (shape.phase_of(turned, &firsts), firsts))
        .collect();
    let has_gaps = phases.iter().any(|(phase, _)| phase.w.count() == 0);
    let plan = plan(simd, &x, &[shape.x[0], shape.x[2], shape.x[3], shape.x[4]], 1);
    for_each_task(team, shape.groups(), plan, &|pixels, channels| {
        let mut sums = Sums::new(&pixels, channels.len().next_multiple_of(simd.lanes::<f32>()));
        if has_gaps {
            sums.values.fill(0.0);
        }
        for (phase, firsts) in &phases {
            let mut own = pixels.clone();
            let mut steps = sums.strides.clone();
            let mut first = 0;
            for along in 0..3 {
                let stride = axes[along].stride;
                let tile = &pixels[1 + along];
                own[1 + along] = super::inside(firsts[along] as isize, stride, phase.y.lens()[2 + along], tile.clone());
                first += (firsts[along] + own[1 + along].start * stride).saturating_sub(tile.start) * steps[1 + along];
                steps[1 + along] *= stride;
            }
            if phase.w.count() > 0 && !own.iter().any(Range::is_empty) {
                sums.convolve(simd, phase, &own, &channels, &offsets(first, &lens_of(&own), &steps));
            }
        }
        sums.store(simd, &part(x, &pixels, channels), blend);
    });
}

/// The same sums, with the two tables changing places.
pub(super) fn weights(team: &Team, convolution: &Convolution<'_>, blend: Blend) {
    let Convolution { x, w, y, .. } = *convolution;
    let shape = convolution.shape();
    let simd = team.simd;
    let (width, tiles) = plan(simd, &x, &shape.pixels(), spread(&shape));
    let channels_of = |block: usize| block * width..shape.groups().min((block + 1) * width);
    let targets = &offsets(0, &[shape.taps()], &[width]);
    let add = |block, tile, c: &mut [f32]| {
        let channels = channels_of(block);
        let pixels = tiles.get(tile);
        let width = channels.len().next_multiple_of(simd.lanes::<f32>());
        let window = Window::load(simd, &shape, x, &pixels, channels.clone(), Layout::Vectors);
        let b = &channels_last(simd, part(y, &pixels, channels), 1, width);
        let rows = &window.terms(1);
        let steps = &window.outputs(&pixels);
        Lanewise { a: &window.values, rows, steps, b, width, c, targets, accumulate: true }.run(simd);
    };
    let finish = |block, sums: &mut [f32]| {
        let channels = channels_of(block);
        if shape.is_padded() && !simd.all_finite(sums) {
            return unpadded::weights(team, convolution.for_channels(channels, 0..1), blend);
        }
        let taps = packed_strides(&shape.filter(), width);
        blend.store(simd, sums, &[1, 0, taps[0], taps[1], taps[2]], &w.narrowed(0, channels));
    };
    Sum { blocks: shape.groups().div_ceil(width), size: shape.taps() * width, tiles: tiles.count() }
        .run(team, add, finish);
}
