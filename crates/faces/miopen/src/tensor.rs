//! Tensor descriptors.

use crate::arguments::{ints, list, put_each};
use crate::descriptors::Descriptors;
use crate::status::Face;
use rukh_ffi::{In, Out, enumeration, export};
use rukh_math::{MAX_RANK, Tensor, Type};
use rukh_operand::{Status, at_least, decode, ensure, get, put, put_all, refuse};
use rukh_runtime::Handle;
use std::ffi::c_int;

enumeration! {
    /// `miopenDataType_t`.
    pub DataType: Type {
        0 => Type::F16,
        1 => Type::F32,
        2 => Type::I32,
        3 => Type::I8,
        5 => Type::Bf16,
        6 => Type::F64,
    }

    /// `miopenTensorLayout_t`: the axes from the outermost in, or `None` for a vectorised layout.
    TensorLayout: Option<&'static [usize]> {
        0 => Some(&[0, 1, 2, 3]),
        1 => Some(&[0, 2, 3, 1]),
        2 => Some(&[1, 2, 3, 0]),
        3 => None,
        4 => None,
        5 => None,
        6 => None,
        7 => Some(&[0, 1, 2, 3, 4]),
        8 => Some(&[0, 2, 3, 4, 1]),
    }
}

#[derive(Clone)]
pub struct Descriptor {
    pub ty: Type,
    /// `[n, c, …]`, whatever the layout.
    pub lens: Vec<usize>,
    pub strides: Vec<usize>,
}

pub static TENSORS: Descriptors<Descriptor> = Descriptors::new();

/// The descriptor of the tensor `name`, for a layer that computes in `f32`.
pub fn floats(name: &str, handle: Handle) -> Status<Descriptor> {
    let descriptor = TENSORS.get(&format!("{name}Desc"), handle)?;
    let ty = descriptor.ty;
    ensure!(
        matches!(ty, Type::F32 | Type::F16 | Type::Bf16),
        Unsupported,
        "{name}Desc holds {ty:?}, and not F32, F16 or Bf16"
    );
    Ok(descriptor)
}

impl Descriptor {
    /// `order` has the axes from the outermost in.
    pub fn packed(ty: Type, lens: Vec<usize>, order: impl DoubleEndedIterator<Item = usize>) -> Self {
        let mut strides = vec![0; lens.len()];
        let mut size = 1usize;
        for axis in order.rev() {
            strides[axis] = size;
            size = size.saturating_mul(lens[axis]);
        }
        Self { ty, lens, strides }
    }

    /// As `[n, c, d, h, w]`.
    pub fn in_three_dimensions(&self, name: &str) -> Status<Self> {
        ensure!(
            (3..=5).contains(&self.lens.len()),
            Size,
            "{name}Desc has {} dimensions, and not 3, 4 or 5",
            self.lens.len()
        );
        let widened = |values: &[usize]| [&values[..2], &[1, 1][values.len() - 3..], &values[2..]].concat();
        Ok(Self { ty: self.ty, lens: widened(&self.lens), strides: widened(&self.strides) })
    }

    pub fn store(self, handle: Handle) -> Status {
        let count = self.lens.iter().try_fold(1usize, |count, &len| count.checked_mul(len));
        let fits = Tensor::extent(&self.lens, &self.strides).is_some() && count.is_some_and(|count| count < 1 << 56);
        ensure!(fits, Size, "a tensor of {:?} is too large to address", self.lens);
        TENSORS.set("tensorDesc", handle, self)
    }

    fn type_code(&self) -> c_int {
        DataType::of(self.ty).map_or(-1, |raw| raw.0)
    }
}

fn type_of(ty: DataType) -> Status<Type> {
    let DataType(code) = ty;
    const OTHERS: [c_int; 4] = [4, 7, 8, 9];
    ensure!(!OTHERS.contains(&code), Unsupported, "dataType {code} (int8x4, an 8-bit float or int64) is not supported");
    decode!("dataType", ty)
}

fn rank(count: c_int) -> Status<usize> {
    ensure!((1..=MAX_RANK).contains(&(count as usize)), Size, "nbDims is {count}, and must be from 1 to {MAX_RANK}");
    Ok(count as usize)
}

fn set(handle: Handle, ty: DataType, lens: Vec<usize>, strides: Option<Vec<usize>>) -> Status {
    let packed = Descriptor::packed(type_of(ty)?, lens.clone(), 0..lens.len());
    Descriptor { strides: strides.unwrap_or(packed.strides), ..packed }.store(handle)
}

fn positive(names: [&str; 4], values: [c_int; 4]) -> Status<Vec<usize>> {
    names.into_iter().zip(values).map(|(name, value)| at_least(name, value, 1)).collect()
}

