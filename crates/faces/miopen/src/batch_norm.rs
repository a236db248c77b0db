//! Batch normalisation.

use crate::arguments;
use crate::context::Call;
use crate::status::Face;
use crate::tensor::{self, Descriptor};
use rukh_ffi::{In, enumeration, export};
use rukh_math::layers::batch_norm::{Backward, Forward};
use rukh_math::{Blend, Tensor, Type};
use rukh_operand::{Operand, Status, decode, ensure};
use rukh_runtime::{Address, Handle};

enumeration! {
    /// `miopenBatchNormMode_t`: whether all pixels of a channel share their parameters.
    Mode: bool { 0 => false, 1 => true }
}

/// For one element.
const CYCLES: f64 = 4.0;

/// The parameters' lengths for data of these.
fn parameter_lens(mode: Mode, lens: &[usize]) -> Status<Vec<usize>> {
    let is_spatial = decode!("bn_mode", mode)?;
    ensure!(lens.len() >= 2, Size, "xDesc has no channels");
    Ok(lens.iter().enumerate().map(|(axis, &len)| if axis == 0 || axis > 1 && is_spatial { 1 } else { len }).collect())
}

/// Finds the tensors that have a value for each parameter.
struct Parameters<'a> {
    call: &'a Call,
    descriptor: Descriptor,
}

impl<'a> Parameters<'a> {
    fn new(call: &'a Call, mode: Mode, x: &Operand, name: &str, descriptor: Handle) -> Status<Self> {
        let mut descriptor = tensor::floats(name, descriptor)?;
        let lens = parameter_lens(mode, x.tensor().lens())?;
        if descriptor.lens != lens {
            let count = |lens: &[usize]| lens.iter().product::<usize>();
            ensure!(
                count(&descriptor.lens) == count(&lens),
                Size,
                "{name}Desc is {:?}, and this mode needs {lens:?}",
                descriptor.lens
            );
            descriptor = Descriptor::packed(descriptor.ty, lens.clone(), 0..lens.len());
        }
        Ok(Self { call, descriptor })
    }

    fn pair(&self, [first, second]: [(&str, Address); 2]) -> Status<[Operand; 2]> {
        Ok([
            self.call.operand(first.0, &self.descriptor, first.1)?,
            self.call.operand(second.0, &self.descriptor, second.1)?,
        ])
    }

    /// As in MIOpen, it takes both.
    fn optional_pair(&self, pair: [(&str, Address); 2]) -> Status<Option<[Operand; 2]>> {
        pair.iter().all(|(_, address)| !address.is_null()).then(|| self.pair(pair)).transpose()
    }
}

fn tensors(pair: &[Operand; 2]) -> [Tensor<'_>; 2] {
    pair.each_ref().map(Operand::tensor)
}

fn forward<'a>(data: &'a [Operand; 2], parameters: &'a [Operand; 2], epsilon: f64, blend: Blend) -> Forward<'a> {
    let [x, y] = tensors(data);
    let [scale, bias] = tensors(parameters);
    Forward { x, y, scale, bias, epsilon, blend }
}

