//! Local response normalisation. It needs no workspace, since the backward pass computes its sums again.

use super::context::Call;
use super::{Descriptors, blend};
use crate::handles::Handle;
use crate::library::{Operand, Status, choose, ensure, put};
use crate::pointers::{In, Out};
use rukh_math::layers::LocalResponse;
use std::ffi::{c_int, c_uint};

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

    fn miopenSetLRNDescriptor(descriptor: Handle, mode: c_int, size: c_uint, alpha: f64, beta: f64, k: f64) -> Status {
        ensure!(size > 0, Size, "lrnN is 0");
        let crosses_channels = choose("mode", mode, 0, &[false, true])?;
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
        super::tensor::floats("y", y_desc)?;
        put("workSpaceSize", &size, 0)
    }

    fn miopenLRNForward(
        handle: Handle,
        descriptor: Handle,
        alpha: In<f32>,
        x_desc: Handle,
        x: u64,
        beta: In<f32>,
        y_desc: Handle,
        y: u64,
        _will_go_back: u8,
        _workspace: u64,
    ) -> Status {
        let (call, layer, blend) = (Call::new(handle)?, LAYERS.get("lrnDesc", descriptor)?, blend(alpha, beta)?);
        let [x, y] = call.alike([("x", x_desc, x), ("y", y_desc, y)])?;
        call.run(cycles(&x)?, move |team| layer.forward(team, x.tensor(), y.tensor(), blend))
    }

    fn miopenLRNBackward(
        handle: Handle,
        descriptor: Handle,
        alpha: In<f32>,
        _y_desc: Handle,
        _y: u64,
        dy_desc: Handle,
        dy: u64,
        x_desc: Handle,
        x: u64,
        beta: In<f32>,
        dx_desc: Handle,
        dx: u64,
        _workspace: u64,
    ) -> Status {
        let (call, layer, blend) = (Call::new(handle)?, LAYERS.get("lrnDesc", descriptor)?, blend(alpha, beta)?);
        let [x, dy, dx] = call.alike([("x", x_desc, x), ("dy", dy_desc, dy), ("dx", dx_desc, dx)])?;
        call.run(cycles(&x)?, move |team| layer.backward(team, x.tensor(), dy.tensor(), dx.tensor(), blend))
    }
);
