//! Reductions: over any axes with a descriptor, and over one axis without.

use crate::context::{Call, TensorArgument};
use crate::descriptors::Descriptors;
use crate::status::Face;
use crate::tensor::{DataType, Descriptor, TENSORS};
use rukh_dnn::layers::{Nans, Reduction};
use rukh_ffi::{In, Out, enumeration, export};
use rukh_math::{Blend, Type};
use rukh_operand::{Operand, Status, decode, ensure, host_values, put};
use rukh_runtime::{Address, Handle};
use std::ffi::c_int;

enumeration! {
    /// `miopenReduceTensorOp_t`.
    Operation: Reduction {
        0 => Reduction::Sum,
        1 => Reduction::Product,
        2 => Reduction::Min,
        3 => Reduction::Max,
        4 => Reduction::AbsMax,
        5 => Reduction::Mean,
        6 => Reduction::Norm1,
        7 => Reduction::Norm2,
    }

    /// `miopenNanPropagation_t`.
    NanPropagation: Nans { 0 => Nans::Arithmetic, 1 => Nans::Propagated }

    /// `miopenReduceTensorIndices_t`: whether an extreme's index is wanted.
    Indices: bool { 0 => false, 1 => true }

    /// `miopenIndicesType_t`.
    IndexType: Type { 0 => Type::U32, 1 => Type::U64, 2 => Type::U16, 3 => Type::U8 }

    /// `miopenReduceCalculationOp_t`.
    Calculation: Reduction { 1 => Reduction::Product, 2 => Reduction::Sum }

    /// `miopenReduceCalculationNanPropagation_t`. MIOpen's kernel does the opposite of what the names say.
    CalculationNans: Nans { 0 => Nans::Arithmetic, 1 => Nans::Zero }

    /// `miopenReduceExtremeOp_t`, and whether the value is wanted beside the index.
    Extreme: (Reduction, bool) {
        1 => (Reduction::Min, false),
        2 => (Reduction::Max, false),
        3 => (Reduction::Min, true),
        4 => (Reduction::Max, true),
    }
}

/// For one element.
const CYCLES: f64 = 2.0;

#[derive(Clone, Copy)]
struct Settings {
    reduction: Reduction,
    nans: Nans,
    /// The type of the indices, if there are any.
    indices: Option<Type>,
    /// The five arguments that set it.
    raw: [c_int; 5],
}

static REDUCTIONS: Descriptors<Settings> = Descriptors::new();

fn problem(descriptor: Handle, a_desc: Handle, c_desc: Handle) -> Status<(Settings, Descriptor, Descriptor)> {
    let settings = REDUCTIONS.get("reduceTensorDesc", descriptor)?;
    let a = TENSORS.get("aDesc", a_desc)?;
    let c = TENSORS.get("cDesc", c_desc)?;
    ensure!(c.repeats_to(&a.lens), Size, "cDesc is {:?}, and each length must be 1 or that of {:?}", c.lens, a.lens);
    Ok((settings, a, c))
}

fn run(
    call: &Call,
    (reduction, nans): (Reduction, Nans),
    from: Operand,
    [to, indices]: [Option<Operand>; 2],
    blend: Blend,
) -> Status {
    if let Some(indices) = &indices {
        let count = from.count() / indices.count();
        let ty = indices.tensor().ty();
        let bits = 8 * ty.size() as i32 - i32::from(matches!(ty, Type::I8 | Type::I32));
        ensure!(count <= 2f64.powi(bits), Value, "the indices' type, {ty:?}, cannot count to {count}");
    }
    call.run(CYCLES * from.count(), move |team| {
        let [to, indices] = [&to, &indices].map(|result| result.as_ref().map(Operand::tensor));
        reduction.run(team, nans, from.tensor(), to, indices, blend);
    })
}

/// The results are the values and the indices. Their descriptors may have the axis, with the length 1, or lack it.
fn along_axis(
    handle: Handle,
    operation: (Reduction, Nans),
    (x_desc, x): (Handle, Address),
    axis: c_int,
    results: [Option<TensorArgument>; 2],
) -> Status {
    let call = Call::new(handle)?;
    let from = TENSORS.get("xDesc", x_desc)?;
    let mut lens = from.lens.clone();
    ensure!((axis as usize) < lens.len(), Size, "dim is {axis}, and xDesc has {} dimensions", lens.len());
    lens[axis as usize] = 1;
    let [to, indices] = results.map(|result| result.map(|result| call.shaped(result, &lens)).transpose());
    run(&call, operation, call.operand("x", &from, x)?, [to?, indices?], Blend::REPLACE)
}

