//! Convolution by its definition, in doubles, and MIOpen's measure of the distance from it.

use crate::data::filled;
use crate::layer::{Direction, Layer};
use anyhow::Result;
use std::sync::Mutex;

/// Neighbouring outputs that a tap takes from inputs a stride apart. Both are places in a plane.
struct Run {
    input: usize,
    output: usize,
    len: usize,
}

/// For each tap, all that it connects.
fn runs(layer: &Layer, input: &[usize], output: &[usize]) -> Vec<Vec<Run>> {
    let mut taps = vec![vec![Run { input: 0, output: 0, len: 1 }]];
    for axis in 0..input.len() {
        let pairs = |tap: usize| {
            let read = move |out: usize| {
                (out * layer.strides[axis] + tap * layer.dilations[axis]).checked_sub(layer.pads[axis])
            };
            (0..output[axis]).filter_map(move |out| Some((read(out).filter(|&at| at < input[axis])?, out)))
        };
        let extend = |outer: &[Run], tap: usize| {
            let mut pairs: Vec<_> = pairs(tap).collect();
            let len = if axis + 1 == input.len() { pairs.len() } else { 1 };
            pairs.truncate(if axis + 1 == input.len() { 1 } else { usize::MAX });
            let within = |run: &Run, (at, out): (usize, usize)| Run {
                input: run.input * input[axis] + at,
                output: run.output * output[axis] + out,
                len,
            };
            outer.iter().flat_map(|run| pairs.iter().map(move |&pair| within(run, pair))).collect()
        };
        taps = taps.iter().flat_map(|outer| (0..layer.w[2 + axis]).map(|tap| extend(outer, tap))).collect();
    }
    taps
}

fn for_each_run(weights: &[f32], taps: &[Vec<Run>], mut visit: impl FnMut(f64, &Run)) {
    weights.iter().zip(taps).for_each(|(&weight, runs)| runs.iter().for_each(|run| visit(weight.into(), run)));
}

/// Fills each plane of a result on all cores. `fill` gets the plane's two indices.
fn by_planes(lens: &[usize], fill: impl Fn(usize, usize, &mut [f64]) + Sync) -> Result<Vec<f64>> {
    let mut result = filled(0.0, lens.iter().product())?;
    let planes = Mutex::new(result.chunks_mut(lens[2..].iter().product()).enumerate());
    let work = || {
        std::iter::from_fn(|| planes.lock().ok()?.next())
            .for_each(|(at, plane)| fill(at / lens[1], at % lens[1], plane))
    };
    std::thread::scope(|scope| {
        let others = std::thread::available_parallelism().map_or(0, |cores| cores.get() - 1);
        (0..others).for_each(|_| drop(std::thread::Builder::new().spawn_scoped(scope, work)));
        work();
    });
    Ok(result)
}

/// `lens` and `values` are those of `[x, w, y]`. The values of the one that the direction writes are not read.
pub fn convolve(
    layer: &Layer,
    direction: Direction,
    mut lens: [&[usize]; 3],
    mut values: [&[f32]; 3],
) -> Result<Vec<f64>> {
    let mut written = direction.tensors()[2];
    if layer.is_transposed {
        lens.reverse();
        values.reverse();
        written = 2 - written;
    }
    let taps = runs(layer, &lens[0][2..], &lens[2][2..]);
    let stride = layer.strides[layer.strides.len() - 1];
    let sizes = lens.map(|lens| lens[2..].iter().product::<usize>());
    let plane = |tensor: usize, outer: usize, inner: usize| {
        &values[tensor][(outer * lens[tensor][1] + inner) * sizes[tensor]..][..sizes[tensor]]
    };
    let inputs = lens[1][1];
    let outputs = lens[1][0] / layer.groups;

    by_planes(lens[written], |outer, inner, result| match written {
        2 => (0..inputs).for_each(|c| {
            let x = plane(0, outer, inner / outputs * inputs + c);
            for_each_run(plane(1, inner, c), &taps, |weight, run| {
                let sums = &mut result[run.output..][..run.len];
                let x = &x[run.input..];
                // The first case is the second, written so that the compiler makes it quick.
                match stride {
                    1 => sums.iter_mut().zip(x).for_each(|(sum, &x)| *sum += weight * f64::from(x)),
                    _ => sums
                        .iter_mut()
                        .zip(x.iter().step_by(stride))
                        .for_each(|(sum, &x)| *sum += weight * f64::from(x)),
                }
            });
        }),
        0 => (inner / inputs * outputs..).take(outputs).for_each(|k| {
            let y = plane(2, outer, k);
            for_each_run(plane(1, k, inner % inputs), &taps, |weight, run| {
                let sums = result[run.input..].iter_mut().step_by(stride);
                sums.zip(&y[run.output..][..run.len]).for_each(|(sum, &y)| *sum += weight * f64::from(y));
            });
        }),
        _ => (0..lens[0][0]).for_each(|n| {
            let x = plane(0, n, outer / outputs * inputs + inner);
            let y = plane(2, n, outer);
            for (tap, run) in taps.iter().enumerate().flat_map(|(tap, runs)| runs.iter().map(move |run| (tap, run))) {
                let pairs = x[run.input..].iter().step_by(stride).zip(&y[run.output..][..run.len]);
                result[tap] += pairs.map(|(&x, &y)| f64::from(x) * f64::from(y)).sum::<f64>();
            }
        }),
    })
}

/// The root mean square of the differences, over the largest magnitude on either side.
pub fn error(expected: &[f64], found: &[f32]) -> f64 {
    let pairs = || expected.iter().zip(found).map(|(&expected, &found)| (expected, f64::from(found)));
    let largest = pairs().fold(f64::MIN_POSITIVE, |largest, (a, b)| largest.max(a.abs()).max(b.abs()));
    (pairs().map(|(a, b)| (a - b).powi(2)).sum::<f64>() / expected.len() as f64).sqrt() / largest
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `[1 2 3]` padded by 1, under the filter `[10 1]`, at a stride of 2.
    #[test]
    fn a_small_case_in_each_direction() {
        let lens: [&[usize]; 3] = [&[1, 1, 3], &[1, 1, 2], &[1, 1, 2]];
        let x = lens[0].to_vec();
        let w = lens[1].to_vec();
        let layer = Layer {
            is_transposed: false,
            groups: 1,
            x,
            w,
            pads: vec![1],
            strides: vec![2],
            dilations: vec![1],
            output_pads: vec![0],
        };
        let result =
            |direction| convolve(&layer, direction, lens, [&[1.0, 2.0, 3.0], &[10.0, 1.0], &[5.0, 7.0]]).unwrap();
        assert_eq!(result(Direction::Forward), [1.0, 23.0]);
        assert_eq!(result(Direction::Data), [5.0, 70.0, 7.0]);
        assert_eq!(result(Direction::Weights), [14.0, 26.0]);
    }

    #[test]
    fn the_error_is_relative_to_the_largest_value() {
        assert_eq!(error(&[0.0, 0.0, 0.0, 8.0], &[0.0, 0.0, 4.0, 8.0]), 0.25);
        assert!(error(&[1.0], &[f32::NAN]).is_nan());
    }
}
