//! A 1×1 convolution is a batch of matrix products, which can have their vectors along the pixels.

use super::{Axis, Convolution, Shape, implicit};
use crate::blas::{Gemm, Matrices};
use crate::{Blend, Team, Tensor};

impl Shape {
    pub(super) fn is_pointwise(&self) -> bool {
        self.taps() == 1
            && self.x[2..] == self.y[2..]
            && self.axes.iter().all(|&Axis { stride, pad, .. }| (stride, pad) == (1, 0))
    }
}

pub(super) fn forward<'a>(team: &Team, convolution: &Convolution<'a>, blend: Blend) {
    let groups = convolution.shape().groups();
    let flat = |tensor: Tensor<'a>| tensor.merged(2)?.merged(2);
    let (Some(x), Some(w), Some(y)) = (flat(convolution.x), flat(convolution.w), flat(convolution.y)) else {
        return implicit::forward(team, convolution, blend);
    };
    // `[channels, n, pixels]`, with the images as one if they follow each other.
    let x = x.swapped(0, 1);
    let y = y.swapped(0, 1);
    let (x, y) = x.merged(1).zip(y.merged(1)).map_or((x, y), |(x, y)| (x.repeated(1, 1), y.repeated(1, 1)));
    let [x, w, y] = [x, w.at(2, 0), y].map(|tensor| tensor.split(0, groups));
    let matrices = |index: usize| {
        let group = index % groups;
        let image = index / groups;
        Matrices { a: w.at(0, group), b: x.at(0, group).at(1, image), c: y.at(0, group).at(1, image) }
    };
    Gemm::real(blend.alpha, blend.beta).run::<f32>(team, groups * x.lens()[2], &matrices);
}
