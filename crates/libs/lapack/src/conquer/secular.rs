//! The secular equation `1 + Σ w[i] / (pole[i] − x) = 0`. It has a root after each pole, and before the next.
//!
//! A root is kept as its distance from the nearer pole, so that its distance from every pole is exact to a few digits
//! in the last place. The weights are then found again from the roots, as those of a nearby problem whose roots they
//! are exactly. That makes the vectors orthogonal, however close the roots are.

use crate::Threads;
use crate::kernels::{divide_all, sum_fractions};
use crate::panels::share_columns;
use faer::traits::pulp::Arch;
use std::ops::Range;
use std::sync::OnceLock;

/// So many sums are under way at once, which the compiler makes vectors.
const LANES: usize = 8;

#[derive(Clone, Copy)]
struct Root {
    /// The pole that it is measured from.
    origin: usize,
    offset: f64,
}

pub struct Equation {
    /// They rise. The poles are these, or for singular values their squares.
    values: Vec<f64>,
    is_squared: bool,
    /// `z`.
    weights: Vec<f64>,
    roots: Vec<OnceLock<Root>>,
}

/// The distance from one value's pole to another's.
#[inline(always)]
fn distance(is_squared: bool, from: f64, to: f64) -> f64 {
    (to - from) * if is_squared { to + from } else { 1.0 }
}

impl Equation {
    /// Each value comes with its `z`, and `w` is `factor × z²`.
    pub fn solve(threads: Threads, weighted: impl Iterator<Item = (f64, f64)>, factor: f64, is_squared: bool) -> Self {
        /// For each root and each pole.
        const CYCLES: f64 = 8.0;
        let (values, weights): (Vec<f64>, Vec<f64>) = weighted.unzip();
        let count = values.len();
        let squares: Vec<f64> = weights.iter().map(|weight| factor * weight * weight).collect();
        let equation = Self { values, is_squared, weights, roots: vec![OnceLock::new(); count] };
        share_columns(threads, CYCLES * (count as f64).powi(2), count, &|indices| {
            let mut poles = vec![0.0; count];
            Arch::new().dispatch(
                #[inline(always)]
                || {
                    for index in indices {
                        _ = equation.roots[index].set(equation.find_root(index, &squares, &mut poles));
                    }
                },
            );
        });
        equation
    }

    fn root(&self, index: usize) -> Root {
        *self.roots[index].get().expect("a helper failed")
    }

    /// The eigenvalue or the singular value that a root stands for.
    pub fn value(&self, index: usize) -> f64 {
        let Root { origin, offset } = self.root(index);
        let near = self.values[origin];
        near + if self.is_squared { offset / (near + (near * near + offset).sqrt()) } else { offset }
    }

    #[inline(always)]
    fn measure_from(&self, origin: usize, poles: &mut [f64]) {
        let from = self.values[origin];
        for (pole, &value) in poles.iter_mut().zip(&self.values) {
            *pole = distance(self.is_squared, from, value);
        }
    }

    /// Each step solves a model with only the two nearest poles, whose value and slope are the equation's. A step that
    /// leaves the interval in which the root is known to lie is replaced by a bisection.
    #[inline(always)]
    fn find_root(&self, index: usize, weights: &[f64], poles: &mut [f64]) -> Root {
        const MODEL_STEPS: usize = 40;
        let count = poles.len();
        if count == 1 {
            return Root { origin: 0, offset: weights[0] };
        }
        let is_last = index + 1 == count;
        // The second of the model's poles.
        let second = (index + 1).min(count - 1);
        let mut origin = index;
        self.measure_from(origin, poles);
        let mut low = 0.0;
        let mut high = if is_last { weights.iter().sum::<f64>() * (1.0 + 1e-9) } else { poles[second] };
        let mut x = high / 2.0;
        let mut previous = f64::INFINITY;
        let mut keeps_weight = true;
        for step in 0.. {
            let [before, slope_before] = sum_fractions(&poles[..second], &weights[..second], x);
            let [after, slope_after] = sum_fractions(&poles[second..], &weights[second..], x);
            let value = 1.0 + before + after;
            if step == 0 && value < 0.0 && !is_last {
                origin = second;
                self.measure_from(origin, poles);
                high = 0.0;
                x = poles[index] / 2.0;
            }
            let slope = slope_before + slope_after;
            if value.abs() <= f64::EPSILON * (1.0 + before.abs() + after.abs() + x.abs() * slope) {
                break;
            }
            *(if value < 0.0 { &mut low } else { &mut high }) = x;
            // The model either keeps the origin's true weight, or the slope of each side. When one is slow, the other
            // is quick.
            keeps_weight ^= step > 0 && value * previous > 0.0 && value.abs() > previous.abs() / 10.0;
            previous = value;
            let own_slope = weights[origin] / (x * x);
            let slopes = match keeps_weight {
                true if origin == second => [(slope - own_slope).max(0.0), own_slope],
                true => [own_slope, (slope - own_slope).max(0.0)],
                false => [slope_before, slope_after],
            };
            let guess = model_root([poles[second - 1], poles[second]], x, value, slopes, is_last);
            let next = if step < MODEL_STEPS && low < guess && guess < high { guess } else { low.midpoint(high) };
            if guess == x || !(low < next && next < high) {
                break;
            }
            x = next;
        }
        Root { origin, offset: x }
    }

