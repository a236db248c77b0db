//! Pooling over `[n, c, d, h, w]`.
//!
//! A task has a band of rows of some planes. It works on copies with the planes innermost, so that it finds each window
//! once for a few vectors of them.
#![allow(clippy::needless_range_loop, reason = "counted loops over lanes are what the compiler turns into vectors")]

mod maxima;

use super::parameters::Walk;
use super::statistics::load;
use super::sum_to;
use crate::conv::Axis;
use rukh_tensor::rows::Rows;
use rukh_tensor::scratch::Scratch;
use rukh_tensor::simd::{MAXIMA_LANES as LANES, Maxima};
use rukh_tensor::tiles::{Tiles, even_part, packed_strides};
use rukh_tensor::{Blend, Element, OwnMemory, Simd, Team, Tensor};
use std::array::from_fn;
use std::ops::Range;

const HEIGHT: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PoolingMode {
    Max,
    /// Over the inputs that exist.
    Average,
    /// Over the whole window, with its padding.
    AverageInclusive,
}

#[derive(Clone, Copy, Debug)]
pub struct Pooling {
    pub mode: PoolingMode,
    pub window: [usize; 3],
    pub axes: [Axis; 3],
    /// Whether the index of a maximum counts within its image, and not within its window.
    pub indexes_image: bool,
}

/// What an output reads along one axis.
#[derive(Clone)]
struct Reach {
    /// Within the band.
    inputs: Range<usize>,
    /// The index of the first of those, in the image or in the window.
    index: usize,
    /// This axis's factor of an average's divisor.
    size: f32,
}

/// The windows of a band's outputs.
struct Windows {
    reaches: [Vec<Reach>; 3],
    input_strides: [usize; 3],
    index_strides: [usize; 3],
}

/// A part of a tensor, with a few vectors of planes at each pixel.
struct Planes<T> {
    values: Scratch<T>,
    strides: [usize; 5],
}

type Lanes<T> = [T; LANES];

impl<T: Element> Planes<T> {
    fn zeroed(part: &Tensor<'_>) -> Self {
        let mut planes = Self::new(part);
        planes.values.fill(T::default());
        planes
    }

    fn new(part: &Tensor<'_>) -> Self {
        let lens = part.lens();
        let pitch = (lens[0] * lens[1]).next_multiple_of(LANES);
        let pixel = packed_strides(&lens[2..], pitch);
        let mut values = Scratch::new(lens[2] * pixel[0]);
        // Nothing reads what the spare lanes give, but subnormal leftovers in them would be slow.
        if pitch > lens[0] * lens[1] {
            values.fill(T::default());
        }
        Self { values, strides: [lens[1], 1, pixel[0], pixel[1], pixel[2]] }
    }

    fn of(simd: Simd, part: &Tensor<'_>) -> Self {
        let mut planes = Self::new(part);
        simd.copy(part, &Tensor::new(&mut planes.values, part.lens(), &planes.strides));
        planes
    }

    fn vectors(&mut self) -> &mut [Lanes<T>] {
        self.values.as_chunks_mut().0
    }
}

impl Windows {
    /// Visits each vector of outputs in order, with the vector of planes that it belongs to.
    #[inline(always)]
    fn for_each(&self, mut visit: impl FnMut(usize, usize, [&Reach; 3])) {
        let mut output = 0;
        for d in &self.reaches[0] {
            for h in &self.reaches[1] {
                for w in &self.reaches[2] {
                    for planes in 0..self.input_strides[2] {
                        visit(output, planes, [d, h, w]);
                        output += 1;
                    }
                }
            }
        }
    }

    /// Visits each input of a window, as the place of its vector and the index that is kept for it.
    #[inline(always)]
    fn for_each_input(&self, planes: usize, [d, h, w]: [&Reach; 3], mut visit: impl FnMut(usize, u32)) {
        for (depth, depth_index) in d.inputs.clone().zip(d.index..) {
            for (row, row_index) in h.inputs.clone().zip(h.index..) {
                let first = planes + depth * self.input_strides[0] + row * self.input_strides[1];
                let index = depth_index * self.index_strides[0] + row_index * self.index_strides[1] + w.index;
                for (column, index) in w.inputs.clone().zip(index..) {
                    visit(first + column * self.input_strides[2], index as u32);
                }
            }
        }
    }

    /// The inverse of an average's divisor.
    #[inline(always)]
    fn share([d, h, w]: [&Reach; 3]) -> f32 {
        (d.size * h.size * w.size).max(1.0).recip()
    }

