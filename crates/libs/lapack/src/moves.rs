//! Copies, swaps and scales the elements of views.
#![allow(unsafe_code, reason = "the loops check their shapes once, and then follow pointers")]

use crate::kernels::{self, Number};
use rukh_dense::{Complex64, Element, Matrix, Owned, Structure, by_element};

/// Whether its rows lie closer in memory than its columns.
fn lies_by_rows(a: Matrix) -> bool {
    let [down, across] = a.strides().map(isize::unsigned_abs);
    a.columns() > 1 && (a.rows() == 1 || across < down)
}

/// Copies the elements that both structures have. The types may differ, and the views may be one.
pub fn copy(from: Matrix, to: Matrix) {
    assert_eq!(from.lens(), to.lens());
    if to.is_empty() {
        return;
    }
    let [from, to] = if lies_by_rows(to) { [from.transposed(), to.transposed()] } else { [from, to] };
    by_element!(to.element(), copy_as(from, to));
}

fn copy_as<T: Number>(from: Matrix, to: Matrix) {
    /// A transposing copy takes so many rows at a time, whose cache lines then serve several columns.
    const BAND: usize = 32;
    let band = if lies_by_rows(from) { BAND } else { to.rows().max(1) };
    let conjugates = from.is_conjugated() != to.is_conjugated();
    let [from_stride, to_stride] = [from, to].map(|matrix| matrix.strides()[0]);
    for first in (0..to.rows()).step_by(band) {
        for column in 0..to.columns() {
            let [read, written] = [from, to].map(|matrix| matrix.stored_rows(column));
            let rows = read.start.max(written.start).max(first)..read.end.min(written.end).min(first + band);
            if from.element() != to.element() {
                for row in rows {
                    let value = from.get(row, column);
                    let value = T::of(if to.is_conjugated() { value.conj() } else { value });
                    // SAFETY: the view has the element, which is of this type.
                    unsafe { *to.pointer(row, column).cast() = value };
                }
                continue;
            }
            let [source, target] = [from, to].map(|matrix| matrix.pointer(rows.start, column).cast::<T>());
            // SAFETY: both views have these rows of the column, and elements of this type.
            unsafe {
                if from_stride == 1 && to_stride == 1 && !conjugates {
                    source.copy_to(target, rows.len());
                    continue;
                }
                for step in 0..rows.len() as isize {
                    let value = *source.offset(step * from_stride);
                    *target.offset(step * to_stride) = if conjugates { T::conj_impl(&value) } else { value };
                }
            }
        }
    }
}

/// Copies these columns to the first of `to`.
pub(crate) fn gather_columns(from: Matrix, columns: &[usize], to: Matrix) {
    columns.iter().enumerate().for_each(|(target, &column)| copy(from.column(column), to.column(target)));
}

/// A full copy, with the zeros and ones that the structure stands for.
pub(crate) fn copied(a: Matrix) -> Owned {
    let owned = Owned::zeros(a.element(), a.rows(), a.columns());
    copy(a, owned.view());
    if matches!(a.structure(), Structure::UnitLower | Structure::UnitUpper) {
        fill(owned.view().diagonal(), 1.0);
    }
    owned
}

/// Runs `change` on the matrix, or if its columns do not lie as they are read, on a copy that is then written back.
pub(crate) fn in_column_major<R>(a: Matrix, change: impl FnOnce(Matrix) -> R) -> R {
    if a.is_column_major() {
        return change(a);
    }
    let owned = copied(a);
    let result = change(owned.view().with_structure(a.structure()));
    copy(owned.view(), a);
    result
}

/// Sets the elements that the structure has.
pub fn fill(a: Matrix, value: f64) {
    if a.is_empty() {
        return;
    }
    let a = if lies_by_rows(a) { a.transposed() } else { a };
    for column in 0..a.columns() {
        let rows = a.stored_rows(column);
        if value == 0.0 && a.strides()[0] == 1 {
            // SAFETY: the view has these rows of the column, and they are neighbours.
            unsafe { a.pointer(rows.start, column).write_bytes(0, rows.len() * a.element().size()) };
        } else {
            rows.for_each(|row| a.set(row, column, value));
        }
    }
}

pub(crate) fn set_identity(a: Matrix) {
    fill(a, 0.0);
    fill(a.diagonal(), 1.0);
}

/// For a divisor whose reciprocal may not be a normal number.
#[cold]
pub(crate) fn divide(x: Matrix, divisor: Complex64) {
    (0..x.rows()).for_each(|row| x.set(row, 0, quotient(x.get(row, 0), divisor)));
}

/// No square overflows or vanishes on the way.
pub(crate) fn quotient(dividend: Complex64, divisor: Complex64) -> Complex64 {
    if divisor.im == 0.0 { dividend / divisor.re } else { dividend.fdiv(divisor) }
}

/// The power of two that brings a magnitude near 1, as far as the type allows. To multiply by it is exact.
pub(crate) fn unit_scale(element: Element, magnitude: f64) -> f64 {
    const EXPONENT_BITS: u64 = 0x7ff << 52;
    let magnitude = magnitude.clamp(element.smallest(), element.smallest().recip());
    f64::from_bits(magnitude.to_bits() & EXPONENT_BITS).recip()
}

/// Scales a matrix so that its largest element is near 1, and gives the factor, or `None` if an element is not finite.
pub(crate) fn normalize(a: &Owned) -> Option<f64> {
    let a = a.view();
    let largest = Some(kernels::largest_part(a)).filter(|largest| largest.is_finite())?;
    let factor = unit_scale(a.element(), largest);
    kernels::scale(a, factor.into());
    Some(factor)
}

/// Swaps each pair of rows, in order.
pub fn swap_rows(a: Matrix, pairs: &[[usize; 2]]) {
    assert!(pairs.as_flattened().iter().all(|&row| row < a.rows()));
    if !pairs.is_empty() && !a.is_empty() {
        by_element!(a.element(), swap_rows_as(a, pairs));
    }
}

fn swap_rows_as<T>(a: Matrix, pairs: &[[usize; 2]]) {
    /// So many columns share a reading of the pairs, and wait for memory together.
    const GROUP: usize = 4;
    let group = if lies_by_rows(a) { a.columns() } else { GROUP };
    let [down, across] = a.strides();
    for first in (0..a.columns()).step_by(group) {
        let base = a.pointer(0, first).cast::<T>();
        for pair in pairs {
            let [one, other] = pair.map(|row| base.wrapping_offset(row as isize * down));
            // SAFETY: the rows were checked, and the view has the column.
            let swap = |column| unsafe { one.offset(column * across).swap(other.offset(column * across)) };
            match group.min(a.columns() - first) {
                GROUP => (0..GROUP as isize).for_each(swap),
                count => (0..count as isize).for_each(swap),
            }
        }
    }
}

/// Applies a plane rotation to two rows.
pub fn rotate(a: Matrix, [one, other]: [usize; 2], cosine: f64, sine: f64) {
    for column in 0..a.columns() {
        let x = a.get(one, column);
        let y = a.get(other, column);
        a.set(one, column, cosine * x + sine * y);
        a.set(other, column, cosine * y - sine * x);
    }
}