export!(
    fn miopenDeriveBNTensorDescriptor(derived: Handle, x_desc: Handle, mode: Mode) -> Status {
        let lens = parameter_lens(mode, &tensor::floats("x", x_desc)?.lens)?;
        Descriptor::packed(Type::F32, lens.clone(), 0..lens.len()).store(derived)
    }

    fn miopenBatchNormalizationForwardTraining(
        handle: Handle,
        mode: Mode,
        alpha: In<f32>,
        beta: In<f32>,
        x_desc: Handle,
        x: Address,
        y_desc: Handle,
        y: Address,
        parameter_desc: Handle,
        scale: Address,
        bias: Address,
        factor: f64,
        running_mean: Address,
        running_variance: Address,
        epsilon: f64,
        saved_mean: Address,
        saved_inverse: Address,
    ) -> Status {
        let call = Call::new(handle)?;
        let blend = arguments::blend(alpha, beta)?;
        let data = call.alike([("x", x_desc, x), ("y", y_desc, y)])?;
        let find = Parameters::new(&call, mode, &data[0], "bnScaleBiasMeanVar", parameter_desc)?;
        let parameters = find.pair([("bnScale", scale), ("bnBias", bias)])?;
        let running =
            find.optional_pair([("resultRunningMean", running_mean), ("resultRunningVariance", running_variance)])?;
        let saved = find.optional_pair([("resultSaveMean", saved_mean), ("resultSaveInvVariance", saved_inverse)])?;
        call.run(CYCLES * data[0].count(), move |team| {
            forward(&data, &parameters, epsilon, blend).train(
                team,
                running.as_ref().map(tensors),
                factor,
                saved.as_ref().map(tensors),
            );
        })
    }

    /// Without estimates it uses the batch's own statistics.
    fn miopenBatchNormalizationForwardInference(
        handle: Handle,
        mode: Mode,
        alpha: In<f32>,
        beta: In<f32>,
        x_desc: Handle,
        x: Address,
        y_desc: Handle,
        y: Address,
        parameter_desc: Handle,
        scale: Address,
        bias: Address,
        mean: Address,
        variance: Address,
        epsilon: f64,
    ) -> Status {
        let call = Call::new(handle)?;
        let blend = arguments::blend(alpha, beta)?;
        let data = call.alike([("x", x_desc, x), ("y", y_desc, y)])?;
        let find = Parameters::new(&call, mode, &data[0], "bnScaleBiasMeanVar", parameter_desc)?;
        let parameters = find.pair([("bnScale", scale), ("bnBias", bias)])?;
        let estimates = find.optional_pair([("estimatedMean", mean), ("estimatedVariance", variance)])?;
        call.run(CYCLES * data[0].count(), move |team| {
            match (forward(&data, &parameters, epsilon, blend), &estimates) {
                (layer, Some([mean, variance])) => layer.infer(team, mean.tensor(), variance.tensor()),
                (layer, None) => layer.train(team, None, 0.0, None),
            }
        })
    }

    fn miopenBatchNormalizationBackward(
        handle: Handle,
        mode: Mode,
        data_alpha: In<f32>,
        data_beta: In<f32>,
        parameter_alpha: In<f32>,
        parameter_beta: In<f32>,
        x_desc: Handle,
        x: Address,
        dy_desc: Handle,
        dy: Address,
        dx_desc: Handle,
        dx: Address,
        parameter_desc: Handle,
        scale: Address,
        scale_gradient: Address,
        bias_gradient: Address,
        epsilon: f64,
        saved_mean: Address,
        saved_inverse: Address,
    ) -> Status {
        let call = Call::new(handle)?;
        let data_blend = arguments::blend(data_alpha, data_beta)?;
        let parameter_blend = arguments::blend(parameter_alpha, parameter_beta)?;
        let data = call.alike([("x", x_desc, x), ("dy", dy_desc, dy), ("dx", dx_desc, dx)])?;
        let find = Parameters::new(&call, mode, &data[0], "bnScaleBiasDiff", parameter_desc)?;
        let scale = call.operand("bnScale", &find.descriptor, scale)?;
        let gradients = find.pair([("resultBnScaleDiff", scale_gradient), ("resultBnBiasDiff", bias_gradient)])?;
        let saved = find.optional_pair([("savedMean", saved_mean), ("savedInvVariance", saved_inverse)])?;
        call.run(CYCLES * data[0].count(), move |team| {
            let [x, dy, dx] = data.each_ref().map(Operand::tensor);
            let [scale_gradient, bias_gradient] = tensors(&gradients);
            let scale = scale.tensor();
            let saved = saved.as_ref().map(tensors);
            Backward { x, dy, dx, scale, scale_gradient, bias_gradient, saved, epsilon, data_blend, parameter_blend }
                .run(team);
        })
    }
);
