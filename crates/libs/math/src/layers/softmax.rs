//! Softmax, and its logarithm.

use super::traverse::by_rows;
use crate::{Blend, Team, Tensor};

#[derive(Clone, Copy)]
pub struct Softmax {
    pub is_logarithm: bool,
    /// Over each whole image, and not over the channels of each pixel.
    pub is_per_image: bool,
}

fn sum(values: impl Iterator<Item = f32>) -> f32 {
    values.map(f64::from).sum::<f64>() as f32
}

impl Softmax {
    /// The axes of a row, and its length.
    fn row(self, tensor: &Tensor<'_>) -> (Vec<usize>, usize) {
        let axes = 1..if self.is_per_image { tensor.lens().len() } else { 2 };
        (axes.clone().collect(), tensor.lens()[axes].iter().product())
    }

    pub fn forward(self, team: &Team, x: Tensor<'_>, y: Tensor<'_>, blend: Blend) {
        let (axes, len) = self.row(&x);
        by_rows::<f32, 1>(team, [x], y, &axes, blend, |[x], y| {
            for (x, y) in x.chunks(len).zip(y.chunks_mut(len)) {
                let greatest = x.iter().copied().fold(f32::NEG_INFINITY, f32::max);
                y.iter_mut().zip(x).for_each(|(y, x)| *y = (x - greatest).exp());
                let total = sum(y.iter().copied());
                let logarithm = total.ln();
                y.iter_mut()
                    .zip(x)
                    .for_each(|(y, x)| *y = if self.is_logarithm { x - greatest - logarithm } else { *y / total });
            }
        });
    }

    pub fn backward(self, team: &Team, y: Tensor<'_>, dy: Tensor<'_>, dx: Tensor<'_>, blend: Blend) {
        let (axes, len) = self.row(&y);
        by_rows::<f32, 2>(team, [y, dy], dx, &axes, blend, |[y, dy], dx| {
            for ((y, dy), dx) in y.chunks(len).zip(dy.chunks(len)).zip(dx.chunks_mut(len)) {
                let pairs = || y.iter().zip(dy);
                let total = sum(pairs().map(|(y, dy)| if self.is_logarithm { *dy } else { y * dy }));
                for (dx, (y, dy)) in dx.iter_mut().zip(pairs()) {
                    *dx = if self.is_logarithm { dy - y.exp() * total } else { y * (dy - total) };
                }
            }
        });
    }
}
