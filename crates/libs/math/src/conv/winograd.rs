//! F(4×4, 3×3): a square of 16 outputs takes 36 products for each pair of channels, not 144. Each of the 36 terms is a
//! product of matrices of its own.

use super::implicit::of_group;
use super::shares::Sum;
use super::window::{Layout, Window, part, with_channels};
use super::{Algorithm, Convolution, Shape, unpadded};
use crate::panel::{self, Panel};
use crate::scratch::{Scratch, pitch};
use crate::simd::{Grid, Product, Transform};
use crate::tiles::{Tile, Tiles, even_part, lens_of, offsets, packed_strides, parts};
use crate::{Blend, Simd, Team, Tensor};
use std::ops::Range;

const SIDE: usize = 4;
const TERMS: usize = 36;
/// Transformed weights that are kept at once.
const WEIGHTS: usize = 4 << 20;

impl Shape {
    pub(super) fn suits_winograd(&self) -> bool {
        // More would make a task's inputs, and one panel of weights, too large.
        const MOST_INPUTS: usize = 2048;
        let is_plain =
            self.axes.iter().all(|axis| axis.stride == 1) && self.axes[1..].iter().all(|axis| axis.dilation == 1);
        // It rounds in proportion to a whole square, which a few small results would not hide.
        const FEWEST: usize = 4;
        let (inputs, outputs) = self.channels();
        self.filter() == [1, 3, 3] && is_plain && (FEWEST..=MOST_INPUTS).contains(&inputs) && outputs >= FEWEST
    }

    /// `[n, d, h, w]`, in squares.
    pub(super) fn squares(&self) -> [usize; 4] {
        [self.y[0], self.y[2], self.y[3].div_ceil(SIDE), self.y[4].div_ceil(SIDE)]
    }
}

/// A tile of squares.
struct Squares {
    lens: crate::tiles::Lens,
    count: usize,
    /// The outputs that they cover, and those of them that exist.
    covered: Tile,
    pixels: Tile,
}

impl Squares {
    fn new(shape: &Shape, tile: Tile) -> Self {
        let scaled = |(range, side): (&Range<usize>, usize)| range.start * side..range.end * side;
        let covered: Tile = tile.iter().zip([1, 1, SIDE, SIDE]).map(scaled).collect();
        let pixels = covered.iter().zip(shape.pixels()).map(|(range, len)| range.start..range.end.min(len)).collect();
        let lens = lens_of(&tile);
        Self { count: lens.iter().product(), lens, covered, pixels }
    }

    /// Where each begins among pixels with these strides.
    fn corners(&self, pixel: &[usize]) -> Vec<usize> {
        offsets(0, &self.lens, &[pixel[0], pixel[1], SIDE * pixel[2], SIDE * pixel[3]])
    }

    /// The terms of their inputs.
    fn inputs(&self, simd: Simd, shape: &Shape, x: Tensor<'_>, channels: Range<usize>) -> Terms {
        let mut terms = Terms::new(self.count, channels.len().next_multiple_of(simd.lanes::<f32>()));
        let window = Window::load(simd, shape, x, &self.covered, channels, Layout::ChannelsLast);
        for (square, corner) in self.corners(&window.pixel).into_iter().enumerate() {
            let from = Grid { values: &window.values[corner..], strides: [window.pixel[2], window.pixel[3]] };
            terms.fill_row(simd, Transform::FromInput, from, square);
        }
        terms
    }
}

/// A matrix for each term.
struct Terms {
    values: Scratch<f32>,
    width: usize,
    pitch: usize,
}

/// The terms of one row, as a square.
fn grid<S>(values: S, pitch: usize) -> Grid<S> {
    Grid { values, strides: [6 * pitch, pitch] }
}

impl Terms {
    fn new(rows: usize, width: usize) -> Self {
        let pitch = pitch::<f32>(rows * width);
        Self { values: Scratch::new(TERMS * pitch), width, pitch }
    }

    fn fill_row(&mut self, simd: Simd, transform: Transform, from: Grid<&[f32]>, row: usize) {
        transform.run(simd, from, grid(&mut self.values[row * self.width..], self.pitch), self.width);
    }

    fn matrices(&self) -> impl Iterator<Item = &[f32]> {
        self.values.chunks(self.pitch)
    }
}

fn transform_weights(simd: Simd, w: Tensor<'_>, panel: &Panel) -> Terms {
    const AT_ONCE: usize = 16;
    let mut terms = Terms::new(w.lens()[1], panel.width);
    let mut taps = Scratch::new(AT_ONCE * 9 * panel.width);
    for channels in parts(0..w.lens()[1], AT_ONCE) {
        panel.pack(simd, w.narrowed(1, channels.clone()), 0, &mut taps);
        for (channel, values) in channels.zip(taps.chunks(9 * panel.width)) {
            terms.fill_row(
                simd,
                Transform::FromFilter,
                Grid { values, strides: [3 * panel.width, panel.width] },
                channel,
            );
        }
    }
    terms
}

