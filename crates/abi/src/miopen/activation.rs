//! Activation functions.

use super::context::Call;
use super::{Descriptors, blend};
use crate::handles::Handle;
use crate::library::{Operand, Status, choose, put};
use crate::pointers::{In, Out};
use rukh_math::layers::Activation;
use std::ffi::c_int;

/// For one element.
const CYCLES: f64 = 5.0;

#[derive(Clone)]
struct Descriptor {
    mode: c_int,
    /// MIOpen's alpha, beta and gamma.
    parameters: [f64; 3],
    function: Activation,
}

static ACTIVATIONS: Descriptors<Descriptor> = Descriptors::new();

export!(
    fn miopenCreateActivationDescriptor(descriptor: Out<Handle>) -> Status {
        ACTIVATIONS.create("activDesc", &descriptor, None)
    }

    fn miopenDestroyActivationDescriptor(descriptor: Handle) -> Status {
        ACTIVATIONS.destroy("activDesc", descriptor)
    }

    fn miopenSetActivationDescriptor(descriptor: Handle, mode: c_int, alpha: f64, beta: f64, gamma: f64) -> Status {
        let parameters = [alpha, beta, gamma];
        let [alpha, beta, gamma] = parameters.map(|parameter| parameter as f32);
        let functions = [
            Activation::Identity,
            Activation::Logistic,
            Activation::Tanh { inner: alpha, outer: beta },
            Activation::Relu,
            Activation::SoftRelu,
            Activation::Abs,
            Activation::Power { shift: alpha, scale: beta, power: gamma },
            Activation::ClippedRelu { ceiling: alpha },
            Activation::LeakyRelu { slope: alpha },
            Activation::Elu { scale: alpha },
        ];
        ACTIVATIONS.set(
            "activDesc",
            descriptor,
            Descriptor { mode, parameters, function: choose("mode", mode, 0, &functions)? },
        )
    }

    fn miopenGetActivationDescriptor(
        descriptor: Handle,
        mode: Out<c_int>,
        alpha: Out<f64>,
        beta: Out<f64>,
        gamma: Out<f64>,
    ) -> Status {
        let descriptor = ACTIVATIONS.get("activDesc", descriptor)?;
        put("mode", &mode, descriptor.mode)?;
        let results = [("activAlpha", &alpha), ("activBeta", &beta), ("activGamma", &gamma)];
        results.into_iter().zip(descriptor.parameters).try_for_each(|((name, to), value)| put(name, to, value))
    }

    fn miopenActivationForward(
        handle: Handle,
        descriptor: Handle,
        alpha: In<f32>,
        x_desc: Handle,
        x: u64,
        beta: In<f32>,
        y_desc: Handle,
        y: u64,
    ) -> Status {
        let (call, function, blend) =
            (Call::new(handle)?, ACTIVATIONS.get("activDesc", descriptor)?.function, blend(alpha, beta)?);
        let [x, y] = call.alike([("x", x_desc, x), ("y", y_desc, y)])?;
        call.run(CYCLES * x.count(), move |team| function.forward(team, x.tensor(), y.tensor(), blend))
    }

    fn miopenActivationBackward(
        handle: Handle,
        descriptor: Handle,
        alpha: In<f32>,
        y_desc: Handle,
        y: u64,
        dy_desc: Handle,
        dy: u64,
        x_desc: Handle,
        x: u64,
        beta: In<f32>,
        dx_desc: Handle,
        dx: u64,
    ) -> Status {
        let (call, function, blend) =
            (Call::new(handle)?, ACTIVATIONS.get("activDesc", descriptor)?.function, blend(alpha, beta)?);
        let [inputs @ .., dx] =
            call.alike([("x", x_desc, x), ("y", y_desc, y), ("dy", dy_desc, dy), ("dx", dx_desc, dx)])?;
        call.run(CYCLES * dx.count(), move |team| {
            function.backward(team, inputs.each_ref().map(Operand::tensor), dx.tensor(), blend)
        })
    }
);
