//! Convolution with vectors along the pixels. A tile is one strip, which runs on through the padding between its rows
//! and images; what is computed there is dropped.

use super::shares::Sum;
use super::window::{self, Layout, Window, part, with_channels};
use super::{Algorithm, Convolution, Shape, unpadded};
use rukh_tensor::scratch::{Scratch, pitch};
use rukh_tensor::simd::Strips;
use rukh_tensor::tiles::{Tile, Tiles, even_part, lens_of, packed_strides, parts};
use rukh_tensor::{Blend, OwnMemory, Simd, Team, Tensor};
use std::ops::Range;

/// Values in a window, unless one channel needs more.
const WINDOW: usize = 32 << 10;
pub(super) const MOST_OUTPUTS: usize = 32;

pub(super) fn tiles(shape: &Shape) -> Tiles {
    Tiles::new(&shape.pixels(), (WINDOW / shape.channels().0).clamp(1024, 4096))
}

/// Blocks of `[groups, input channels, output channels]`. One has several groups only if it has all of their channels.
fn blocks(convolution: &Convolution<'_>, tiles: &Tiles, most_terms: usize) -> Tiles {
    let shape = convolution.shape();
    let (inputs, outputs) = shape.channels();
    // To read a few channels of each pixel would waste most of each cache line.
    let fewest = if convolution.x.is_innermost(1) { 16 } else { 1 };
    let room = (WINDOW / window::sizes(&shape, &tiles.size, Layout::Strips).0).max(fewest);
    let room = room.min(most_terms / shape.taps()).max(1);
    let groups = if outputs <= MOST_OUTPUTS { room / inputs.max(outputs) } else { 1 };
    let size = [even_part(shape.groups(), groups, 1), even_part(inputs, room, 1), even_part(outputs, MOST_OUTPUTS, 1)];
    Tiles::of_size(&[shape.groups(), inputs, outputs], &size)
}

/// Those of a block, among the channels of all groups.
fn channels(groups: &Range<usize>, per_group: usize, range: &Range<usize>) -> Range<usize> {
    groups.start * per_group + range.start..(groups.end - 1) * per_group + range.end
}

/// How many values lie from a tile's first output to its last, in whole vectors.
fn strip_length(simd: Simd, window: &Window, pixels: &Tile) -> usize {
    Tensor::extent(&lens_of(pixels), &window.pixel).unwrap_or(0).next_multiple_of(simd.lanes::<f32>())
}

pub(super) fn forward(team: &Team, convolution: &Convolution<'_>, blend: Blend) {
    let Convolution { x, w, y, .. } = *convolution;
    let shape = convolution.shape();
    let simd = team.simd;
    let (inputs, outputs) = shape.channels();
    let tiles = tiles(&shape);
    let is_padded = shape.is_padded();
    let size = blocks(convolution, &tiles, 4096).size;
    let tasks = Tiles::of_size(&[tiles.count(), shape.groups(), outputs], &[1, size[0], size[2]]);
    team.for_each(tasks.count(), |task| {
        let task = tasks.get(task);
        let pixels = tiles.get(task[0].start);
        let groups = &task[1];
        let rows = task[2].len();
        let written = channels(groups, outputs, &task[2]);
        let mut results = None;
        for read in parts(0..inputs, size[1]) {
            let window = Window::load(simd, &shape, x, &pixels, channels(groups, inputs, &read), Layout::Strips);
            let weights = Scratch::of(simd, &w.tile(0, &[written.clone(), read.clone()]));
            if is_padded && !simd.all_finite(&weights) {
                let part = convolution.for_channels(written, 0..inputs).for_pixels(&pixels);
                return unpadded::forward(team, part, Algorithm::Direct, blend);
            }
            let steps = &window.terms(read.len());
            let length = strip_length(simd, &window, &pixels);
            let pitch = pitch::<f32>(length);
            let (sums, _) = results
                .get_or_insert_with(|| (Scratch::new(written.len() * pitch), with_channels(&window.pixel, pitch)));
            for (group, sums) in sums.chunks_mut(rows * pitch).enumerate() {
                let image = &window.values[group * inputs * window.channel..];
                Strips { image, steps, rows, pitch, length }.slide(
                    simd,
                    &weights[group * rows * steps.len()..],
                    sums,
                    read.start > 0,
                );
            }
        }
        let (mut sums, strides) = results.expect("there is an input channel");
        blend.store(simd, &mut sums, &strides, &part(y, &pixels, written));
    });
}

pub(super) fn weights(team: &Team, convolution: &Convolution<'_>, blend: Blend) {
    let Convolution { x, w, y, .. } = *convolution;
    let shape = convolution.shape();
    let simd = team.simd;
    let (inputs, outputs) = shape.channels();
    let tiles = tiles(&shape);
    let lanes = simd.lanes::<f32>();
    let blocks = blocks(convolution, &tiles, 512);
    let add = |block, tile, sums: &mut [f32]| {
        let block = blocks.get(block);
        let pixels = tiles.get(tile);
        let window = Window::load(simd, &shape, x, &pixels, channels(&block[0], inputs, &block[1]), Layout::Strips);
        let steps = &window.terms(block[1].len());
        let rows = block[2].len();
        let length = strip_length(simd, &window, &pixels);
        let from = part(y, &pixels, channels(&block[0], outputs, &block[2]));
        let pitch = pitch::<f32>(length);
        let mut gradients = Scratch::zeroed(from.lens()[1] * pitch);
        simd.copy(&from, &Tensor::new(&mut gradients, from.lens(), &with_channels(&window.pixel, pitch)));
        for (group, gradients) in gradients.chunks(rows * pitch).enumerate() {
            let image = &window.values[group * inputs * window.channel..];
            Strips { image, steps, rows, pitch, length }.correlate(
                simd,
                gradients,
                &mut sums[group * rows * steps.len() * lanes..],
            );
        }
    };
    let finish = |block, sums: &mut [f32]| {
        let block = blocks.get(block);
        let written = channels(&block[0], outputs, &block[2]);
        let to = w.tile(0, &[written.clone(), block[1].clone()]);
        let mut totals: Vec<f32> = sums.chunks(lanes).take(to.count()).map(|lanes| lanes.iter().sum()).collect();
        if !simd.all_finite(&totals) {
            return unpadded::weights(team, convolution.for_channels(written, block[1].clone()), blend);
        }
        blend.store(simd, &mut totals, &packed_strides(to.lens(), 1), &to);
    };
    Sum { blocks: blocks.count(), size: blocks.volume() * shape.taps() * lanes, tiles: tiles.count() }
        .run(team, add, finish);
}
