//! Winograd's algorithm. With F(4×4, 3×3), a square of 16 outputs takes 36 products for each pair of channels, not
//! 144. Each of those terms is a product of matrices of its own.

mod scheme;
mod terms;

pub(super) use scheme::Scheme;

use super::implicit::of_group;
use super::shares::Sum;
use super::window::part;
use super::{Algorithm, Convolution, unpadded};
use crate::panel::{self, Panel};
use rukh_tensor::scratch::{Scratch, pitch};
use rukh_tensor::simd::{Grid, Product, Transform};
use rukh_tensor::tiles::{Tiles, even_part, offsets, parts};
use rukh_tensor::{Blend, Team};
use std::borrow::Borrow;
use std::ops::Range;
use terms::{Squares, Terms, grid, tap_strides};

/// Transformed values that are kept at once.
const KEPT: usize = 4 << 20;
/// The terms of each channel in a task's squares.
const TERMS_OF_A_TILE: usize = 36 * 36;

struct Forward<'a> {
    team: &'a Team,
    whole: &'a Convolution<'a>,
    scheme: Scheme,
    pieces: Vec<Convolution<'a>>,
    /// A group's input channels, in the parts that are transformed at once.
    slices: Vec<Range<usize>>,
    inputs: usize,
    outputs: usize,
    blend: Blend,
}

pub(super) fn forward(team: &Team, whole: &Convolution<'_>, blend: Blend) {
    let shape = whole.shape();
    let scheme = shape.scheme().expect("the layer suits the algorithm");
    let (inputs, outputs) = shape.channels();
    // Of the inputs and the weights, the larger are transformed just before their use, while they are in the cache.
    let squares: usize = scheme.squares.iter().product();
    let terms = squares * scheme.terms();
    let keeps_inputs = squares <= outputs && terms <= 4 * TERMS_OF_A_TILE && terms * scheme.pieces * inputs <= KEPT;
    let strides: usize = (0..3).map(|along| shape.axes[along].stride.min(shape.w[2 + along])).product();
    let depth = even_part(inputs, if keeps_inputs { 64 * 36 / scheme.terms() } else { (256 / strides).max(32) }, 16);
    let slices = parts(0..inputs, depth).collect();
    let forward = Forward { team, whole, scheme, pieces: scheme.cut(whole), slices, inputs, outputs, blend };
    if keeps_inputs { forward.keeping_inputs() } else { forward.keeping_weights() }
}

impl Forward<'_> {
    /// For each piece.
    fn inputs(&self, squares: &Squares, group: usize, slice: &Range<usize>) -> Vec<Terms> {
        squares.inputs(self.team.simd, self.whole, of_group(group, self.inputs, slice))
    }

    /// For each piece of each slice.
    fn weights(&self, panel: &Panel) -> impl Iterator<Item = Terms> {
        let parts =
            self.slices.iter().flat_map(|slice| self.pieces.iter().map(|piece| piece.w.narrowed(1, slice.clone())));
        parts.map(|w| Terms::of_weights(self.team.simd, self.scheme, w, panel))
    }

    fn keeping_inputs(&self) {
        let shape = self.whole.shape();
        let squares =
            Squares::new(self.scheme, shape.pixels(), self.scheme.squares.iter().map(|&len| 0..len).collect());
        self.team.share_out(shape.groups(), |team, group| {
            let inputs = team.map(self.slices.len(), |slice| self.inputs(&squares, group, &self.slices[slice]));
            let panels = panel::cut::<f32>(team.simd, of_group(group, self.outputs, &(0..self.outputs)));
            team.for_each(panels.len(), |panel| {
                let panel = &panels[panel];
                self.multiply(&squares, panel, &inputs, self.weights(panel));
            });
        });
    }

    fn keeping_weights(&self) {
        let Self { team, scheme, outputs, .. } = *self;
        let shape = self.whole.shape();
        let simd = team.simd;
        let tiles = Tiles::new(&scheme.squares, TERMS_OF_A_TILE / scheme.terms());
        let room = KEPT / (scheme.terms() * scheme.pieces * self.inputs);
        let groups = (room / outputs.next_multiple_of(simd.lanes::<f32>())).max(1);
        let size = [groups, even_part(outputs, room, simd.panel::<f32>())];
        for pass in Tiles::of_size(&[shape.groups(), outputs], &size).iter() {
            let panels_of = |group| panel::cut::<f32>(simd, of_group(group, outputs, &pass[1]));
            let panels: Vec<_> = pass[0].clone().flat_map(panels_of).collect();
            let weights = team.map(panels.len(), |panel| self.weights(&panels[panel]).collect::<Vec<_>>());

            let per_group = panels.len() / pass[0].len();
            let at_once = per_group.div_ceil(team.threads.div_ceil(pass[0].len() * tiles.count()));
            let tasks = Tiles::of_size(&[pass[0].len(), tiles.count(), per_group], &[1, 1, at_once]);
            team.for_each(tasks.count(), |task| {
                let task = tasks.get(task);
                let group = pass[0].start + task[0].start;
                let squares = Squares::new(scheme, shape.pixels(), tiles.get(task[1].start));
                let inputs: Vec<_> = self.slices.iter().map(|slice| self.inputs(&squares, group, slice)).collect();
                for index in of_group(task[0].start, per_group, &task[2]) {
                    self.multiply(&squares, &panels[index], &inputs, weights[index].iter());
                }
            });
        }
    }

    /// Computes and stores a panel of the squares' outputs, from the terms of each piece of each slice.
    fn multiply(
        &self,
        squares: &Squares,
        panel: &Panel,
        inputs: &[Vec<Terms>],
        weights: impl Iterator<Item: Borrow<Terms>>,
    ) {
        let simd = self.team.simd;
        let width = panel.width;
        let mut sums = Terms::new(self.scheme, squares.count, width);
        for (slice, (inputs, weights)) in inputs.iter().flatten().zip(weights).enumerate() {
            let weights = weights.borrow();
            let rows = &offsets(0, &[squares.count], &[inputs.width]);
            let steps = &offsets(0, &[weights.rows], &[1]);
            for ((a, b), c) in inputs.matrices().zip(weights.matrices()).zip(sums.matrices_mut()) {
                Product { a, rows, steps, b, width, c, targets: None, accumulate: slice > 0 }.run(simd);
            }
        }
        let (mut results, strides) = squares.outputs(simd, &sums);
        if !simd.all_finite(&results) {
            let part = self.whole.for_channels(panel.columns.clone(), 0..self.inputs).for_pixels(&squares.pixels);
            return unpadded::forward(self.team, part, Algorithm::ImplicitGemm, self.blend);
        }
        self.blend.store(simd, &mut results, &strides, &part(self.whole.y, &squares.pixels, panel.columns.clone()));
    }
}

