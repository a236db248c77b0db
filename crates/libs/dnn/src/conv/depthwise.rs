//! Layers in which each channel is a group, with vectors along the channels. Small images and strides waste no lanes.

use super::shares::Sum;
use super::window::{Layout, Window, part, with_channels};
use super::{Algorithm, Axis, Convolution, Shape, inside, phases, unpadded};
use rukh_tensor::scratch::Scratch;
use rukh_tensor::simd::Lanewise;
use rukh_tensor::tiles::{Tile, Tiles, even_part, lens_of, offsets, packed_strides, points};
use rukh_tensor::{Blend, Simd, Team, Tensor};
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
    strides: rukh_tensor::tiles::Lens,
    width: usize,
}

impl Sums {
    fn new(pixels: &Tile, width: usize) -> Self {
        let strides = packed_strides(&lens_of(pixels), width);
        Self { values: Scratch::new(pixels[0].len() * strides[0]), strides, width }
    }

    /// Applies the filters `w` to a window. The tables say where its outputs and its taps are, and where each sum goes.
    fn convolve(&mut self, simd: Simd, window: &Window, w: Tensor<'_>, [rows, steps, targets]: [&[usize]; 3]) {
        let width = self.width;
        let b = &channels_last(simd, w, 0, width);
        Lanewise { a: &window.values, rows, steps, b, width, c: &mut self.values, targets, accumulate: false }
            .run(simd);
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
        let window = Window::load(simd, &shape, convolution.x, &pixels, channels.clone(), Layout::Vectors);
        let targets = offsets(0, &lens_of(&pixels), &sums.strides);
        let w = convolution.w.narrowed(0, channels.clone());
        sums.convolve(simd, &window, w, [&window.outputs(&pixels), &window.terms(1), &targets]);
        sums.store(simd, &part(convolution.y, &pixels, channels), blend);
    });
}

/// With a stride, a task computes all [phases] of its tile from one window, and stores whole rows.
pub(super) fn data(team: &Team, convolution: &Convolution<'_>, blend: Blend) {
    let Convolution { x, w, y, axes } = *convolution;
    let shape = convolution.shape();
    let simd = team.simd;
    let turned = Convolution { x: y, w, y: x, axes };
    let counts = shape.phase_counts();
    let all = counts.map(|count| 0..count);
    let phases = points(&all).map(|firsts| (shape.phase_of(turned, &firsts), firsts));
    let phases: Vec<_> = phases.filter(|(phase, _)| phase.w.count() > 0).collect();
    let is_dilated = axes.iter().any(|axis| axis.dilation > 1);
    if counts == [1; 3] || phases.is_empty() || is_dilated || !has_finite_weights(simd, convolution) {
        return phases::data(team, convolution, Algorithm::ImplicitGemm, blend);
    }
    // A filter that covers the taps of every phase.
    let mut cover = turned.shape();
    for along in 0..3 {
        let reaches = phases.iter().map(|(phase, _)| (phase.axes[along].pad, phase.w.lens()[2 + along] as isize));
        let pad = reaches.clone().map(|(pad, _)| pad).max().unwrap_or(0);
        cover.w[2 + along] = reaches.map(|(own, taps)| (pad - own + taps) as usize).max().unwrap_or(1);
        cover.axes[along] = Axis { pad, ..Axis::PLAIN };
    }

    let plan = plan(simd, &x, &[shape.x[0], shape.x[2], shape.x[3], shape.x[4]], 1);
    for_each_task(team, shape.groups(), plan, &|pixels, channels| {
        let mut covered = pixels.clone();
        for (range, axis) in covered[1..].iter_mut().zip(axes) {
            *range = range.start / axis.stride..range.end.div_ceil(axis.stride);
        }
        let window = Window::load(simd, &cover, y, &covered, channels.clone(), Layout::Vectors);
        let mut sums = Sums::new(&pixels, channels.len().next_multiple_of(simd.lanes::<f32>()));
        if phases.len() < counts.iter().product() {
            sums.values.fill(0.0);
        }
        for (phase, firsts) in &phases {
            let mut lens = lens_of(&pixels);
            let mut target_steps = sums.strides.clone();
            let [mut row, mut step, mut target] = [0; 3];
            for along in 0..3 {
                let stride = axes[along].stride;
                let tile = &pixels[1 + along];
                let own = inside(firsts[along] as isize, stride, phase.y.lens()[2 + along], tile.clone());
                lens[1 + along] = own.len();
                row += own.start.saturating_sub(covered[1 + along].start) * window.pixel[1 + along];
                step += (cover.axes[along].pad - phase.axes[along].pad) as usize * window.pixel[1 + along];
                target += (firsts[along] + own.start * stride).saturating_sub(tile.start) * target_steps[1 + along];
                target_steps[1 + along] *= stride;
            }
            if !lens.contains(&0) {
                let rows = offsets(row, &lens, &window.pixel);
                let steps = offsets(step, &phase.w.lens()[2..], &window.pixel[1..]);
                let targets = offsets(target, &lens, &target_steps);
                sums.convolve(simd, &window, phase.w.narrowed(0, channels.clone()), [&rows, &steps, &targets]);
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
