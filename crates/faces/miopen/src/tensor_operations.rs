//! Arithmetic on tensors, element by element.

use crate::arguments::blend;
use crate::context::{Call, TensorArgument};
use crate::status::Face;
use crate::tensor::{Descriptor, TENSORS};
use rukh_dnn::layers::{map, sum_to};
use rukh_ffi::{In, enumeration, export};
use rukh_math::{Blend, Element, Real, Tensor, Type};
use rukh_operand::{Operand, Status, decode, ensure, get, host_values};
use rukh_runtime::{Address, Handle};

enumeration! {
    /// `miopenTensorOp_t`.
    RawOperation: Operation { 0 => Operation::Add, 1 => Operation::Multiply, 2 => Operation::Min, 3 => Operation::Max }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Add,
    Multiply,
    Min,
    Max,
}

impl Operation {
    fn apply<T: Real>(self, [a, b]: [T; 2], factors: [f32; 2]) -> T {
        let a = a * T::from_double(factors[0].into());
        let b = b * T::from_double(factors[1].into());
        match self {
            Self::Add => a + b,
            Self::Multiply => a * b,
            Self::Min => a.min(b),
            Self::Max => a.max(b),
        }
    }
}

/// A tensor, and one whose lengths are each the same or 1.
fn whole_and_part(call: &Call, whole: TensorArgument, part: TensorArgument) -> Status<[Operand; 2]> {
    let find = |name, handle| TENSORS.get(&format!("{}Desc", str::to_lowercase(name)), handle);
    let (whole_name, whole_descriptor, whole_address) = whole;
    let (part_name, part_descriptor, part_address) = part;
    let whole = find(whole_name, whole_descriptor)?;
    let part = find(part_name, part_descriptor)?;
    ensure!(
        part.repeats_to(&whole.lens),
        Size,
        "{part_name} is {:?}, which does not repeat to the {:?} of {whole_name}",
        part.lens,
        whole.lens
    );
    Ok([call.operand(whole_name, &whole, whole_address)?, call.operand(part_name, &part, part_address)?])
}

