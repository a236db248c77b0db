//! Turns a view into one of faer's.
#![allow(unsafe_code, reason = "faer's views know the type of their elements")]

use crate::{Complex32, Complex64, Element, Matrix, Structure};
use faer::linalg::matmul::triangular::BlockStructure;
use faer::traits::ComplexField;
use faer::{Conj, MatMut, MatRef};

pub(crate) trait Number: ComplexField + Copy {
    const ELEMENT: Element;
}

impl Number for f32 {
    const ELEMENT: Element = Element::F32;
}

impl Number for f64 {
    const ELEMENT: Element = Element::F64;
}

impl Number for Complex32 {
    const ELEMENT: Element = Element::C32;
}

impl Number for Complex64 {
    const ELEMENT: Element = Element::C64;
}

impl<'a> Matrix<'a> {
    pub(crate) fn output<T: Number>(self) -> MatMut<'a, T> {
        assert_eq!(self.element(), T::ELEMENT);
        let [down, across] = self.strides();
        let base = if self.is_empty() { std::ptr::dangling_mut() } else { self.pointer(0, 0).cast() };
        // SAFETY: the elements are valid and of this type. Whoever made the view answers for what else uses them.
        unsafe { MatMut::from_raw_parts_mut(base, self.rows(), self.columns(), down, across) }
    }

    pub(crate) fn input<T: Number>(self) -> MatRef<'a, T> {
        faer::reborrow::IntoConst::into_const(self.output())
    }

    /// To conjugate a result is to conjugate all that it is made of.
    pub(crate) fn conjugation_for(self, result: Matrix) -> Conj {
        if self.is_conjugated() == result.is_conjugated() { Conj::No } else { Conj::Yes }
    }

    pub(crate) fn block_structure(self) -> BlockStructure {
        match self.structure() {
            Structure::Full => BlockStructure::Rectangular,
            Structure::Lower => BlockStructure::TriangularLower,
            Structure::Upper => BlockStructure::TriangularUpper,
            Structure::UnitLower => BlockStructure::UnitTriangularLower,
            Structure::UnitUpper => BlockStructure::UnitTriangularUpper,
        }
    }
}
