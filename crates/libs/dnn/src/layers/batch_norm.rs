//! Batch normalisation. Its parameters have the length 1 along the axes that statistics are taken over.

use super::Activation;
use super::parameters::{Block, Walk, in_blocks};
use super::statistics::{Statistics, inverse_deviation, list, load, store};
use rukh_tensor::scratch::Scratch;
use rukh_tensor::{Blend, OwnMemory, Team, Tensor};

/// `y` may be `x`.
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
        let inverse = inverse_deviation(&load(team, &variance), self.epsilon);
        self.normalise(team, &Walk::new(&self.x, self.scale.lens()), &load(team, &mean), &inverse);
    }

    /// `running` has the mean and the unbiased variance, which move towards the batch's by `factor`. `saved` gets the
    /// batch's mean, and the inverse of its deviation.
    pub fn train(&self, team: &Team, running: Option<[Tensor<'_>; 2]>, factor: f64, saved: Option<[Tensor<'_>; 2]>) {
        in_blocks(team, &self.x, self.scale.lens(), &|team, block| {
            let [x, y, scale, bias] = [self.x, self.y, self.scale, self.bias].map(|tensor| block.of(tensor));
            let walk = Walk::new(&x, scale.lens());
            let Statistics { mean, variance } = Statistics::of(team, &walk, x, scale.count());
            let inverse = inverse_deviation(&variance, self.epsilon);
            if let Some([running_mean, running_variance]) = running {
                let count = (x.count() / mean.len()) as f64;
                let unbiased = if count > 1.0 { count / (count - 1.0) } else { 1.0 };
                let moving = |alpha| Blend { alpha, beta: 1.0 - factor };
                store(team, &mean, &block.of(running_mean), moving(factor));
                store(team, &variance, &block.of(running_variance), moving(factor * unbiased));
            }
            for (values, &to) in [&mean, &inverse].into_iter().zip(saved.iter().flatten()) {
                store(team, values, &block.of(to), Blend::REPLACE);
            }
            Forward { x, y, scale, bias, ..*self }.normalise(team, &walk, &mean, &inverse);
        });
    }

    fn normalise(&self, team: &Team, walk: &Walk, mean: &[f32], inverse: &[f32]) {
        let mut factor = load(team, &self.scale);
        factor.iter_mut().zip(inverse).for_each(|(scale, inverse)| *scale *= inverse);
        let parameters = [mean, &factor, &load(team, &self.bias)];
        walk.map(team, [self.x], parameters, self.y, self.blend, |[x], [mean, factor, bias]| {
            (x - mean) * factor + bias
        });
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
    /// One that followed the layer, with the layer's bias. `dy` is then the gradient of its result.
    pub activation: Option<(Activation, Tensor<'a>)>,
    pub epsilon: f64,
    pub data_blend: Blend,
    pub parameter_blend: Blend,
}

impl Backward<'_> {
    pub fn run(&self, team: &Team) {
        in_blocks(team, &self.x, self.scale.lens(), &|team, block| self.run_block(team, block));
    }

    fn run_block(&self, team: &Team, block: &Block) {
        let [x, mut dy, dx, scale] = [self.x, self.dy, self.dx, self.scale].map(|tensor| block.of(tensor));
        let walk = Walk::new(&x, scale.lens());
        let [mean, inverse] = match self.saved {
            Some(saved) => saved.map(|saved| load(team, &block.of(saved)).to_vec()),
            None => {
                let Statistics { mean, variance } = Statistics::of(team, &walk, x, scale.count());
                [mean, inverse_deviation(&variance, self.epsilon)]
            }
        };
        let mut memory;
        if let Some((activation, bias)) = self.activation {
            memory = [(); 2].map(|()| Scratch::<f32>::new(x.count()));
            let [normalised, activated] = memory.each_mut().map(|memory| x.alike_in(memory));
            let bias = block.of(bias);
            let forward = Forward { x, y: normalised, scale, bias, epsilon: self.epsilon, blend: Blend::REPLACE };
            forward.normalise(team, &walk, &mean, &inverse);
            activation.forward(team, normalised, activated, Blend::REPLACE);
            activation.backward(team, [normalised, activated, dy], activated, Blend::REPLACE);
            dy = activated;
        }
        let [sums, products] = walk.sums(team, [x, dy], [&mean], |[x, dy], [mean]| [dy, dy * (x - mean)]);

        let parameters = mean.len();
        let count = (x.count() / parameters) as f64;
        let scale = load(team, &scale);
        let inverse = |at: usize| f64::from(inverse[at]);
        let average = list(parameters, |at| sums[at] / count);
        let slope = list(parameters, |at| products[at] * inverse(at).powi(2) / count);
        let factor = list(parameters, |at| f64::from(scale[at]) * inverse(at));
        let gradient =
            |[x, dy]: [f32; 2], [mean, average, slope, factor]: [f32; 4]| factor * (dy - average - (x - mean) * slope);
        walk.map(team, [x, dy], [&mean, &average, &slope, &factor], dx, self.data_blend, gradient);

        let scale_gradient = list(parameters, |at| products[at] * inverse(at));
        store(team, &scale_gradient, &block.of(self.scale_gradient), self.parameter_blend);
        store(team, &list(parameters, |at| sums[at]), &block.of(self.bias_gradient), self.parameter_blend);
    }
}
