//! Convolution that makes only the products of the definition, for data with infinities or NaNs.
//!
//! The quick algorithms make other products too: with the zeros of the padding, with the zeros between the rows of a
//! strip, and in Winograd's transforms between all values of a square. With finite data those add nothing, but
//! `0 × ∞` and `∞ − ∞` are NaNs, which reach results whose windows never held one. Such a fault always shows as a
//! result that is not finite. So a task tests its results before it stores them, and if need be has its part done here.
//! In the direct and the implicit forward pass only a weight can spread, so those test the weights, which costs less.
//!
//! The part is cut into boxes of outputs and taps, in each of which every tap of every output meets an input. A box is
//! a convolution without padding. For that the implicit algorithm is exact, and so is the direct one going forward.

use super::{Algorithm, Convolution, Direction, Shape, inside, store_zeros};
use rukh_tensor::tiles::{Tile, points};
use rukh_tensor::{Blend, Team};
use std::ops::Range;

impl Shape {
    /// Whether a tap of some output lies outside the input.
    pub(super) fn is_padded(&self) -> bool {
        self.axes.iter().enumerate().any(|(along, axis)| {
            let last = axis.input(self.y[2 + along] - 1, self.w[2 + along] - 1);
            axis.input(0, 0) < 0 || last >= self.x[2 + along] as isize
        })
    }
}

impl Convolution<'_> {
    /// With only some outputs and taps along a spatial axis.
    pub(super) fn narrowed(mut self, along: usize, outputs: Range<usize>, taps: Range<usize>) -> Self {
        self.axes[along].pad = -self.axes[along].input(outputs.start, taps.start);
        self.y = self.y.narrowed(2 + along, outputs);
        self.w = self.w.narrowed(2 + along, taps);
        self
    }

    /// With only a tile of `[n, d, h, w]` outputs.
    pub(super) fn for_pixels(mut self, pixels: &Tile) -> Self {
        self.x = self.x.narrowed(0, pixels[0].clone());
        self.y = self.y.narrowed(0, pixels[0].clone());
        let filter = self.shape().filter();
        (0..3).fold(self, |part, along| part.narrowed(along, pixels[1 + along].clone(), 0..filter[along]))
    }

    /// With only some output channels, counted over all groups, and some of each group's input channels. If the outputs
    /// are of several groups, those must be whole.
    pub(super) fn for_channels(mut self, outputs: Range<usize>, inputs: Range<usize>) -> Self {
        let (group_inputs, group_outputs) = self.shape().channels();
        let [first, last] = [outputs.start, outputs.end - 1].map(|output| output / group_outputs * group_inputs);
        self.x = self.x.narrowed(1, first + inputs.start..last + inputs.end);
        self.w = self.w.narrowed(0, outputs.clone()).narrowed(1, inputs);
        self.y = self.y.narrowed(1, outputs);
        self
    }
}

/// Neighbouring outputs or taps along an axis, each of which meets an input with the same ones of the other kind.
struct Run {
    own: Range<usize>,
    partners: Range<usize>,
}

fn runs(count: usize, partners_of: impl Fn(usize) -> Range<usize>) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for at in 0..count {
        let partners = partners_of(at);
        match runs.last_mut() {
            Some(last) if last.partners == partners => last.own.end += 1,
            _ => runs.push(Run { own: at..at + 1, partners }),
        }
    }
    runs
}

/// Visits each choice of one run along each axis.
fn for_each_box(runs: [Vec<Run>; 3], mut visit: impl FnMut([&Run; 3])) {
    for chosen in points(&runs.each_ref().map(|runs| 0..runs.len())) {
        visit(std::array::from_fn(|along| &runs[along][chosen[along]]));
    }
}

/// For a task of `team`. The algorithm is the direct or the implicit one.
pub(super) fn forward(team: &Team, part: Convolution<'_>, algorithm: Algorithm, blend: Blend) {
    let team = &team.alone();
    let shape = part.shape();
    let runs_of_outputs = [0, 1, 2].map(|along| {
        let axis = shape.axes[along];
        let taps = |output| inside(axis.input(output, 0), axis.dilation, shape.w[2 + along], 0..shape.x[2 + along]);
        runs(shape.y[2 + along], taps)
    });
    for_each_box(runs_of_outputs, |runs| {
        let part = (0..3)
            .fold(part, |part, along| part.narrowed(along, runs[along].own.clone(), runs[along].partners.clone()));
        match part.w.count() {
            0 => store_zeros(team, part.y, blend),
            _ => part.run(team, Direction::Forward, algorithm, blend),
        }
    });
}

/// For a task of `team`.
pub(super) fn weights(team: &Team, part: Convolution<'_>, blend: Blend) {
    let team = &team.alone();
    let shape = part.shape();
    let runs_of_taps = [0, 1, 2].map(|along| {
        let axis = shape.axes[along];
        let outputs = |tap| inside(axis.input(0, tap), axis.stride, shape.y[2 + along], 0..shape.x[2 + along]);
        runs(shape.w[2 + along], outputs)
    });
    for_each_box(runs_of_taps, |runs| {
        let part = (0..3)
            .fold(part, |part, along| part.narrowed(along, runs[along].partners.clone(), runs[along].own.clone()));
        match part.y.count() {
            0 => store_zeros(team, part.w, blend),
            _ => part.run(team, Direction::Weights, Algorithm::ImplicitGemm, blend),
        }
    });
}
