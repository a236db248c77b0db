//! Each layer's definition is written once here, and its gradients are held against differences of that.

use crate::array::{Array, any_type, flat, indices, packed, up_to};
use crate::for_seeds;
use fastrand::Rng;
use half::{bf16, f16};
use rukh_dnn::conv::Axis;
use rukh_dnn::layers::{Activation, LocalResponse, Pooling, PoolingMode, Softmax, batch_norm, sum_to};
use rukh_math::{Blend, Element, Simd, Type};

const REPLACE: Blend = Blend::REPLACE;

/// Of `Σ dy × function(x)`, by central differences.
pub fn gradient(x: &[f64], dy: &[f64], function: impl Fn(&[f64]) -> Vec<f64>) -> Vec<f64> {
    const STEP: f64 = 1e-7;
    let moved = |at: usize, by: f64| {
        let mut x = x.to_vec();
        x[at] += by;
        function(&x)
    };
    let slope =
        |at| moved(at, STEP).iter().zip(moved(at, -STEP)).zip(dy).map(|((up, down), dy)| (up - down) * dy).sum::<f64>();
    (0..x.len()).map(|at| slope(at) / (2.0 * STEP)).collect()
}

/// `x`, `y`, `dy` and `dx`, small enough for [`gradient`].
fn small_arrays(random: &mut Rng) -> (Vec<usize>, [Array; 4]) {
    let lens = vec![random.usize(2..4), up_to(random, 6), up_to(random, 4), random.usize(2..5)];
    let arrays = [0; 4].map(|_| Array::random(random, Type::F32, &lens));
    (lens, arrays)
}

/// For each element, the values that agree with it along the axes where `lens` is not 1.
pub fn peers(whole: &[usize], lens: &[usize], values: &[f64]) -> Vec<Vec<f64>> {
    let mut sets = vec![Vec::new(); lens.iter().product()];
    indices(whole).zip(values).for_each(|(index, &value)| sets[flat(lens, &index)].push(value));
    sets
}

#[test]
fn activations() {
    type Definition = fn(f64) -> f64;
    let definitions: [(Activation, Definition); 11] = [
        (Activation::Identity, |x| x),
        (Activation::Logistic, |x| 1.0 / (1.0 + (-x).exp())),
        (Activation::Tanh { inner: 2.0, outer: 0.5 }, |x| 0.5 * (2.0 * x).tanh()),
        (Activation::Relu, |x| x.max(0.0)),
        (Activation::SoftRelu, |x| (1.0 + x.exp()).ln()),
        (Activation::Abs, f64::abs),
        (Activation::Power { shift: 0.5, scale: 2.0, power: 2.5 }, |x| (0.5 + 2.0 * x).max(0.0).powf(2.5)),
        (Activation::ClippedRelu { ceiling: 0.5 }, |x| x.clamp(0.0, 0.5)),
        (Activation::LeakyRelu { slope: 0.25 }, |x| x.max(0.25 * x)),
        (Activation::Elu { scale: 0.5 }, |x| if x > 0.0 { x } else { 0.5 * (x.exp() - 1.0) }),
        (Activation::Clamp { floor: -0.25, ceiling: 0.5 }, |x| x.clamp(-0.25, 0.5)),
    ];
    for_seeds(4, |random, team| {
        for (activation, definition) in definitions {
            let (_, [mut x, mut y, mut dy, mut dx]) = small_arrays(random);
            let function = |x: &[f64]| x.iter().copied().map(definition).collect::<Vec<_>>();
            activation.forward(team, x.tensor(), y.tensor(), REPLACE);
            y.assert_close(&function(&x.values()), 1.0, &activation);
            let sums: Vec<f64> = x.values().iter().zip(dy.values()).map(|(x, term)| x - 2.0 * term).collect();
            activation.forward_of_sum(team, [x.tensor(), dy.tensor()], -2.0, dx.tensor());
            dx.assert_close(&function(&sums), 1.0, &activation);
            activation.backward(team, [x.tensor(), y.tensor(), dy.tensor()], dx.tensor(), REPLACE);
            dx.assert_close(&gradient(&x.values(), &dy.values(), function), 1.0, &activation);
        }
    });
}

