//! The types of elements, and the reductions: RCCL's own, and those that a program makes.

use crate::communicator;
use crate::status::{Error, Face, Status};
use parking_lot::Mutex;
use rukh_collectives::{Combination, Element, Reduction};
use rukh_ffi::{In, Out, enumeration, export};
use rukh_memory::Bytes;
use rukh_runtime::{Address, Handle};
use std::collections::BTreeMap;
use std::ffi::c_int;

enumeration! {
    /// `ncclDataType_t`.
    pub DataType: Element {
        0 => Element::Int8,
        1 => Element::Uint8,
        2 => Element::Int32,
        3 => Element::Uint32,
        4 => Element::Int64,
        5 => Element::Uint64,
        6 => Element::Float16,
        7 => Element::Float32,
        8 => Element::Float64,
        9 => Element::Bfloat16,
    }

    /// `ncclScalarResidence_t`.
    Residence: Place {
        0 => Place::Device,
        1 => Place::Host,
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Device,
    Host,
}

/// In the order of `ncclRedOp_t`.
const BUILT_IN: [Reduction; 5] =
    [Reduction::Sum, Reduction::Product, Reduction::Maximum, Reduction::Minimum, Reduction::Average];

/// A sum, before which each rank multiplies its elements by its own factor.
struct ScaledSum {
    communicator: Handle,
    element: Element,
    factor: Bytes,
}

static SCALED_SUMS: Mutex<BTreeMap<c_int, ScaledSum>> = Mutex::new(BTreeMap::new());

/// A reduction of the program's is good only for the communicator and the type that it was made for.
pub fn combination(op: c_int, communicator: Handle, ty: DataType) -> Status<Combination> {
    if let Some(&reduction) = BUILT_IN.get(op as usize) {
        return Ok(reduction.into());
    }
    let sums = SCALED_SUMS.lock();
    let sum = sums.get(&op).filter(|sum| sum.communicator == communicator && Some(sum.element) == ty.get());
    Ok(Combination { reduction: Reduction::Sum, factor: Some(sum.ok_or(Error::InvalidArgument)?.factor.clone()) })
}

export!(
    fn ncclRedOpCreatePreMulSum(
        op: Out<c_int>,
        scalar: In<u8>,
        ty: DataType,
        residence: Residence,
        own: Handle,
    ) -> Status {
        communicator::find(own)?;
        op.require()?;
        let element = ty.get().ok_or(Error::InvalidArgument)?;
        let factor = match residence.get().ok_or(Error::InvalidArgument)? {
            Place::Host => Bytes::owned((0..element.bytes()).map(|at| scalar.at(at)).collect::<Result<_, _>>()?),
            Place::Device => {
                let bytes = Address(scalar.address()).resolve(element.bytes()).ok();
                bytes.filter(|bytes| bytes.allocation().is_some()).ok_or(Error::InvalidArgument)?
            }
        };
        let mut sums = SCALED_SUMS.lock();
        let number = sums.last_key_value().map_or(BUILT_IN.len() as c_int, |(last, _)| last + 1);
        sums.insert(number, ScaledSum { communicator: own, element, factor });
        Ok(op.set(number)?)
    }

    /// Collectives that are queued keep the factor.
    fn ncclRedOpDestroy(op: c_int, own: Handle) -> Status {
        let mut sums = SCALED_SUMS.lock();
        sums.get(&op).filter(|sum| sum.communicator == own).ok_or(Error::InvalidArgument)?;
        sums.remove(&op);
        Ok(())
    }
);
