use crate::array::{Array, any_type, indices, packed, up_to};
use crate::for_seeds;
use fastrand::Rng;
use rukh_dnn::conv::{Algorithm, Axis, Convolution, Direction, Shape};
use rukh_math::{Blend, Team, Type};

/// All three results, from each product of the definition.
fn reference(shape: &Shape, [x, w, y]: &[Vec<f64>; 3]) -> [Vec<f64>; 3] {
    let mut results = [x, w, y].map(|values| vec![0.0; values.len()]);
    let [x_plane, w_plane, y_plane] = [shape.x, shape.w, shape.y].map(|lens| lens[2..].iter().product::<usize>());
    let outputs_of_group = shape.w[0] / (shape.x[1] / shape.w[1]);
    for (output_at, output) in indices(&shape.y[2..]).enumerate() {
        for (tap_at, tap) in indices(&shape.w[2..]).enumerate() {
            let input_at = (0..3).try_fold(0, |at, along| {
                let Axis { stride, dilation, pad } = shape.axes[along];
                let input = (output[along] * stride + tap[along] * dilation).checked_sub(pad as usize)?;
                (input < shape.x[2 + along]).then(|| at * shape.x[2 + along] + input)
            });
            let Some(input_at) = input_at else { continue };
            for (n, k) in (0..shape.x[0]).flat_map(|n| (0..shape.w[0]).map(move |k| (n, k))) {
                for c in 0..shape.w[1] {
                    let x_at = (n * shape.x[1] + k / outputs_of_group * shape.w[1] + c) * x_plane + input_at;
                    let w_at = (k * shape.w[1] + c) * w_plane + tap_at;
                    let y_at = (n * shape.w[0] + k) * y_plane + output_at;
                    results[0][x_at] += w[w_at] * y[y_at];
                    results[1][w_at] += x[x_at] * y[y_at];
                    results[2][y_at] += x[x_at] * w[w_at];
                }
            }
        }
    }
    results
}

/// `sizes` are the input, the filter and the axis, along depth, height and width.
fn shape_of(n: usize, groups: usize, c: usize, k: usize, sizes: [(usize, usize, Axis); 3]) -> Option<Shape> {
    let mut x = [n, groups * c, 0, 0, 0];
    let mut w = [groups * k, c, 0, 0, 0];
    let mut y = [n, groups * k, 0, 0, 0];
    for (along, (input, filter, axis)) in sizes.into_iter().enumerate() {
        let output = (input + 2 * axis.pad as usize).checked_sub((filter - 1) * axis.dilation + 1)? / axis.stride + 1;
        x[2 + along] = input;
        w[2 + along] = filter;
        y[2 + along] = output;
    }
    Some(Shape { x, w, y, axes: sizes.map(|size| size.2) })
}

/// Draws until there is a legal shape that is quick enough.
fn random_shape(
    random: &mut Rng,
    most_channels: usize,
    mut size: impl FnMut(&mut Rng, usize) -> (usize, usize, Axis),
) -> Shape {
    loop {
        let groups = if random.bool() { 1 } else { up_to(random, 40) };
        let n = up_to(random, 9);
        let c = up_to(random, most_channels);
        let k = up_to(random, most_channels);
        let shape = shape_of(n, groups, c, k, [0, 1, 2].map(|along| size(random, along)));
        let work = |shape: &Shape| shape.w.iter().chain(&shape.y[2..]).product::<usize>() * n;
        let count = |lens: &[usize]| lens.iter().product::<usize>();
        if let Some(shape) =
            shape.filter(|shape| work(shape) < 4_000_000 && count(&shape.x) + count(&shape.y) < 200_000)
        {
            return shape;
        }
    }
}

