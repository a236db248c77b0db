//! Layer, group and root-mean-square normalisation.
//!
//! They differ only in their shapes. The statistics have the length 1 along the axes that they are taken over, and the
//! weights along those that they are repeated over.

use super::map;
use super::parameters::{Walk, in_blocks};
use super::statistics::{Statistics, inverse_deviation, list, load, store};
use rukh_tensor::scratch::Scratch;
use rukh_tensor::tiles::packed_strides;
use rukh_tensor::{Blend, OwnMemory, Team, Tensor};

/// `y = (x + addend − mean) × inverse deviation × weight + bias`
#[derive(Clone, Copy)]
pub struct Forward<'a> {
    pub x: Tensor<'a>,
    pub addend: Option<Tensor<'a>>,
    pub y: Tensor<'a>,
    pub weight: Option<Tensor<'a>>,
    pub bias: Option<Tensor<'a>>,
    /// The lengths of the statistics.
    pub statistics: &'a [usize],
    /// If not, the mean counts as 0.
    pub is_centred: bool,
    /// These two are written.
    pub mean: Option<Tensor<'a>>,
    pub inverse: Option<Tensor<'a>>,
    pub epsilon: f64,
}

/// Stands in for a tensor that is missing.
fn constant<'a>(value: &'a mut [f32; 1], like: &Tensor<'_>) -> Tensor<'a> {
    Tensor::packed(value, &[1; rukh_tensor::MAX_RANK][..like.lens().len()])
}

impl Forward<'_> {
    pub fn run(&self, team: &Team) {
        let mut one = [1.0];
        let mut zero = [0.0];
        let weight = self.weight.unwrap_or(constant(&mut one, &self.x));
        let bias = self.bias.unwrap_or(constant(&mut zero, &self.x));
        in_blocks(team, &self.x, self.statistics, &|team, block| {
            let [mut x, y, weight, bias] = [self.x, self.y, weight, bias].map(|tensor| block.of(tensor));
            let mut memory;
            if let Some(addend) = self.addend {
                memory = Scratch::<f32>::new(x.count());
                let sum = x.alike_in(&mut memory);
                map(team, [x, block.of(addend)], sum, Blend::REPLACE, |[x, addend]: [f32; 2]| x + addend);
                x = sum;
            }
            let lens: Vec<usize> = self.statistics.iter().zip(x.lens()).map(|(all, own)| *all.min(own)).collect();
            let walk = Walk::new(&x, &lens);
            let Statistics { mut mean, mut variance } = Statistics::of(team, &walk, x, lens.iter().product());
            if !self.is_centred {
                variance.iter_mut().zip(&mean).for_each(|(variance, mean)| *variance += mean * mean);
                mean.fill(0.0);
            }
            let inverse = inverse_deviation(&variance, self.epsilon);
            for (values, to) in [(&mean, self.mean), (&inverse, self.inverse)] {
                to.into_iter().for_each(|to| store(team, values, &block.of(to), Blend::REPLACE));
            }
            let normalise =
                |[x, weight, bias]: [f32; 3], [mean, inverse]: [f32; 2]| (x - mean) * inverse * weight + bias;
            walk.map(team, [x, weight, bias], [&mean, &inverse], y, Blend::REPLACE, normalise);
        });
    }
}

#[derive(Clone, Copy)]
pub struct Backward<'a> {
    pub x: Tensor<'a>,
    pub dy: Tensor<'a>,
    pub dx: Tensor<'a>,
    pub weight: Option<Tensor<'a>>,
    /// As the forward pass left them. A layer that is not centred has no mean.
    pub mean: Option<Tensor<'a>>,
    pub inverse: Tensor<'a>,
    /// Both have the weight's lengths.
    pub weight_gradient: Option<Tensor<'a>>,
    pub bias_gradient: Option<Tensor<'a>>,
}

impl Backward<'_> {
    pub fn run(&self, team: &Team) {
        let mut one = [1.0];
        let mut zero = [0.0];
        let weight = self.weight.unwrap_or(constant(&mut one, &self.x));
        let mean = self.mean.unwrap_or(constant(&mut zero, &self.x).broadcast(self.inverse.lens()));
        // These come first, since `dx` may be `dy`.
        if let Some(any) = self.weight_gradient.or(self.bias_gradient) {
            let inputs = [self.x, self.dy, mean, self.inverse];
            let terms = |[x, dy, mean, inverse]: [f32; 4], []: [f32; 0]| [dy * (x - mean) * inverse, dy];
            let sums = Walk::new(&self.x, any.lens()).sums(team, inputs, [], terms);
            for (mut sums, to) in sums.into_iter().zip([self.weight_gradient, self.bias_gradient]) {
                let Some(to) = to else { continue };
                Blend::REPLACE.store(team.simd, &mut sums, &packed_strides(to.lens(), 1), &to);
            }
        }
        in_blocks(team, &self.x, self.inverse.lens(), &|team, block| {
            let inputs = [self.x, self.dy, weight].map(|tensor| block.of(tensor));
            let walk = Walk::new(&inputs[0], block.of(self.inverse).lens());
            let [mean, inverse] = [mean, self.inverse].map(|tensor| load(team, &block.of(tensor)));
            let terms = |[x, dy, weight]: [f32; 3], [mean]: [f32; 1]| [dy * weight, dy * weight * (x - mean)];
            let [sums, products] = walk.sums(team, inputs, [&mean], terms);
            let count = (inputs[0].count() / mean.len()) as f64;
            let average = list(mean.len(), |at| if self.mean.is_some() { sums[at] / count } else { 0.0 });
            let slope = list(mean.len(), |at| products[at] * f64::from(inverse[at]).powi(2) / count);
            let gradient = |[x, dy, weight]: [f32; 3], [mean, inverse, average, slope]: [f32; 4]| {
                inverse * (dy * weight - average - (x - mean) * slope)
            };
            walk.map(team, inputs, [&mean, &inverse, &average, &slope], block.of(self.dx), Blend::REPLACE, gradient);
        });
    }
}