export!(
    fn miopenCreateTensorDescriptor(descriptor: Out<Handle>) -> Status {
        TENSORS.create("tensorDesc", &descriptor, None)
    }

    fn miopenDestroyTensorDescriptor(descriptor: Handle) -> Status {
        TENSORS.destroy("tensorDesc", descriptor)
    }

    fn miopenSet4dTensorDescriptor(descriptor: Handle, ty: DataType, n: c_int, c: c_int, h: c_int, w: c_int) -> Status {
        set(descriptor, ty, positive(["n", "c", "h", "w"], [n, c, h, w])?, None)
    }

    fn miopenSet4dTensorDescriptorEx(
        descriptor: Handle,
        ty: DataType,
        n: c_int,
        c: c_int,
        h: c_int,
        w: c_int,
        n_stride: c_int,
        c_stride: c_int,
        h_stride: c_int,
        w_stride: c_int,
    ) -> Status {
        let strides = positive(["nStride", "cStride", "hStride", "wStride"], [n_stride, c_stride, h_stride, w_stride])?;
        set(descriptor, ty, positive(["n", "c", "h", "w"], [n, c, h, w])?, Some(strides))
    }

    fn miopenSetTensorDescriptor(
        descriptor: Handle,
        ty: DataType,
        count: c_int,
        lens: In<c_int>,
        strides: In<c_int>,
    ) -> Status {
        let count = rank(count)?;
        let strides = (!strides.is_null()).then(|| list("stridesA", strides, count, 0)).transpose()?;
        set(descriptor, ty, list("dimsA", lens, count, 1)?, strides)
    }

    fn miopenSetTensorDescriptorV2(
        descriptor: Handle,
        ty: DataType,
        count: c_int,
        lens: In<usize>,
        strides: In<usize>,
    ) -> Status {
        let read = |name, from| (0..rank(count)?).map(|at| get(name, from, at)).collect::<Status<Vec<usize>>>();
        let lens = read("dimsA", lens)?;
        ensure!(!lens.contains(&0), Size, "dimsA is {lens:?}, which is empty");
        set(descriptor, ty, lens, (!strides.is_null()).then(|| read("stridesA", strides)).transpose()?)
    }

    fn miopenSetNdTensorDescriptorWithLayout(
        descriptor: Handle,
        ty: DataType,
        layout: TensorLayout,
        lens: In<c_int>,
        count: c_int,
    ) -> Status {
        let Some(order) = decode!("tensorLayout", layout)? else {
            return Err(refuse!(Unsupported, "tensorLayout {} is vectorised, which is not supported", layout.0));
        };

        ensure!(
            order.len() == count as usize,
            Size,
            "num_lens is {count}, and the layout has {} dimensions",
            order.len()
        );
        Descriptor::packed(type_of(ty)?, list("lens", lens, order.len(), 1)?, order.iter().copied()).store(descriptor)
    }

    fn miopenGet4dTensorDescriptor(
        descriptor: Handle,
        ty: Out<c_int>,
        n: Out<c_int>,
        c: Out<c_int>,
        h: Out<c_int>,
        w: Out<c_int>,
        n_stride: Out<c_int>,
        c_stride: Out<c_int>,
        h_stride: Out<c_int>,
        w_stride: Out<c_int>,
    ) -> Status {
        let descriptor = TENSORS.get("tensorDesc", descriptor)?;
        put_each("tensorDesc", &[&n, &c, &h, &w], &descriptor.lens)?;
        put_each("tensorDesc", &[&n_stride, &c_stride, &h_stride, &w_stride], &descriptor.strides)?;
        put("dataType", &ty, descriptor.type_code())
    }

    fn miopenGetTensorDescriptorSize(descriptor: Handle, size: Out<c_int>) -> Status {
        put("size", &size, TENSORS.get("tensorDesc", descriptor)?.lens.len() as c_int)
    }

    /// Each result may be declined.
    fn miopenGetTensorDescriptor(descriptor: Handle, ty: Out<c_int>, lens: Out<c_int>, strides: Out<c_int>) -> Status {
        let descriptor = TENSORS.get("tensorDesc", descriptor)?;
        ty.offer(descriptor.type_code());
        for (name, to, values) in [("dimsA", &lens, &descriptor.lens), ("stridesA", &strides, &descriptor.strides)] {
            if to.require().is_ok() {
                put_all(name, to, ints(name, values)?)?;
            }
        }
        Ok(())
    }

    fn miopenGetTensorNumBytes(descriptor: Handle, bytes: Out<usize>) -> Status {
        let Descriptor { ty, lens, strides } = TENSORS.get("tensorDesc", descriptor)?;
        put("numBytes", &bytes, Tensor::extent(&lens, &strides).unwrap_or(0) * ty.size())
    }
);
