//! Layers with statistics, on shapes of many tiles and blocks, against their formulas.

use crate::array::{Array, any_type, flat, indices, up_to};
use crate::for_seeds;
use crate::layers::{gradient, peers};
use fastrand::Rng;
use rukh_dnn::layers::normalisation::{Backward, Forward};
use rukh_dnn::layers::{Activation, Softmax, batch_norm};
use rukh_math::{Blend, Type};

const EPSILON: f64 = 0.01;

/// The mean and the deviation.
fn statistics(set: &[f64], is_centred: bool) -> (f64, f64) {
    let mean = if is_centred { set.iter().sum::<f64>() / set.len() as f64 } else { 0.0 };
    (mean, (set.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / set.len() as f64 + EPSILON).sqrt())
}

/// `x` less its mean, over its deviation.
fn normalised(lens: &[usize], kept: &[usize], x: &[f64], is_centred: bool) -> Vec<f64> {
    let statistics: Vec<_> = peers(lens, kept, x).iter().map(|set| statistics(set, is_centred)).collect();
    let each = |(index, x): (Vec<usize>, &f64)| {
        let (mean, deviation) = statistics[flat(kept, &index)];
        (x - mean) / deviation
    };
    indices(lens).zip(x).map(each).collect()
}

fn scaled(lens: &[usize], values: &[f64], shared: &[usize], [weights, biases]: [&[f64]; 2]) -> Vec<f64> {
    let each = |(at, value): (usize, &f64)| value * weights[at] + biases[at];
    indices(lens).map(|index| flat(shared, &index)).zip(values).map(each).collect()
}

fn large_lens(random: &mut Rng) -> [usize; 4] {
    let channels = up_to(random, 1500);
    let side = (12_000 / channels).isqrt();
    [random.usize(2..12), channels, random.usize(1..=side), random.usize(2..=2 * side)]
}

#[test]
fn layers_and_groups_with_their_gradients() {
    for_seeds(40, |random, team| {
        let lens = [up_to(random, 3), up_to(random, 3), up_to(random, 4), random.usize(2..20)];
        let first = random.usize(..4);
        let statistics: Vec<usize> = (0..4).map(|axis| if axis < first { lens[axis] } else { 1 }).collect();
        let shared = lens.map(|len| if random.bool() { len } else { 1 });
        let [mut x, mut addend, mut y, mut dy, mut dx] = [0; 5].map(|_| Array::random(random, Type::F32, &lens));
        let [mut weight, mut bias, mut dw, mut db] = [0; 4].map(|_| Array::random(random, Type::F32, &shared));
        let [mut mean, mut inverse] = [0; 2].map(|_| Array::random(random, Type::F32, &statistics));
        let [inputs, addends, gradients, weights, biases] = [&x, &addend, &dy, &weight, &bias].map(Array::values);
        let is_centred = random.bool();
        let function = |x: &[f64], weights: &[f64], biases: &[f64]| {
            scaled(&lens, &normalised(&lens, &statistics, x, is_centred), &shared, [weights, biases])
        };

        let mut summed = y.clone();
        let forward = Forward {
            x: x.tensor(),
            addend: None,
            y: y.tensor(),
            weight: Some(weight.tensor()),
            bias: Some(bias.tensor()),
            statistics: &statistics,
            is_centred,
            mean: Some(mean.tensor()),
            inverse: Some(inverse.tensor()),
            epsilon: EPSILON,
        };
        Forward { addend: Some(addend.tensor()), y: summed.tensor(), weight: None, bias: None, ..forward }.run(team);
        forward.run(team);
        let backward = Backward {
            x: forward.x,
            dy: dy.tensor(),
            dx: dx.tensor(),
            weight: forward.weight,
            mean: forward.mean.filter(|_| is_centred),
            inverse: forward.inverse.unwrap(),
            weight_gradient: Some(dw.tensor()),
            bias_gradient: Some(db.tensor()),
        };
        backward.run(team);

        let sums: Vec<f64> = inputs.iter().zip(addends).map(|(x, addend)| x + addend).collect();
        summed.assert_close(&normalised(&lens, &statistics, &sums, is_centred), 1.0, &lens);
        y.assert_close(&function(&inputs, &weights, &biases), 1.0, &lens);
        dx.assert_close(&gradient(&inputs, &gradients, |x| function(x, &weights, &biases)), 1.0, &lens);
        dw.assert_close(&gradient(&weights, &gradients, |weights| function(&inputs, weights, &biases)), 1.0, &lens);
        db.assert_close(&gradient(&biases, &gradients, |biases| function(&inputs, &weights, biases)), 1.0, &lens);
    });
}