pub(super) fn weights(team: &Team, whole: &Convolution<'_>, blend: Blend) {
    const CHANNELS: usize = 128;
    let shape = whole.shape();
    let scheme = shape.scheme().expect("the layer suits the algorithm");
    let pieces = scheme.cut(whole);
    let simd = team.simd;
    let (inputs, outputs) = shape.channels();
    let tiles = Tiles::new(&scheme.squares, (2 * TERMS_OF_A_TILE / scheme.terms()).min(256));
    let depth = even_part(inputs, CHANNELS * 36 / (scheme.terms() * pieces.len()).max(36), 16).min(inputs);
    let columns = even_part(outputs, if scheme.terms() < 36 { 2 * CHANNELS } else { CHANNELS }, simd.panel::<f32>());
    // A block has all pieces, which share the terms of the gradient.
    let blocks = Tiles::of_size(&[shape.groups(), inputs, outputs], &[1, depth, columns]);
    let term_size = pitch::<f32>(depth * simd.panel::<f32>());
    let piece_size = scheme.terms() * term_size;
    let panel_size = pieces.len() * piece_size;
    let block_of = |block: usize| {
        let block = blocks.get(block);
        (block[0].start, block[1].clone(), panel::cut::<f32>(simd, of_group(block[0].start, outputs, &block[2])))
    };

    let add = |block, tile, sums: &mut [f32]| {
        let (group, channels, panels) = block_of(block);
        let squares = Squares::new(scheme, shape.pixels(), tiles.get(tile));
        let inputs = squares.inputs(simd, whole, of_group(group, inputs, &channels));
        let rows = &offsets(0, &[channels.len()], &[1]);
        let steps = &offsets(0, &[squares.count], &[inputs[0].width]);
        for (panel, sums) in panels.iter().zip(sums.chunks_mut(panel_size)) {
            let gradients = squares.gradients(simd, whole.y, panel);
            for (inputs, sums) in inputs.iter().zip(sums.chunks_mut(piece_size)) {
                for ((a, b), c) in inputs.matrices().zip(gradients.matrices()).zip(sums.chunks_mut(term_size)) {
                    Product { a, rows, steps, b, width: panel.width, c, targets: None, accumulate: true }.run(simd);
                }
            }
        }
    };
    let finish = |block, sums: &mut [f32]| {
        let (_, channels, panels) = block_of(block);
        for (&Panel { ref columns, width }, sums) in panels.iter().zip(sums.chunks(panel_size)) {
            let strides = tap_strides(&scheme, width);
            let mut taps = Scratch::new(channels.len() * strides[1]);
            for (piece, sums) in pieces.iter().zip(sums.chunks(piece_size)) {
                for (channel, values) in taps.chunks_mut(strides[1]).enumerate() {
                    let from = grid(&scheme, &sums[channel * width..], term_size);
                    let to = Grid { values, strides: [strides[3], strides[4]] };
                    Transform::ToFilter.run(simd, scheme.transformed(), from, to, width);
                }
                let own = piece.for_channels(columns.clone(), channels.clone());
                if simd.all_finite(&taps) {
                    blend.store(simd, &mut taps, &strides, &own.w);
                } else {
                    unpadded::weights(team, own, blend);
                }
            }
        }
    };
    let size = columns / simd.panel::<f32>() * panel_size;
    Sum { blocks: blocks.count(), size, tiles: tiles.count() }.run(team, add, finish);
}