    fn maxima(&self, simd: Simd, inputs: &[f32], results: &mut [f32], indices: &mut [u32]) {
        let width = self.input_strides[2] * LANES;
        let mut outputs = results.chunks_mut(width).zip(indices.chunks_mut(width));
        let mut rows = Vec::new();
        self.for_each(|_, planes, window| {
            let Some((results, indices)) = (planes == 0).then(|| outputs.next()).flatten() else { return };
            rows.clear();
            self.for_each_input(0, window, |input, index| rows.push((input * LANES, index)));
            if rows.is_empty() {
                results.fill(0.0);
                return indices.fill(0);
            }
            Maxima { inputs, rows: &rows, results, indices }.run(simd);
        });
    }

    #[inline(always)]
    fn averages(&self, inputs: &[Lanes<f32>], results: &mut [Lanes<f32>]) {
        self.for_each(
            #[inline(always)]
            |output, planes, window| {
                let mut sums = [0.0; LANES];
                self.for_each_input(planes, window, |input, _| {
                    let values = inputs[input];
                    sums = from_fn(|lane| sums[lane] + f64::from(values[lane]));
                });
                let share = Self::share(window);
                results[output] = from_fn(|lane| sums[lane] as f32 * share);
            },
        );
    }

    #[inline(always)]
    fn spread_evenly(&self, gradients: &[Lanes<f32>], results: &mut [Lanes<f32>]) {
        self.for_each(
            #[inline(always)]
            |output, planes, window| {
                let share = Self::share(window);
                let terms: Lanes<f32> = from_fn(|lane| gradients[output][lane] * share);
                self.for_each_input(planes, window, |input, _| {
                    let sums = results[input];
                    results[input] = from_fn(|lane| sums[lane] + terms[lane]);
                });
            },
        );
    }
}

impl Pooling {
    /// The inputs of an output along an axis that has `len` of them.
    fn inputs(&self, axis: usize, output: usize, len: usize) -> Range<usize> {
        let at = |tap: usize| self.axes[axis].input(output, tap).clamp(0, len as isize) as usize;
        at(0)..at(self.window[axis])
    }

    /// For a band of the rows of `x`, whose planes are `pitch` wide, and one of those of `y`.
    fn windows(&self, [x, y]: [&[usize]; 2], [input_rows, output_rows]: [&Range<usize>; 2], pitch: usize) -> Windows {
        let bands = [0..x[2], input_rows.clone(), 0..x[4]];
        let outputs = [0..y[2], output_rows.clone(), 0..y[4]];
        let reach = |axis: usize, output: usize| {
            let all = self.inputs(axis, output, x[2 + axis]);
            let [start, end] = [all.start, all.end].map(|input| input.clamp(bands[axis].start, bands[axis].end));
            let origin = if self.indexes_image { 0 } else { self.axes[axis].input(output, 0) };
            Reach {
                inputs: start - bands[axis].start..end - bands[axis].start,
                index: (start as isize - origin).max(0) as usize,
                size: if self.mode == PoolingMode::Average { all.len() } else { self.window[axis] } as f32,
            }
        };
        let input_strides = packed_strides(&bands.each_ref().map(Range::len), pitch / LANES);
        let index_strides = packed_strides(if self.indexes_image { &x[2..] } else { &self.window }, 1);
        Windows {
            reaches: from_fn(|axis| outputs[axis].clone().map(|output| reach(axis, output)).collect()),
            input_strides: from_fn(|axis| input_strides[axis]),
            index_strides: from_fn(|axis| index_strides[axis]),
        }
    }

    /// Tiles of `[n, c, h]` of the tensor that is written, which has `rows` rows.
    fn tiles(x: &Tensor<'_>, rows: usize) -> Tiles {
        const VALUES: usize = 32 << 10;
        const FEWEST_ROWS: usize = 2;
        let lens = x.lens();
        let plane: usize = lens[2..].iter().product();
        // With all of its channels, a band of an image that has them last needs no copy.
        let planes = if x.is_innermost(1) { lens[1].max(LANES) } else { (VALUES / plane).clamp(2 * LANES, 8 * LANES) };
        let channels = even_part(lens[1], planes.next_multiple_of(LANES), LANES).min(lens[1]);
        let images = even_part(lens[0], planes / channels, 1);
        let bands = (plane * images * channels).div_ceil(VALUES);
        Tiles::of_size(&[lens[0], lens[1], rows], &[images, channels, rows.div_ceil(bands).max(FEWEST_ROWS)])
    }

