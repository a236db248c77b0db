//! The arguments that are vectors, matrices and factors.

use crate::arguments::{Arguments, arguments};
use crate::datatype::Datatype;
use crate::entry::Form;
use rukh_math::blas::Complex64;
use rukh_operand::blas::{Batch, Call, ElementType, Factor, FactorPointer, MemberShape, Operation, Spacing};
use rukh_operand::{Status, ensure};
use rukh_runtime::Address;

/// Where a program has a vector or a matrix, or a batch of them.
#[derive(Clone, Copy)]
pub struct Place {
    pub name: &'static str,
    pub address: Address,
    /// In elements, from each pointer. Only private templates have one.
    offset: i64,
    pub spacing: Spacing,
}

/// In C: a pointer, a leading dimension, and in the strided form a stride.
#[derive(Clone, Copy)]
pub struct Matrix {
    pub place: Place,
    pub leading: i64,
}

/// In C: a pointer, an increment, and in the strided form a stride.
#[derive(Clone, Copy)]
pub struct Vector {
    pub place: Place,
    pub increment: i64,
}

/// Elements with no gaps. In C: a pointer, and in the strided form a stride.
#[derive(Clone, Copy)]
pub struct Packed(pub Place);

/// In C, its type follows its pointer.
#[derive(Clone, Copy)]
pub struct Typed<T> {
    pub operand: T,
    pub ty: Datatype,
}

/// A factor.
#[derive(Clone, Copy)]
pub enum Scalar {
    Given(&'static str, FactorPointer),
    /// One that the routine does not take, or does not need.
    Implied(Complex64),
}

arguments! {
    for Scalar: |arguments, name| Ok(Self::Given(name, FactorPointer::read(arguments, name)?));
    for Packed: |arguments, name| Ok(Self(Place::begin(arguments, name).finish(arguments)));
    for Vector: |arguments, name| Ok(Place::begin(arguments, name).finish_vector(arguments));
    for Matrix: |arguments, name| Ok(Place::begin(arguments, name).finish_matrix(arguments));
    for Typed<Vector>: |arguments, name| {
        let place = Place::begin(arguments, name);
        let ty = Datatype::read_checked(arguments, format_args!("{name}_type"));
        Ok(Self { operand: place.finish_vector(arguments), ty })
    };
    for Typed<Matrix>: |arguments, name| {
        let place = Place::begin(arguments, name);
        let ty = Datatype::read_any(arguments, format_args!("{name}_type"));
        Ok(Self { operand: place.finish_matrix(arguments), ty })
    };
}

/// The parts of an operand, in the order of C's arguments. Each has the contract of `Argument::read`.
#[allow(unsafe_code, unsafe_op_in_unsafe_fn, reason = "they only read C's arguments")]
impl Place {
    unsafe fn begin(arguments: &mut Arguments, name: &'static str) -> Self {
        // AMD's names for matrices.
        let name = match name {
            "a" => "A",
            "b" => "B",
            "c" => "C",
            "d" => "D",
            "ap" => "AP",
            _ => name.trim_start_matches('_'),
        };
        let address = arguments.take(name, Address);
        let has_offset = matches!(arguments.function.form, Form::Template | Form::ListedTemplate);
        let offset = if has_offset { arguments.take(format_args!("offset_{name}"), u64::cast_signed) } else { 0 };
        Self { offset, ..Self::single(name, address) }
    }

    unsafe fn finish(self, arguments: &mut Arguments) -> Self {
        let form = arguments.function.form;
        let stride = match form {
            Form::Plain | Form::Listed => 0,
            _ => arguments.take(format_args!("stride_{}", self.name), u64::cast_signed),
        };
        let is_listed = matches!(form, Form::Listed | Form::ListedTemplate);
        Self { spacing: if is_listed { Spacing::List } else { Spacing::Stride(stride) }, ..self }
    }

    unsafe fn finish_vector(self, arguments: &mut Arguments) -> Vector {
        let increment = arguments.integer(format_args!("inc{}", self.name));
        Vector { place: self.finish(arguments), increment }
    }

