//! Functions of one element, and their gradients.

use super::map;
use crate::{Blend, Team, Tensor};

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
}

/// MIOpen takes a power's base for 0 up to here.
const LEAST_BASE: f32 = 1e-6;

fn logistic(x: f32) -> f32 {
    1.0 / (1.0 + (-x).exp())
}

impl Activation {
    pub fn forward(self, team: &Team, x: Tensor<'_>, y: Tensor<'_>, blend: Blend) {
        map(team, [x], y, blend, |[x]: [f32; 1]| match self {
            Self::Identity => x,
            Self::Logistic => logistic(x),
            Self::Tanh { inner, outer } => outer * (inner * x).tanh(),
            Self::Relu | Self::ClippedRelu { .. } if x < 0.0 => 0.0,
            Self::SoftRelu => x.max(0.0) + (-x.abs()).exp().ln_1p(),
            Self::Abs => x.abs(),
            Self::Power { shift, scale, .. } if shift + scale * x <= LEAST_BASE => 0.0,
            Self::Power { shift, scale, power } => (shift + scale * x).powf(power),
            Self::ClippedRelu { ceiling } if x > ceiling => ceiling,
            Self::LeakyRelu { slope } if x < 0.0 => slope * x,
            Self::Elu { scale } if x < 0.0 => scale * x.exp_m1(),
            Self::Relu | Self::ClippedRelu { .. } | Self::LeakyRelu { .. } | Self::Elu { .. } => x,
        });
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
            _ if x > 0.0 => 1.0,
            Self::Relu | Self::ClippedRelu { .. } => 0.0,
            Self::Abs => -1.0,
            Self::LeakyRelu { slope } => slope,
            Self::Elu { scale } => y + scale,
        };
        map(team, [x, y, dy], dx, blend, |[x, y, dy]| dy * slope(x, y));
    }
}
