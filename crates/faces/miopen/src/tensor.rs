//! Tensor descriptors.

use crate::arguments::{ints, list, put_each};
use crate::context::{Call, TensorArgument};
use crate::descriptors::Descriptors;
use crate::status::Face;
use rukh_ffi::{In, Out, enumeration, export};
use rukh_math::{MAX_RANK, Tensor, Type};
use rukh_operand::{Operand, Status, at_least, decode, ensure, get, put, put_all, refuse};
use rukh_runtime::{Address, Handle};
use serde::{Deserialize, Serialize};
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
        7 => Type::E4m3Fnuz,
        8 => Type::E5m2Fnuz,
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

#[derive(Clone, Serialize, Deserialize)]
pub struct Descriptor {
    #[serde(with = "type_as_code")]
    pub ty: Type,
    /// `[n, c, …]`, whatever the layout.
    pub lens: Vec<usize>,
    pub strides: Vec<usize>,
}

pub static TENSORS: Descriptors<Descriptor> = Descriptors::new();

/// The descriptor of the tensor `name`, for a layer that computes in `f32`.
pub fn floats(name: &str, handle: Handle) -> Status<Descriptor> {
    let descriptor = TENSORS.get(&format!("{name}Desc"), handle)?;
    descriptor.check_floats(name)?;
    Ok(descriptor)
}

mod type_as_code {
    use super::{DataType, Type};
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(ty: &Type, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_i32(DataType::of(*ty).unwrap_or_default().0)
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Type, D::Error> {
        DataType(i32::deserialize(from)?).get().ok_or_else(|| D::Error::custom("no type has this number"))
    }
}

/// A tensor that a program gives, whose descriptor has been looked up.
#[derive(Clone)]
pub struct Given {
    pub name: &'static str,
    pub descriptor: Descriptor,
    pub address: Address,
}

impl Given {
    pub fn new((name, descriptor, address): TensorArgument) -> Status<Self> {
        Ok(Self { name, descriptor: TENSORS.get(&format!("{name}Desc"), descriptor)?, address })
    }

    pub fn floats((name, descriptor, address): TensorArgument) -> Status<Self> {
        Ok(Self { name, descriptor: floats(name, descriptor)?, address })
    }

    /// Its address is not known yet.
    pub fn described(name: &'static str, descriptor: Descriptor) -> Self {
        Self { name, descriptor, address: Address::NULL }
    }

    /// Refuses any others.
    pub fn with_lens(self, lens: &[usize]) -> Status<Self> {
        let own = &self.descriptor.lens;
        ensure!(own == lens, Size, "{}Desc is {own:?}, and must be {lens:?}", self.name);
        Ok(self)
    }

    /// As many elements in another shape. They keep their strides if only axes of length 1 come or go, and are else
    /// taken for packed.
    pub fn reshaped(&self, lens: &[usize]) -> Status<Self> {
        let own = &self.descriptor;
        let mut descriptor = Descriptor::packed(own.ty, lens.to_vec(), 0..lens.len());
        ensure!(own.count() == descriptor.count(), Size, "{}Desc is {:?}, and must be {lens:?}", self.name, own.lens);
        let long = |lens: &[usize]| -> Vec<usize> { (0..lens.len()).filter(|&axis| lens[axis] > 1).collect() };
        let [from, to] = [long(&own.lens), long(lens)];
        if from.iter().map(|&axis| own.lens[axis]).eq(to.iter().map(|&axis| lens[axis])) {
            from.into_iter().zip(to).for_each(|(from, to)| descriptor.strides[to] = own.strides[from]);
        }
        Ok(Self { descriptor, ..*self })
    }

    pub fn operand(&self, call: &Call) -> Status<Operand> {
        call.operand(self.name, &self.descriptor, self.address)
    }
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

    /// A packed tensor of other lengths, with the same type and the same order of its axes.
    pub fn alike_with(&self, lens: Vec<usize>) -> Self {
        let mut order: Vec<usize> = (0..lens.len()).collect();
        order.sort_by_key(|&axis| std::cmp::Reverse(self.strides[axis]));
        Self::packed(self.ty, lens, order.into_iter())
    }

    pub fn count(&self) -> usize {
        self.lens.iter().fold(1, |count: usize, &len| count.saturating_mul(len))
    }

    /// Whether each of its lengths is 1, or the same as there.
    pub fn repeats_to(&self, lens: &[usize]) -> bool {
        self.lens.len() == lens.len() && self.lens.iter().zip(lens).all(|(own, other)| [1, *other].contains(own))
    }

    pub fn check_floats(&self, name: &str) -> Status {
        let ty = self.ty;
        let is_float = matches!(ty, Type::F32 | Type::F16 | Type::Bf16);
        ensure!(is_float, Unsupported, "{name}Desc holds {ty:?}, and not F32, F16 or Bf16");
        Ok(())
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
        let fits = Tensor::extent(&self.lens, &self.strides).is_some() && self.count() < 1 << 56;
        ensure!(fits, Size, "a tensor of {:?} is too large to address", self.lens);
        TENSORS.set("tensorDesc", handle, self)
    }

    fn type_code(&self) -> c_int {
        DataType::of(self.ty).map_or(-1, |raw| raw.0)
    }
}

fn type_of(ty: DataType) -> Status<Type> {
    let DataType(code) = ty;
    const OTHERS: [c_int; 2] = [4, 9];
    ensure!(!OTHERS.contains(&code), Unsupported, "dataType {code} (int8x4 or int64) is not supported");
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
