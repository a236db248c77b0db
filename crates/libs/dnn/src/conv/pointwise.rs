//! A 1×1 convolution is a batch of matrix products, which can have their vectors along the pixels.

use super::shares::Sum;
use super::{Axis, Convolution, Shape, implicit};
use rukh_math::blas::{Gemm, Matrices};
use rukh_tensor::scratch::Scratch;
use rukh_tensor::tiles::{Tiles, even_part, packed_strides};
use rukh_tensor::{Blend, OwnMemory, Team, Tensor};

impl Shape {
    pub(super) fn is_pointwise(&self) -> bool {
        self.taps() == 1
            && self.x[2..] == self.y[2..]
            && self.axes.iter().all(|&Axis { stride, pad, .. }| (stride, pad) == (1, 0))
    }
}

/// `x` and `y` as `[groups, channels, n, pixels]`, with the images as one if they follow each other, and `w` as
/// `[groups, outputs, inputs]`.
fn matrices<'a>(convolution: &Convolution<'a>) -> Option<[Tensor<'a>; 3]> {
    let flat = |tensor: Tensor<'a>| tensor.merged(2)?.merged(2);
    let x = flat(convolution.x)?.swapped(0, 1);
    let y = flat(convolution.y)?.swapped(0, 1);
    let (x, y) = x.merged(1).zip(y.merged(1)).map_or((x, y), |(x, y)| (x.repeated(1, 1), y.repeated(1, 1)));
    Some([x, flat(convolution.w)?.at(2, 0), y].map(|tensor| tensor.split(0, convolution.shape().groups())))
}

pub(super) fn forward(team: &Team, convolution: &Convolution<'_>, blend: Blend) {
    let groups = convolution.shape().groups();
    let Some([x, w, y]) = matrices(convolution) else { return implicit::forward(team, convolution, blend) };
    // The data's gradient has the weights turned. They are copied once here, and not for each image.
    let mut copy = None;
    let is_turned = x.lens()[2] > 1 && !w.is_dense_along(2);
    let w = if is_turned { Tensor::packed(copy.insert(Scratch::<f32>::of(team.simd, &w)), w.lens()) } else { w };
    let matrices = |index: usize| {
        let group = index % groups;
        let image = index / groups;
        Matrices { a: w.at(0, group), b: x.at(0, group).at(1, image), c: y.at(0, group).at(1, image) }
    };
    Gemm::real(blend.alpha, blend.beta).run::<f32>(team, groups * x.lens()[2], &matrices);
}

pub(super) fn weights(team: &Team, convolution: &Convolution<'_>, blend: Blend) {
    const CHANNELS: usize = 256;
    const PIXELS: usize = 2048;
    let Some([x, w, y]) = matrices(convolution) else { return implicit::weights(team, convolution, blend) };
    let size = [1, even_part(w.lens()[1], CHANNELS, 48), even_part(w.lens()[2], CHANNELS, 48)];
    let blocks = Tiles::of_size(w.lens(), &size);
    let tiles = Tiles::of_size(&x.lens()[2..], &[1, even_part(x.lens()[3], PIXELS, 16)]);
    let add = |block, tile, sums: &mut [f32]| {
        let block = blocks.get(block);
        let tile = tiles.get(tile);
        let [a, b] = [(y, 1), (x, 2)].map(|(tensor, axis)| {
            tensor.at(0, block[0].start).at(1, tile[0].start).tile(0, &[block[axis].clone(), tile[1].clone()])
        });
        let matrices = Matrices { a, b: b.swapped(0, 1), c: Tensor::packed(sums, &[block[1].len(), block[2].len()]) };
        Gemm::real(1.0, 1.0).run::<f32>(&team.alone(), 1, &|_| matrices);
    };
    let finish = |block, sums: &mut [f32]| {
        let to = w.tile(0, &blocks.get(block));
        blend.store(team.simd, sums, &packed_strides(to.lens(), 1), &to);
    };
    Sum { blocks: blocks.count(), size: blocks.volume(), tiles: tiles.count() }.run(team, add, finish);
}
