//! The four kinds of descriptor, and their attributes.

use crate::context::Face;
use crate::enumerations::{ComputeType, DataType, ScaleMode};
use crate::fields::{Field, Fields, Registry};
use rukh_ffi::{In, Out, export};
use rukh_math::Type;
use rukh_operand::{Status, decode, ensure, put_all, refuse};
use rukh_runtime::Handle;
use std::ffi::c_int;

pub struct Descriptors {
    pub all: Registry,
    /// That of the argument.
    name: &'static str,
    /// The number of each attribute, its field, and its size in bytes.
    attributes: &'static [(c_int, Field, usize)],
}

pub static LAYOUTS: Descriptors = Descriptors {
    all: Registry::new(),
    name: "matLayout",
    attributes: &[
        (0, Field::BatchCount, 4),
        (1, Field::BatchStride, 8),
        (2, Field::Type, 4),
        (3, Field::Order, 4),
        (4, Field::Rows, 8),
        (5, Field::Columns, 8),
        (6, Field::Leading, 8),
    ],
};

pub static OPERATIONS: Descriptors = Descriptors {
    all: Registry::new(),
    name: "matmulDesc",
    attributes: &[
        (0, Field::OnA, 4),
        (1, Field::OnB, 4),
        (2, Field::Epilogue, 4),
        (3, Field::Bias, 8),
        (4, Field::BiasType, 4),
        (5, Field::ScaleA, 8),
        (6, Field::ScaleB, 8),
        (7, Field::ScaleC, 8),
        (8, Field::ScaleD, 8),
        (9, Field::ScaleAux, 8),
        (10, Field::Aux, 8),
        (11, Field::AuxLeading, 8),
        (12, Field::AuxStride, 8),
        (13, Field::PointerMode, 4),
        (14, Field::Amax, 8),
        (22, Field::AuxType, 4),
        (31, Field::ScaleModeA, 4),
        (32, Field::ScaleModeB, 4),
        (100, Field::InputTypeA, 4),
        (101, Field::InputTypeB, 4),
        (102, Field::FirstArgument, 4),
        (103, Field::SecondArgument, 4),
    ],
};

pub static PREFERENCES: Descriptors = Descriptors {
    all: Registry::new(),
    name: "pref",
    attributes: &[(0, Field::SearchMode, 4), (1, Field::Workspace, 8)],
};

pub static TRANSFORMS: Descriptors = Descriptors {
    all: Registry::new(),
    name: "transformDesc",
    attributes: &[(0, Field::ScaleType, 4), (1, Field::PointerMode, 4), (2, Field::OnA, 4), (3, Field::OnB, 4)],
};

impl Descriptors {
    pub fn get(&self, handle: Handle) -> Status<Fields> {
        self.all.get(self.name, handle)
    }

    fn create(&self, to: &Out<Handle>, values: &[(Field, u64)]) -> Status {
        self.all.create(self.name, to, Fields::default().with_all(values.iter().copied()))
    }

    fn destroy(&self, handle: Handle) -> Status {
        self.all.destroy(self.name, handle)
    }

    fn attribute(&self, number: c_int) -> Status<(Field, usize)> {
        let found = self.attributes.iter().find(|(known, ..)| *known == number);
        found.map(|&(_, field, size)| (field, size)).ok_or_else(|| refuse!(Value, "there is no attribute {number}"))
    }

    fn set_attribute(&self, handle: Handle, number: c_int, from: In<u8>, room: usize) -> Status {
        self.get(handle)?;
        let (field, size) = self.attribute(number)?;
        ensure!(room >= size, Value, "sizeInBytes is {room}, and the attribute has {size}");
        let mut bytes = [0; 8];
        from.copy_to(&mut bytes[..size]).map_err(|_| refuse!(Pointer, "buf is null"))?;
        self.all.change(self.name, handle, |fields| fields.with(field, u64::from_le_bytes(bytes)))
    }

    fn get_attribute(&self, handle: Handle, number: c_int, to: Out<u8>, room: usize, written: Out<usize>) -> Status {
        let fields = self.get(handle)?;
        let (field, size) = self.attribute(number)?;
        written.offer(size);
        ensure!(room >= size, Value, "sizeInBytes is {room}, and the attribute has {size}");
        put_all("buf", &to, fields.bits(field).to_le_bytes().into_iter().take(size))
    }
}

