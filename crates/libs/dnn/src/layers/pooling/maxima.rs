//! The gradient of max pooling. It adds each value where its maximum was, which is too little work to repay a change of
//! layout. A wrong index can only lead to another pixel, or to none.

use super::{HEIGHT, Pooling};
use rukh_tensor::rows::Rows;
use rukh_tensor::scratch::Scratch;
use rukh_tensor::tiles::{Tiles, even_part, offsets};
use rukh_tensor::{Blend, Team, Tensor};

/// The most values of a band of rows, and of a tile of whole planes.
const BAND: usize = 64 << 10;
const PLANES: usize = 32 << 10;
/// A pixel that stays beyond every band, whatever is added to it.
const NOWHERE: usize = usize::MAX / 4;

/// For each output of a plane, the pixel from which its index counts. One in the padding has wrapped round.
fn origins(pooling: &Pooling, x: &[usize], y: &[usize]) -> Vec<usize> {
    let origins = (0..3).fold(vec![Some(0)], |outer, axis| {
        let start = |output| if pooling.indexes_image { 0 } else { pooling.axes[axis].input(output, 0) };
        let reads = |&output: &usize| !pooling.inputs(axis, output, x[2 + axis]).is_empty();
        let own: Vec<_> = (0..y[2 + axis]).map(|output| Some(output).filter(reads).map(start)).collect();
        let mut all = Vec::with_capacity(outer.len() * own.len());
        for outer in outer {
            all.extend(own.iter().map(|&own| Some(outer? * x[2 + axis] as isize + own?)));
        }
        all
    });
    origins.into_iter().map(|origin| origin.map_or(NOWHERE, |origin| origin as usize)).collect()
}

pub(super) fn backward(pooling: &Pooling, team: &Team, [dy, indices, dx]: [Tensor<'_>; 3], blend: Blend) {
    let &[images, channels, depth, height, width] = dx.lens() else { panic!("it has five axes") };
    let is_channels_last = dx.is_innermost(1);
    let order = if is_channels_last { [0, 2, 3, 4, 1] } else { [0, 1, 2, 3, 4] };
    // A band's pixels must follow each other in the image.
    let is_flat = depth == 1 && dy.lens()[2] == 1;
    let together = if is_channels_last && is_flat { channels } else { 1 };
    let rows = if is_flat { height.div_ceil((height * width * together).div_ceil(BAND)) } else { height };
    let planes = even_part(channels, together.max(PLANES / (depth * rows * width)), 1);
    let tiles = Tiles::of_size(&[images, channels, height], &[1, planes, rows]);
    let origins = origins(pooling, dx.lens(), dy.lens());
    let mut taps =
        if pooling.indexes_image { Vec::new() } else { offsets(0, &pooling.window, &[height * width, width, 1]) };
    taps.push(NOWHERE);

    team.for_each(tiles.count(), |tile| {
        let tile = tiles.get(tile);
        let band = &tile[2];
        let rows = if band.len() < height { pooling.readers(band, &dx, &dy) } else { 0..dy.lens()[HEIGHT] };
        let [gradients, indices] =
            [dy, indices].map(|all| all.tile(0, &tile[..2]).narrowed(HEIGHT, rows.clone()).permuted(&order));
        let part = Part {
            origins: &origins[rows.start * dy.lens()[4]..][..gradients.count() / tile[1].len()],
            gradients: &Rows::read(team.simd, &gradients, 0),
            indices: &Scratch::of(team.simd, &indices),
            first_pixel: band.start * width,
            planes: tile[1].len(),
            is_channels_last,
        };
        let to = dx.tile(0, &tile[..2]).narrowed(HEIGHT, band.clone()).permuted(&order);
        Rows::write(team.simd, &to, 0, blend, &[dy], |results| {
            let taps = &taps[..];
            match pooling.indexes_image {
                true => part.scatter(results.get(0), |index| index),
                false => part.scatter(results.get(0), move |index| taps[index.min(taps.len() - 1)]),
            }
        });
    });
}

/// The outputs that read a tile.
struct Part<'a> {
    origins: &'a [usize],
    gradients: &'a Rows<'a, f32>,
    indices: &'a [u32],
    first_pixel: usize,
    planes: usize,
    is_channels_last: bool,
}

impl Part<'_> {
    /// `offset` says how many pixels from its origin an index is.
    fn scatter(&self, results: &mut [f32], offset: impl Fn(usize) -> usize) {
        let Self { origins, first_pixel, planes, .. } = *self;
        let pixels = results.len() / planes;
        let pixel = |origin: usize, index: u32| origin.wrapping_sub(first_pixel).wrapping_add(offset(index as usize));
        results.fill(0.0);
        let line = if self.is_channels_last { planes } else { origins.len().max(1) };
        let lines = self.gradients.get(0).chunks(line).zip(self.indices.chunks(line));
        if self.is_channels_last {
            for ((gradients, indices), &origin) in lines.zip(origins) {
                // By a mask, since near the edges of a band a branch would be foreseen wrongly.
                for (plane, (gradient, &index)) in gradients.iter().zip(indices).enumerate() {
                    let pixel = pixel(origin, index);
                    let bits = std::hint::select_unpredictable(pixel < pixels, gradient.to_bits(), 0);
                    results[pixel.min(pixels - 1) * planes + plane] += f32::from_bits(bits);
                }
            }
        } else {
            for ((gradients, indices), results) in lines.zip(results.chunks_exact_mut(pixels)) {
                for ((gradient, &index), &origin) in gradients.iter().zip(indices).zip(origins) {
                    if let Some(sum) = results.get_mut(pixel(origin, index)) {
                        *sum += gradient;
                    }
                }
            }
        }
    }
}
