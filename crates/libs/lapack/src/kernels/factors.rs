//! Factors a few columns. Each is brought up to date just before it is used, so it is written only once.

use super::kernel;
use super::lanes::{Columns, Number};
use rukh_dense::Matrix;

/// The most columns that these take.
pub const LEAF: usize = 16;

kernel! {
    /// LU, of at most as many columns as rows. Without `swaps` it does not pivot.
    pub fn lu_leaf<'a>(a: Matrix<'a>, swaps: Option<&'a mut [usize]>) -> () where lanes: Lanes<T> {
        let [rows, width] = a.lens();
        assert!(width <= LEAF.min(rows));
        let columns = Columns::<T>::of(a);
        let mut swaps = swaps;
        let mut factors = [T::zero_impl(); LEAF];
        // SAFETY: each index is below `rows` or `width`.
        unsafe {
            for step in 0..width {
                let corner = columns.at(step, step);
                for (row, factor) in factors[..step].iter_mut().enumerate() {
                    *factor = -*columns.at(row, step);
                }
                lanes.add_columns(corner, rows - step, columns.from(step, 0), &factors[..step]);
                if let Some(swaps) = &mut swaps {
                    let row = step + largest(corner, rows - step);
                    swaps[step] = row;
                    for column in 0..width {
                        columns.at(step, column).swap(columns.at(row, column));
                    }
                }
                let pivot = (*corner).wide();
                if pivot.l1_norm() >= T::ELEMENT.smallest() && pivot.l1_norm() <= T::ELEMENT.smallest().recip() {
                    lanes.scale(corner.add(1), rows - step - 1, T::recip_impl(&*corner));
                } else if pivot.l1_norm() != 0.0 {
                    crate::moves::divide(a.block(step + 1.., step..=step), pivot);
                }
                for column in step + 1..width {
                    let mut value = *columns.at(step, column);
                    for term in 0..step {
                        value -= *columns.at(step, term) * *columns.at(term, column);
                    }
                    *columns.at(step, column) = value;
                }
            }
        }
    }
}

/// The index of the first of the largest elements.
#[inline(always)]
unsafe fn largest<T: Number>(x: *const T, len: usize) -> usize {
    /// The largest of so many is found with vectors, and only one such run is searched.
    const RUN: usize = 32;
    // SAFETY: the caller's. Nothing writes the elements meanwhile.
    let x = unsafe { std::slice::from_raw_parts(x, len) };
    let mut best_size = -1;
    let mut best_run = 0;
    for (index, run) in x.chunks(RUN).enumerate() {
        let mut size = 0;
        for value in run {
            size = size.max(value.size());
        }
        if size > best_size {
            best_size = size;
            best_run = index * RUN;
        }
    }
    best_run + x[best_run..].iter().position(|value| value.size() == best_size).unwrap_or(0)
}

kernel! {
    /// Cholesky, of at most as many columns as rows. It gives `info`.
    pub fn cholesky_leaf<'a>(a: Matrix<'a>) -> usize where lanes: Lanes<T> {
        let [rows, width] = a.lens();
        assert!(width <= LEAF.min(rows));
        let columns = Columns::<T>::of(a);
        let mut factors = [T::zero_impl(); LEAF];
        // SAFETY: each index is below `rows` or `width`.
        unsafe {
            for step in 0..width {
                let corner = columns.at(step, step);
                for (column, factor) in factors[..step].iter_mut().enumerate() {
                    *factor = -T::conj_impl(&*columns.at(step, column));
                }
                lanes.add_columns(corner, rows - step, columns.from(step, 0), &factors[..step]);
                let square = (*corner).wide().re;
                if square <= 0.0 || square.is_nan() {
                    *corner = T::of(square.into());
                    return step + 1;
                }
                lanes.scale(corner, rows - step, T::of(square.sqrt().recip().into()));
                *corner = T::of(square.sqrt().into());
            }
        }
        0
    }
}
