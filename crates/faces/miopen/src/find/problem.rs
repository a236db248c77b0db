//! A problem of Find 2.0, and the work that it stands for.

use super::roles::{Family, NUMBERINGS, Role};
use crate::activation::RawMode;
use crate::arguments::try_each;
use crate::batch_norm::{Mode, Parameters};
use crate::context::{Call, Work};
use crate::convolution::{self, RawAlgorithm};
use crate::fusion::{self, Operation};
use crate::softmax;
use crate::tensor::{Descriptor, Given};
use rukh_dnn::conv::{self, Algorithm};
use rukh_dnn::layers::sum_to;
use rukh_ffi::In;
use rukh_math::{Blend, Team};
use rukh_operand::{Operand, Status, ensure, refuse};
use rukh_runtime::Address;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ffi::c_int;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Direction {
    Forward,
    Backward,
    Weights,
    Inference,
}

/// Enumerations are kept as their numbers.
#[derive(Clone, Serialize, Deserialize)]
pub enum Operator {
    Convolution(convolution::Descriptor),
    Activation { mode: c_int, parameters: [f64; 3] },
    Bias,
    Softmax(softmax::Descriptor),
    Batchnorm { mode: c_int },
}

/// One operator, or several that are fused.
#[derive(Clone, Serialize, Deserialize)]
pub struct Problem {
    pub operators: Vec<(Operator, Direction)>,
    /// By the program's numbers.
    pub descriptors: BTreeMap<u32, Descriptor>,
}

/// `miopenTensorArgument_t`, whose descriptor has been looked up.
pub struct Argument {
    pub id: u32,
    pub descriptor: Option<Descriptor>,
    /// Its buffer, as a tensor on the device and as a scalar on the host.
    pub address: Address,
    pub scalar: In<f64>,
}

impl Operator {
    fn family(&self) -> Family {
        match self {
            Self::Convolution(_) => Family::Convolution,
            Self::Activation { .. } => Family::Activation,
            Self::Bias => Family::Bias,
            Self::Softmax(_) => Family::Softmax,
            Self::Batchnorm { .. } => Family::Batchnorm,
        }
    }

    /// Its input and its output.
    fn ends(&self, direction: Direction) -> [Role; 2] {
        let names = match (self, direction) {
            (Self::Convolution(_), Direction::Weights) => ["Y", "W"],
            (Self::Convolution(_), Direction::Backward) => ["Y", "X"],
            (Self::Bias, Direction::Backward) => ["Y", "Bias"],
            (_, Direction::Backward) => ["DY", "DX"],
            _ => ["X", "Y"],
        };
        names.map(|name| (self.family(), name))
    }
}

/// A problem with the tensors of one call.
pub struct Bound<'a> {
    operators: &'a [(Operator, Direction)],
    descriptors: BTreeMap<Role, Descriptor>,
    buffers: BTreeMap<Role, (Address, In<f64>)>,
}

impl Problem {
    /// The numbers are read by the first numbering in which each belongs to one of the operators, and the input has a
    /// descriptor.
    pub fn bind(&self, arguments: &[Argument]) -> Status<Bound<'_>> {
        let (first, direction) = &self.operators[0];
        let is_own = |(family, _): &Role| self.operators.iter().any(|(operator, _)| operator.family() == *family);
        let bound = NUMBERINGS.into_iter().find_map(|numbering| {
            let role = |id| numbering.role(id).filter(is_own);
            let replaced = arguments.iter().filter_map(|argument| Some((&argument.id, argument.descriptor.as_ref()?)));
            let descriptors = self.descriptors.iter().chain(replaced).map(|(&id, own)| Some((role(id)?, own.clone())));
            let buffers =
                arguments.iter().map(|argument| Some((role(argument.id)?, (argument.address, argument.scalar))));
            let descriptors: BTreeMap<_, _> = descriptors.collect::<Option<_>>()?;
            let buffers = buffers.collect::<Option<_>>()?;
            descriptors.contains_key(&first.ends(*direction)[0]).then_some(Bound {
                operators: &self.operators,
                descriptors,
                buffers,
            })
        });
        bound.ok_or_else(|| refuse!(Value, "the problem lacks its input's descriptor, or has a tensor of another kind"))
    }
}

