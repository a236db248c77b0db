//! The operations of a fusion as a program describes them, and their checks.

use super::{Fusion, Step};
use crate::batch_norm::{Backward, Forward, Mode, Parameters};
use crate::context::Call;
use crate::convolution::{self, Problem, RawAlgorithm};
use crate::tensor::{Descriptor, Given};
use rukh_dnn::conv::Direction;
use rukh_dnn::layers::Activation;
use rukh_math::{Blend, Type};
use rukh_operand::{Status, ensure, refuse};

/// A plan knows its operations before their arguments. Until then the addresses are null.
#[derive(Clone)]
pub enum Operation {
    /// Without an algorithm it takes the best guess.
    Convolution {
        descriptor: convolution::Descriptor,
        weights: Given,
        algorithm: Option<RawAlgorithm>,
        factor: f32,
    },
    Bias {
        term: Given,
        factor: f32,
    },
    Activation(Activation),
    /// The scale and the bias, and the estimated mean and variance.
    Inference {
        mode: Mode,
        tensors: [[Given; 2]; 2],
        epsilon: f64,
    },
    /// The scale and the bias, the running statistics, and the saved ones.
    Training {
        mode: Mode,
        tensors: [[Given; 2]; 3],
        factor: f64,
        epsilon: f64,
    },
    /// The scale and the bias, their gradients, and the saved statistics.
    NormalisationBackward {
        mode: Mode,
        x: Given,
        tensors: [[Given; 2]; 3],
    },
    /// It comes after the gradient of a normalisation, although it acts before.
    ActivationBackward(Activation),
}

/// The lengths of what the operations make of an input. It refuses those that cannot run together.
pub fn output_lens(input: &Descriptor, operations: &[Operation]) -> Status<Vec<usize>> {
    let mut lens = input.lens.clone();
    for (at, operation) in operations.iter().enumerate() {
        match operation {
            Operation::Convolution { descriptor, weights, .. } => {
                ensure!(at == 0, Unsupported, "a convolution must be the first operation of a fusion");
                lens = descriptor.output_lens(("input", &lens), ("w", &weights.descriptor.lens))?;
            }
            Operation::Bias { term, .. } => drop(term.as_bias(&lens)?),
            Operation::Inference { mode, .. }
            | Operation::Training { mode, .. }
            | Operation::NormalisationBackward { mode, .. } => drop(Parameters::new(*mode, &lens)?),
            Operation::ActivationBackward(_) => {
                let follows = matches!(operations[..at].last(), Some(Operation::NormalisationBackward { .. }));
                ensure!(follows, Unsupported, "an activation's gradient fuses only with a batch normalisation's");
            }
            Operation::Activation(_) => {}
        }
    }
    Ok(lens)
}

pub fn chain(call: &Call, input: &Given, operations: &[Operation], output: &Given) -> Status<Fusion> {
    ensure!(!operations.is_empty(), Value, "the fusion has no operation");
    let lens = output_lens(&input.descriptor, operations)?;
    let output = output.clone().with_lens(&lens)?;
    let is_of_bytes = input.descriptor.ty == Type::I8 && matches!(operations[0], Operation::Convolution { .. });
    if !is_of_bytes {
        input.descriptor.check_floats(input.name)?;
        output.descriptor.check_floats(output.name)?;
    }
    let mut steps = Vec::new();
    for (at, operation) in operations.iter().enumerate() {
        steps.push(match operation {
            Operation::Convolution { descriptor, weights, algorithm, factor } => {
                let tensors = [input, weights, &output].map(|given| given.descriptor.clone());
                let problem = Problem::described(Direction::Forward, descriptor.clone(), tensors)?;
                let choice = algorithm.map_or_else(|| Ok(problem.algorithms()[0]), |raw| problem.numbered(raw))?;
                Step::Convolve { layer: problem.layer(choice), weights: weights.operand(call)?, factor: *factor }
            }
            Operation::Bias { term, factor } => {
                Step::Add { term: term.as_bias(&lens)?.operand(call)?, factor: *factor }
            }
            Operation::Activation(activation) => Step::Activate(*activation),
            Operation::Inference { mode, tensors: [parameters, estimates], epsilon } => {
                let find = Parameters::new(*mode, &lens)?;
                let estimates = Some(find.pair(call, estimates)?);
                Step::Normalise(Forward::inference(find.pair(call, parameters)?, estimates, *epsilon))
            }
            Operation::Training { mode, tensors: [parameters, running, saved], factor, epsilon } => {
                let find = Parameters::new(*mode, &lens)?;
                Step::Normalise(Forward {
                    running: find.optional_pair(call, running)?,
                    factor: *factor,
                    saved: find.optional_pair(call, saved)?,
                    ..Forward::inference(find.pair(call, parameters)?, None, *epsilon)
                })
            }
            Operation::NormalisationBackward { mode, x, tensors: [[scale, bias], gradients, saved] } => {
                let find = Parameters::new(*mode, &lens)?;
                let activation = match operations.get(at + 1) {
                    Some(Operation::ActivationBackward(activation)) => Some((*activation, find.find(call, bias)?)),
                    _ => None,
                };
                Step::NormaliseBackward(Backward {
                    x: x.clone().with_lens(&lens)?.operand(call)?,
                    scale: find.find(call, scale)?,
                    gradients: find.pair(call, gradients)?,
                    saved: Some(find.pair(call, saved)?),
                    activation,
                    epsilon: 0.0,
                    parameter_blend: Blend::REPLACE,
                })
            }
            Operation::ActivationBackward(_) => continue,
        });
    }
    Ok(Fusion { input: input.operand(call)?, steps, output: output.operand(call)? })
}

impl Given {
    /// A tensor that repeats to `lens`. One with a value for each channel may have any shape.
    pub fn as_bias(&self, lens: &[usize]) -> Status<Self> {
        if self.descriptor.repeats_to(lens) {
            return Ok(self.clone());
        }
        let channels: Vec<usize> = (0..lens.len()).map(|axis| if axis == 1 { lens[1] } else { 1 }).collect();
        let Self { name, descriptor, .. } = self;
        self.reshaped(&channels)
            .map_err(|_| refuse!(Size, "{name}Desc is {:?}, which does not repeat to {lens:?}", descriptor.lens))
    }
}