    unsafe fn finish_matrix(self, arguments: &mut Arguments) -> Matrix {
        let leading = arguments.integer(format_args!("ld{}", self.name));
        Matrix { place: self.finish(arguments), leading }
    }
}

impl Place {
    pub fn single(name: &'static str, address: Address) -> Self {
        Self { name, address, offset: 0, spacing: Spacing::Stride(0) }
    }

    pub fn with(self, shape: MemberShape) -> Shaped {
        Shaped { place: self, shape: shape.with_offset(self.offset), element: None }
    }

    pub fn require(self) -> Status {
        ensure!(!self.address.is_null(), Pointer, "{} is null", self.name);
        Ok(())
    }
}

impl Matrix {
    /// `lens` are those after the operation.
    pub fn after(self, operation: Operation, lens: [usize; 2]) -> Status<Shaped> {
        Ok(self.place.with(MemberShape::matrix(self.place.name, lens, self.leading, operation)?))
    }

    pub fn of(self, lens: [usize; 2]) -> Status<Shaped> {
        self.after(Operation::default(), lens)
    }

    /// Level 2 asks for a leading dimension of at least 1 even if the matrix is empty.
    pub fn with_leading(self) -> Status<Self> {
        ensure!(self.leading >= 1, Size, "ld{} is {}", self.place.name.to_lowercase(), self.leading);
        Ok(self)
    }

    pub fn starts_like(self, other: Self) -> bool {
        self.place.address == other.place.address
    }

    pub fn is_same(self, other: Self) -> bool {
        let layout = |matrix: Self| (matrix.place.offset, matrix.place.spacing, matrix.leading);
        self.starts_like(other) && layout(self) == layout(other)
    }
}

impl Vector {
    /// A length below 0 is taken as 0.
    pub fn of(self, len: i64) -> Shaped {
        self.place.with(MemberShape::vector(self.place.name, len.max(0) as usize, self.increment))
    }

    /// Level 2 refuses an increment of 0.
    pub fn moving(self, len: usize) -> Status<Shaped> {
        ensure!(self.increment != 0, Size, "inc{} is 0", self.place.name);
        Ok(self.of(len as i64))
    }
}

impl Packed {
    pub fn of(self, len: usize) -> Shaped {
        self.0.with(MemberShape::vector(self.0.name, len, 1))
    }
}

/// An operand whose sizes have been checked, but not yet its pointer.
pub struct Shaped {
    pub place: Place,
    shape: MemberShape,
    /// If it differs from that of the routine's other inputs.
    pub element: Option<ElementType>,
}

impl Shaped {
    pub fn batch(self, call: &Call, element: ElementType) -> Status<Batch> {
        call.batch(self.shape, element, self.place.address, self.place.spacing)
    }

    /// An input that is multiplied by `factor`. If that is 0, the input may be missing.
    pub fn scaled(self, call: &Call, element: ElementType, factor: &Factor) -> Status<Batch> {
        let element = self.element.unwrap_or(element);
        call.scaled_batch(factor, self.shape, element, self.place.address, self.place.spacing)
    }

    pub fn is_null(&self) -> bool {
        self.place.address.is_null()
    }
}

impl Scalar {
    pub const ZERO: Self = Self::Implied(Complex64::ZERO);
    pub const ONE: Self = Self::Implied(Complex64::ONE);

    /// The factor of a sum of `count` products, which need not be there if the sum is empty.
    pub fn of_sum(self, count: usize) -> Self {
        if count == 0 { Self::ZERO } else { self }
    }

    /// `meets_null` says that an operand is null, so that the factor decides whether the call is refused. Only then
    /// does the call wait for the stream, to read a factor in device memory.
    pub fn factor(self, call: &Call, element: ElementType, meets_null: bool) -> Status<Factor> {
        let factor = match self {
            Self::Given(name, pointer) => call.factor(name, element, pointer)?,
            Self::Implied(value) => Factor::Known(value),
        };
        let is_read_now = meets_null && matches!(factor, Factor::Stored(..)) && call.try_to_wait();
        Ok(if is_read_now { Factor::Known(factor.get()) } else { factor })
    }
}
