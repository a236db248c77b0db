//! Batch normalisation.

use super::context::Call;
use super::tensor::{self, Descriptor};
use crate::handles::Handle;
use crate::library::{Operand, Status, choose, ensure};
use crate::pointers::In;
use rukh_math::layers::batch_norm::{Backward, Forward};
use rukh_math::{Blend, Tensor, Type};
use std::ffi::c_int;

/// For one element.
const CYCLES: f64 = 4.0;

/// The parameters' lengths for data of these.
fn parameter_lens(mode: c_int, lens: &[usize]) -> Status<Vec<usize>> {
    let is_spatial = choose("bn_mode", mode, 0, &[false, true])?;
    ensure!(lens.len() >= 2, Size, "xDesc has no channels");
    Ok(lens.iter().enumerate().map(|(axis, &len)| if axis == 0 || axis > 1 && is_spatial { 1 } else { len }).collect())
}

/// Finds the tensors that have a value for each parameter.
struct Parameters<'a> {
    call: &'a Call,
    descriptor: Descriptor,
}

impl<'a> Parameters<'a> {
    fn new(call: &'a Call, mode: c_int, x: &Operand, name: &str, descriptor: Handle) -> Status<Self> {
        let (mut descriptor, lens) = (tensor::floats(name, descriptor)?, parameter_lens(mode, x.tensor().lens())?);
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

    fn pair(&self, [first, second]: [(&str, u64); 2]) -> Status<[Operand; 2]> {
        Ok([
            self.call.operand(first.0, &self.descriptor, first.1)?,
            self.call.operand(second.0, &self.descriptor, second.1)?,
        ])
    }

    /// As in MIOpen, it takes both.
    fn optional_pair(&self, pair: [(&str, u64); 2]) -> Status<Option<[Operand; 2]>> {
        pair.iter().all(|(_, address)| *address != 0).then(|| self.pair(pair)).transpose()
    }
}

fn tensors(pair: &[Operand; 2]) -> [Tensor<'_>; 2] {
    pair.each_ref().map(Operand::tensor)
}

fn forward<'a>(data: &'a [Operand; 2], parameters: &'a [Operand; 2], epsilon: f64, blend: Blend) -> Forward<'a> {
    let ([x, y], [scale, bias]) = (tensors(data), tensors(parameters));
    Forward { x, y, scale, bias, epsilon, blend }
}

export!(
    fn miopenDeriveBNTensorDescriptor(derived: Handle, x_desc: Handle, mode: c_int) -> Status {
        let lens = parameter_lens(mode, &tensor::floats("x", x_desc)?.lens)?;
        Descriptor::packed(Type::F32, lens.clone(), 0..lens.len()).store(derived)
    }

    fn miopenBatchNormalizationForwardTraining(
        handle: Handle,
        mode: c_int,
        alpha: In<f32>,
        beta: In<f32>,
        x_desc: Handle,
        x: u64,
        y_desc: Handle,
        y: u64,
        parameter_desc: Handle,
        scale: u64,
        bias: u64,
        factor: f64,
        running_mean: u64,
        running_variance: u64,
        epsilon: f64,
        saved_mean: u64,
        saved_inverse: u64,
    ) -> Status {
        let (call, blend) = (Call::new(handle)?, super::blend(alpha, beta)?);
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
        mode: c_int,
        alpha: In<f32>,
        beta: In<f32>,
        x_desc: Handle,
        x: u64,
        y_desc: Handle,
        y: u64,
        parameter_desc: Handle,
        scale: u64,
        bias: u64,
        mean: u64,
        variance: u64,
        epsilon: f64,
    ) -> Status {
        let (call, blend) = (Call::new(handle)?, super::blend(alpha, beta)?);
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
        mode: c_int,
        data_alpha: In<f32>,
        data_beta: In<f32>,
        parameter_alpha: In<f32>,
        parameter_beta: In<f32>,
        x_desc: Handle,
        x: u64,
        dy_desc: Handle,
        dy: u64,
        dx_desc: Handle,
        dx: u64,
        parameter_desc: Handle,
        scale: u64,
        scale_gradient: u64,
        bias_gradient: u64,
        epsilon: f64,
        saved_mean: u64,
        saved_inverse: u64,
    ) -> Status {
        let call = Call::new(handle)?;
        let (data_blend, parameter_blend) =
            (super::blend(data_alpha, data_beta)?, super::blend(parameter_alpha, parameter_beta)?);
        let data = call.alike([("x", x_desc, x), ("dy", dy_desc, dy), ("dx", dx_desc, dx)])?;
        let find = Parameters::new(&call, mode, &data[0], "bnScaleBiasDiff", parameter_desc)?;
        let scale = call.operand("bnScale", &find.descriptor, scale)?;
        let gradients = find.pair([("resultBnScaleDiff", scale_gradient), ("resultBnBiasDiff", bias_gradient)])?;
        let saved = find.optional_pair([("savedMean", saved_mean), ("savedInvVariance", saved_inverse)])?;
        call.run(CYCLES * data[0].count(), move |team| {
            let ([x, dy, dx], [scale_gradient, bias_gradient]) =
                (data.each_ref().map(Operand::tensor), tensors(&gradients));
            let (scale, saved) = (scale.tensor(), saved.as_ref().map(tensors));
            Backward { x, dy, dx, scale, scale_gradient, bias_gradient, saved, epsilon, data_blend, parameter_blend }
                .run(team);
        })
    }
);
