//! A strided view of a matrix.
#![allow(unsafe_code, reason = "a view is a pointer that is kept within its memory")]

use crate::{Complex32, Complex64, Element};
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};

/// Which elements of a view are in use. The others are read as zeros, or as ones on a unit diagonal, and not written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Structure {
    Full,
    Lower,
    Upper,
    UnitLower,
    UnitUpper,
}

/// Every index below its lengths names an element of its memory, and each method keeps that true. A vector is a matrix
/// of one column.
///
/// It is a shared view that can be written, so the compiler cannot rule out a data race. Whoever makes one must. The
/// operations on views do their part: the tasks of one write different elements.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<'a> {
    base: *mut u8,
    lens: [usize; 2],
    /// In elements: to the next row, and to the next column.
    strides: [isize; 2],
    element: Element,
    structure: Structure,
    /// Each element is conjugated when it is read, and when it is written.
    is_conjugated: bool,
    memory: PhantomData<&'a mut [u8]>,
}

// SAFETY: see the type's comment.
unsafe impl Send for Matrix<'_> {}
// SAFETY: see the type's comment.
unsafe impl Sync for Matrix<'_> {}

#[inline]
fn within(range: impl RangeBounds<usize>, len: usize) -> Range<usize> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&start) => start + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end + 1,
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    assert!(start <= end && end <= len, "a block leaves its matrix");
    start..end
}

impl<'a> Matrix<'a> {
    /// Of columns that follow each other.
    #[inline]
    pub fn of_doubles(memory: &'a mut [f64], rows: usize) -> Self {
        let lens = [rows, memory.len() / rows];
        // SAFETY: the elements lie within the memory, which the view borrows.
        unsafe { Self::from_raw(memory.as_mut_ptr().cast(), Element::F64, lens, [1, rows as isize]) }
    }

    /// # Safety
    /// For all of its lifetime, and for every copy and part of the view:
    /// - Each element must stay valid, and be aligned as its real part is.
    /// - Nothing else may use an element while an operation writes it, or write it while an operation reads it.
    /// - An operation's output may not have one element at two indices, nor overlap an input unless that is allowed.
    #[inline]
    pub unsafe fn from_raw(base: *mut u8, element: Element, lens: [usize; 2], strides: [isize; 2]) -> Self {
        Self { base, lens, strides, element, structure: Structure::Full, is_conjugated: false, memory: PhantomData }
    }

    #[inline]
    pub fn element(self) -> Element {
        self.element
    }

    #[inline]
    pub fn rows(self) -> usize {
        self.lens[0]
    }

    #[inline]
    pub fn columns(self) -> usize {
        self.lens[1]
    }

    #[inline]
    pub fn lens(self) -> [usize; 2] {
        self.lens
    }

    #[inline]
    pub fn strides(self) -> [isize; 2] {
        self.strides
    }

    #[inline]
    pub fn structure(self) -> Structure {
        self.structure
    }

    #[inline]
    pub fn is_conjugated(self) -> bool {
        self.is_conjugated
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.rows() == 0 || self.columns() == 0
    }

    /// Whether each column lies in memory as it is read.
    #[inline]
    pub fn is_column_major(self) -> bool {
        (self.strides[0] == 1 || self.rows() <= 1) && !self.is_conjugated
    }

    /// Where an element lies. The pointer is valid only if the view has that element.
    #[inline]
    pub fn pointer(self, row: usize, column: usize) -> *mut u8 {
        let down = (row as isize).wrapping_mul(self.strides[0]);
        let across = (column as isize).wrapping_mul(self.strides[1]);
        self.base.wrapping_offset(down.wrapping_add(across).wrapping_mul(self.element.size() as isize))
    }

    /// All of the block's elements are in use, whatever this view's structure.
    #[inline]
    pub fn block(self, rows: impl RangeBounds<usize>, columns: impl RangeBounds<usize>) -> Self {
        let rows = within(rows, self.rows());
        let columns = within(columns, self.columns());
        let base = self.pointer(rows.start, columns.start);
        Self { base, lens: [rows.len(), columns.len()], structure: Structure::Full, ..self }
    }

    #[inline]
    pub fn column(self, column: usize) -> Self {
        self.block(.., column..=column)
    }

