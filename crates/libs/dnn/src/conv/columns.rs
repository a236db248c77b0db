//! The data's gradient of a layer with too few input channels to fill a vector, such as a network's first.
//!
//! One matrix product gives what each output adds to each input of its window, with vectors along the outputs. Those
//! terms are then added where they belong, which is often called col2im.

use super::implicit::of_group;
use super::window::part;
use super::{Convolution, Shape, inside};
use rukh_math::blas::{Gemm, Matrices};
use rukh_tensor::rows::Rows;
use rukh_tensor::scratch::Scratch;
use rukh_tensor::tiles::{Tile, Tiles, lens_of, offsets, packed_strides, points};
use rukh_tensor::{Blend, OwnMemory, Team, Tensor};
use std::ops::Range;

/// The values of a task's sums, and of one product's terms.
const SUMS: usize = 64 << 10;
const TERMS: usize = 32 << 10;

impl Shape {
    pub(super) fn suits_columns(&self) -> bool {
        let (inputs, outputs) = self.channels();
        inputs < 8 && outputs >= 8 && inputs * self.taps() <= 4096
    }

    /// The outputs that read some inputs by a tap, along an axis.
    pub(super) fn readers(&self, axis: usize, tap: usize, inputs: &Range<usize>) -> Range<usize> {
        inside(self.axes[axis].input(0, tap), self.axes[axis].stride, self.y[2 + axis], inputs.clone())
    }

    /// The box of all outputs that read a tile of `[n, d, h, w]` inputs.
    pub(super) fn sources(&self, pixels: &Tile) -> Tile {
        let along = |axis: usize| {
            let inputs = &pixels[1 + axis];
            self.readers(axis, self.w[2 + axis] - 1, inputs).start..self.readers(axis, 0, inputs).end
        };
        [pixels[0].clone()].into_iter().chain((0..3).map(along)).collect()
    }
}

pub(super) fn data(team: &Team, convolution: &Convolution<'_>, blend: Blend) {
    let Convolution { x, w, y, .. } = *convolution;
    let shape = convolution.shape();
    let simd = team.simd;
    let (inputs, outputs) = shape.channels();
    let rows = inputs * shape.taps();
    let lens = [shape.x[0], shape.x[2], shape.x[3], shape.x[4]];
    let shares = team.enough_tasks().div_ceil(shape.groups());
    let tiles = Tiles::new(&lens, (SUMS / inputs).min(lens.iter().product::<usize>().div_ceil(shares)));
    let mut turned = Scratch::<f32>::of(simd, &w.split(0, shape.groups()).permuted(&[0, 2, 3, 4, 5, 1]));
    let turned = Tensor::packed(&mut turned, &[shape.groups(), rows, outputs]);

    team.for_each(shape.groups() * tiles.count(), |task| {
        let group = task / tiles.count();
        let pixels = tiles.get(task % tiles.count());
        let sources = shape.sources(&pixels);
        let to = part(x, &pixels, of_group(group, inputs, &(0..inputs))).swapped(0, 1);
        Rows::<f32>::write(simd, &to, 0, blend, &[y], |sums| {
            let sums = sums.get(0);
            sums.fill(0.0);
            for chunk in Tiles::new(&lens_of(&sources), (TERMS / rows).max(96)).iter() {
                let moved = |(all, own): (&Range<usize>, &Range<usize>)| all.start + own.start..all.start + own.end;
                let chunk: Tile = sources.iter().zip(&chunk).map(moved).collect();
                let from = part(y, &chunk, of_group(group, outputs, &(0..outputs))).swapped(0, 1);
                let lens = [outputs, from.count() / outputs];
                let mut copy = None;
                let in_place = (0..3).try_fold(from, |from, _| from.merged(1));
                let b = in_place.unwrap_or_else(|| Tensor::packed(copy.insert(Scratch::<f32>::of(simd, &from)), &lens));
                let mut terms = Scratch::<f32>::new(rows * lens[1]);
                let matrices = Matrices { a: turned.at(0, group), b, c: Tensor::packed(&mut terms, &[rows, lens[1]]) };
                Gemm::real(1.0, 0.0).run::<f32>(&team.alone(), 1, &|_| matrices);
                add_terms(&shape, &terms, &chunk, sums, &pixels);
            }
        });
    });
}

/// `terms` are `[channels, taps, outputs]`, and `sums` are `[channels, pixels]`.
fn add_terms(shape: &Shape, terms: &[f32], outputs: &Tile, sums: &mut [f32], pixels: &Tile) {
    let [output_strides, pixel_strides] = [outputs, pixels].map(|tile| packed_strides(&lens_of(tile), 1));
    let count = outputs[0].len() * output_strides[0];
    let plane = pixels[0].len() * pixel_strides[0];
    'taps: for (index, tap) in points(&shape.filter().map(|len| 0..len)).enumerate() {
        let mut lens = [outputs[0].len(); 4];
        let mut steps = [pixel_strides[0]; 4];
        let mut from = index * count;
        let mut to = (outputs[0].start - pixels[0].start) * pixel_strides[0];
        for axis in 0..3 {
            let readers = shape.readers(axis, tap[axis], &pixels[1 + axis]);
            let own = &outputs[1 + axis];
            let readers = readers.start.max(own.start)..readers.end.min(own.end);
            if readers.is_empty() {
                continue 'taps;
            }
            let input = shape.axes[axis].input(readers.start, tap[axis]) as usize;
            lens[1 + axis] = readers.len();
            steps[1 + axis] = shape.axes[axis].stride * pixel_strides[1 + axis];
            from += (readers.start - own.start) * output_strides[1 + axis];
            to += (input - pixels[1 + axis].start) * pixel_strides[1 + axis];
        }
        let lines = offsets(from, &lens[..3], &output_strides).into_iter().zip(offsets(to, &lens[..3], &steps));
        for (from, to) in lines {
            for (terms, sums) in terms.chunks(shape.taps() * count).zip(sums.chunks_mut(plane)) {
                add_line(&terms[from..][..lens[3]], &mut sums[to..], steps[3]);
            }
        }
    }
}

fn add_line(terms: &[f32], sums: &mut [f32], step: usize) {
    if step == 1 {
        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
    } else {
        terms.iter().enumerate().for_each(|(at, term)| sums[at * step] += term);
    }
}