    /// The vectors have an element for each of the poles, in this order.
    pub fn vectors(&self, order: &[usize]) -> Formula<'_> {
        let mut squares = vec![1.0; self.values.len()];
        let mut divisors = squares.clone();
        let is_squared = self.is_squared;
        Arch::new().dispatch(
            #[inline(always)]
            || {
                for index in 0..self.values.len() {
                    let Root { origin, offset } = self.root(index);
                    let near = self.values[origin];
                    for (square, &value) in squares.iter_mut().zip(&self.values) {
                        *square *= distance(is_squared, near, value) - offset;
                    }
                    self.measure_from(index, &mut divisors);
                    divisors[index] = 1.0;
                    divide_all(&mut squares, &divisors);
                }
            },
        );
        let weights = order.iter().map(|&index| squares[index].abs().sqrt().copysign(self.weights[index])).collect();
        Formula { equation: self, values: order.iter().map(|&index| self.values[index]).collect(), weights }
    }
}

/// Of `constant + Σ weight / (pole − x)`: the root between its poles, one of which is 0, or the one after them.
#[inline(always)]
fn model_root(poles: [f64; 2], x: f64, value: f64, slopes: [f64; 2], is_after: bool) -> f64 {
    let terms = [(poles[0] - x) * slopes[0], (poles[1] - x) * slopes[1]];
    let weights = [(poles[0] - x) * terms[0], (poles[1] - x) * terms[1]];
    let constant = value - terms[0] - terms[1];
    // The coefficients of `constant × x² − linear × x + last`.
    let linear = constant * (poles[0] + poles[1]) + weights[0] + weights[1];
    let last = weights[0] * poles[1] + weights[1] * poles[0];
    let root = (linear * linear - 4.0 * constant * last).abs().sqrt();
    let root = if is_after { root } else { -root };
    if linear * root >= 0.0 { (linear + root) / (2.0 * constant) } else { 2.0 * last / (linear - root) }
}

/// Gives the vector of each root.
pub struct Formula<'e> {
    equation: &'e Equation,
    values: Vec<f64>,
    /// Those for which the roots are exact.
    weights: Vec<f64>,
}

impl Formula<'_> {
    /// One after the other.
    pub fn write(&self, roots: Range<usize>, is_left: bool, vectors: &mut [f64]) {
        let is_squared = self.equation.is_squared;
        let mut divisors = vec![0.0; self.values.len()];
        Arch::new().dispatch(
            #[inline(always)]
            || {
                for (index, vector) in roots.zip(vectors.chunks_exact_mut(self.values.len())) {
                    let Root { origin, offset } = self.equation.root(index);
                    let near = self.equation.values[origin];
                    for (divisor, &value) in divisors.iter_mut().zip(&self.values) {
                        *divisor = distance(is_squared, near, value) - offset;
                    }
                    vector.copy_from_slice(&self.weights);
                    divide_all(vector, &divisors);
                    if is_left {
                        for (element, &value) in vector.iter_mut().zip(&self.values) {
                            *element = if value == 0.0 { -1.0 } else { value * *element };
                        }
                    }
                    normalize(vector);
                }
            },
        );
    }
}

#[inline(always)]
fn normalize(vector: &mut [f64]) {
    let (chunks, rest) = vector.as_chunks::<LANES>();
    let mut sums = [0.0; LANES];
    for chunk in chunks {
        for lane in 0..LANES {
            sums[lane] += chunk[lane] * chunk[lane];
        }
    }
    let factor = (sums.iter().sum::<f64>() + rest.iter().map(|element| element * element).sum::<f64>()).sqrt().recip();
    for element in vector {
        *element *= factor;
    }
}
