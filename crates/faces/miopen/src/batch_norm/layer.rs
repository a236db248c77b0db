//! The layer's operands, for its own functions and for fusions.

use crate::context::Call;
use crate::tensor::{Descriptor, Given};
use rukh_dnn::layers::{Activation, batch_norm};
use rukh_ffi::enumeration;
use rukh_math::{Blend, Team, Tensor, Type};
use rukh_operand::{Operand, Status, decode, ensure};

enumeration! {
    /// `miopenBatchNormMode_t`: whether all pixels of a channel share their parameters.
    pub Mode: bool { 0 => false, 1 => true }
}

/// Finds the tensors that have a value for each parameter.
pub struct Parameters(Vec<usize>);

impl Parameters {
    /// For data of these lengths.
    pub fn new(mode: Mode, data: &[usize]) -> Status<Self> {
        let is_spatial = decode!("bn_mode", mode)?;
        ensure!(data.len() >= 2, Size, "xDesc has no channels");
        let own = |(axis, &len): (usize, &usize)| if axis == 0 || axis > 1 && is_spatial { 1 } else { len };
        Ok(Self(data.iter().enumerate().map(own).collect()))
    }

    /// What `miopenDeriveBNTensorDescriptor` gives.
    pub fn derived(&self) -> Descriptor {
        Descriptor::packed(Type::F32, self.0.clone(), 0..self.0.len())
    }

    pub fn find(&self, call: &Call, given: &Given) -> Status<Operand> {
        given.reshaped(&self.0)?.operand(call)
    }

    pub fn pair(&self, call: &Call, [first, second]: &[Given; 2]) -> Status<[Operand; 2]> {
        Ok([self.find(call, first)?, self.find(call, second)?])
    }

    /// As in MIOpen, it takes both.
    pub fn optional_pair(&self, call: &Call, pair: &[Given; 2]) -> Status<Option<[Operand; 2]>> {
        pair.iter().all(|given| !given.address.is_null()).then(|| self.pair(call, pair)).transpose()
    }
}

fn tensors(pair: &[Operand; 2]) -> [Tensor<'_>; 2] {
    pair.each_ref().map(Operand::tensor)
}

/// Each pair of statistics has the mean first.
#[derive(Clone)]
pub struct Forward {
    /// The scale and the bias.
    pub parameters: [Operand; 2],
    /// Without them it uses the batch's own statistics.
    pub estimates: Option<[Operand; 2]>,
    pub running: Option<[Operand; 2]>,
    pub factor: f64,
    pub saved: Option<[Operand; 2]>,
    pub epsilon: f64,
}

impl Forward {
    pub fn inference(parameters: [Operand; 2], estimates: Option<[Operand; 2]>, epsilon: f64) -> Self {
        Self { parameters, estimates, running: None, factor: 0.0, saved: None, epsilon }
    }

    pub fn run(&self, team: &Team, x: Tensor<'_>, y: Tensor<'_>, blend: Blend) {
        let [scale, bias] = tensors(&self.parameters);
        let layer = batch_norm::Forward { x, y, scale, bias, epsilon: self.epsilon, blend };
        match &self.estimates {
            Some([mean, variance]) => layer.infer(team, mean.tensor(), variance.tensor()),
            None => {
                layer.train(team, self.running.as_ref().map(tensors), self.factor, self.saved.as_ref().map(tensors))
            }
        }
    }
}

#[derive(Clone)]
pub struct Backward {
    pub x: Operand,
    pub scale: Operand,
    /// Of the scale and of the bias.
    pub gradients: [Operand; 2],
    pub saved: Option<[Operand; 2]>,
    /// One that followed the layer, with the layer's bias.
    pub activation: Option<(Activation, Operand)>,
    pub epsilon: f64,
    pub parameter_blend: Blend,
}

impl Backward {
    pub fn run(&self, team: &Team, dy: Tensor<'_>, dx: Tensor<'_>, data_blend: Blend) {
        let [scale_gradient, bias_gradient] = tensors(&self.gradients);
        let layer = batch_norm::Backward {
            x: self.x.tensor(),
            dy,
            dx,
            scale: self.scale.tensor(),
            scale_gradient,
            bias_gradient,
            saved: self.saved.as_ref().map(tensors),
            activation: self.activation.as_ref().map(|(activation, bias)| (*activation, bias.tensor())),
            epsilon: self.epsilon,
            data_blend,
            parameter_blend: self.parameter_blend,
        };
        layer.run(team);
    }
}
