//! Arithmetic on tensors, element by element.

use super::blend;
use super::context::Call;
use super::tensor::{Descriptor, TENSORS};
use crate::handles::Handle;
use crate::library::{Operand, Status, choose, ensure, get};
use crate::pointers::In;
use rukh_math::layers::{map, sum_to};
use rukh_math::{Blend, Real};
use std::ffi::c_int;

#[derive(Clone, Copy)]
enum Operation {
    Add,
    Multiply,
    Min,
    Max,
}

impl Operation {
    fn apply<T: Real>(self, [a, b]: [T; 2], factors: [f32; 2]) -> T {
        let (a, b) = (a * T::from_double(factors[0].into()), b * T::from_double(factors[1].into()));
        match self {
            Self::Add => a + b,
            Self::Multiply => a * b,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
        }
    }
}

/// A tensor, and one whose lengths are each the same or 1. Each is a name, a descriptor and an address.
fn whole_and_part(call: &Call, whole: (&str, Handle, u64), part: (&str, Handle, u64)) -> Status<[Operand; 2]> {
    let find = |name, handle| TENSORS.get(&format!("{}Desc", str::to_lowercase(name)), handle);
    let (large, small): (Descriptor, Descriptor) = (find(whole.0, whole.1)?, find(part.0, part.1)?);
    let repeats = small.lens.len() == large.lens.len()
        && small.lens.iter().zip(&large.lens).all(|(small, large)| [1, *large].contains(small));
    ensure!(
        repeats,
        Size,
        "{} is {:?}, which does not repeat to the {:?} of {}",
        part.0,
        small.lens,
        large.lens,
        whole.0
    );
    Ok([call.operand(whole.0, &large, whole.2)?, call.operand(part.0, &small, part.2)?])
}

/// Maps the operands in `f32` if that is exact for them, and else in `f64`.
macro_rules! run_map {
    ($call:expr, [$($input:ident),*], $to:ident, $blend:expr, $function:expr) => {
        $call.run($to.count(), move |team| {
            let (inputs, to) = ([$($input.tensor()),*], $to.tensor());
            if inputs.iter().chain([&to]).all(|tensor| tensor.ty().fits_single()) {
                map::<f32, _>(team, inputs, to, $blend, $function);
            } else {
                map::<f64, _>(team, inputs, to, $blend, $function);
            }
        })
    };
}

fn transform(handle: Handle, x: (&str, Handle, u64), y: (&str, Handle, u64), blend: Blend) -> Status {
    let call = Call::new(handle)?;
    let [y, x] = whole_and_part(&call, y, x)?;
    run_map!(call, [x], y, blend, |[x]| x)
}

export!(
    fn miopenOpTensor(
        handle: Handle,
        operation: c_int,
        alpha1: In<f32>,
        a_desc: Handle,
        a: u64,
        alpha2: In<f32>,
        b_desc: Handle,
        b: u64,
        beta: In<f32>,
        c_desc: Handle,
        c: u64,
    ) -> Status {
        let call = Call::new(handle)?;
        let operation =
            choose("tensorOp", operation, 0, &[Operation::Add, Operation::Multiply, Operation::Min, Operation::Max])?;
        let [_, a] = whole_and_part(&call, ("C", c_desc, c), ("A", a_desc, a))?;
        let [c, b] = whole_and_part(&call, ("C", c_desc, c), ("B", b_desc, b))?;
        let factors = [get("alpha1", alpha1, 0)?, get("alpha2", alpha2, 0)?];
        let blend = Blend { alpha: 1.0, beta: get("beta", beta, 0)?.into() };
        run_map!(call, [a, b], c, blend, |pair| operation.apply(pair, factors))
    }

    fn miopenSetTensor(handle: Handle, y_desc: Handle, y: u64, alpha: In<f32>) -> Status {
        let (call, value) = (Call::new(handle)?, get("alpha", alpha, 0)?);
        let y = call.operand("y", &TENSORS.get("yDesc", y_desc)?, y)?;
        call.run(y.count(), move |team| map(team, [], y.tensor(), Blend::REPLACE, |[]| value))
    }

    fn miopenScaleTensor(handle: Handle, y_desc: Handle, y: u64, alpha: In<f32>) -> Status {
        transform(
            handle,
            ("y", y_desc, y),
            ("y", y_desc, y),
            Blend { alpha: get("alpha", alpha, 0)?.into(), beta: 0.0 },
        )
    }

    fn miopenTransformTensor(
        handle: Handle,
        alpha: In<f32>,
        x_desc: Handle,
        x: u64,
        beta: In<f32>,
        y_desc: Handle,
        y: u64,
    ) -> Status {
        transform(handle, ("x", x_desc, x), ("y", y_desc, y), blend(alpha, beta)?)
    }

    /// MIOpen adds `y` and the bias, each times `alpha`, to `beta × y`. So the usual 1 and 0 add the bias.
    fn miopenConvolutionForwardBias(
        handle: Handle,
        alpha: In<f32>,
        b_desc: Handle,
        b: u64,
        beta: In<f32>,
        y_desc: Handle,
        y: u64,
    ) -> Status {
        let (call, blend) = (Call::new(handle)?, blend(alpha, beta)?);
        let [y, b] = whole_and_part(&call, ("y", y_desc, y), ("b", b_desc, b))?;
        run_map!(call, [y, b], y, blend, |[y, b]| y + b)
    }

    fn miopenConvolutionBackwardBias(
        handle: Handle,
        alpha: In<f32>,
        dy_desc: Handle,
        dy: u64,
        beta: In<f32>,
        db_desc: Handle,
        db: u64,
    ) -> Status {
        let (call, blend) = (Call::new(handle)?, blend(alpha, beta)?);
        super::tensor::floats("dy", dy_desc)?;
        let [dy, db] = whole_and_part(&call, ("dy", dy_desc, dy), ("db", db_desc, db))?;
        call.run(dy.count(), move |team| sum_to(team, dy.tensor(), db.tensor(), blend))
    }
);