impl Bound<'_> {
    /// `usual` stands in for a descriptor that the problem lacks.
    fn given_or(&self, role @ (family, name): Role, usual: Option<&Descriptor>) -> Status<Given> {
        let descriptor = self.descriptors.get(&role).or(usual);
        let descriptor =
            descriptor.ok_or_else(|| refuse!(Value, "the problem has no descriptor of {family:?}{name}"))?;
        let address = self.buffers.get(&role).map_or(Address::NULL, |&(address, _)| address);
        Ok(Given { name, descriptor: descriptor.clone(), address })
    }

    fn all<const N: usize>(&self, family: Family, names: [&'static str; N]) -> Status<[Given; N]> {
        try_each(names, |name| self.given_or((family, name), None))
    }

    fn scalar(&self, name: &'static str) -> f64 {
        let scalar = self.buffers.get(&(Family::Batchnorm, name)).and_then(|(_, scalar)| scalar.get().ok());
        // Find itself needs none.
        scalar.unwrap_or(f64::NAN)
    }

    /// The convolution that it starts with, if there is one.
    pub fn convolution(&self) -> Status<Option<(convolution::Problem, [Address; 3])>> {
        let (Operator::Convolution(descriptor), direction) = &self.operators[0] else { return Ok(None) };
        let direction = match direction {
            Direction::Forward | Direction::Inference => conv::Direction::Forward,
            Direction::Backward => conv::Direction::Data,
            Direction::Weights => conv::Direction::Weights,
        };
        let [x, w] = self.all(Family::Convolution, ["X", "W"])?;
        let lens = descriptor.output_lens(("X", &x.descriptor.lens), ("W", &w.descriptor.lens))?;
        let y = self.given_or((Family::Convolution, "Y"), Some(&x.descriptor.alike_with(lens)))?;
        let addresses = [x.address, w.address, y.address];
        let tensors = [x, w, y].map(|given| given.descriptor);
        Ok(Some((convolution::Problem::described(direction, descriptor.clone(), tensors)?, addresses)))
    }

    /// Whether the work can be done with no more tensors than it has, and without changing an input.
    pub fn can_be_timed(&self) -> bool {
        matches!(self.operators, [(Operator::Convolution(_), _)]) && self.buffers.len() == 3
    }

    /// Checks all that does not need the buffers, and says how many elements the result has.
    pub fn check(&self) -> Status<usize> {
        match self.alone() {
            Some(_) => Ok(self.given_or(self.operators[0].0.ends(self.operators[0].1)[1], None)?.descriptor.count()),
            None => self.fusion(None).map(|(_, _, output)| output.descriptor.count()),
        }
    }

    /// Its only operator, if that is one which no fusion has.
    fn alone(&self) -> Option<&(Operator, Direction)> {
        match self.operators {
            [(Operator::Batchnorm { .. }, _)] => None,
            [one @ ((Operator::Convolution(_) | Operator::Softmax(_), _) | (_, Direction::Backward))] => Some(one),
            _ => None,
        }
    }

    pub fn work(&self, call: &Call, algorithm: Option<Algorithm>) -> Status<Work> {
        let algorithm = algorithm.map(|algorithm| RawAlgorithm(convolution::number(algorithm)));
        let Some((operator, direction)) = self.alone() else {
            let (input, operations, output) = self.fusion(algorithm)?;
            let is_given = |operation: &Operation| match operation {
                Operation::Training { factor, epsilon, .. } => !factor.is_nan() && !epsilon.is_nan(),
                Operation::Inference { epsilon, .. } => !epsilon.is_nan(),
                _ => true,
            };
            ensure!(operations.iter().all(is_given), Value, "a scalar of the batch normalisation is missing");
            let fusion = fusion::chain(call, &input, &operations, &output)?;
            return Ok(Work::new(fusion.cycles(), move |team| fusion.compute(team)));
        };
        match operator {
            Operator::Softmax(softmax) if *direction == Direction::Backward => {
                softmax.backward(call.all_alike(self.all(Family::Softmax, ["Y", "DY", "DX"])?)?)
            }
            Operator::Softmax(softmax) => softmax.forward(call.all_alike(self.all(Family::Softmax, ["X", "Y"])?)?),
            Operator::Activation { mode, parameters } => {
                let function = RawMode(*mode).function(*parameters)?;
                let [inputs @ .., dx] = call.all_alike(self.all(Family::Activation, ["X", "Y", "DY", "DX"])?)?;
                Ok(Work::new(dx.count(), move |team: &Team| {
                    function.backward(team, inputs.each_ref().map(Operand::tensor), dx.tensor(), Blend::REPLACE);
                }))
            }
            Operator::Bias => {
                let [dy, db] = self.all(Family::Bias, ["Y", "Bias"])?;
                dy.descriptor.check_floats("Y")?;
                let db = db.as_bias(&dy.descriptor.lens)?.operand(call)?;
                let dy = dy.operand(call)?;
                Ok(Work::new(dy.count(), move |team| sum_to(team, dy.tensor(), db.tensor(), Blend::REPLACE)))
            }
            Operator::Convolution(_) | Operator::Batchnorm { .. } => {
                let (problem, addresses) = self.convolution()?.expect("a normalisation is never alone");
                problem.log("LogCmdConvolution", None);
                problem.work(call, addresses, problem.numbered(algorithm.unwrap_or_default())?, Blend::REPLACE)
            }
        }
    }

    /// Its input, its operations and its output.
    fn fusion(&self, algorithm: Option<RawAlgorithm>) -> Status<(Given, Vec<Operation>, Given)> {
        let [first, last] = [&self.operators[0], &self.operators[self.operators.len() - 1]];
        let input = self.given_or(first.0.ends(first.1)[0], None)?;
        let mut operations = Vec::new();
        for (operator, direction) in self.operators {
            let lens = fusion::output_lens(&input.descriptor, &operations)?;
            operations.push(match (operator, direction) {
                (Operator::Convolution(descriptor), Direction::Forward | Direction::Inference) => {
                    let [weights] = self.all(Family::Convolution, ["W"])?;
                    Operation::Convolution { descriptor: descriptor.clone(), weights, algorithm, factor: 1.0 }
                }
                (Operator::Bias, Direction::Forward | Direction::Inference) => {
                    Operation::Bias { term: self.given_or((Family::Bias, "Bias"), None)?, factor: 1.0 }
                }
                (Operator::Activation { mode, parameters }, _) => {
                    let kind = if *direction == Direction::Backward {
                        Operation::ActivationBackward
                    } else {
                        Operation::Activation
                    };
                    kind(RawMode(*mode).function(*parameters)?)
                }
                (Operator::Batchnorm { mode }, _) => self.normalisation(Mode(*mode), *direction, &input, &lens)?,
                _ => return Err(refuse!(Unsupported, "{:?} {direction:?} cannot be fused", operator.family())),
            });
        }
        let usual = input.descriptor.alike_with(fusion::output_lens(&input.descriptor, &operations)?);
        let output = self.given_or(last.0.ends(last.1)[1], Some(&usual))?.with_lens(&usual.lens)?;
        Ok((input, operations, output))
    }

    fn normalisation(&self, mode: Mode, direction: Direction, input: &Given, lens: &[usize]) -> Status<Operation> {
        let usual = Parameters::new(mode, lens)?.derived();
        let given = |name| self.given_or((Family::Batchnorm, name), Some(&usual));
        let pair = |first, second| Ok([given(first)?, given(second)?]);
        let parameters = pair("Scale", "Bias")?;
        let saved = pair("SavedMean", "SavedVariance")?;
        let epsilon = self.scalar("Epsilon");
        Ok(match direction {
            Direction::Inference => Operation::Inference {
                mode,
                tensors: [parameters, pair("EstimatedMean", "EstimatedVariance")?],
                epsilon,
            },
            Direction::Forward => {
                let tensors = [parameters, pair("RunningMean", "RunningVariance")?, saved];
                Operation::Training { mode, tensors, factor: self.scalar("ExpAvgFactor"), epsilon }
            }
            Direction::Backward | Direction::Weights => {
                let x = self.given_or((Family::Batchnorm, "X"), Some(&input.descriptor))?;
                Operation::NormalisationBackward {
                    mode,
                    x,
                    tensors: [parameters, pair("ScaleDiff", "BiasDiff")?, saved],
                }
            }
        })
    }
}
