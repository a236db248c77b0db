//! What descriptors and C++ objects hold. A program sets one number at a time, and none is checked until it is used.

use parking_lot::Mutex;
use rukh_ffi::Out;
use rukh_operand::{Status, ensure, handles, lookup};
use rukh_runtime::{Address, Handle, Handles};
use std::ffi::c_int;

/// `HIPBLASLT_DATATYPE_INVALID`, which leaves a type to the library.
pub const NO_TYPE: u64 = 255;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field {
    // Of a matrix.
    BatchCount,
    BatchStride,
    Type,
    Order,
    Rows,
    Columns,
    Leading,
    // Of an operation.
    ComputeType,
    ScaleType,
    OnA,
    OnB,
    PointerMode,
    Epilogue,
    Bias,
    BiasType,
    ScaleA,
    ScaleB,
    ScaleC,
    ScaleD,
    ScaleAux,
    ScaleModeA,
    ScaleModeB,
    Aux,
    AuxType,
    AuxLeading,
    AuxStride,
    Amax,
    InputTypeA,
    InputTypeB,
    FirstArgument,
    SecondArgument,
    // The C functions take these as arguments, or in the layouts.
    A,
    B,
    C,
    D,
    Alpha,
    Beta,
    AlphaVector,
    TypeA,
    TypeB,
    TypeC,
    TypeD,
    OrderA,
    OrderB,
    // These choose among AMD's kernels, and change nothing here.
    SearchMode,
    Workspace,
    SplitK,
    WorkgroupMapping,
}

const FIELDS: usize = Field::WorkgroupMapping as usize + 1;

/// The bits of each field.
#[derive(Clone, Copy)]
pub struct Fields([u64; FIELDS]);

impl Default for Fields {
    fn default() -> Self {
        const NOT_TRANSPOSED: u64 = 111;
        const NO_EPILOGUE: u64 = 1;
        Self([0; FIELDS])
            .with(Field::BatchCount, 1)
            .with(Field::OnA, NOT_TRANSPOSED)
            .with(Field::OnB, NOT_TRANSPOSED)
            .with(Field::Epilogue, NO_EPILOGUE)
            .with(Field::BiasType, NO_TYPE)
            .with(Field::AuxType, NO_TYPE)
            .with(Field::InputTypeA, NO_TYPE)
            .with(Field::InputTypeB, NO_TYPE)
    }
}

impl Fields {
    pub fn with(mut self, field: Field, bits: u64) -> Self {
        self.0[field as usize] = bits;
        self
    }

    pub fn with_all(self, values: impl IntoIterator<Item = (Field, u64)>) -> Self {
        values.into_iter().fold(self, |fields, (field, bits)| fields.with(field, bits))
    }

    /// With the values that `other` has for these fields.
    pub fn taking(self, other: &Self, fields: &[Field]) -> Self {
        self.with_all(fields.iter().map(|&field| (field, other.bits(field))))
    }

    pub fn bits(&self, field: Field) -> u64 {
        self.0[field as usize]
    }

    pub fn int(&self, field: Field) -> c_int {
        self.bits(field) as c_int
    }

    pub fn float(&self, field: Field) -> f32 {
        f32::from_bits(self.bits(field) as u32)
    }

    pub fn address(&self, field: Field) -> Address {
        Address(self.bits(field))
    }

    /// A length or a stride.
    pub fn size(&self, field: Field) -> Status<usize> {
        let value = self.bits(field) as i64;
        ensure!(value >= 0, Size, "the attribute {field:?} is {value}, and cannot be negative");
        Ok(value as usize)
    }
}

/// All descriptors or objects of one kind. `name` is that of the argument, for the message of a refusal.
pub struct Registry(Handles<Mutex<Fields>>);

impl Registry {
    pub const fn new() -> Self {
        Self(Handles::new())
    }

    pub fn add(&self, fields: Fields) -> Handle {
        self.0.add(Mutex::new(fields).into())
    }

    pub fn create(&self, name: &str, to: &Out<Handle>, fields: Fields) -> Status {
        handles::create(&self.0, name, to, Mutex::new(fields))
    }

    pub fn destroy(&self, name: &str, handle: Handle) -> Status {
        ensure!(handle != Handle::NULL, Pointer, "{name} is null");
        handles::destroy(&self.0, name, handle)
    }

    pub fn get(&self, name: &str, handle: Handle) -> Status<Fields> {
        Ok(*lookup(&self.0, name, handle)?.lock())
    }

    pub fn change(&self, name: &str, handle: Handle, change: impl FnOnce(Fields) -> Fields) -> Status {
        let found = lookup(&self.0, name, handle)?;
        let mut fields = found.lock();
        *fields = change(*fields);
        Ok(())
    }
}