pub(super) fn forward(team: &Team, convolution: &Convolution<'_>, blend: Blend) {
    const SQUARES: usize = 32;
    let Convolution { x, w, y, .. } = *convolution;
    let shape = convolution.shape();
    let simd = team.simd;
    let (inputs, outputs) = shape.channels();
    let tiles = Tiles::new(&shape.squares(), SQUARES);
    let room = WEIGHTS / (TERMS * inputs);
    let size =
        [(room / outputs.next_multiple_of(simd.lanes::<f32>())).max(1), even_part(outputs, room, simd.panel::<f32>())];
    for pass in Tiles::of_size(&[shape.groups(), outputs], &size).iter() {
        let panels: Vec<_> =
            pass[0].clone().flat_map(|group| panel::cut::<f32>(simd, of_group(group, outputs, &pass[1]))).collect();
        let weights = team.map(panels.len(), |panel| transform_weights(simd, w, &panels[panel]));

        let per_group = panels.len() / pass[0].len();
        let at_once = per_group.div_ceil(team.threads.div_ceil(pass[0].len() * tiles.count()));
        let tasks = Tiles::of_size(&[pass[0].len(), tiles.count(), per_group], &[1, 1, at_once]);
        team.for_each(tasks.count(), |task| {
            let task = tasks.get(task);
            let squares = Squares::new(&shape, tiles.get(task[1].start));
            let terms = squares.inputs(simd, &shape, x, of_group(pass[0].start + task[0].start, inputs, &(0..inputs)));
            let rows = &offsets(0, &[squares.count], &[terms.width]);
            let steps = &offsets(0, &[inputs], &[1]);
            for index in of_group(task[0].start, per_group, &task[2]) {
                let Panel { ref columns, width } = panels[index];
                let mut sums = Terms::new(squares.count, width);
                for ((a, b), c) in
                    terms.matrices().zip(weights[index].matrices()).zip(sums.values.chunks_mut(sums.pitch))
                {
                    Product { a, rows, steps, b, width, c, targets: None, accumulate: false }.run(simd);
                }
                let pixel = packed_strides(&lens_of(&squares.covered), width);
                let mut results = Scratch::new(squares.count * SIDE * SIDE * width);
                for (square, corner) in squares.corners(&pixel).into_iter().enumerate() {
                    let to = Grid { values: &mut results[corner..], strides: [pixel[2], pixel[3]] };
                    Transform::ToOutput.run(simd, grid(&sums.values[square * width..], sums.pitch), to, width);
                }
                if !simd.all_finite(&results) {
                    let part = convolution.for_channels(columns.clone(), 0..inputs).for_pixels(&squares.pixels);
                    unpadded::forward(team, part, Algorithm::ImplicitGemm, blend);
                    continue;
                }
                blend.store(simd, &mut results, &with_channels(&pixel, 1), &part(y, &squares.pixels, columns.clone()));
            }
        });
    }
}

pub(super) fn weights(team: &Team, convolution: &Convolution<'_>, blend: Blend) {
    const SQUARES: usize = 64;
    const CHANNELS: usize = 128;
    let Convolution { x, w, y, .. } = *convolution;
    let shape = convolution.shape();
    let simd = team.simd;
    let (inputs, outputs) = shape.channels();
    let tiles = Tiles::new(&shape.squares(), SQUARES);
    let depth = even_part(inputs, CHANNELS, 16).min(inputs);
    let columns = even_part(outputs, CHANNELS, simd.panel::<f32>());
    let blocks = Tiles::of_size(&[shape.groups(), inputs, outputs], &[1, depth, columns]);
    let term_size = pitch::<f32>(depth * simd.panel::<f32>());
    let block_of = |block: usize| {
        let block = blocks.get(block);
        (block[0].start, block[1].clone(), panel::cut::<f32>(simd, of_group(block[0].start, outputs, &block[2])))
    };

    let add = |block, tile, sums: &mut [f32]| {
        let (group, channels, panels) = block_of(block);
        let squares = Squares::new(&shape, tiles.get(tile));
        let terms = squares.inputs(simd, &shape, x, of_group(group, inputs, &channels));
        let rows = &offsets(0, &[channels.len()], &[1]);
        let steps = &offsets(0, &[squares.count], &[terms.width]);
        for (&Panel { ref columns, width }, sums) in panels.iter().zip(sums.chunks_mut(TERMS * term_size)) {
            let from = part(y, &squares.pixels, columns.clone());
            let pixel = packed_strides(&lens_of(&squares.covered), width);
            let mut gradients = Scratch::new(squares.count * SIDE * SIDE * width);
            if from.count() < gradients.len() {
                gradients.fill(0.0);
            }
            simd.copy(&from, &Tensor::new(&mut gradients, from.lens(), &with_channels(&pixel, 1)));
            let mut spread = Terms::new(squares.count, width);
            for (square, corner) in squares.corners(&pixel).into_iter().enumerate() {
                spread.fill_row(
                    simd,
                    Transform::FromOutput,
                    Grid { values: &gradients[corner..], strides: [pixel[2], pixel[3]] },
                    square,
                );
            }
            for ((a, b), c) in terms.matrices().zip(spread.matrices()).zip(sums.chunks_mut(term_size)) {
                Product { a, rows, steps, b, width, c, targets: None, accumulate: true }.run(simd);
            }
        }
    };
    let finish = |block, sums: &mut [f32]| {
        let (_, channels, panels) = block_of(block);
        for (panel @ &Panel { width, .. }, sums) in panels.iter().zip(sums.chunks(TERMS * term_size)) {
            let mut taps = Scratch::new(channels.len() * 9 * width);
            for (channel, values) in taps.chunks_mut(9 * width).enumerate() {
                let to = Grid { values, strides: [3 * width, width] };
                Transform::ToFilter.run(simd, grid(&sums[channel * width..], term_size), to, width);
            }
            if !simd.all_finite(&taps) {
                unpadded::weights(team, convolution.for_channels(panel.columns.clone(), channels.clone()), blend);
                continue;
            }
            let to = w.narrowed(0, panel.columns.clone()).narrowed(1, channels.clone());
            blend.store(simd, &mut taps, &panel.strides(to.lens(), 0), &to);
        }
    };
    let size = columns / simd.panel::<f32>() * TERMS * term_size;
    Sum { blocks: blocks.count(), size, tiles: tiles.count() }.run(team, add, finish);
}