    #[inline]
    pub fn row(self, row: usize) -> Self {
        self.block(row..=row, ..)
    }

    /// As a column.
    #[inline]
    pub fn diagonal(self) -> Self {
        let lens = [self.rows().min(self.columns()), 1];
        Self { lens, strides: [self.strides[0].wrapping_add(self.strides[1]), 0], structure: Structure::Full, ..self }
    }

    #[inline]
    pub fn with_structure(self, structure: Structure) -> Self {
        Self { structure, ..self }
    }

    #[inline]
    pub fn lower(self) -> Self {
        self.with_structure(Structure::Lower)
    }

    #[inline]
    pub fn upper(self) -> Self {
        self.with_structure(Structure::Upper)
    }

    #[inline]
    pub fn unit_lower(self) -> Self {
        self.with_structure(Structure::UnitLower)
    }

    #[inline]
    pub fn transposed(mut self) -> Self {
        self.lens.reverse();
        self.strides.reverse();
        self.with_structure(match self.structure {
            Structure::Full => Structure::Full,
            Structure::Lower => Structure::Upper,
            Structure::Upper => Structure::Lower,
            Structure::UnitLower => Structure::UnitUpper,
            Structure::UnitUpper => Structure::UnitLower,
        })
    }

    #[inline]
    pub fn conjugated(self) -> Self {
        Self { is_conjugated: !self.is_conjugated && self.element.is_complex(), ..self }
    }

    #[inline]
    pub fn adjoint(self) -> Self {
        self.transposed().conjugated()
    }

    /// With its last row and its last column first. All of its elements are in use.
    #[inline]
    pub fn reversed(self) -> Self {
        let base = self.pointer(self.rows().saturating_sub(1), self.columns().saturating_sub(1));
        Self { base, strides: self.strides.map(isize::wrapping_neg), structure: Structure::Full, ..self }
    }

    /// The rows of a column that its structure has in memory.
    #[inline]
    pub fn stored_rows(self, column: usize) -> Range<usize> {
        let rows = self.rows();
        match self.structure {
            Structure::Full => 0..rows,
            Structure::Lower => column.min(rows)..rows,
            Structure::UnitLower => (column + 1).min(rows)..rows,
            Structure::Upper => 0..(column + 1).min(rows),
            Structure::UnitUpper => 0..column.min(rows),
        }
    }

    /// What lies in memory, whatever the structure.
    #[inline]
    pub fn get(self, row: usize, column: usize) -> Complex64 {
        assert!(row < self.rows() && column < self.columns());
        let pointer = self.pointer(row, column);
        // SAFETY: the view has the element.
        let value = unsafe {
            match self.element {
                Element::F32 => f64::from(*pointer.cast::<f32>()).into(),
                Element::F64 => (*pointer.cast::<f64>()).into(),
                Element::C32 => {
                    let value = *pointer.cast::<Complex32>();
                    Complex64::new(value.re.into(), value.im.into())
                }
                Element::C64 => *pointer.cast::<Complex64>(),
            }
        };
        if self.is_conjugated { value.conj() } else { value }
    }

    /// A real matrix drops the imaginary part.
    #[inline]
    pub fn set(self, row: usize, column: usize, value: impl Into<Complex64>) {
        assert!(row < self.rows() && column < self.columns());
        let pointer = self.pointer(row, column);
        let value = value.into();
        let value = if self.is_conjugated { value.conj() } else { value };
        // SAFETY: the view has the element.
        unsafe {
            match self.element {
                Element::F32 => *pointer.cast() = value.re as f32,
                Element::F64 => *pointer.cast() = value.re,
                Element::C32 => *pointer.cast() = Complex32::new(value.re as f32, value.im as f32),
                Element::C64 => *pointer.cast() = value,
            }
        }
    }

    /// The real parts of a vector.
    pub fn reals(self) -> Vec<f64> {
        (0..self.rows()).map(|row| self.get(row, 0).re).collect()
    }

    /// Sets the first elements of a vector.
    pub fn set_reals(self, values: &[f64]) {
        values.iter().enumerate().for_each(|(row, &value)| self.set(row, 0, value));
    }
}
