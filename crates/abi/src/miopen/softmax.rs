//! Softmax.

use super::blend;
use super::context::Call;
use crate::handles::Handle;
use crate::library::{Operand, Status, choose, ensure};
use crate::pointers::In;
use rukh_math::Blend;
use rukh_math::layers::Softmax;
use std::ffi::c_int;

/// For one element.
const CYCLES: f64 = 10.0;
/// What the functions without `_V2` do.
const OVER_CHANNELS: Softmax = Softmax { is_logarithm: false, is_per_image: false };

/// The fast algorithm gets the accurate one.
fn softmax(algorithm: c_int, mode: c_int) -> Status<Softmax> {
    Ok(Softmax {
        is_logarithm: choose("algorithm", algorithm, 0, &[false, false, true])?,
        is_per_image: choose("mode", mode, 0, &[true, false])?,
    })
}

fn cycles(y: &Operand) -> Status<f64> {
    ensure!(y.tensor().lens().len() >= 2, Size, "yDesc has no channels");
    Ok(CYCLES * y.count())
}

fn forward(handle: Handle, softmax: Softmax, blend: Blend, tensors: [(&str, Handle, u64); 2]) -> Status {
    let call = Call::new(handle)?;
    let [x, y] = call.alike(tensors)?;
    call.run(cycles(&y)?, move |team| softmax.forward(team, x.tensor(), y.tensor(), blend))
}

fn backward(handle: Handle, softmax: Softmax, blend: Blend, tensors: [(&str, Handle, u64); 3]) -> Status {
    let call = Call::new(handle)?;
    let [y, dy, dx] = call.alike(tensors)?;
    call.run(cycles(&y)?, move |team| softmax.backward(team, y.tensor(), dy.tensor(), dx.tensor(), blend))
}

export!(
    fn miopenSoftmaxForward(
        handle: Handle,
        alpha: In<f32>,
        x_desc: Handle,
        x: u64,
        beta: In<f32>,
        y_desc: Handle,
        y: u64,
    ) -> Status {
        forward(handle, OVER_CHANNELS, blend(alpha, beta)?, [("x", x_desc, x), ("y", y_desc, y)])
    }

    fn miopenSoftmaxForward_V2(
        handle: Handle,
        alpha: In<f32>,
        x_desc: Handle,
        x: u64,
        beta: In<f32>,
        y_desc: Handle,
        y: u64,
        algorithm: c_int,
        mode: c_int,
    ) -> Status {
        forward(handle, softmax(algorithm, mode)?, blend(alpha, beta)?, [("x", x_desc, x), ("y", y_desc, y)])
    }

    fn miopenSoftmaxBackward(
        handle: Handle,
        alpha: In<f32>,
        y_desc: Handle,
        y: u64,
        dy_desc: Handle,
        dy: u64,
        beta: In<f32>,
        dx_desc: Handle,
        dx: u64,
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
        y: u64,
        dy_desc: Handle,
        dy: u64,
        beta: In<f32>,
        dx_desc: Handle,
        dx: u64,
        algorithm: c_int,
        mode: c_int,
    ) -> Status {
        backward(
            handle,
            softmax(algorithm, mode)?,
            blend(alpha, beta)?,
            [("y", y_desc, y), ("dy", dy_desc, dy), ("dx", dx_desc, dx)],
        )
    }
);
