//! Convolution as a product of matrices, one of which is only a table of places in a window.

use super::shares::Sum;
use super::window::{self, Layout, Window, part, with_channels};
use super::{Algorithm, Convolution, unpadded};
use crate::panel::{self, Panel};
use rukh_tensor::scratch::Scratch;
use rukh_tensor::simd::Product;
use rukh_tensor::tiles::{Tiles, even_part, lens_of, packed_strides, parts};
use rukh_tensor::{Blend, Team};
use std::ops::Range;

/// The rows and the columns of one task's sums. With a window and a panel, they fit in a second-level cache.
pub(super) const ROWS: usize = 640;
pub(super) const COLUMNS: usize = 256;
/// Values in a window, unless one channel needs more.
const WINDOW: usize = 80 << 10;

/// Tiles of `pixels`, and how many of `channels` go with each. They are smaller where there would be too few.
///
/// A tile's copy of the weights serves all its pixels, and its copy of a pixel serves `reuse` weights of each channel.
pub(super) fn plan(
    team: &Team,
    groups: usize,
    pixels: &[usize],
    rows: usize,
    channels: usize,
    reuse: usize,
) -> (Tiles, usize) {
    const FEWEST_ROWS: usize = 48;
    let panel = team.simd.panel::<f32>();
    let mut tiles = Tiles::new(pixels, rows);
    let mut columns = even_part(channels, COLUMNS, panel);
    while groups * tiles.count() * channels.div_ceil(columns) < team.enough_tasks() {
        if columns > panel && columns * reuse >= tiles.volume() {
            columns = even_part(channels, columns / 2, panel);
        } else if tiles.volume() > FEWEST_ROWS {
            tiles = Tiles::new(pixels, tiles.volume().div_ceil(2));
        } else {
            break;
        }
    }
    (tiles, columns)
}

/// A group's range of channels, among those of all groups.
pub(super) fn of_group(group: usize, per_group: usize, range: &Range<usize>) -> Range<usize> {
    group * per_group + range.start..group * per_group + range.end
}

pub(super) fn forward(team: &Team, convolution: &Convolution<'_>, blend: Blend) {
    let Convolution { x, w, y, .. } = *convolution;
    let shape = convolution.shape();
    let simd = team.simd;
    let (inputs, outputs) = shape.channels();
    let taps = shape.taps();
    let (tiles, columns) = plan(team, shape.groups(), &shape.pixels(), ROWS, outputs, taps);
    let depth = (WINDOW / window::sizes(&shape, &tiles.size, Layout::Any).0).min(512 / taps);
    let depth = even_part(inputs, depth, if depth >= 32 { 16 } else { 1 }).min(inputs);
    let is_padded = shape.is_padded();

    let tasks = Tiles::of_size(&[shape.groups(), tiles.count(), outputs], &[1, 1, columns]);
    team.for_each(tasks.count(), |task| {
        let task = tasks.get(task);
        let group = task[0].start;
        let pixels = tiles.get(task[1].start);
        let panels = panel::cut::<f32>(simd, of_group(group, outputs, &task[2]));
        let size = tiles.volume() * simd.panel::<f32>();
        let mut sums = Scratch::new(panels.len() * size);
        let mut weights = Scratch::new(depth * taps * simd.panel::<f32>());
        for channels in parts(0..inputs, depth) {
            let window = Window::load(simd, &shape, x, &pixels, of_group(group, inputs, &channels), Layout::Any);
            let a = &window.values;
            let rows = &window.outputs(&pixels);
            let steps = &window.terms(channels.len());
            for (panel @ &Panel { width, .. }, c) in panels.iter().zip(sums.chunks_mut(size)) {
                panel.pack(simd, w.narrowed(1, channels.clone()), 0, &mut weights);
                if is_padded && !simd.all_finite(&weights[..steps.len() * width]) {
                    let part = convolution.for_channels(of_group(group, outputs, &task[2]), 0..inputs);
                    return unpadded::forward(team, part.for_pixels(&pixels), Algorithm::ImplicitGemm, blend);
                }
                Product { a, rows, steps, b: &weights, width, c, targets: None, accumulate: channels.start > 0 }
                    .run(simd);
            }
        }
        for (panel, sums) in panels.iter().zip(sums.chunks_mut(size)) {
            let strides = with_channels(&packed_strides(&lens_of(&pixels), panel.width), 1);
            blend.store(simd, sums, &strides, &part(y, &pixels, panel.columns.clone()));
        }
    });
}

/// The same product, with the two tables changing places.
pub(super) fn weights(team: &Team, convolution: &Convolution<'_>, blend: Blend) {
    const PIXELS: usize = 256;
    let Convolution { x, w, y, .. } = *convolution;
    let shape = convolution.shape();
    let simd = team.simd;
    let (inputs, outputs) = shape.channels();
    let taps = shape.taps();
    let tiles = Tiles::new(&shape.pixels(), PIXELS);
    let depth = (WINDOW / window::sizes(&shape, &tiles.size, Layout::Any).0).min(ROWS / taps);
    let depth = even_part(inputs, depth, 1);
    let columns = even_part(outputs, COLUMNS, simd.panel::<f32>());

    let blocks = Tiles::of_size(&[shape.groups(), inputs, outputs], &[1, depth, columns]);
    let size = depth * taps * simd.panel::<f32>();
    let block_of = |block: usize| {
        let block = blocks.get(block);
        (block[0].start, block[1].clone(), panel::cut::<f32>(simd, of_group(block[0].start, outputs, &block[2])))
    };
    let add = |block, tile, sums: &mut [f32]| {
        let (group, channels, panels) = block_of(block);
        let pixels = tiles.get(tile);
        let window = Window::load(simd, &shape, x, &pixels, of_group(group, inputs, &channels), Layout::Any);
        let a = &window.values;
        let rows = &window.terms(channels.len());
        let steps = &window.outputs(&pixels);
        let mut gradients = Scratch::new(steps.len() * simd.panel::<f32>());
        for (panel @ &Panel { width, .. }, c) in panels.iter().zip(sums.chunks_mut(size)) {
            panel.pack(simd, part(y, &pixels, 0..shape.y[1]), 1, &mut gradients);
            Product { a, rows, steps, b: &gradients, width, c, targets: None, accumulate: true }.run(simd);
        }
    };
    let finish = |block, sums: &mut [f32]| {
        let (_, channels, panels) = block_of(block);
        for (panel, sums) in panels.iter().zip(sums.chunks_mut(size)) {
            if shape.is_padded() && !simd.all_finite(&sums[..channels.len() * taps * panel.width]) {
                unpadded::weights(team, convolution.for_channels(panel.columns.clone(), channels.clone()), blend);
                continue;
            }
            let to = w.narrowed(0, panel.columns.clone()).narrowed(1, channels.clone());
            blend.store(simd, sums, &panel.strides(to.lens(), 0), &to);
        }
    };
    Sum { blocks: blocks.count(), size: depth * taps * columns, tiles: tiles.count() }.run(team, add, finish);
}
