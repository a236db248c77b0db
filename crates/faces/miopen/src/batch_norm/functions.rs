//! Each pass has three functions: with one descriptor for all parameters, with one for each, and with an activation.

use super::{Backward, Forward, Mode, Parameters};
use crate::activation;
use crate::arguments::blend;
use crate::context::{Call, TensorArgument};
use crate::fusion::{Fusion, Step};
use crate::status::Face;
use crate::tensor::{self, Given};
use rukh_ffi::{In, export};
use rukh_math::Blend;
use rukh_operand::{Operand, Status, ensure};
use rukh_runtime::{Address, Handle};

/// For one element.
const CYCLES: f64 = 2.0;

/// What all passes take.
struct Pass {
    call: Call,
    parameters: Parameters,
    /// Of the scale, the bias, the means and the variances.
    descriptors: [Handle; 4],
    /// `x` and `y`, or `dy` and `dx`.
    data: [Operand; 2],
    blend: Blend,
}

impl Pass {
    fn new(
        handle: Handle,
        mode: Mode,
        [alpha, beta]: [In<f32>; 2],
        data: [TensorArgument; 2],
        descriptors: [Handle; 4],
    ) -> Status<Self> {
        let call = Call::new(handle)?;
        let blend = blend(alpha, beta)?;
        let data = call.alike(data)?;
        let parameters = Parameters::new(mode, data[0].tensor().lens())?;
        Ok(Self { call, parameters, descriptors, data, blend })
    }

    fn parameter(&self, name: &'static str, descriptor: usize, address: Address) -> Status<Operand> {
        self.parameters.find(&self.call, &Given::floats((name, self.descriptors[descriptor], address))?)
    }