/// Maps the operands in `f32` if that is exact for them, and else in `f64`.
macro_rules! run_map {
    ($call:expr, [$($input:ident),*], $to:ident, $blend:expr, $function:expr) => {
        $call.run($to.count(), move |team| {
            let inputs: [Tensor<'_>; _] = [$($input.tensor()),*];
            let to = $to.tensor();
            if inputs.iter().chain([&to]).all(|tensor| tensor.ty().fits_single()) {
                map::<f32, _>(team, inputs, to, $blend, $function);
            } else {
                map::<f64, _>(team, inputs, to, $blend, $function);
            }
        })
    };
}

/// Unlike MIOpen's other factors, which are floats, those that set, scale and transform a tensor have its own type.
fn typed_factor(name: &str, pointer: In<u8>, ty: Type) -> Status<f64> {
    Ok(host_values(name, pointer, ty, 1)?[0])
}

/// Bytes can only be copied, and their factors are floats. So are those of a conversion, which MIOpen lacks.
fn transform_factors(x: Type, y: Type, alpha: In<u8>, beta: In<u8>) -> Status<Blend> {
    let ty = if x == y && y != Type::I8 { y } else { Type::F32 };
    let typed = typed_factor("alpha", alpha, ty)?;
    // From ROCm 6.3 on, a float's 1 also counts as 1. Its first two bytes are 0.
    let is_float_one = ty.size() == 2 && typed == 0.0 && typed_factor("alpha", alpha, Type::F32)? == 1.0;
    Ok(Blend { alpha: if is_float_one { 1.0 } else { typed }, beta: typed_factor("beta", beta, ty)? })
}

/// Bytes go to a tensor whose channels are padded with zeros to a multiple of four, or come back from one.
fn is_channel_padding(x: &Descriptor, y: &Descriptor) -> bool {
    let is_shaped = x.lens.len() >= 3 && y.lens.len() >= 3 && x.lens[0] == y.lens[0] && x.lens[2..] == y.lens[2..];
    let is_padded = |plain: &Descriptor, padded: &Descriptor| padded.lens[1] == plain.lens[1].next_multiple_of(4);
    x.ty == Type::I8 && y.ty == Type::I8 && is_shaped && (is_padded(x, y) || is_padded(y, x))
}

fn pad_channels(call: &Call, x: Operand, y: Operand, blend: Blend) -> Status {
    call.run(y.count(), move |team| {
        let channels = y.tensor().lens()[1];
        let shared = channels.min(x.tensor().lens()[1]);
        let [from, to] = [&x, &y].map(|operand| operand.tensor().narrowed(1, 0..shared));
        map(team, [from], to, blend, |[value]: [f32; 1]| value);
        map(team, [], y.tensor().narrowed(1, shared..channels), Blend::REPLACE, |[]| 0.0f32);
    })
}

export!(
    fn miopenOpTensor(
        handle: Handle,
        operation: RawOperation,
        alpha1: In<f32>,
        a_desc: Handle,
        a: Address,
        alpha2: In<f32>,
        b_desc: Handle,
        b: Address,
        beta: In<f32>,
        c_desc: Handle,
        c: Address,
    ) -> Status {
        let call = Call::new(handle)?;
        let operation = decode!("tensorOp", operation)?;
        let [_, a] = whole_and_part(&call, ("C", c_desc, c), ("A", a_desc, a))?;
        let [c, b] = whole_and_part(&call, ("C", c_desc, c), ("B", b_desc, b))?;
        let factors = [get("alpha1", alpha1, 0)?, get("alpha2", alpha2, 0)?];
        let blend = Blend { alpha: 1.0, beta: get("beta", beta, 0)?.into() };
        run_map!(call, [a, b], c, blend, |pair| operation.apply(pair, factors))
    }

    fn miopenSetTensor(handle: Handle, y_desc: Handle, y: Address, alpha: In<u8>) -> Status {
        let call = Call::new(handle)?;
        let y = call.operand("y", &TENSORS.get("yDesc", y_desc)?, y)?;
        let value = typed_factor("alpha", alpha, y.tensor().ty())?;
        run_map!(call, [], y, Blend::REPLACE, |[]| Element::from_double(value))
    }

    fn miopenScaleTensor(handle: Handle, y_desc: Handle, y: Address, alpha: In<u8>) -> Status {
        let call = Call::new(handle)?;
        let y = call.operand("y", &TENSORS.get("yDesc", y_desc)?, y)?;
        let blend = Blend { alpha: typed_factor("alpha", alpha, y.tensor().ty())?, beta: 0.0 };
        run_map!(call, [y], y, blend, |[y]| y)
    }

    fn miopenTransformTensor(
        handle: Handle,
        alpha: In<u8>,
        x_desc: Handle,
        x: Address,
        beta: In<u8>,
        y_desc: Handle,
        y: Address,
    ) -> Status {
        let call = Call::new(handle)?;
        let from = TENSORS.get("xDesc", x_desc)?;
        let to = TENSORS.get("yDesc", y_desc)?;
        let blend = transform_factors(from.ty, to.ty, alpha, beta)?;
        if is_channel_padding(&from, &to) {
            return pad_channels(&call, call.operand("x", &from, x)?, call.operand("y", &to, y)?, blend);
        }
        let [y, x] = whole_and_part(&call, ("y", y_desc, y), ("x", x_desc, x))?;
        run_map!(call, [x], y, blend, |[x]| x)
    }

    /// MIOpen adds `y` and the bias, each times `alpha`, to `beta × y`. So the usual 1 and 0 add the bias.
    fn miopenConvolutionForwardBias(
        handle: Handle,
        alpha: In<f32>,
        b_desc: Handle,
        b: Address,
        beta: In<f32>,
        y_desc: Handle,
        y: Address,
    ) -> Status {
        let call = Call::new(handle)?;
        let blend = blend(alpha, beta)?;
        let [y, b] = whole_and_part(&call, ("y", y_desc, y), ("b", b_desc, b))?;
        run_map!(call, [y, b], y, blend, |[y, b]| y + b)
    }

    fn miopenConvolutionBackwardBias(
        handle: Handle,
        alpha: In<f32>,
        dy_desc: Handle,
        dy: Address,
        beta: In<f32>,
        db_desc: Handle,
        db: Address,
    ) -> Status {
        let call = Call::new(handle)?;
        let blend = blend(alpha, beta)?;
        crate::tensor::floats("dy", dy_desc)?;
        let [dy, db] = whole_and_part(&call, ("dy", dy_desc, dy), ("db", db_desc, db))?;
        call.run(dy.count(), move |team| sum_to(team, dy.tensor(), db.tensor(), blend))
    }
);