fn check(random: &mut Rng, team: &Team, shape: &Shape, arrays: [Array; 3]) {
    let blend = [Blend::REPLACE, Blend::REPLACE, Blend { alpha: 0.5, beta: 0.0 }, Blend { alpha: -1.5, beta: 0.75 }]
        [random.usize(..4)];
    let values = arrays.each_ref().map(Array::values);
    let expected = reference(shape, &values);
    for (written, direction) in [Direction::Data, Direction::Weights, Direction::Forward].into_iter().enumerate() {
        let expected: Vec<f64> = expected[written]
            .iter()
            .zip(&values[written])
            .map(|(new, old)| blend.alpha * new + if blend.beta == 0.0 { 0.0 } else { blend.beta * old })
            .collect();
        for (algorithm, _) in shape.algorithms(team.simd, direction) {
            let mut arrays = arrays.clone();
            if blend.beta == 0.0 {
                arrays[written].fill(|_| f64::NAN);
            }
            let [x, w, y] = arrays.each_mut().map(Array::tensor);
            Convolution { x, w, y, axes: shape.axes }.run(team, direction, algorithm, blend);
            let slack = if direction == Direction::Weights { 2.0 } else { 1.0 };
            arrays[written].assert_close(&expected, slack, &(direction, algorithm, shape, blend));
        }
    }
}

fn check_random(random: &mut Rng, team: &Team, shape: &Shape) {
    let ty = any_type(random);
    let arrays = [shape.x, shape.w, shape.y].map(|lens| Array::random(random, ty, &lens));
    check(random, team, shape, arrays);
}

const FLAT: (usize, usize, Axis) = (1, 1, Axis::PLAIN);

/// Filters wider than their input, padding wider than the filter, and strides larger than the filter.
fn odd_shape(random: &mut Rng) -> Shape {
    let first_axis = random.usize(..3);
    random_shape(random, 70, |random, along| {
        let axis = Axis { stride: up_to(random, 9), dilation: up_to(random, 5), pad: up_to(random, 14) as isize - 1 };
        if along < first_axis { FLAT } else { (up_to(random, 50), up_to(random, 24), axis) }
    })
}

fn layer_shape(random: &mut Rng) -> Shape {
    let filter = [1, 1, 3, 3, 3, 5][random.usize(..6)];
    let stride = [1, 1, 1, 2][random.usize(..4)];
    let pad = if random.u8(..4) == 0 { random.isize(0..5) } else { filter as isize / 2 };
    let depth = up_to(random, 2);
    random_shape(random, 600, |random, along| match along {
        0 => (depth, 1, Axis::PLAIN),
        _ => (up_to(random, 90), filter, Axis { stride, dilation: 1, pad }),
    })
}

#[test]
fn odd_shapes() {
    for_seeds(500, |random, team| {
        let shape = odd_shape(random);
        check_random(random, team, &shape);
    });
}

#[test]
fn layers_of_networks() {
    for_seeds(300, |random, team| {
        let shape = layer_shape(random);
        check_random(random, team, &shape);
    });
}

#[test]
fn depthwise_layers() {
    for_seeds(120, |random, team| {
        let mut side = |most| {
            let filter = up_to(random, 7);
            let dilation = if random.u8(..8) == 0 { 2 } else { 1 };
            let axis = Axis { stride: up_to(random, 4), dilation, pad: random.usize(..=filter) as isize };
            (2 * filter + random.usize(..most), filter, axis)
        };
        let sizes = [FLAT, side(50), side(50)];
        let shape = shape_of(up_to(random, 3), 1 + up_to(random, 40), 1, 1, sizes).unwrap();
        check_random(random, team, &shape);
    });
}

/// Winograd's algorithm cuts these into pieces of every size.
#[test]
fn filters_that_are_long_flat_or_strided() {
    for_seeds(120, |random, team| {
        let mut side = |most_taps, most| {
            let filter = random.usize(1..=most_taps);
            let axis = Axis { stride: [1, 1, 2, 3][random.usize(..4)], dilation: 1, pad: filter as isize / 2 };
            (random.usize(filter..filter + most), filter, axis)
        };
        let sizes = [side(2, 1), side(7, 14), side(9, 20)];
        let shape =
            shape_of(up_to(random, 2), up_to(random, 2), random.usize(1..20), random.usize(4..24), sizes).unwrap();
        check_random(random, team, &shape);
    });
}

/// In the data, the weights or the gradient, each reaches the results that the definition gives it, and no others.
#[test]
fn infinities_and_nans_stay_in_their_windows() {
    for_seeds(400, |random, team| {
        let shape = if random.bool() { odd_shape(random) } else { layer_shape(random) };
        let ty = any_type(random);
        let mut arrays = [shape.x, shape.w, shape.y].map(|lens| Array::random(random, ty, &lens));
        for _ in 0..up_to(random, 6) {
            let array = &mut arrays[random.usize(..3)];
            let mut values = array.values();
            let place = random.usize(..values.len());
            values[place] = [f64::INFINITY, f64::NEG_INFINITY, f64::NAN][random.usize(..3)];
            array.fill(|at| values[at]);
        }
        check(random, team, &shape, arrays);
    });
}

