//! Runs the steps of a fusion.

use crate::batch_norm;
use crate::context::Call;
use crate::convolution::Layer;
use rukh_dnn::layers::Activation;
use rukh_math::{Blend, Team, Tensor, Type};
use rukh_operand::{Operand, Status};

/// For one element of a step that is no convolution.
const CYCLES: f64 = 1.0;

#[derive(Clone)]
pub enum Step {
    /// Only the first step can be one. Its result is multiplied by `factor`.
    Convolve {
        layer: Layer,
        weights: Operand,
        factor: f32,
    },
    /// The term is repeated along its axes of length 1.
    Add {
        term: Operand,
        factor: f32,
    },
    Activate(Activation),
    Normalise(batch_norm::Forward),
    NormaliseBackward(batch_norm::Backward),
}

#[derive(Clone)]
pub struct Fusion {
    pub input: Operand,
    pub steps: Vec<Step>,
    pub output: Operand,
}

impl Fusion {
    pub fn cycles(&self) -> f64 {
        let cycles = |step: &Step| match step {
            Step::Convolve { layer, .. } => layer.cycles,
            _ => CYCLES * self.output.count(),
        };
        self.steps.iter().map(cycles).sum()
    }

    pub fn run(self, call: &Call) -> Status {
        call.run(self.cycles(), move |team| self.compute(team))
    }

    /// Results pass from step to step in the output. They take a tensor of their own if the output would round them, or
    /// if it also holds a term that is yet to be added.
    #[allow(unsafe_code, reason = "a view can be written through any of its copies")]
    pub fn compute(&self, team: &Team) {
        let output = self.output.tensor();
        let is_term = |step: &Step| matches!(step, Step::Add { term, .. } if term.tensor().overlaps(&output));
        if self.steps.len() == 1 || output.ty() == Type::F32 && !self.steps.iter().any(is_term) {
            return self.compute_through(team, output);
        }
        // SAFETY: the steps run one after another, and each of those that work in place allows that.
        unsafe { output.with_temporary(|between| self.compute_through(team, between)) };
    }

    fn compute_through(&self, team: &Team, between: Tensor<'_>) {
        let mut from = self.input.tensor();
        let mut steps = &self.steps[..];
        while let [step, rest @ ..] = steps {
            // An addition does the activation after it in the same pass.
            let (activation, rest) = match (step, rest) {
                (Step::Add { .. }, [Step::Activate(activation), rest @ ..]) => (*activation, rest),
                _ => (Activation::Identity, rest),
            };
            let to = if rest.is_empty() { self.output.tensor() } else { between };
            match step {
                Step::Convolve { layer, weights, factor } => {
                    layer.run(team, [from, weights.tensor(), to], Blend { alpha: (*factor).into(), beta: 0.0 });
                }
                Step::Add { term, factor } => activation.forward_of_sum(team, [from, term.tensor()], *factor, to),
                Step::Activate(activation) => activation.forward(team, from, to, Blend::REPLACE),
                Step::Normalise(layer) => layer.run(team, from, to, Blend::REPLACE),
                Step::NormaliseBackward(layer) => layer.run(team, from, to, Blend::REPLACE),
            }
            from = to;
            steps = rest;
        }
    }
}