#[test]
fn softmax() {
    for_seeds(24, |random, team| {
        let (lens, [mut x, mut y, mut dy, mut dx]) = small_arrays(random);
        let softmax = Softmax { is_logarithm: random.bool(), is_per_image: random.bool() };
        // Its exponential is beyond an f32.
        x.fill(|_| 100.0 + random.f64());
        let kept = if softmax.is_per_image { [lens[0], 1, 1, 1] } else { [lens[0], 1, lens[2], lens[3]] };
        let function = |x: &[f64]| {
            let totals: Vec<f64> =
                peers(&lens, &kept, x).iter().map(|set| set.iter().map(|x| (x - 100.0).exp()).sum()).collect();
            let shares = indices(&lens).zip(x).map(|(index, x)| (x - 100.0).exp() / totals[flat(&kept, &index)]);
            shares.map(|share| if softmax.is_logarithm { share.ln() } else { share }).collect::<Vec<_>>()
        };
        softmax.forward(team, x.tensor(), y.tensor(), REPLACE);
        y.assert_close(&function(&x.values()), 1.0, &lens);
        softmax.backward(team, y.tensor(), dy.tensor(), dx.tensor(), REPLACE);
        dx.assert_close(&gradient(&x.values(), &dy.values(), function), 1.0, &lens);
    });
}

#[test]
fn batch_normalisation() {
    const EPSILON: f64 = 0.01;
    for_seeds(24, |random, team| {
        let (lens, [mut x, mut y, mut dy, mut dx]) = small_arrays(random);
        let kept = if random.bool() { [1, lens[1], 1, 1] } else { [1, lens[1], lens[2], lens[3]] };
        let mut parameters = [0; 8].map(|_| Array::random(random, Type::F32, &kept));
        let [scales, biases, old_means, old_variances, ..] = parameters.each_ref().map(Array::values);
        let statistics = |x: &[f64]| -> (Vec<f64>, Vec<f64>) {
            let of_set = |set: &Vec<f64>| {
                let mean = set.iter().sum::<f64>() / set.len() as f64;
                (mean, set.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / set.len() as f64)
            };
            peers(&lens, &kept, x).iter().map(of_set).unzip()
        };
        let function = |x: &[f64], scales: &[f64], biases: &[f64]| {
            let (means, variances) = statistics(x);
            let each =
                |(at, x): (usize, &f64)| (x - means[at]) / (variances[at] + EPSILON).sqrt() * scales[at] + biases[at];
            indices(&lens).map(|index| flat(&kept, &index)).zip(x).map(each).collect::<Vec<_>>()
        };
        let inputs = x.values();
        let gradients = dy.values();
        let [scale, bias, running_mean, running_variance, mean, inverse, scale_gradient, bias_gradient] =
            parameters.each_mut().map(Array::tensor);
        let forward =
            batch_norm::Forward { x: x.tensor(), y: y.tensor(), scale, bias, epsilon: EPSILON, blend: REPLACE };
        forward.train(team, Some([running_mean, running_variance]), 0.25, Some([mean, inverse]));
        let x = forward.x;
        let saved = random.bool().then_some([mean, inverse]);
        let data_blend = REPLACE;
        let parameter_blend = REPLACE;
        batch_norm::Backward {
            x,
            dy: dy.tensor(),
            dx: dx.tensor(),
            scale,
            scale_gradient,
            bias_gradient,
            saved,
            activation: None,
            epsilon: EPSILON,
            data_blend,
            parameter_blend,
        }
        .run(team);

        let (means, variances) = statistics(&inputs);
        let count = (inputs.len() / scales.len()) as f64;
        let [mut mean, mut variance] =
            [&means, &variances].map(|values| values.iter().map(|&value| value as f32).collect::<Vec<_>>());
        let mut inferred = Array::random(random, Type::F32, &lens);
        batch_norm::Forward { y: inferred.tensor(), ..forward }.infer(
            team,
            packed(&mut mean, &kept),
            packed(&mut variance, &kept),
        );

        [y, inferred].iter().for_each(|y| y.assert_close(&function(&inputs, &scales, &biases), 1.0, &lens));
        let moved = |old: &[f64], new: &[f64], factor: f64| {
            old.iter().zip(new).map(|(old, new)| 0.75 * old + 0.25 * factor * new).collect::<Vec<_>>()
        };
        parameters[2].assert_close(&moved(&old_means, &means, 1.0), 1.0, &lens);
        parameters[3].assert_close(&moved(&old_variances, &variances, count / (count - 1.0)), 1.0, &lens);
        dx.assert_close(&gradient(&inputs, &gradients, |x| function(x, &scales, &biases)), 1.0, &lens);
        parameters[6].assert_close(
            &gradient(&scales, &gradients, |scales| function(&inputs, scales, &biases)),
            1.0,
            &lens,
        );
        parameters[7].assert_close(
            &gradient(&biases, &gradients, |biases| function(&inputs, &scales, biases)),
            1.0,
            &lens,
        );
    });
}

