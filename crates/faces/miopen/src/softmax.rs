//! Softmax.

use crate::arguments::blend;
use crate::context::{Call, TensorArgument};
use crate::status::Face;
use rukh_ffi::{In, enumeration, export};
use rukh_math::Blend;
use rukh_math::layers::Softmax;
use rukh_operand::{Operand, Status, decode, ensure};
use rukh_runtime::{Address, Handle};

enumeration! {
    /// `miopenSoftmaxAlgorithm_t`: whether it gives logarithms. The fast algorithm gets the accurate one.
    Algorithm: bool { 0 => false, 1 => false, 2 => true }

    /// `miopenSoftmaxMode_t`: whether it runs over a whole image, and not only over its channels.
    Mode: bool { 0 => true, 1 => false }
}

/// For one element.
const CYCLES: f64 = 10.0;
/// What the functions without `_V2` do.
const OVER_CHANNELS: Softmax = Softmax { is_logarithm: false, is_per_image: false };

fn softmax(algorithm: Algorithm, mode: Mode) -> Status<Softmax> {
    Ok(Softmax { is_logarithm: decode!("algorithm", algorithm)?, is_per_image: decode!("mode", mode)? })
}

fn cycles(y: &Operand) -> Status<f64> {
    ensure!(y.tensor().lens().len() >= 2, Size, "yDesc has no channels");
    Ok(CYCLES * y.count())
}

fn forward(handle: Handle, softmax: Softmax, blend: Blend, tensors: [TensorArgument<'_>; 2]) -> Status {
    let call = Call::new(handle)?;
    let [x, y] = call.alike(tensors)?;
    call.run(cycles(&y)?, move |team| softmax.forward(team, x.tensor(), y.tensor(), blend))
}

fn backward(handle: Handle, softmax: Softmax, blend: Blend, tensors: [TensorArgument<'_>; 3]) -> Status {
    let call = Call::new(handle)?;
    let [y, dy, dx] = call.alike(tensors)?;
    call.run(cycles(&y)?, move |team| softmax.backward(team, y.tensor(), dy.tensor(), dx.tensor(), blend))
}

export!(
    fn miopenSoftmaxForward(
        handle: Handle,
        alpha: In<f32>,
        x_desc: Handle,
        x: Address,
        beta: In<f32>,
        y_desc: Handle,
        y: Address,
    ) -> Status {
        forward(handle, OVER_CHANNELS, blend(alpha, beta)?, [("x", x_desc, x), ("y", y_desc, y)])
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
        forward(handle, softmax(algorithm, mode)?, blend(alpha, beta)?, [("x", x_desc, x), ("y", y_desc, y)])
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
            OVER_CHANNELS,
            blend(alpha, beta)?,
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
            softmax(algorithm, mode)?,
            blend(alpha, beta)?,
            [("y", y_desc, y), ("dy", dy_desc, dy), ("dx", dx_desc, dx)],
        )
    }
);
