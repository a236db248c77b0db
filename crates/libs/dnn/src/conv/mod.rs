//! Convolution in three directions, by four algorithms.

mod columns;
mod cost;
mod depthwise;
mod direct;
mod implicit;
mod integer;
mod phases;
mod pointwise;
mod scatter;
mod shares;
mod unpadded;
mod window;
mod winograd;

use rukh_tensor::scratch::Scratch;
use rukh_tensor::tiles::{Tiles, packed_strides};
use rukh_tensor::{Blend, Team, Tensor};
use std::ops::Range;

/// Output `o` takes tap `t` from input `o × stride + t × dilation − pad`. Inputs that do not exist add nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    pub stride: usize,
    pub dilation: usize,
    pub pad: isize,
}

impl Axis {
    pub const PLAIN: Self = Self { stride: 1, dilation: 1, pad: 0 };

    pub(crate) fn input(self, output: usize, tap: usize) -> isize {
        (output * self.stride + tap * self.dilation) as isize - self.pad
    }

    /// Taps that are `.0` apart read the same inputs, for outputs that are `.1` apart.
    fn period(self) -> (usize, usize) {
        let mut divisor = self.stride;
        let mut rest = self.dilation;
        while rest != 0 {
            (divisor, rest) = (rest, divisor % rest);
        }
        (self.stride / divisor, self.dilation / divisor)
    }
}

/// The `j` below `count` for which `first + j × step` is within `range`.
fn inside(first: isize, step: usize, count: usize, range: Range<usize>) -> Range<usize> {
    let reaching = |bound: usize| ((bound as isize - first).max(0) as usize).div_ceil(step).min(count);
    reaching(range.start)..reaching(range.end)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Direction {
    /// Writes `y`.
    Forward,
    /// Writes the gradient `x` of a gradient `y`.
    Data,
    /// Writes the gradient `w` of a gradient `y`.
    Weights,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Algorithm {
    /// Plain matrix products: one for a 1×1 filter, and for the data's gradient one for each tap.
    Gemm,
    /// Vectors along the pixels, for layers with few channels.
    Direct,
    /// Fewer products, for filters of more than one tap.
    Winograd,
    /// Vectors along the output channels.
    ImplicitGemm,
}

impl Algorithm {
    pub const ALL: [Self; 4] = [Self::Gemm, Self::Direct, Self::Winograd, Self::ImplicitGemm];
}

/// A convolution without its data. One in two dimensions has the depth 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Shape {
    /// `[n, c, d, h, w]`
    pub x: [usize; 5],
    /// `[k, c of one group, d, h, w]`
    pub w: [usize; 5],
    /// `[n, k, d, h, w]`
    pub y: [usize; 5],
    pub axes: [Axis; 3],
}

impl Shape {
    fn groups(&self) -> usize {
        self.x[1] / self.w[1]
    }

    /// The input channels of one group, and its output channels.
    fn channels(&self) -> (usize, usize) {
        (self.w[1], self.w[0] / self.groups())
    }

    fn filter(&self) -> [usize; 3] {
        [self.w[2], self.w[3], self.w[4]]
    }

    fn taps(&self) -> usize {
        self.filter().iter().product()
    }

    /// `[n, d, h, w]` of the output.
    fn pixels(&self) -> [usize; 4] {
        [self.y[0], self.y[2], self.y[3], self.y[4]]
    }
}

/// The lengths are those of [`Shape`]. None is 0.
#[derive(Clone, Copy)]
pub struct Convolution<'a> {
    pub x: Tensor<'a>,
    pub w: Tensor<'a>,
    pub y: Tensor<'a>,
    pub axes: [Axis; 3],
}

impl Convolution<'_> {
    pub fn shape(&self) -> Shape {
        let [x, w, y] = [self.x, self.w, self.y].map(|tensor| tensor.lens().try_into().expect("it has five axes"));
        Shape { x, w, y, axes: self.axes }
    }

    /// The algorithm must be one that has a [cost](Shape::cost).
    pub fn run(&self, team: &Team, direction: Direction, algorithm: Algorithm, blend: Blend) {
        let shape = self.shape();
        assert!(shape.cost(team.simd, direction, algorithm).is_some(), "{algorithm:?} cannot do {shape:?}");
        match (direction, algorithm) {
            (Direction::Forward, Algorithm::ImplicitGemm) if shape.is_depthwise() => {
                depthwise::forward(team, self, blend)
            }
            (Direction::Data, Algorithm::ImplicitGemm) if shape.is_depthwise() => depthwise::data(team, self, blend),
            (Direction::Weights, Algorithm::ImplicitGemm) if shape.is_depthwise() => {
                depthwise::weights(team, self, blend)
            }
            (Direction::Forward, Algorithm::Gemm) => pointwise::forward(team, self, blend),
            (Direction::Forward, Algorithm::Direct) => direct::forward(team, self, blend),
            (Direction::Forward, Algorithm::Winograd) => winograd::forward(team, self, blend),
            (Direction::Forward, Algorithm::ImplicitGemm) => implicit::forward(team, self, blend),
            (Direction::Data, Algorithm::Gemm) if !shape.is_pointwise() => match shape.suits_columns() {
                true => columns::data(team, self, blend),
                false => scatter::data(team, self, blend),
            },
            (Direction::Data, _) => phases::data(team, self, algorithm, blend),
            (Direction::Weights, Algorithm::Direct) => direct::weights(team, self, blend),
            (Direction::Weights, Algorithm::Winograd) => winograd::weights(team, self, blend),
            (Direction::Weights, Algorithm::ImplicitGemm) => implicit::weights(team, self, blend),
            (Direction::Weights, Algorithm::Gemm) => pointwise::weights(team, self, blend),
        }
    }
}

fn store_zeros(team: &Team, to: Tensor<'_>, blend: Blend) {
    let to = to.permuted(&to.memory_order());
    let tiles = Tiles::new(to.lens(), 32 << 10);
    team.for_each(tiles.count(), |tile| {
        let to = to.tile(0, &tiles.get(tile));
        let strides = packed_strides(to.lens(), 1);
        blend.store::<f32>(team.simd, &mut Scratch::zeroed(to.count()), &strides, &to);
    });
}