export!(
    fn miopenCreateReduceTensorDescriptor(descriptor: Out<Handle>) -> Status {
        REDUCTIONS.create("reduceTensorDesc", &descriptor, None)
    }

    fn miopenDestroyReduceTensorDescriptor(descriptor: Handle) -> Status {
        REDUCTIONS.destroy("reduceTensorDesc", descriptor)
    }

    /// No sum is made in less than `f32`, whatever type it asks for.
    fn miopenSetReduceTensorDescriptor(
        descriptor: Handle,
        operation: Operation,
        ty: DataType,
        nans: NanPropagation,
        indices: Indices,
        index_type: IndexType,
    ) -> Status {
        let reduction = decode!("reduceTensorOp", operation)?;
        decode!("reduceTensorCompType", ty)?;
        let has_indices = decode!("reduceTensorIndices", indices)? && reduction.is_extreme();
        let settings = Settings {
            reduction,
            nans: decode!("reduceTensorNanOpt", nans)?,
            indices: has_indices.then_some(decode!("reduceTensorIndicesType", index_type)?),
            raw: [operation.0, ty.0, nans.0, indices.0, index_type.0],
        };
        REDUCTIONS.set("reduceTensorDesc", descriptor, settings)
    }

    fn miopenGetReduceTensorDescriptor(
        descriptor: Handle,
        operation: Out<c_int>,
        ty: Out<c_int>,
        nans: Out<c_int>,
        indices: Out<c_int>,
        index_type: Out<c_int>,
    ) -> Status {
        let raw = REDUCTIONS.get("reduceTensorDesc", descriptor)?.raw;
        let results = [operation, ty, nans, indices, index_type];
        results.iter().zip(raw).try_for_each(|(to, value)| put("a result's pointer", to, value))
    }

    fn miopenGetReductionIndicesSize(
        _handle: Handle,
        descriptor: Handle,
        a_desc: Handle,
        c_desc: Handle,
        size: Out<usize>,
    ) -> Status {
        let (settings, _, c) = problem(descriptor, a_desc, c_desc)?;
        put("sizeInBytes", &size, c.count() * settings.indices.map_or(0, Type::size))
    }

    fn miopenGetReductionWorkspaceSize(
        _handle: Handle,
        descriptor: Handle,
        a_desc: Handle,
        c_desc: Handle,
        size: Out<usize>,
    ) -> Status {
        problem(descriptor, a_desc, c_desc).and_then(|_| put("sizeInBytes", &size, 0))
    }

    fn miopenReduceTensor(
        handle: Handle,
        descriptor: Handle,
        indices: Address,
        indices_size: usize,
        _workspace: Address,
        _workspace_size: usize,
        alpha: In<u8>,
        a_desc: Handle,
        a: Address,
        beta: In<u8>,
        c_desc: Handle,
        c: Address,
    ) -> Status {
        let call = Call::new(handle)?;
        let (settings, from, to) = problem(descriptor, a_desc, c_desc)?;
        let factor_type = if from.ty == Type::F64 { Type::F64 } else { Type::F32 };
        let factor = |name, pointer| host_values(name, pointer, factor_type, 1).map(|values| values[0]);
        let blend = Blend { alpha: factor("alpha", alpha)?, beta: factor("beta", beta)? };
        let indices = settings.indices.map(|ty| {
            let needed = to.count() * ty.size();
            ensure!(indices_size >= needed, Size, "indicesSizeInBytes is {indices_size}, and {needed} are needed");
            call.queue.packed("indices", indices, ty, &to.lens)
        });
        let results = [Some(call.operand("C", &to, c)?), indices.transpose()?];
        run(&call, (settings.reduction, settings.nans), call.operand("A", &from, a)?, results, blend)
    }

    fn miopenGetReduceCalculationWorkspaceSize(
        handle: Handle,
        _x_desc: Handle,
        _axis: c_int,
        _operation: Calculation,
        _y_desc: Handle,
        size: Out<usize>,
    ) -> Status {
        Call::new(handle)?.needs_no_workspace(&size)
    }

    fn miopenReduceCalculationForward(
        handle: Handle,
        nans: CalculationNans,
        _workspace: Address,
        _workspace_size: usize,
        x_desc: Handle,
        x: Address,
        axis: c_int,
        operation: Calculation,
        y_desc: Handle,
        y: Address,
    ) -> Status {
        let operation = (decode!("reduceCalculationOp", operation)?, decode!("nanPropagation", nans)?);
        along_axis(handle, operation, (x_desc, x), axis, [Some(("y", y_desc, y)), None])
    }

    fn miopenGetSumWorkspaceSize(
        handle: Handle,
        _x_desc: Handle,
        _axis: c_int,
        _y_desc: Handle,
        size: Out<usize>,
    ) -> Status {
        Call::new(handle)?.needs_no_workspace(&size)
    }

    fn miopenSumForward(
        handle: Handle,
        nans: CalculationNans,
        _workspace: Address,
        _workspace_size: usize,
        x_desc: Handle,
        x: Address,
        axis: c_int,
        y_desc: Handle,
        y: Address,
    ) -> Status {
        let operation = (Reduction::Sum, decode!("nanPropagation", nans)?);
        along_axis(handle, operation, (x_desc, x), axis, [Some(("y", y_desc, y)), None])
    }

    fn miopenReduceExtremeForward(
        handle: Handle,
        x_desc: Handle,
        x: Address,
        axis: c_int,
        operation: Extreme,
        y_desc: Handle,
        y: Address,
        index_desc: Handle,
        indices: Address,
    ) -> Status {
        let (reduction, has_values) = decode!("reduceExtremeOp", operation)?;
        let results = [has_values.then_some(("y", y_desc, y)), Some(("indice", index_desc, indices))];
        along_axis(handle, (reduction, Nans::Arithmetic), (x_desc, x), axis, results)
    }

    fn miopenArgmaxForward(
        handle: Handle,
        x_desc: Handle,
        x: Address,
        axis: c_int,
        y_desc: Handle,
        y: Address,
    ) -> Status {
        along_axis(handle, (Reduction::Max, Nans::Arithmetic), (x_desc, x), axis, [None, Some(("y", y_desc, y))])
    }
);
