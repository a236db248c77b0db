//! Transforms tiles of a convolution's tensors into matrices, one for each term, and back.

use super::Scheme;
use crate::conv::Convolution;
use crate::conv::window::{Layout, Window, part, with_channels};
use crate::panel::Panel;
use rukh_tensor::scratch::{Scratch, pitch};
use rukh_tensor::simd::{Grid, Transform};
use rukh_tensor::tiles::{Lens, Tile, lens_of, offsets, packed_strides, parts};
use rukh_tensor::{OwnMemory, Simd, Tensor};
use std::ops::Range;

/// A matrix for each term.
pub(super) struct Terms {
    values: Scratch<f32>,
    scheme: Scheme,
    pub rows: usize,
    pub width: usize,
    pitch: usize,
}

/// The terms of one row, as a square.
pub(super) fn grid<S>(scheme: &Scheme, values: S, pitch: usize) -> Grid<S> {
    Grid { values, strides: [Transform::terms(scheme.taps[2]) * pitch, pitch] }
}

impl Terms {
    pub fn new(scheme: Scheme, rows: usize, width: usize) -> Self {
        let pitch = pitch::<f32>(rows * width);
        Self { values: Scratch::new(scheme.terms() * pitch), scheme, rows, width, pitch }
    }

    /// Of a piece's weights, with a row for each of their input channels.
    pub fn of_weights(simd: Simd, scheme: Scheme, w: Tensor<'_>, panel: &Panel) -> Self {
        const AT_ONCE: usize = 16;
        let mut terms = Self::new(scheme, w.lens()[1], panel.width);
        let strides = tap_strides(&scheme, panel.width);
        // The taps that a piece lacks stay 0.
        let mut taps = Scratch::zeroed(AT_ONCE * strides[1]);
        for channels in parts(0..w.lens()[1], AT_ONCE) {
            let from = w.tile(0, &[panel.columns.clone(), channels.clone()]);
            simd.copy(&from, &Tensor::new(&mut taps, from.lens(), &strides));
            for (channel, values) in channels.zip(taps.chunks(strides[1])) {
                terms.fill_row(
                    simd,
                    Transform::FromFilter,
                    Grid { values, strides: [strides[3], strides[4]] },
                    channel,
                );
            }
        }
        terms
    }

    fn fill_row(&mut self, simd: Simd, transform: Transform, from: Grid<&[f32]>, row: usize) {
        let to = grid(&self.scheme, &mut self.values[row * self.width..], self.pitch);
        transform.run(simd, self.scheme.transformed(), from, to, self.width);
    }

    pub fn matrices(&self) -> impl Iterator<Item = &[f32]> {
        self.values.chunks(self.pitch)
    }

    pub fn matrices_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        self.values.chunks_mut(self.pitch)
    }
}

/// The strides of a piece's weights, with a panel of output channels last.
pub(super) fn tap_strides(scheme: &Scheme, width: usize) -> [usize; 5] {
    let [rows, columns] = scheme.transformed();
    [1, rows * columns * width, 0, columns * width, width]
}

/// A tile of squares.
pub(super) struct Squares {
    scheme: Scheme,
    lens: Lens,
    pub count: usize,
    /// The outputs that they cover, and those of them that exist.
    covered: Tile,
    pub pixels: Tile,
}

impl Squares {
    /// `outputs` are the lengths of `[n, d, h, w]`.
    pub fn new(scheme: Scheme, outputs: [usize; 4], tile: Tile) -> Self {
        let [height, width] = scheme.sides();
        let scaled = |(range, side): (&Range<usize>, usize)| range.start * side..range.end * side;
        let covered: Tile = tile.iter().zip([1, 1, height, width]).map(scaled).collect();
        let pixels = covered.iter().zip(outputs).map(|(range, len)| range.start..range.end.min(len)).collect();
        let lens = lens_of(&tile);
        Self { scheme, count: lens.iter().product(), lens, covered, pixels }
    }

    /// Each square, and where it begins among pixels with these strides.
    fn corners(&self, pixel: &[usize]) -> impl Iterator<Item = (usize, usize)> + use<> {
        let [height, width] = self.scheme.sides();
        offsets(0, &self.lens, &[pixel[0], pixel[1], height * pixel[2], width * pixel[3]]).into_iter().enumerate()
    }

    /// The terms of each piece's inputs, with a row for each square.
    pub fn inputs(&self, simd: Simd, whole: &Convolution<'_>, channels: Range<usize>) -> Vec<Terms> {
        let width = channels.len().next_multiple_of(simd.lanes::<f32>());
        let (shape, first_taps) = self.scheme.cover(whole.shape());
        let window = Window::load(simd, &shape, whole.x, &self.covered, channels, Layout::ChannelsLast);
        let strides = [window.pixel[2], window.pixel[3]];
        let of_piece = |first_tap: usize| {
            let mut terms = Terms::new(self.scheme, self.count, width);
            for (square, corner) in self.corners(&window.pixel) {
                let values = &window.values[corner + window.taps[first_tap]..];
                terms.fill_row(simd, Transform::FromInput, Grid { values, strides }, square);
            }
            terms
        };
        first_taps.into_iter().map(of_piece).collect()
    }

    /// The terms of a panel of the output's gradient.
    pub fn gradients(&self, simd: Simd, y: Tensor<'_>, panel: &Panel) -> Terms {
        let from = part(y, &self.pixels, panel.columns.clone());
        let (mut gradients, pixel) = self.room(panel.width);
        if from.count() < gradients.len() {
            gradients.fill(0.0);
        }
        simd.copy(&from, &Tensor::new(&mut gradients, from.lens(), &with_channels(&pixel, 1)));
        let mut terms = Terms::new(self.scheme, self.count, panel.width);
        for (square, corner) in self.corners(&pixel) {
            let from = Grid { values: &gradients[corner..], strides: [pixel[2], pixel[3]] };
            terms.fill_row(simd, Transform::FromOutput, from, square);
        }
        terms
    }

    /// The outputs that some sums stand for, with their strides.
    pub fn outputs(&self, simd: Simd, sums: &Terms) -> (Scratch<f32>, [usize; 5]) {
        let (mut results, pixel) = self.room(sums.width);
        for (square, corner) in self.corners(&pixel) {
            let from = grid(&self.scheme, &sums.values[square * sums.width..], sums.pitch);
            let to = Grid { values: &mut results[corner..], strides: [pixel[2], pixel[3]] };
            Transform::ToOutput.run(simd, self.scheme.transformed(), from, to, sums.width);
        }
        (results, with_channels(&pixel, 1))
    }

    /// For `width` channels of each covered output, with the strides of those.
    fn room(&self, width: usize) -> (Scratch<f32>, Lens) {
        let pixel = packed_strides(&lens_of(&self.covered), width);
        (Scratch::new(self.covered[0].len() * pixel[0]), pixel)
    }
}
