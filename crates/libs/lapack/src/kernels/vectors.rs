//! Operations on vectors, and products of a matrix and a vector.

use super::kernel;
use super::lanes::{Columns, Lanes, Number};
use faer::traits::pulp::Simd;
use rukh_dense::{Complex64, Matrix};

kernel! {
    pub fn scale<'a>(a: Matrix<'a>, factor: Complex64) -> () where lanes: Lanes<T> {
        let columns = Columns::<T>::of(a);
        for column in 0..a.columns() {
            // SAFETY: the matrix has the column.
            unsafe { lanes.scale(columns.at(0, column), a.rows(), T::of(factor)) };
        }
    }
}

kernel! {
    /// The largest magnitude of a real or an imaginary part, or a NaN if there is one.
    pub fn largest_part<'a>(a: Matrix<'a>) -> f64 where _lanes: Lanes<T> {
        let columns = Columns::<T>::of(a);
        let mut largest = 0;
        for column in 0..a.columns() {
            for row in a.stored_rows(column) {
                // SAFETY: the matrix has the element.
                largest = largest.max(unsafe { *columns.at(row, column) }.larger_part());
            }
        }
        T::from_size(largest)
    }
}

kernel! {
    /// `y += factor × a × x`. `x` may lie in any way.
    pub fn add_columns<'a>(y: Matrix<'a>, factor: f64, a: Matrix<'a>, x: Matrix<'a>) -> () where lanes: Lanes<T> {
        /// More columns at once would be more streams than the CPU reads ahead.
        const GROUP: usize = 8;
        assert!(y.lens() == [a.rows(), 1] && x.lens() == [a.columns(), 1]);
        let sums = Columns::<T>::of(y).at(0, 0);
        let columns = Columns::<T>::of(a);
        let mut factors = [T::zero_impl(); GROUP];
        for first in (0..a.columns()).step_by(GROUP) {
            let factors = &mut factors[..GROUP.min(a.columns() - first)];
            for (column, value) in factors.iter_mut().enumerate() {
                *value = T::of(x.get(first + column, 0) * factor);
            }
            // SAFETY: the shapes were checked.
            unsafe { lanes.add_columns(sums, a.rows(), columns.from(0, first), factors) };
        }
    }
}

kernel! {
    /// `y += factor × aᴴ × x`. `y` may lie in any way.
    pub fn add_dots<'a>(y: Matrix<'a>, factor: f64, a: Matrix<'a>, x: Matrix<'a>) -> () where lanes: Lanes<T> {
        assert!(y.lens() == [a.columns(), 1] && x.lens() == [a.rows(), 1]);
        let columns = Columns::<T>::of(a);
        let x = Columns::<T>::of(x).at(0, 0);
        let mut first = 0;
        while first < a.columns() {
            let mut sums = [T::zero_impl(); 4];
            let count = if first + 4 <= a.columns() { 4 } else { 1 };
            // SAFETY: the shapes were checked.
            unsafe {
                match count {
                    4 if T::IS_REAL => sums = dots::<T, _, 4, 2>(&lanes, columns.from(0, first), x, a.rows()),
                    4 => sums = dots::<T, _, 4, 1>(&lanes, columns.from(0, first), x, a.rows()),
                    _ => [sums[0]] = dots::<T, _, 1, 4>(&lanes, columns.from(0, first), x, a.rows()),
                }
            }
            for (row, sum) in (first..first + count).zip(sums) {
                y.set(row, 0, y.get(row, 0) + sum.wide() * factor);
            }
            first += count;
        }
    }
}

