//! Local response normalisation. It needs no workspace, since the backward pass computes its sums again.

use crate::arguments::blend;
use crate::context::Call;
use crate::descriptors::Descriptors;
use crate::status::Face;
use rukh_dnn::layers::LocalResponse;
use rukh_ffi::{In, Out, enumeration, export};
use rukh_operand::{Operand, Status, decode, ensure, put};
use rukh_runtime::{Address, Handle};
use std::ffi::{c_int, c_uint};

enumeration! {
    /// `miopenLRNMode_t`: whether the sums run across the channels.
    Mode: bool { 0 => false, 1 => true }
}

static LAYERS: Descriptors<LocalResponse> = Descriptors::new();

fn cycles(x: &Operand) -> Status<f64> {
    ensure!(x.tensor().lens().len() == 4, Size, "xDesc does not have 4 dimensions");
    Ok(50.0 * x.count())
}

export!(
    fn miopenCreateLRNDescriptor(descriptor: Out<Handle>) -> Status {
        LAYERS.create("lrnDesc", &descriptor, None)
    }

    fn miopenDestroyLRNDescriptor(descriptor: Handle) -> Status {
        LAYERS.destroy("lrnDesc", descriptor)
    }

    fn miopenSetLRNDescriptor(descriptor: Handle, mode: Mode, size: c_uint, alpha: f64, beta: f64, k: f64) -> Status {
        ensure!(size > 0, Size, "lrnN is 0");
        let crosses_channels = decode!("mode", mode)?;
        LAYERS.set("lrnDesc", descriptor, LocalResponse { crosses_channels, size: size as usize, alpha, beta, k })
    }

    fn miopenGetLRNDescriptor(
        descriptor: Handle,
        mode: Out<c_int>,
        size: Out<c_uint>,
        alpha: Out<f64>,
        beta: Out<f64>,
        k: Out<f64>,
    ) -> Status {
        let layer = LAYERS.get("lrnDesc", descriptor)?;
        put("mode", &mode, layer.crosses_channels.into())?;
        put("lrnN", &size, layer.size as c_uint)?;
        put("lrnAlpha", &alpha, layer.alpha)?;
        put("lrnBeta", &beta, layer.beta)?;
        put("lrnK", &k, layer.k)
    }

    fn miopenLRNGetWorkSpaceSize(y_desc: Handle, size: Out<usize>) -> Status {
        crate::tensor::floats("y", y_desc)?;
        put("workSpaceSize", &size, 0)
    }

    fn miopenLRNForward(
        handle: Handle,
        descriptor: Handle,
        alpha: In<f32>,
        x_desc: Handle,
        x: Address,
        beta: In<f32>,
        y_desc: Handle,
        y: Address,
        _will_go_back: u8,
        _workspace: Address,
    ) -> Status {
        let call = Call::new(handle)?;
        let layer = LAYERS.get("lrnDesc", descriptor)?;
        let blend = blend(alpha, beta)?;
        let [x, y] = call.alike([("x", x_desc, x), ("y", y_desc, y)])?;
        call.run(cycles(&x)?, move |team| layer.forward(team, x.tensor(), y.tensor(), blend))
    }

    fn miopenLRNBackward(
        handle: Handle,
        descriptor: Handle,
        alpha: In<f32>,
        _y_desc: Handle,
        _y: Address,
        dy_desc: Handle,
        dy: Address,
        x_desc: Handle,
        x: Address,
        beta: In<f32>,
        dx_desc: Handle,
        dx: Address,
        _workspace: Address,
    ) -> Status {
        let call = Call::new(handle)?;
        let layer = LAYERS.get("lrnDesc", descriptor)?;
        let blend = blend(alpha, beta)?;
        let [x, dy, dx] = call.alike([("x", x_desc, x), ("dy", dy_desc, dy), ("dx", dx_desc, dx)])?;
        call.run(cycles(&x)?, move |team| layer.backward(team, x.tensor(), dy.tensor(), dx.tensor(), blend))
    }
);
