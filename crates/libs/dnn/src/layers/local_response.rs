//! Local response normalisation over `[n, c, h, w]`: `y = x × (k + alpha × mean of the neighbours' squares)^−beta`.

use super::traverse::by_rows;
use rukh_tensor::{Blend, Team, Tensor};

#[derive(Clone, Copy, Debug)]
pub struct LocalResponse {
    /// Whether the neighbours are in other channels, and not a square in the same one.
    pub crosses_channels: bool,
    pub size: usize,
    pub alpha: f64,
    pub beta: f64,
    pub k: f64,
}

impl LocalResponse {
    /// The axes of a row, and its height and width.
    fn row(&self, x: &Tensor<'_>) -> (&'static [usize], [usize; 2]) {
        if self.crosses_channels { (&[1], [1, x.lens()[1]]) } else { (&[2, 3], [x.lens()[2], x.lens()[3]]) }
    }

    /// `alpha` times the mean over each value's neighbours, or over those whose neighbour it is.
    fn means(&self, values: &[f64], [height, width]: [usize; 2], is_reversed: bool) -> Vec<f64> {
        let before = if is_reversed { self.size / 2 } else { (self.size - 1) / 2 };
        let near = |at: usize, len: usize| at.saturating_sub(before)..len.min(at + self.size - before);
        let factor = self.alpha / (self.size as f64).powi(if self.crosses_channels { 1 } else { 2 });
        let sum = |at: usize| {
            near(at / width, height).flat_map(|h| &values[h * width..][near(at % width, width)]).sum::<f64>()
        };
        (0..values.len()).map(|at| factor * sum(at)).collect()
    }

    fn bases(&self, x: &[f64], lens: [usize; 2]) -> Vec<f64> {
        let squares: Vec<f64> = x.iter().map(|x| x * x).collect();
        self.means(&squares, lens, false).into_iter().map(|mean| self.k + mean).collect()
    }

    pub fn forward(&self, team: &Team, x: Tensor<'_>, y: Tensor<'_>, blend: Blend) {
        let (axes, lens) = self.row(&x);
        by_rows::<f64, 1>(team, [x], y, axes, blend, &|[x], y| {
            for (x, y) in x.chunks(lens[0] * lens[1]).zip(y.chunks_mut(lens[0] * lens[1])) {
                self.bases(x, lens)
                    .into_iter()
                    .enumerate()
                    .for_each(|(at, base)| y[at] = x[at] * base.powf(-self.beta));
            }
        });
    }

    pub fn backward(&self, team: &Team, x: Tensor<'_>, dy: Tensor<'_>, dx: Tensor<'_>, blend: Blend) {
        let (axes, lens) = self.row(&x);
        let len = lens[0] * lens[1];
        by_rows::<f64, 2>(team, [x, dy], dx, axes, blend, &|[x, dy], dx| {
            for ((x, dy), dx) in x.chunks(len).zip(dy.chunks(len)).zip(dx.chunks_mut(len)) {
                let bases = self.bases(x, lens);
                (0..len).for_each(|at| dx[at] = dy[at] * bases[at].powf(-self.beta));
                let pulls: Vec<f64> = (0..len).map(|at| dx[at] * x[at] / bases[at]).collect();
                let means = self.means(&pulls, lens, true);
                (0..len).for_each(|at| dx[at] -= 2.0 * self.beta * x[at] * means[at]);
            }
        });
    }
}