    /// Whether it is the mean of each whole plane.
    fn is_global(&self, x: &Tensor<'_>, y: &Tensor<'_>) -> bool {
        let is_whole = x.lens()[2..] == self.window && self.axes.iter().all(|axis| axis.pad == 0);
        self.mode != PoolingMode::Max && is_whole && y.lens()[2..] == [1; 3]
    }

    /// `indices` has the lengths of `y`. The first of equal maxima counts, a NaN beats all, and a window of nothing but
    /// padding gives 0.
    pub fn forward(&self, team: &Team, x: Tensor<'_>, y: Tensor<'_>, indices: Option<Tensor<'_>>, blend: Blend) {
        if self.is_global(&x, &y) {
            return sum_to(team, x, y, Blend { alpha: blend.alpha / (x.count() / y.count()) as f64, ..blend });
        }
        let simd = team.simd;
        let tiles = Self::tiles(&x, y.lens()[HEIGHT]);
        team.for_each(tiles.count(), |tile| {
            let tile = tiles.get(tile);
            let rows = &tile[2];
            let [first, last] = [rows.start, rows.end - 1].map(|row| self.inputs(1, row, x.lens()[HEIGHT]));
            let band = first.start..last.end;
            let to = y.tile(0, &tile[..2]).narrowed(HEIGHT, rows.clone());
            let from = x.tile(0, &tile[..2]).narrowed(HEIGHT, band.clone());
            let packed;
            let padded;
            let inputs = if (tile[0].len() * tile[1].len()).is_multiple_of(LANES) {
                packed = Rows::read(simd, &from.permuted(&[2, 3, 4, 0, 1]), 0);
                packed.get(0)
            } else {
                padded = Planes::of(simd, &from);
                &padded.values[..]
            };
            let mut results = Planes::new(&to);
            let windows = self.windows([x.lens(), y.lens()], [&band, rows], results.strides[4]);
            if self.mode == PoolingMode::Max {
                let mut chosen = Planes::<u32>::new(&to);
                windows.maxima(simd, inputs, &mut results.values, &mut chosen.values);
                if let Some(indices) = indices {
                    let to = indices.tile(0, &tile[..2]).narrowed(HEIGHT, rows.clone());
                    simd.copy(&Tensor::new(&mut chosen.values, to.lens(), &chosen.strides), &to);
                }
            } else {
                simd.vectorized(
                    #[inline(always)]
                    |_| windows.averages(inputs.as_chunks().0, results.vectors()),
                );
            }
            blend.store(simd, &mut results.values, &results.strides, &to);
        });
    }

    /// A maximum needs its `indices`.
    pub fn backward(&self, team: &Team, dy: Tensor<'_>, indices: Option<Tensor<'_>>, dx: Tensor<'_>, blend: Blend) {
        if self.is_global(&dx, &dy) {
            let share = dy.count() as f32 / dx.count() as f32;
            return Walk::new(&dx, dy.lens()).map(team, [], [&load(team, &dy)], dx, blend, |[], [dy]| dy * share);
        }
        if let Some(indices) = indices.filter(|_| self.mode == PoolingMode::Max) {
            return maxima::backward(self, team, [dy, indices, dx], blend);
        }
        let simd = team.simd;
        let tiles = Self::tiles(&dx, dx.lens()[HEIGHT]);
        team.for_each(tiles.count(), |tile| {
            let tile = tiles.get(tile);
            let band = &tile[2];
            let rows = self.readers(band, &dx, &dy);
            let to = dx.tile(0, &tile[..2]).narrowed(HEIGHT, band.clone());
            let mut gradients = Planes::of(simd, &dy.tile(0, &tile[..2]).narrowed(HEIGHT, rows.clone()));
            let mut results = Planes::zeroed(&to);
            let windows = self.windows([dx.lens(), dy.lens()], [band, &rows], results.strides[4]);
            simd.vectorized(
                #[inline(always)]
                |_| windows.spread_evenly(gradients.vectors(), results.vectors()),
            );
            blend.store(simd, &mut results.values, &results.strides, &to);
        });
    }

    /// The rows of `y` that read a band of those of `x`.
    fn readers(&self, band: &Range<usize>, x: &Tensor<'_>, y: &Tensor<'_>) -> Range<usize> {
        let inputs = (0..y.lens()[HEIGHT]).map(|row| self.inputs(1, row, x.lens()[HEIGHT]));
        let first = inputs.clone().take_while(|inputs| inputs.end <= band.start).count();
        first..inputs.take_while(|inputs| inputs.start < band.end).count().max(first)
    }
}