    fn pair(&self, names: [&'static str; 2], first: usize, addresses: [Address; 2]) -> Status<[Operand; 2]> {
        Ok([self.parameter(names[0], first, addresses[0])?, self.parameter(names[1], first + 1, addresses[1])?])
    }

    /// As in MIOpen, it takes both.
    fn statistics(&self, names: [&'static str; 2], addresses: [Address; 2]) -> Status<Option<[Operand; 2]>> {
        (!addresses.contains(&Address::NULL)).then(|| self.pair(names, 2, addresses)).transpose()
    }

    fn train(
        self,
        [parameters, running, saved]: [[Address; 2]; 3],
        factor: f64,
        epsilon: f64,
        activation: Option<Handle>,
    ) -> Status {
        let layer = Forward {
            parameters: self.pair(["bnScale", "bnBias"], 0, parameters)?,
            estimates: None,
            running: self.statistics(["resultRunningMean", "resultRunningVariance"], running)?,
            factor,
            saved: self.statistics(["resultSaveMean", "resultSaveInvVariance"], saved)?,
            epsilon,
        };
        self.forward(layer, activation)
    }

    fn infer(self, [parameters, estimates]: [[Address; 2]; 2], epsilon: f64, activation: Option<Handle>) -> Status {
        let parameters = self.pair(["bnScale", "bnBias"], 0, parameters)?;
        let estimates = self.statistics(["estimatedMean", "estimatedVariance"], estimates)?;
        self.forward(Forward::inference(parameters, estimates, epsilon), activation)
    }

    fn forward(self, layer: Forward, activation: Option<Handle>) -> Status {
        let Self { call, data: [x, y], blend, .. } = self;
        let Some(activation) = activation else {
            return call.run(CYCLES * x.count(), move |team| layer.run(team, x.tensor(), y.tensor(), blend));
        };
        ensure!(blend == Blend::REPLACE, Value, "with an activation, alpha must be 1 and beta 0");
        let steps = vec![Step::Normalise(layer), Step::Activate(activation::function(activation)?)];
        Fusion { input: x, steps, output: y }.run(&call)
    }

    /// The activation comes with the layer's bias.
    fn backward(
        self,
        x: TensorArgument,
        scale: Address,
        [gradients, saved]: [[Address; 2]; 2],
        epsilon: f64,
        [alpha, beta]: [In<f32>; 2],
        activation: Option<(Handle, Address)>,
    ) -> Status {
        let activation =
            activation.map(|(own, bias)| Ok((activation::function(own)?, self.parameter("bnBias", 1, bias)?)));
        let layer = Backward {
            x: Given::floats(x)?.with_lens(self.data[0].tensor().lens())?.operand(&self.call)?,
            scale: self.parameter("bnScale", 0, scale)?,
            gradients: self.pair(["resultBnScaleDiff", "resultBnBiasDiff"], 0, gradients)?,
            saved: self.statistics(["savedMean", "savedInvVariance"], saved)?,
            activation: activation.transpose()?,
            epsilon,
            parameter_blend: blend(alpha, beta)?,
        };
        let Self { call, data: [dy, dx], blend, .. } = self;
        call.run(2.0 * CYCLES * dy.count(), move |team| layer.run(team, dy.tensor(), dx.tensor(), blend))
    }
}

/// Exports a pass's three functions. Their arguments are the same but for the descriptors and the activation.
macro_rules! forms {
    (
        $plain:ident, $separate:ident, $fused:ident,
        ($($before:ident: $before_type:ty),*),
        [$scale:ident $(, $fused_only:ident)?],
        ($($after:ident: $after_type:ty),*),
        |$descriptors:ident, $activation:ident| $body:expr
    ) => {
        export!(
            fn $plain($($before: $before_type,)* parameter_desc: Handle, $scale: Address, $($after: $after_type),*)
                -> Status
            {
                let $descriptors = [parameter_desc; 4];
                let $activation = None;
                $body
            }

            fn $separate(
                $($before: $before_type,)* scale_desc: Handle, bias_desc: Handle, mean_desc: Handle,
                variance_desc: Handle, $scale: Address, $($after: $after_type),*
            ) -> Status {
                let $descriptors = [scale_desc, bias_desc, mean_desc, variance_desc];
                let $activation = None;
                $body
            }

            fn $fused(
                $($before: $before_type,)* scale_desc: Handle, bias_desc: Handle, mean_desc: Handle,
                variance_desc: Handle, $scale: Address, $($fused_only: Address,)? $($after: $after_type,)*
                activation: Handle
            ) -> Status {
                let $descriptors = [scale_desc, bias_desc, mean_desc, variance_desc];
                let $activation = Some(activation)$(.zip(Some($fused_only)))?;
                $body
            }
        );
    };
}

forms! {
    miopenBatchNormalizationForwardTraining,
    miopenBatchNormalizationForwardTraining_V2,
    miopenBatchNormForwardTrainingActivation,
    (handle: Handle, mode: Mode, alpha: In<f32>, beta: In<f32>, x_desc: Handle, x: Address, y_desc: Handle, y: Address),
    [scale],
    (
        bias: Address, factor: f64, running_mean: Address, running_variance: Address, epsilon: f64,
        saved_mean: Address, saved_inverse: Address
    ),
    |descriptors, activation| {
        let pass = Pass::new(handle, mode, [alpha, beta], [("x", x_desc, x), ("y", y_desc, y)], descriptors)?;
        let pairs = [[scale, bias], [running_mean, running_variance], [saved_mean, saved_inverse]];
        pass.train(pairs, factor, epsilon, activation)
    }
}

forms! {
    miopenBatchNormalizationForwardInference,
    miopenBatchNormalizationForwardInference_V2,
    miopenBatchNormForwardInferenceActivation,
    (handle: Handle, mode: Mode, alpha: In<f32>, beta: In<f32>, x_desc: Handle, x: Address, y_desc: Handle, y: Address),
    [scale],
    (bias: Address, mean: Address, variance: Address, epsilon: f64),
    |descriptors, activation| {
        let pass = Pass::new(handle, mode, [alpha, beta], [("x", x_desc, x), ("y", y_desc, y)], descriptors)?;
        pass.infer([[scale, bias], [mean, variance]], epsilon, activation)
    }
}

forms! {
    miopenBatchNormalizationBackward,
    miopenBatchNormalizationBackward_V2,
    miopenBatchNormBackwardActivation,
    (
        handle: Handle, mode: Mode, data_alpha: In<f32>, data_beta: In<f32>, alpha: In<f32>, beta: In<f32>,
        x_desc: Handle, x: Address, dy_desc: Handle, dy: Address, dx_desc: Handle, dx: Address
    ),
    [scale, bias],
    (scale_gradient: Address, bias_gradient: Address, epsilon: f64, saved_mean: Address, saved_inverse: Address),
    |descriptors, activation| {
        let data = [("dy", dy_desc, dy), ("dx", dx_desc, dx)];
        let pass = Pass::new(handle, mode, [data_alpha, data_beta], data, descriptors)?;
        let pairs = [[scale_gradient, bias_gradient], [saved_mean, saved_inverse]];
        pass.backward(("x", x_desc, x), scale, pairs, epsilon, [alpha, beta], activation)
    }
}

export!(
    fn miopenDeriveBNTensorDescriptor(derived: Handle, x_desc: Handle, mode: Mode) -> Status {
        Parameters::new(mode, &tensor::floats("x", x_desc)?.lens)?.derived().store(derived)
    }
);