#[test]
fn pooling() {
    for_seeds(60, |random, team| {
        let mode = [PoolingMode::Max, PoolingMode::Average, PoolingMode::AverageInclusive][random.usize(..3)];
        let window = [2, 4, 4].map(|most| up_to(random, most));
        let is_global = random.u8(..6) == 0;
        let pad = |random: &mut Rng, size| if is_global { 0 } else { random.usize(..size) as isize };
        let axes = window.map(|size| Axis { stride: up_to(random, 3), dilation: 1, pad: pad(random, size) });
        let pooling = Pooling { mode, window, axes, indexes_image: random.bool() };
        // A large one has several bands, and many vectors of planes.
        let [planes, spare] =
            if random.u8(..4) == 0 { [vec![3, 70], vec![1, 40, 40]] } else { [vec![2, 3], vec![2, 2, 3]] };
        let mut from = [random.usize(1..=planes[0]), random.usize(1..=planes[1]), 0, 0, 0];
        let mut to = [0; 5];
        to[..2].copy_from_slice(&from[..2]);
        for along in 0..3 {
            from[2 + along] = window[along] + if is_global { 0 } else { random.usize(..spare[along]) };
            to[2 + along] = (from[2 + along] + 2 * axes[along].pad as usize - window[along]) / axes[along].stride + 1;
        }
        let taps: Vec<_> = indices(&window).collect();
        let read_by = |output: Vec<usize>| {
            let input = |tap: &Vec<usize>| {
                (0..3).try_fold(output[0] * from[1] + output[1], |at, along| {
                    let input =
                        (output[2 + along] * axes[along].stride + tap[along]).checked_sub(axes[along].pad as usize)?;
                    (input < from[2 + along]).then(|| at * from[2 + along] + input)
                })
            };
            taps.iter().filter_map(input).collect::<Vec<_>>()
        };
        let patches: Vec<_> = indices(&to).map(read_by).collect();
        let function = |x: &[f64]| {
            let pool = |patch: &Vec<usize>| match (mode, patch.iter().map(|&at| x[at])) {
                (PoolingMode::Max, values) => values.fold(f64::MIN, f64::max),
                (PoolingMode::Average, values) => values.sum::<f64>() / patch.len() as f64,
                (PoolingMode::AverageInclusive, values) => values.sum::<f64>() / taps.len() as f64,
            };
            patches.iter().map(pool).collect::<Vec<_>>()
        };
        let [mut x, mut y, mut dy, mut dx] = [from, to, to, from].map(|lens| Array::random(random, Type::F32, &lens));
        let mut chosen = vec![0u16; to.iter().product()];
        let chosen = Some(packed(&mut chosen, &to));
        pooling.forward(team, x.tensor(), y.tensor(), chosen, REPLACE);
        y.assert_close(&function(&x.values()), 1.0, &pooling);
        pooling.backward(team, dy.tensor(), chosen, dx.tensor(), REPLACE);
        let inputs = x.values();
        let mut expected = vec![0.0; inputs.len()];
        for ((patch, dy), y) in patches.iter().zip(dy.values()).zip(function(&inputs)) {
            match mode {
                PoolingMode::Max => expected[*patch.iter().find(|&&at| inputs[at] == y).unwrap()] += dy,
                PoolingMode::Average => patch.iter().for_each(|&at| expected[at] += dy / patch.len() as f64),
                PoolingMode::AverageInclusive => patch.iter().for_each(|&at| expected[at] += dy / taps.len() as f64),
            }
        }
        dx.assert_close(&expected, 1.0, &pooling);
    });
}

