//! Functions of one element, and their gradients.

use super::loops::{exp, fill};
use super::map;
use super::traverse::by_rows;
use rukh_tensor::{Blend, Team, Tensor};

#[derive(Clone, Copy, Debug)]
pub enum Activation {
    Identity,
    Logistic,
    /// `outer × tanh(inner × x)`
    Tanh {
        inner: f32,
        outer: f32,
    },
    Relu,
    /// `ln(1 + eˣ)`
    SoftRelu,
    Abs,
    /// `(shift + scale × x)` to the `power`, and 0 unless that base is positive.
    Power {
        shift: f32,
        scale: f32,
        power: f32,
    },
    ClippedRelu {
        ceiling: f32,
    },
    LeakyRelu {
        slope: f32,
    },
    Elu {
        scale: f32,
    },
    Clamp {
        floor: f32,
        ceiling: f32,
    },
}

/// MIOpen takes a power's base for 0 up to here.
const LEAST_BASE: f32 = 1e-6;

#[inline(always)]
fn logistic(x: f32) -> f32 {
    1.0 / (1.0 + exp(-x, false))
}

impl Activation {
    pub fn forward(self, team: &Team, x: Tensor<'_>, y: Tensor<'_>, blend: Blend) {
        by_rows(team, [x], y, &[], blend, &|[x], y| {
            y.copy_from_slice(x);
            self.apply(y);
        });
    }

    /// Of `x + factor × term`, in one pass. The term is repeated along its axes of length 1.
    pub fn forward_of_sum(self, team: &Team, [x, term]: [Tensor<'_>; 2], factor: f32, y: Tensor<'_>) {
        by_rows(team, [x, term], y, &[], Blend::REPLACE, &|inputs, y| {
            fill(y, inputs, |[x, term]| x + factor * term);
            self.apply(y);
        });
    }

    /// Each function has a loop of its own, which the compiler can turn into vectors.
    fn apply(self, values: &mut [f32]) {
        fn each(values: &mut [f32], function: impl Fn(f32) -> f32) {
            values.iter_mut().for_each(|value| *value = function(*value));
        }
        // Unlike `min` and `max`, these keep a NaN.
        let above = |floor: f32, x: f32| if x < floor { floor } else { x };
        let below = |ceiling: f32, x: f32| if x > ceiling { ceiling } else { x };
        match self {
            Self::Identity => {}
            Self::Logistic => each(values, logistic),
            Self::Tanh { inner, outer } => each(values, |x| outer * (inner * x).tanh()),
            Self::Relu => each(values, |x| above(0.0, x)),
            Self::SoftRelu => each(values, |x| x.max(0.0) + (-x.abs()).exp().ln_1p()),
            Self::Abs => each(values, f32::abs),
            Self::Power { shift, scale, power } => {
                each(values, |x| if shift + scale * x <= LEAST_BASE { 0.0 } else { (shift + scale * x).powf(power) });
            }
            Self::ClippedRelu { ceiling } => each(values, |x| below(ceiling, above(0.0, x))),
            Self::LeakyRelu { slope } => each(values, |x| if x < 0.0 { slope * x } else { x }),
            Self::Elu { scale } => each(values, |x| if x < 0.0 { scale * x.exp_m1() } else { x }),
            Self::Clamp { floor, ceiling } => each(values, |x| above(floor, below(ceiling, x))),
        }
    }

    /// Where MIOpen takes the slope from `y`, so does this: a layer that worked in place has lost `x`.
    pub fn backward(self, team: &Team, [x, y, dy]: [Tensor<'_>; 3], dx: Tensor<'_>, blend: Blend) {
        let slope = |x: f32, y: f32| match self {
            Self::Identity => 1.0,
            Self::Logistic => y * (1.0 - y),
            Self::Tanh { outer: 0.0, .. } => 0.0,
            Self::Tanh { inner, outer } => inner * (outer - y * y / outer),
            Self::SoftRelu => logistic(x),
            Self::Power { shift, scale, .. } if shift + scale * x <= LEAST_BASE => 0.0,
            Self::Power { shift, scale, power } => power * scale * y / (shift + scale * x),
            Self::ClippedRelu { ceiling } if x > ceiling => 0.0,
            Self::Clamp { floor, ceiling } => f32::from(x > floor && x <= ceiling),
            _ if x > 0.0 => 1.0,
            Self::Relu | Self::ClippedRelu { .. } => 0.0,
            Self::Abs => -1.0,
            Self::LeakyRelu { slope } => slope,
            Self::Elu { scale } => y + scale,
        };
        map(team, [x, y, dy], dx, blend, |[x, y, dy]| dy * slope(x, y));
    }
}
