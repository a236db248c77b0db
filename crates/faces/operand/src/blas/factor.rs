//! The factors of a routine, such as `alpha` and `beta`.

use super::call::Call;
use super::element::ElementType;
use crate::{Operand, Queue, Status, host_values};
use rukh_ffi::In;
use rukh_math::blas::{Complex64, Field};
use rukh_runtime::Address;

/// It points to the host's memory or to the device's, as the handle's pointer mode says.
pub type FactorPointer = In<u8>;

/// A factor, which is read when the work's turn comes if it is in device memory.
#[derive(Clone)]
pub enum Factor {
    Known(Complex64),
    Stored(ElementType, Operand),
}

fn number(element: ElementType, parts: &[f64]) -> Complex64 {
    Complex64::new(parts[0], if element.is_complex { parts[1] } else { 0.0 })
}

impl Factor {
    pub fn get(&self) -> Complex64 {
        match self {
            Self::Known(value) => *value,
            Self::Stored(element, operand) => number(*element, &<f64 as Field>::load(Queue::simd(), &operand.tensor())),
        }
    }

    pub fn is_zero(&self) -> bool {
        matches!(self, Self::Known(Complex64::ZERO))
    }

    pub fn is_one(&self) -> bool {
        matches!(self, Self::Known(Complex64::ONE))
    }
}

impl Call {
    pub fn factor(&self, name: &str, element: ElementType, pointer: FactorPointer) -> Status<Factor> {
        if self.uses_device_pointers {
            let operand = self.queue.packed(name, Address(pointer.address()), element.ty, &element.lens(1))?;
            return Ok(Factor::Stored(element, operand));
        }
        Ok(Factor::Known(number(element, &host_values(name, pointer, element.ty, element.parts())?)))
    }
}