/// Half of them have a mean of a thousand deviations, and half work in place.
#[test]
fn large_batches() {
    for_seeds(24, |random, team| {
        let lens = large_lens(random);
        let kept = if random.u8(..4) > 0 { [1, lens[1], 1, 1] } else { [1, lens[1], lens[2], lens[3]] };
        let offset = if random.bool() { 500.0 } else { 0.0 };
        let ty = if offset == 0.0 { any_type(random) } else { Type::F32 };
        let [mut x, mut y, mut dy, mut dx] = [0; 4].map(|_| Array::random(random, ty, &lens));
        x.fill(|_| offset + 2.0 * random.f64() - 1.0);
        let mut parameters = [0; 4].map(|_| Array::random(random, Type::F32, &kept));
        let [inputs, gradients, scales, biases] = [&x, &dy, &parameters[0], &parameters[1]].map(Array::values);
        let [scale, bias, scale_gradient, bias_gradient] = parameters.each_mut().map(Array::tensor);
        let backward = batch_norm::Backward {
            x: x.tensor(),
            dy: dy.tensor(),
            dx: dx.tensor(),
            scale,
            scale_gradient,
            bias_gradient,
            saved: None,
            activation: None,
            epsilon: EPSILON,
            data_blend: Blend::REPLACE,
            parameter_blend: Blend::REPLACE,
        };
        backward.run(team);
        let is_in_place = random.bool();
        let to = if is_in_place { backward.x } else { y.tensor() };
        let forward =
            batch_norm::Forward { x: backward.x, y: to, scale, bias, epsilon: EPSILON, blend: Blend::REPLACE };
        forward.train(team, None, 0.0, None);

        // The mean is kept as an `f32`.
        let slack = 1.0 + offset / 10.0;
        let normalised = normalised(&lens, &kept, &inputs, true);
        let expected = scaled(&lens, &normalised, &kept, [&scales, &biases]);
        if is_in_place { x } else { y }.assert_close(&expected, slack, &(lens, kept));
        let products: Vec<f64> = gradients.iter().zip(&normalised).map(|(dy, normalised)| dy * normalised).collect();
        let totals = |terms| peers(&lens, &kept, terms).iter().map(|set| set.iter().sum()).collect::<Vec<f64>>();
        let [products, sums] = [totals(&products), totals(&gradients)];
        // A sum may be small by chance, while its error grows with the number of its terms.
        let count = (inputs.len() / scales.len()) as f64;
        parameters[2].assert_close(&products, slack * count.sqrt(), &(lens, kept));
        parameters[3].assert_close(&sums, count.sqrt(), &(lens, kept));

        let sets = peers(&lens, &kept, &inputs);
        let deviations: Vec<f64> = sets.iter().map(|set| statistics(set, true).1).collect();
        let slope = |(element, index): (usize, Vec<usize>)| {
            let at = flat(&kept, &index);
            scales[at] / deviations[at] * (gradients[element] - (sums[at] + normalised[element] * products[at]) / count)
        };
        dx.assert_close(&Vec::from_iter(indices(&lens).enumerate().map(slope)), slack, &(lens, kept));
    });
}

#[test]
fn a_batch_normalisation_and_its_activation_have_one_gradient() {
    for_seeds(12, |random, team| {
        let lens = [3, up_to(random, 4), 2, up_to(random, 5)];
        let kept = [1, lens[1], 1, 1];
        let [mut x, mut dy, mut dx] = [0; 3].map(|_| Array::random(random, Type::F32, &lens));
        let mut parameters = [0; 4].map(|_| Array::random(random, Type::F32, &kept));
        let [inputs, gradients, scales, biases] = [&x, &dy, &parameters[0], &parameters[1]].map(Array::values);
        let [scale, bias, scale_gradient, bias_gradient] = parameters.each_mut().map(Array::tensor);
        let backward = batch_norm::Backward {
            activation: Some((Activation::Tanh { inner: 1.0, outer: 1.0 }, bias)),
            saved: None,
            x: x.tensor(),
            dy: dy.tensor(),
            dx: dx.tensor(),
            epsilon: EPSILON,
            scale,
            scale_gradient,
            bias_gradient,
            parameter_blend: Blend::REPLACE,
            data_blend: Blend::REPLACE,
        };
        backward.run(team);
        let function = |x: &[f64]| {
            scaled(&lens, &normalised(&lens, &kept, x, true), &kept, [&scales, &biases])
                .iter()
                .map(|y| y.tanh())
                .collect()
        };
        dx.assert_close(&gradient(&inputs, &gradients, function), 1.0, &lens);
    });
}

#[test]
fn long_softmaxes() {
    for_seeds(24, |random, team| {
        let lens = large_lens(random);
        let softmax = Softmax { is_logarithm: random.bool(), is_per_image: random.u8(..4) == 0 };
        let kept = if softmax.is_per_image { [lens[0], 1, 1, 1] } else { [lens[0], 1, lens[2], lens[3]] };
        let [mut x, mut y, mut dy, mut dx] = [0; 4].map(|_| Array::random(random, Type::F32, &lens));
        x.fill(|_| 12.0 * random.f64());
        softmax.forward(team, x.tensor(), y.tensor(), Blend::REPLACE);
        softmax.backward(team, y.tensor(), dy.tensor(), dx.tensor(), Blend::REPLACE);

        let totals = |terms: &[f64]| {
            let totals: Vec<f64> = peers(&lens, &kept, terms).iter().map(|set| set.iter().sum()).collect();
            indices(&lens).map(|index| totals[flat(&kept, &index)]).collect::<Vec<_>>()
        };
        let powers: Vec<f64> = x.values().iter().map(|x| x.exp()).collect();
        let shares: Vec<f64> = powers.iter().zip(totals(&powers)).map(|(power, total)| power / total).collect();
        let expected: Vec<f64> =
            shares.iter().map(|&share| if softmax.is_logarithm { share.ln() } else { share }).collect();
        y.assert_close(&expected, 1.0, &lens);
        let weight = |share: f64| if softmax.is_logarithm { 1.0 } else { share };
        let terms: Vec<f64> = dy.values().iter().zip(&shares).map(|(dy, &share)| dy * weight(share)).collect();
        let sums = totals(&terms);
        dx.assert_close(&Vec::from_iter((0..terms.len()).map(|at| terms[at] - shares[at] * sums[at])), 1.0, &lens);
    });
}
