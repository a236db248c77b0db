//! The arguments that name a type, in the `_ex` routines.

use crate::arguments::{Arguments, arguments};
use crate::entry::Library;
use rukh_math::Type;
use rukh_operand::blas::{BF, C, D, DataType, ElementType, H, S, Z};
use rukh_operand::{Status, refuse};
use std::ffi::c_int;
use std::fmt::Display;

pub const I8: ElementType = ElementType::real(Type::I8);
pub const I32: ElementType = ElementType::real(Type::I32);

/// `rocblas_datatype` or `hipDataType`.
///
/// Before ROCm 7, hipBLAS's functions without `_v2` took rocBLAS's numbers. The two enumerations have no number in
/// common, so here each function of hipBLAS takes both.
#[derive(Clone, Copy)]
pub struct Datatype {
    pub raw: c_int,
    /// `None` if no routine takes it.
    pub element: Option<ElementType>,
}

arguments! {
    for Datatype: |arguments, name| Ok(Datatype::read_checked(arguments, name));
}

#[allow(unsafe_code, reason = "it reads C's arguments")]
impl Datatype {
    /// # Safety
    /// As for [`Arguments::take`].
    pub unsafe fn read_any(arguments: &mut Arguments, name: impl Display) -> Self {
        // SAFETY: the caller vouches for it.
        let raw = unsafe { arguments.take(name, |word| word as c_int) };
        let of_hip = match raw {
            _ if arguments.function.library == Library::Rocblas => None,
            0 => Some(S),
            1 => Some(D),
            2 => Some(H),
            3 => Some(I8),
            4 => Some(C),
            5 => Some(Z),
            10 => Some(I32),
            14 => Some(BF),
            _ => None,
        };
        Self { raw, element: of_hip.or(DataType(raw).get()) }
    }

    /// Also notes a type that hipBLAS cannot convert to one of rocBLAS.
    ///
    /// # Safety
    /// As for [`Arguments::take`].
    pub unsafe fn read_checked(arguments: &mut Arguments, name: impl Display) -> Self {
        // SAFETY: the caller vouches for it.
        let datatype = unsafe { Self::read_any(arguments, &name) };
        if !matches!(datatype.raw, 0..=15 | 150..=155 | 160..=169) {
            arguments.note_bad_enumeration(name, datatype.raw);
        }
        datatype
    }
}

/// The row of `supported` that has these types. `names` are those of the arguments, for the message.
pub fn choose<const N: usize>(
    names: &str,
    types: [Datatype; N],
    supported: &[[ElementType; N]],
) -> Status<[ElementType; N]> {
    let row = supported.iter().find(|row| row.map(Some) == types.map(|ty| ty.element));
    row.copied().ok_or_else(|| refuse!(Unsupported, "{names} are {:?}, which is not supported", types.map(|ty| ty.raw)))
}
