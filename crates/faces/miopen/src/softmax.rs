//! Softmax.

use crate::arguments::blend;
use crate::context::{Call, TensorArgument, Work};
use crate::descriptors::Descriptors;
use crate::status::Face;
use rukh_dnn::layers::Softmax;
use rukh_ffi::{In, Out, enumeration, export};
use rukh_math::Blend;
use rukh_operand::{Operand, Status, decode, ensure, put};
use rukh_runtime::{Address, Handle};
use serde::{Deserialize, Serialize};
use std::ffi::c_int;

enumeration! {
    /// `miopenSoftmaxAlgorithm_t`: whether it gives logarithms. The fast algorithm gets the accurate one.
    Algorithm: bool { 0 => false, 1 => false, 2 => true }

    /// `miopenSoftmaxMode_t`: whether it runs over a whole image, and not only over its channels.
    Mode: bool { 0 => true, 1 => false }
}

/// For one element.
const CYCLES: f64 = 3.0;
/// What the functions without `_V2` do: the accurate algorithm, over the channels.
const USUAL: (Algorithm, Mode) = (Algorithm(1), Mode(1));

/// Only Find 2.0 has programs make one.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Descriptor {
    alpha: f32,
    beta: f32,
    algorithm: c_int,
    mode: c_int,
}

pub static SOFTMAXES: Descriptors<Descriptor> = Descriptors::new();

impl Descriptor {
    fn new(alpha: In<f32>, beta: In<f32>, (algorithm, mode): (Algorithm, Mode)) -> Status<Self> {
        let Blend { alpha, beta } = blend(alpha, beta)?;
        Ok(Self { alpha: alpha as f32, beta: beta as f32, algorithm: algorithm.0, mode: mode.0 })
    }

    fn layer(&self) -> Status<(Softmax, Blend)> {
        let is_logarithm = decode!("algorithm", Algorithm(self.algorithm))?;
        let softmax = Softmax { is_logarithm, is_per_image: decode!("mode", Mode(self.mode))? };
        Ok((softmax, Blend { alpha: self.alpha.into(), beta: self.beta.into() }))
    }

    pub fn forward(&self, [x, y]: [Operand; 2]) -> Status<Work> {
        let (softmax, blend) = self.layer()?;
        Ok(Work::new(cycles(&y)?, move |team| softmax.forward(team, x.tensor(), y.tensor(), blend)))
    }

    pub fn backward(&self, [y, dy, dx]: [Operand; 3]) -> Status<Work> {
        let (softmax, blend) = self.layer()?;
        Ok(Work::new(cycles(&y)?, move |team| softmax.backward(team, y.tensor(), dy.tensor(), dx.tensor(), blend)))
    }
}

fn cycles(y: &Operand) -> Status<f64> {
    ensure!(y.tensor().lens().len() >= 2, Size, "yDesc has no channels");
    Ok(CYCLES * y.count())
}

fn forward(handle: Handle, descriptor: Descriptor, tensors: [TensorArgument; 2]) -> Status {
    let call = Call::new(handle)?;
    call.submit(descriptor.forward(call.alike(tensors)?)?)
}

fn backward(handle: Handle, descriptor: Descriptor, tensors: [TensorArgument; 3]) -> Status {
    let call = Call::new(handle)?;
    call.submit(descriptor.backward(call.alike(tensors)?)?)
}

export!(
    /// MIOpen has no function that destroys one.
    fn miopenCreateSoftmaxDescriptor(descriptor: Out<Handle>) -> Status {
        SOFTMAXES.create("softmaxDesc", &descriptor, None)
    }

    fn miopenSetSoftmaxDescriptor(
        descriptor: Handle,
        alpha: f32,
        beta: f32,
        algorithm: Algorithm,
        mode: Mode,
    ) -> Status {
        let own = Descriptor { alpha, beta, algorithm: algorithm.0, mode: mode.0 };
        own.layer().and_then(|_| SOFTMAXES.set("softmaxDesc", descriptor, own))
    }

    fn miopenGetSoftmaxDescriptor(
        descriptor: Handle,
        alpha: Out<f32>,
        beta: Out<f32>,
        algorithm: Out<c_int>,
        mode: Out<c_int>,
    ) -> Status {
        let own = SOFTMAXES.get("softmaxDesc", descriptor)?;
        put("alpha", &alpha, own.alpha)?;
        put("beta", &beta, own.beta)?;
        put("algorithm", &algorithm, own.algorithm)?;
        put("mode", &mode, own.mode)
    }

    fn miopenSoftmaxForward(
        handle: Handle,
        alpha: In<f32>,
        x_desc: Handle,
        x: Address,
        beta: In<f32>,
        y_desc: Handle,
        y: Address,
    ) -> Status {
        forward(handle, Descriptor::new(alpha, beta, USUAL)?, [("x", x_desc, x), ("y", y_desc, y)])
    }

    fn miopenSoftmaxForward_V2(
        handle: Handle,
        alpha: In<f32>,
        x_desc: Handle,
        x: Address,
        beta: In<f32>,
        y_desc: Handle,
        y: Address,
        algorithm: Algorithm,
        mode: Mode,
    ) -> Status {
        forward(handle, Descriptor::new(alpha, beta, (algorithm, mode))?, [("x", x_desc, x), ("y", y_desc, y)])
    }

    fn miopenSoftmaxBackward(
        handle: Handle,
        alpha: In<f32>,
        y_desc: Handle,
        y: Address,
        dy_desc: Handle,
        dy: Address,
        beta: In<f32>,
        dx_desc: Handle,
        dx: Address,
    ) -> Status {
        backward(
            handle,
            Descriptor::new(alpha, beta, USUAL)?,
            [("y", y_desc, y), ("dy", dy_desc, dy), ("dx", dx_desc, dx)],
        )
    }

    fn miopenSoftmaxBackward_V2(
        handle: Handle,
        alpha: In<f32>,
        y_desc: Handle,
        y: Address,
        dy_desc: Handle,
        dy: Address,
        beta: In<f32>,
        dx_desc: Handle,
        dx: Address,
        algorithm: Algorithm,
        mode: Mode,
    ) -> Status {
        backward(
            handle,
            Descriptor::new(alpha, beta, (algorithm, mode))?,
            [("y", y_desc, y), ("dy", dy_desc, dy), ("dx", dx_desc, dx)],
        )
    }
);