#[test]
fn local_response() {
    for_seeds(16, |random, team| {
        let (lens, [mut x, mut y, mut dy, mut dx]) = small_arrays(random);
        let layer =
            LocalResponse { crosses_channels: random.bool(), size: up_to(random, 5), alpha: 0.75, beta: 0.6, k: 1.5 };
        let all: Vec<_> = indices(&lens).collect();
        let function = |x: &[f64]| {
            let is_near = |own: &[usize], other: &[usize], axis: usize| {
                let is_spread = if layer.crosses_channels { axis == 1 } else { axis >= 2 };
                let size = if is_spread { layer.size } else { 1 };
                (own[axis]..own[axis] + size).contains(&(other[axis] + (size - 1) / 2))
            };
            let area = layer.size.pow(if layer.crosses_channels { 1 } else { 2 }) as f64;
            let squares = |own| {
                all.iter()
                    .zip(x)
                    .filter(|(other, _)| (0..4).all(|axis| is_near(own, other, axis)))
                    .map(|(_, x)| x * x)
                    .sum::<f64>()
            };
            all.iter().zip(x).map(|(own, x)| x / (1.5 + 0.75 * squares(own) / area).powf(0.6)).collect::<Vec<_>>()
        };
        layer.forward(team, x.tensor(), y.tensor(), REPLACE);
        y.assert_close(&function(&x.values()), 1.0, &layer);
        layer.backward(team, x.tensor(), dy.tensor(), dx.tensor(), REPLACE);
        dx.assert_close(&gradient(&x.values(), &dy.values(), function), 1.0, &layer);
    });
}

/// Large enough for many tiles.
#[test]
fn sums_and_broadcasts() {
    for_seeds(30, |random, team| {
        let ty = any_type(random);
        let lens = [4, 40, 30, 50].map(|most| random.usize(1..=most));
        let kept = lens.map(|len| if random.bool() { len } else { 1 });
        let [mut x, mut sums, mut y] = [lens, kept, lens].map(|lens| Array::random(random, ty, &lens));
        sum_to(team, x.tensor(), sums.tensor(), REPLACE);
        sums.assert_close(
            &peers(&lens, &kept, &x.values()).iter().map(|set| set.iter().sum()).collect::<Vec<_>>(),
            1.0,
            &(lens, kept),
        );

        let inputs = x.values();
        let totals = sums.values();
        let old = y.values();
        rukh_dnn::layers::map(
            team,
            [x.tensor(), sums.tensor()],
            y.tensor(),
            Blend { alpha: 2.0, beta: 0.5 },
            |[x, sum]: [f32; 2]| x - sum,
        );
        let expected: Vec<_> = indices(&lens)
            .enumerate()
            .map(|(at, index)| 2.0 * (inputs[at] - totals[flat(&kept, &index)]) + 0.5 * old[at])
            .collect();
        y.assert_close(&expected, 1.0, &(lens, kept));
    });
}

#[test]
fn halves_round_as_the_half_crate_does() {
    fn check<E: Element>(round: fn(f32) -> E) {
        let around =
            |high: u32| [0, 0xfff, 0x1000, 0x3000, 0x7fff, 0x8000, 0x8001].map(|low| f32::from_bits(high << 16 | low));
        let mut values: Vec<f32> = (0..1 << 16).flat_map(around).skip(1).collect();
        for simd in Simd::available() {
            let lens = [values.len()];
            let mut rounded = vec![E::default(); values.len()];
            let mut widened = values.clone();
            simd.copy(&packed(&mut values, &lens), &packed(&mut rounded, &lens));
            simd.copy(&packed(&mut rounded, &lens), &packed(&mut widened, &lens));
            for (&value, &widened) in values.iter().zip(&widened) {
                let expected = round(value).to_double() as f32;
                assert!(
                    widened.to_bits() == expected.to_bits() || widened.is_nan() && value.is_nan(),
                    "{simd:?} {value:e}"
                );
            }
        }
    }
    check(f16::from_f32);
    check(bf16::from_f32);
}