export!(
    fn hipblasLtMatrixLayoutCreate(layout: Out<Handle>, ty: DataType, rows: u64, columns: u64, ld: i64) -> Status {
        let shape = [(Field::Rows, rows), (Field::Columns, columns), (Field::Leading, ld as u64)];
        LAYOUTS.create(&layout, &[&shape[..], &[(Field::Type, ty.0 as u64)]].concat())
    }

    fn hipblasLtMatrixLayoutDestroy(layout: Handle) -> Status {
        LAYOUTS.destroy(layout)
    }

    fn hipblasLtMatrixLayoutSetAttribute(layout: Handle, attribute: c_int, from: In<u8>, room: usize) -> Status {
        LAYOUTS.set_attribute(layout, attribute, from, room)
    }

    fn hipblasLtMatrixLayoutGetAttribute(
        layout: Handle,
        attribute: c_int,
        to: Out<u8>,
        room: usize,
        written: Out<usize>,
    ) -> Status {
        LAYOUTS.get_attribute(layout, attribute, to, room, written)
    }

    fn hipblasLtMatmulDescCreate(operation: Out<Handle>, compute_type: ComputeType, scale_type: DataType) -> Status {
        decode!("computeType", compute_type)?;
        let is_for_scales = [Type::F16, Type::F32, Type::F64, Type::I32].contains(&decode!("scaleType", scale_type)?);
        ensure!(is_for_scales, Value, "scaleType is {}, which scales cannot have", scale_type.0);
        let types = [(Field::ComputeType, compute_type.0 as u64), (Field::ScaleType, scale_type.0 as u64)];
        OPERATIONS.create(&operation, &types)
    }

    fn hipblasLtMatmulDescDestroy(operation: Handle) -> Status {
        OPERATIONS.destroy(operation)
    }

    fn hipblasLtMatmulDescSetAttribute(operation: Handle, attribute: c_int, from: In<u8>, room: usize) -> Status {
        OPERATIONS.set_attribute(operation, attribute, from, room)
    }

    /// In ROCm 6 there are no modes of scaling. Two other attributes give the pointers to vectors of scales.
    fn set_matmul_attribute_of_rocm_6(operation: Handle, attribute: c_int, from: In<u8>, room: usize) -> Status {
        let (attribute, mode, is_vector) = match attribute {
            5 | 102 => (5, Field::ScaleModeA, attribute == 102),
            6 | 103 => (6, Field::ScaleModeB, attribute == 103),
            _ => return OPERATIONS.set_attribute(operation, attribute, from, room),
        };
        OPERATIONS.set_attribute(operation, attribute, from, room)?;
        let raw = ScaleMode::of(is_vector).unwrap_or_default();
        OPERATIONS.all.change(OPERATIONS.name, operation, |fields| fields.with(mode, raw.0 as u64))
    }

    fn hipblasLtMatmulDescGetAttribute(
        operation: Handle,
        attribute: c_int,
        to: Out<u8>,
        room: usize,
        written: Out<usize>,
    ) -> Status {
        OPERATIONS.get_attribute(operation, attribute, to, room, written)
    }

    fn copy_matmul(from: Handle, to: Handle) -> Status {
        ensure!(from != Handle::NULL && to != Handle::NULL, Pointer, "src or dst is null");
        let fields = OPERATIONS.get(from)?;
        OPERATIONS.all.change("dst", to, |_| fields)
    }

    fn hipblasLtMatmulPreferenceCreate(preference: Out<Handle>) -> Status {
        PREFERENCES.create(&preference, &[])
    }

    fn hipblasLtMatmulPreferenceDestroy(preference: Handle) -> Status {
        PREFERENCES.destroy(preference)
    }

    fn hipblasLtMatmulPreferenceSetAttribute(
        preference: Handle,
        attribute: c_int,
        from: In<u8>,
        room: usize,
    ) -> Status {
        ensure!(preference != Handle::NULL, Pointer, "pref is null");
        PREFERENCES.set_attribute(preference, attribute, from, room)
    }

    fn hipblasLtMatmulPreferenceGetAttribute(
        preference: Handle,
        attribute: c_int,
        to: Out<u8>,
        room: usize,
        written: Out<usize>,
    ) -> Status {
        ensure!(preference != Handle::NULL, Pointer, "pref is null");
        PREFERENCES.get_attribute(preference, attribute, to, room, written)
    }

    fn hipblasLtMatrixTransformDescCreate(transform: Out<Handle>, scale_type: DataType) -> Status {
        TRANSFORMS.create(&transform, &[(Field::ScaleType, scale_type.0 as u64)])
    }

    fn hipblasLtMatrixTransformDescDestroy(transform: Handle) -> Status {
        TRANSFORMS.destroy(transform)
    }

    fn hipblasLtMatrixTransformDescSetAttribute(
        transform: Handle,
        attribute: c_int,
        from: In<u8>,
        room: usize,
    ) -> Status {
        TRANSFORMS.set_attribute(transform, attribute, from, room)
    }

    fn hipblasLtMatrixTransformDescGetAttribute(
        transform: Handle,
        attribute: c_int,
        to: Out<u8>,
        room: usize,
        written: Out<usize>,
    ) -> Status {
        TRANSFORMS.get_attribute(transform, attribute, to, room, written)
    }
);