/// Winograd's transforms overflow for these, although no product or sum of the definition does.
#[test]
fn large_finite_values_give_finite_results() {
    let side = (9, 3, Axis { pad: 1, ..Axis::PLAIN });
    let shape = shape_of(1, 1, 8, 8, [FLAT, side, side]).unwrap();
    for_seeds(8, |random, team| {
        let mut arrays = [shape.x, shape.w, shape.y].map(|lens| Array::random(random, Type::F32, &lens));
        arrays[0].fill(|_| if random.bool() { 1e38 } else { -1e38 });
        arrays[1..].iter_mut().for_each(|array| array.fill(|_| random.f64() * 1e-3));
        check(random, team, &shape, arrays);
    });
}

/// Sums of many positive terms are where rounding errors grow.
#[test]
fn long_sums_keep_the_tolerance() {
    let side = |len| (len, 3, Axis { pad: 1, ..Axis::PLAIN });
    let shapes = [(12, 4, 4, 200), (1, 2048, 4, 6), (1, 4, 2048, 6), (1, 300, 300, 4)];
    for_seeds(1, |random, team| {
        for (n, c, k, len) in shapes {
            let shape = shape_of(n, 1, c, k, [FLAT, side(len), side(len)]).unwrap();
            let mut arrays = [shape.x, shape.w, shape.y].map(|lens| Array::random(random, Type::F32, &lens));
            arrays.iter_mut().for_each(|array| array.fill(|_| random.f64()));
            check(random, team, &shape, arrays);
        }
    });
}

/// Scratch memory must follow the tile, and not the distance between the inputs that it reads.
#[test]
fn huge_strides_dilations_and_padding() {
    for_seeds(40, |random, team| {
        let shape = random_shape(random, 20, |random, _| {
            let far = random.usize(100_000_000..1_000_000_000);
            [
                (5, 3, Axis { stride: 1, dilation: far, pad: far as isize }),
                (5, 2, Axis { stride: far, dilation: 1, pad: far as isize }),
            ][random.usize(..2)]
        });
        check_random(random, team, &shape);
    });
}

/// Sums of the largest products pass 2²⁴, beyond which an `f32` rounds.
#[test]
fn bytes_are_exact() {
    for_seeds(24, |random, team| {
        let side = |len, taps| (len, taps, Axis { pad: 1, ..Axis::PLAIN });
        let shape = match random.u8(..4) {
            0 => shape_of(1, 2, 700, 3, [FLAT, side(4, 3), side(4, 3)]).unwrap(),
            1 => shape_of(1, 2, 1, 3, [FLAT, side(50, 50), side(51, 50)]).unwrap(),
            _ => layer_shape(random),
        };
        let least = if random.bool() { 100 } else { i8::MIN };
        let mut bytes =
            [shape.x, shape.w, shape.y].map(|lens| Vec::from_iter(indices(&lens).map(|_| random.i8(least..))));
        let [.., expected] = reference(&shape, &bytes.each_ref().map(|all| all.iter().map(|&x| x.into()).collect()));
        let [x, w, narrow] = &mut bytes;
        let mut wide = vec![0i32; narrow.len()];
        for (algorithm, _) in shape.algorithms(team.simd, Direction::Forward) {
            if algorithm != Algorithm::Winograd {
                for y in [packed(&mut wide, &shape.y), packed(narrow, &shape.y)] {
                    let convolution =
                        Convolution { x: packed(x, &shape.x), w: packed(w, &shape.w), y, axes: shape.axes };
                    convolution.run_on_bytes(team, algorithm, Blend::REPLACE);
                }
                assert!(wide.iter().map(|&sum| f64::from(sum)).eq(expected.iter().copied()), "{algorithm:?} {shape:?}");
                assert!(narrow.iter().zip(&wide).all(|(&byte, &sum)| byte == sum as i8), "{algorithm:?} {shape:?}");
            }
        }
    });
}
