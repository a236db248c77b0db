//! Batch normalisation. Its parameters have the length 1 along the axes that statistics are taken over.

use super::traverse::{map, sums};
use crate::scratch::Scratch;
use crate::tiles::packed_strides;
use crate::{Blend, Team, Tensor};

/// A value for each parameter.
struct Values(Vec<f32>);

impl Values {
    fn load(team: &Team, from: &Tensor<'_>) -> Self {
        Self(Scratch::of(team.simd, from).to_vec())
    }

    fn new(count: usize, value: impl Fn(usize) -> f64) -> Self {
        Self((0..count).map(|at| value(at) as f32).collect())
    }

    fn at(&self, index: usize) -> f64 {
        self.0[index].into()
    }

    fn tensor(&mut self, lens: &[usize]) -> Tensor<'_> {
        Tensor::packed(&mut self.0, lens)
    }

    fn store(&self, team: &Team, to: &Tensor<'_>, blend: Blend) {
        blend.store(team.simd, &mut self.0.clone(), &packed_strides(to.lens(), 1), to);
    }
}

/// The mean and the variance. In doubles, and around the first value, one pass loses nothing that matters.
fn statistics(team: &Team, x: Tensor<'_>, lens: &[usize]) -> (Values, Values) {
    let first = x.tile(0, &lens.iter().map(|&len| 0..len).collect::<Vec<_>>());
    let totals =
        sums(team, [x, first], lens, |[x, first]| [1, 2].map(|power| (f64::from(x) - f64::from(first)).powi(power)));
    let count = (x.count() / totals.len()) as f64;
    let first = Values::load(team, &first);
    let variance = |at: usize| totals[at][1] / count - (totals[at][0] / count).powi(2);
    let mean = Values::new(totals.len(), |at| first.at(at) + totals[at][0] / count);
    (mean, Values::new(totals.len(), |at| if variance(at) < 0.0 { 0.0 } else { variance(at) }))
}

fn inverse_deviation(variance: &Values, epsilon: f64) -> Values {
    Values::new(variance.0.len(), |at| (variance.at(at) + epsilon).sqrt().recip())
}

#[derive(Clone, Copy)]
pub struct Forward<'a> {
    pub x: Tensor<'a>,
    pub y: Tensor<'a>,
    pub scale: Tensor<'a>,
    pub bias: Tensor<'a>,
    pub epsilon: f64,
    pub blend: Blend,
}

impl Forward<'_> {
    pub fn infer(&self, team: &Team, mean: Tensor<'_>, variance: Tensor<'_>) {
        self.normalise(
            team,
            Values::load(team, &mean),
            &inverse_deviation(&Values::load(team, &variance), self.epsilon),
        );
    }

    /// `running` has the mean and the unbiased variance, which move towards the batch's by `factor`. `saved` gets the
    /// batch's mean, and the inverse of its deviation.
    pub fn train(&self, team: &Team, running: Option<[Tensor<'_>; 2]>, factor: f64, saved: Option<[Tensor<'_>; 2]>) {
        let (mean, variance) = statistics(team, self.x, self.scale.lens());
        let inverse = inverse_deviation(&variance, self.epsilon);
        if let Some([running_mean, running_variance]) = running {
            let count = (self.x.count() / mean.0.len()) as f64;
            mean.store(team, &running_mean, Blend { alpha: factor, beta: 1.0 - factor });
            let unbiased = if count > 1.0 { count / (count - 1.0) } else { 1.0 };
            variance.store(team, &running_variance, Blend { alpha: factor * unbiased, beta: 1.0 - factor });
        }
        for (values, to) in [&mean, &inverse].into_iter().zip(saved.iter().flatten()) {
            values.store(team, to, Blend::REPLACE);
        }
        self.normalise(team, mean, &inverse);
    }

    fn normalise(&self, team: &Team, mut mean: Values, inverse: &Values) {
        let lens = self.scale.lens();
        let scale = Values::load(team, &self.scale);
        let mut factor = Values::new(scale.0.len(), |at| scale.at(at) * inverse.at(at));
        let inputs = [self.x, mean.tensor(lens), factor.tensor(lens), self.bias];
        map(team, inputs, self.y, self.blend, |[x, mean, factor, bias]: [f32; 4]| (x - mean) * factor + bias);
    }
}

#[derive(Clone, Copy)]
pub struct Backward<'a> {
    pub x: Tensor<'a>,
    pub dy: Tensor<'a>,
    pub dx: Tensor<'a>,
    pub scale: Tensor<'a>,
    pub scale_gradient: Tensor<'a>,
    pub bias_gradient: Tensor<'a>,
    /// As training left them. Without them they are computed again.
    pub saved: Option<[Tensor<'a>; 2]>,
    pub epsilon: f64,
    pub data_blend: Blend,
    pub parameter_blend: Blend,
}

impl Backward<'_> {
    pub fn run(&self, team: &Team) {
        let lens = self.scale.lens();
        let scale = Values::load(team, &self.scale);
        let (mut mean, inverse) = match self.saved {
            Some([mean, inverse]) => (Values::load(team, &mean), Values::load(team, &inverse)),
            None => {
                let (mean, variance) = statistics(team, self.x, lens);
                (mean, inverse_deviation(&variance, self.epsilon))
            }
        };
        let inputs = [self.x, self.dy, mean.tensor(lens)];
        let totals = sums(team, inputs, lens, |[x, dy, mean]| [dy.into(), f64::from(dy) * f64::from(x - mean)]);
        let parameters = totals.len();
        let count = (self.x.count() / totals.len()) as f64;

        let mut average = Values::new(parameters, |at| totals[at][0] / count);
        let mut slope = Values::new(parameters, |at| totals[at][1] * inverse.at(at).powi(2) / count);
        let mut factor = Values::new(parameters, |at| scale.at(at) * inverse.at(at));
        let inputs =
            [self.x, self.dy, mean.tensor(lens), average.tensor(lens), slope.tensor(lens), factor.tensor(lens)];
        map(team, inputs, self.dx, self.data_blend, |[x, dy, mean, average, slope, factor]: [f32; 6]| {
            factor * (dy - average - (x - mean) * slope)
        });
        Values::new(parameters, |at| totals[at][0]).store(team, &self.bias_gradient, self.parameter_blend);
        Values::new(parameters, |at| totals[at][1] * inverse.at(at)).store(
            team,
            &self.scale_gradient,
            self.parameter_blend,
        );
    }
}