/// `aᴴ × x`, with `DEPTH` sums under way for each column.
#[inline(always)]
unsafe fn dots<T: Number, S: Simd, const WIDTH: usize, const DEPTH: usize>(
    lanes: &Lanes<T, S>,
    a: Columns<T>,
    x: *const T,
    len: usize,
) -> [T; WIDTH] {
    let mut sums = [[lanes.splat(T::zero_impl()); WIDTH]; DEPTH];
    let mut results = [T::zero_impl(); WIDTH];
    let mut row = 0;
    // SAFETY: each step stays below `len`.
    unsafe {
        for depth in [DEPTH, 1] {
            while row + depth * lanes.count() <= len {
                for sums in &mut sums[..depth] {
                    let x = lanes.load(x.add(row));
                    for (column, sum) in sums.iter_mut().enumerate() {
                        *sum = T::simd_conj_mul_add(&lanes.0, lanes.load(a.at(row, column)), x, *sum);
                    }
                    row += lanes.count();
                }
            }
        }
        for (column, result) in results.iter_mut().enumerate() {
            let mut sum = sums[0][column];
            for sums in &sums[1..] {
                sum = T::simd_add(&lanes.0, sum, sums[column]);
            }
            *result = T::simd_reduce_sum(&lanes.0, sum);
            for row in row..len {
                *result += T::conj_impl(&*a.at(row, column)) * *x.add(row);
            }
        }
    }
    results
}

kernel! {
    /// `a` is the first columns of a Hermitian matrix's lower triangle. It adds to `y` what they and their mirror
    /// images give to the product with `x`, and reads each element once.
    pub fn add_hermitian_product<'a>(y: Matrix<'a>, a: Matrix<'a>, x: Matrix<'a>) -> () where lanes: Lanes<T> {
        assert!(y.lens() == [a.rows(), 1] && x.lens() == y.lens() && a.columns() <= a.rows());
        let columns = Columns::<T>::of(a);
        let x = Columns::<T>::of(x).at(0, 0);
        let y = Columns::<T>::of(y).at(0, 0);
        let mut first = 0;
        while first < a.columns() {
            let len = a.rows() - first;
            let corner = columns.from(first, first);
            // Single columns come first, so that the groups have whole vectors below their corners.
            let is_group = first + 4 <= a.columns() && len.is_multiple_of(4);
            // SAFETY: the shapes were checked.
            unsafe {
                match is_group {
                    true => add_mirrored::<T, _, 4>(&lanes, y.add(first), corner, x.add(first), len),
                    false => add_mirrored::<T, _, 1>(&lanes, y.add(first), corner, x.add(first), len),
                }
            }
            first += if is_group { 4 } else { 1 };
        }
    }
}

#[inline(always)]
unsafe fn add_mirrored<T: Number, S: Simd, const WIDTH: usize>(
    lanes: &Lanes<T, S>,
    y: *mut T,
    a: Columns<T>,
    x: *const T,
    len: usize,
) {
    let mut sums = [lanes.splat(T::zero_impl()); WIDTH];
    let mut factors = sums;
    let vectors = (len - WIDTH) / lanes.count();
    let first_whole = len - vectors * lanes.count();
    // SAFETY: each step stays below `len`, which is at least `WIDTH`.
    unsafe {
        for (column, factor) in factors.iter_mut().enumerate() {
            *factor = lanes.splat(*x.add(column));
        }
        for vector in 0..vectors {
            let row = first_whole + vector * lanes.count();
            let x = lanes.load(x.add(row));
            let mut result = lanes.load(y.add(row));
            for column in 0..WIDTH {
                let elements = lanes.load(a.at(row, column));
                result = T::simd_mul_add(&lanes.0, factors[column], elements, result);
                sums[column] = T::simd_conj_mul_add(&lanes.0, elements, x, sums[column]);
            }
            lanes.store(y.add(row), result);
        }
        for (column, sum) in sums.into_iter().enumerate() {
            let factor = *x.add(column);
            let mut sum = T::simd_reduce_sum(&lanes.0, sum);
            sum += T::mul_real_impl(&factor, &T::real_part_impl(&*a.at(column, column)));
            for row in column + 1..first_whole {
                let element = *a.at(row, column);
                *y.add(row) += element * factor;
                sum += T::conj_impl(&element) * *x.add(row);
            }
            *y.add(column) += sum;
        }
    }
}
