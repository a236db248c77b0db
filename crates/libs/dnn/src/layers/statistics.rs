//! What the normalising layers share. Each list has a value for each parameter.

use super::parameters::Walk;
use rukh_tensor::scratch::Scratch;
use rukh_tensor::tiles::packed_strides;
use rukh_tensor::{Blend, Team, Tensor};

pub(super) fn load(team: &Team, from: &Tensor<'_>) -> Scratch<f32> {
    Scratch::of(team.simd, from)
}

pub(super) fn store(team: &Team, values: &[f32], to: &Tensor<'_>, blend: Blend) {
    blend.store(team.simd, &mut values.to_vec(), &packed_strides(to.lens(), 1), to);
}

pub(super) fn list(count: usize, value: impl Fn(usize) -> f64) -> Vec<f32> {
    (0..count).map(|at| value(at) as f32).collect()
}

pub(super) fn inverse_deviation(variance: &[f32], epsilon: f64) -> Vec<f32> {
    list(variance.len(), |at| (f64::from(variance[at]) + epsilon).sqrt().recip())
}

pub(super) struct Statistics {
    pub mean: Vec<f32>,
    pub variance: Vec<f32>,
}

impl Statistics {
    pub fn of(team: &Team, walk: &Walk, x: Tensor<'_>, parameters: usize) -> Self {
        /// The variance is a difference, which loses bits once the mean is so many deviations from the centre.
        const FAR: f32 = 2.0;
        let first = Self::around(team, walk, x, &vec![0.0; parameters]);
        let is_far = first.mean.iter().zip(&first.variance).any(|(mean, variance)| mean * mean > FAR * FAR * variance);
        let has_overflowed = first.variance.iter().any(|variance| !variance.is_finite());
        if is_far || has_overflowed { Self::around(team, walk, x, &first.mean) } else { first }
    }

    fn around(team: &Team, walk: &Walk, x: Tensor<'_>, centres: &[f32]) -> Self {
        let [sums, squares] =
            walk.sums(team, [x], [centres], |[x], [centre]| [x - centre, (x - centre) * (x - centre)]);
        let count = (x.count() / centres.len()) as f64;
        let variance = |at: usize| squares[at] / count - (sums[at] / count).powi(2);
        Self {
            mean: list(centres.len(), |at| f64::from(centres[at]) + sums[at] / count),
            variance: list(centres.len(), |at| if variance(at) < 0.0 { 0.0 } else { variance(at) }),
        }
    }
}
