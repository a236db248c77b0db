//! The types of the elements of matrices and vectors.

use crate::{Status, refuse};
use rukh_ffi::enumeration;
use rukh_math::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ElementType {
    pub ty: Type,
    pub is_complex: bool,
}

/// By the letters in the routines' names.
pub const H: ElementType = ElementType::real(Type::F16);
pub const BF: ElementType = ElementType::real(Type::Bf16);
pub const S: ElementType = ElementType::real(Type::F32);
pub const D: ElementType = ElementType::real(Type::F64);
pub const C: ElementType = ElementType { is_complex: true, ..S };
pub const Z: ElementType = ElementType { is_complex: true, ..D };

impl ElementType {
    pub const fn real(ty: Type) -> Self {
        Self { ty, is_complex: false }
    }

    pub fn of(name: &str, raw: DataType) -> Status<Self> {
        raw.get().ok_or_else(|| refuse!(Unsupported, "{name} is {}, which is not supported", raw.0))
    }

    /// How many real numbers an element has.
    pub fn parts(self) -> usize {
        1 + usize::from(self.is_complex)
    }

    /// In bytes.
    pub fn size(self) -> usize {
        self.parts() * self.ty.size()
    }

    /// The lengths of `count` packed elements.
    pub(super) fn lens(self, count: usize) -> Vec<usize> {
        [count, 2][..self.parts()].to_vec()
    }
}

enumeration! {
    /// `rocblas_datatype`.
    pub DataType: ElementType {
        150 => H,
        151 => S,
        152 => D,
        154 => C,
        155 => Z,
        160 => ElementType::real(Type::I8),
        162 => ElementType::real(Type::I32),
        168 => BF,
    }
}

/// Calls a function that is generic over a [`Field`](rukh_math::blas::Field), with the real or the complex one as an
/// [`ElementType`] asks.
#[macro_export]
macro_rules! in_field {
    ($element:expr, $($function:ident)::+ ($($argument:expr),*)) => {
        match $element.is_complex {
            true => $($function)::+::<rukh_math::blas::Complex64>($($argument),*),
            false => $($function)::+::<f64>($($argument),*),
        }
    };
}
