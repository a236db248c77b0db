//! Activation functions.

use crate::arguments::blend;
use crate::context::Call;
use crate::descriptors::Descriptors;
use crate::status::Face;
use rukh_dnn::layers::Activation;
use rukh_ffi::{In, Out, enumeration, export};
use rukh_operand::{Operand, Status, decode, put};
use rukh_runtime::{Address, Handle};
use std::ffi::c_int;

enumeration! {
    /// `miopenActivationMode_t`.
    pub RawMode: Mode {
        0 => Mode::Identity,
        1 => Mode::Logistic,
        2 => Mode::Tanh,
        3 => Mode::Relu,
        4 => Mode::SoftRelu,
        5 => Mode::Abs,
        6 => Mode::Power,
        7 => Mode::ClippedRelu,
        8 => Mode::LeakyRelu,
        9 => Mode::Elu,
        10 => Mode::Clamp,
    }
}

/// For one element.
const CYCLES: f64 = 5.0;

/// An [`Activation`] without its parameters.
#[derive(PartialEq, Eq)]
pub enum Mode {
    Identity,
    Logistic,
    Tanh,
    Relu,
    SoftRelu,
    Abs,
    Power,
    ClippedRelu,
    LeakyRelu,
    Elu,
    Clamp,
}

impl RawMode {
    /// The parameters are MIOpen's alpha, beta and gamma.
    pub fn function(self, parameters: [f64; 3]) -> Status<Activation> {
        let [alpha, beta, gamma] = parameters.map(|parameter| parameter as f32);
        Ok(match decode!("mode", self)? {
            Mode::Identity => Activation::Identity,
            Mode::Logistic => Activation::Logistic,
            Mode::Tanh => Activation::Tanh { inner: alpha, outer: beta },
            Mode::Relu => Activation::Relu,
            Mode::SoftRelu => Activation::SoftRelu,
            Mode::Abs => Activation::Abs,
            Mode::Power => Activation::Power { shift: alpha, scale: beta, power: gamma },
            Mode::ClippedRelu => Activation::ClippedRelu { ceiling: alpha },
            Mode::LeakyRelu => Activation::LeakyRelu { slope: alpha },
            Mode::Elu => Activation::Elu { scale: alpha },
            Mode::Clamp => Activation::Clamp { floor: alpha, ceiling: beta },
        })
    }
}

#[derive(Clone)]
pub struct Descriptor {
    pub mode: RawMode,
    pub parameters: [f64; 3],
}

pub static ACTIVATIONS: Descriptors<Descriptor> = Descriptors::new();

pub fn function(descriptor: Handle) -> Status<Activation> {
    let Descriptor { mode, parameters } = ACTIVATIONS.get("activDesc", descriptor)?;
    mode.function(parameters)
}

export!(
    fn miopenCreateActivationDescriptor(descriptor: Out<Handle>) -> Status {
        ACTIVATIONS.create("activDesc", &descriptor, None)
    }

    fn miopenDestroyActivationDescriptor(descriptor: Handle) -> Status {
        ACTIVATIONS.destroy("activDesc", descriptor)
    }

    fn miopenSetActivationDescriptor(descriptor: Handle, mode: RawMode, alpha: f64, beta: f64, gamma: f64) -> Status {
        decode!("mode", mode)?;
        ACTIVATIONS.set("activDesc", descriptor, Descriptor { mode, parameters: [alpha, beta, gamma] })
    }

    fn miopenGetActivationDescriptor(
        descriptor: Handle,
        mode: Out<c_int>,
        alpha: Out<f64>,
        beta: Out<f64>,
        gamma: Out<f64>,
    ) -> Status {
        let descriptor = ACTIVATIONS.get("activDesc", descriptor)?;
        put("mode", &mode, descriptor.mode.0)?;
        let results = [("activAlpha", &alpha), ("activBeta", &beta), ("activGamma", &gamma)];
        results.into_iter().zip(descriptor.parameters).try_for_each(|((name, to), value)| put(name, to, value))
    }

    fn miopenActivationForward(
        handle: Handle,
        descriptor: Handle,
        alpha: In<f32>,
        x_desc: Handle,
        x: Address,
        beta: In<f32>,
        y_desc: Handle,
        y: Address,
    ) -> Status {
        let call = Call::new(handle)?;
        let function = function(descriptor)?;
        let blend = blend(alpha, beta)?;
        let [x, y] = call.alike([("x", x_desc, x), ("y", y_desc, y)])?;
        call.run(CYCLES * x.count(), move |team| function.forward(team, x.tensor(), y.tensor(), blend))
    }

    fn miopenActivationBackward(
        handle: Handle,
        descriptor: Handle,
        alpha: In<f32>,
        y_desc: Handle,
        y: Address,
        dy_desc: Handle,
        dy: Address,
        x_desc: Handle,
        x: Address,
        beta: In<f32>,
        dx_desc: Handle,
        dx: Address,
    ) -> Status {
        let call = Call::new(handle)?;
        let function = function(descriptor)?;
        let blend = blend(alpha, beta)?;
        let [inputs @ .., dx] =
            call.alike([("x", x_desc, x), ("y", y_desc, y), ("dy", dy_desc, dy), ("dx", dx_desc, dx)])?;
        call.run(CYCLES * dx.count(), move |team| {
            function.backward(team, inputs.each_ref().map(Operand::tensor), dx.tensor(), blend)
        })
    }
);
