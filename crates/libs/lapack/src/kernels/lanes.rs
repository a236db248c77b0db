//! Vectors of elements, and the loops that several kernels share.
//!
//! Each unsafe function needs its pointers to be valid for as many elements as it is told.

use faer::traits::ComplexField;
use faer::traits::pulp::Simd;
use rukh_dense::{Complex32, Complex64, Element, Matrix};

pub trait Number: ComplexField + Copy {
    const ELEMENT: Element;

    fn of(value: Complex64) -> Self;

    fn wide(self) -> Complex64;

    /// `|re| + |im|`, by which LAPACK picks a pivot, as bits that are in the same order. A NaN is the largest.
    fn size(self) -> i64;

    /// The same for the larger of `|re|` and `|im|`.
    fn larger_part(self) -> i64;

    /// What such bits stand for.
    fn from_size(size: i64) -> f64;
}

macro_rules! numbers {
    ($($real:ident $real_element:ident $complex:ident $complex_element:ident;)*) => {$(
        impl Number for $real {
            const ELEMENT: Element = Element::$real_element;

            #[inline(always)]
            fn of(value: Complex64) -> Self {
                value.re as Self
            }

            #[inline(always)]
            fn wide(self) -> Complex64 {
                f64::from(self).into()
            }

            #[inline(always)]
            fn size(self) -> i64 {
                self.abs().to_bits() as i64
            }

            #[inline(always)]
            fn larger_part(self) -> i64 {
                self.size()
            }

            #[inline(always)]
            fn from_size(size: i64) -> f64 {
                Self::from_bits(size as _).into()
            }
        }

        impl Number for $complex {
            const ELEMENT: Element = Element::$complex_element;

            #[inline(always)]
            fn of(value: Complex64) -> Self {
                Self::new(value.re as $real, value.im as $real)
            }

            #[inline(always)]
            fn wide(self) -> Complex64 {
                Complex64::new(self.re.into(), self.im.into())
            }

            #[inline(always)]
            fn size(self) -> i64 {
                (self.re.abs() + self.im.abs()).size()
            }

            #[inline(always)]
            fn larger_part(self) -> i64 {
                self.re.size().max(self.im.size())
            }

            #[inline(always)]
            fn from_size(size: i64) -> f64 {
                $real::from_size(size)
            }
        }
    )*};
}

numbers! {
    f32 F32 Complex32 C32;
    f64 F64 Complex64 C64;
}

/// The memory of a matrix that lies column by column.
#[derive(Clone, Copy)]
pub struct Columns<T> {
    base: *mut T,
    stride: isize,
}

impl<T: Number> Columns<T> {
    #[inline(always)]
    pub fn of(matrix: Matrix) -> Self {
        assert!(matrix.element() == T::ELEMENT && matrix.is_column_major());
        Self { base: matrix.pointer(0, 0).cast(), stride: matrix.strides()[1] }
    }

    #[inline(always)]
    pub fn at(self, row: usize, column: usize) -> *mut T {
        self.base.wrapping_add(row).wrapping_offset(column as isize * self.stride)
    }

    #[inline(always)]
    pub fn from(self, row: usize, column: usize) -> Self {
        Self { base: self.at(row, column), ..self }
    }
}

pub struct Lanes<T: Number, S: Simd>(pub T::SimdCtx<S>);

impl<T: Number, S: Simd> Lanes<T, S> {
    pub const COUNT: usize = size_of::<T::SimdVec<S>>() / size_of::<T>();

    #[inline(always)]
    pub fn new(simd: S) -> Self {
        Self(T::simd_ctx(simd))
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        Self::COUNT
    }

    #[inline(always)]
    pub fn splat(&self, value: T) -> T::SimdVec<S> {
        T::simd_splat(&self.0, &value)
    }

    /// Complex numbers become a vector of real parts and one of imaginary parts.
    #[inline(always)]
    pub unsafe fn load(&self, from: *const T) -> T::SimdVec<S> {
        // SAFETY: the caller's.
        T::simd_load(&self.0, &unsafe { from.cast::<T::SimdVec<S>>().read_unaligned() })
    }

    #[inline(always)]
    pub unsafe fn store(&self, to: *mut T, values: T::SimdVec<S>) {
        let mut stored = values;
        T::simd_store(&self.0, &mut stored, values);
        // SAFETY: the caller's.
        unsafe { to.cast::<T::SimdVec<S>>().write_unaligned(stored) }
    }

    /// `y += a × factors`.
    #[inline(always)]
    pub unsafe fn add_columns(&self, y: *mut T, len: usize, a: Columns<T>, factors: &[T]) {
        let mut row = 0;
        // SAFETY: each step stays below `len`.
        unsafe {
            while T::IS_REAL && row + 8 * Self::COUNT <= len {
                self.add_tile::<8>(y.add(row), a.from(row, 0), factors);
                row += 8 * Self::COUNT;
            }
            while row + 3 * Self::COUNT <= len {
                self.add_tile::<3>(y.add(row), a.from(row, 0), factors);
                row += 3 * Self::COUNT;
            }
            while row + Self::COUNT <= len {
                self.add_tile::<1>(y.add(row), a.from(row, 0), factors);
                row += Self::COUNT;
            }
            for row in row..len {
                let mut sum = *y.add(row);
                for (column, &factor) in factors.iter().enumerate() {
                    sum += *a.at(row, column) * factor;
                }
                *y.add(row) = sum;
            }
        }
    }

    #[inline(always)]
    unsafe fn add_tile<const VECTORS: usize>(&self, y: *mut T, a: Columns<T>, factors: &[T]) {
        let mut sums = [self.splat(T::zero_impl()); VECTORS];
        // SAFETY: the caller's.
        unsafe {
            for (vector, sum) in sums.iter_mut().enumerate() {
                *sum = self.load(y.add(vector * Self::COUNT));
            }
            for (column, &factor) in factors.iter().enumerate() {
                let factor = self.splat(factor);
                for (vector, sum) in sums.iter_mut().enumerate() {
                    *sum = T::simd_mul_add(&self.0, factor, self.load(a.at(vector * Self::COUNT, column)), *sum);
                }
            }
            for (vector, sum) in sums.into_iter().enumerate() {
                self.store(y.add(vector * Self::COUNT), sum);
            }
        }
    }

    #[inline(always)]
    pub unsafe fn scale(&self, x: *mut T, len: usize, factor: T) {
        let whole = len - len % Self::COUNT;
        let factors = self.splat(factor);
        // SAFETY: each step stays below `len`.
        unsafe {
            for vector in 0..whole / Self::COUNT {
                let at = x.add(vector * Self::COUNT);
                self.store(at, T::simd_mul(&self.0, factors, self.load(at)));
            }
            for row in whole..len {
                *x.add(row) *= factor;
            }
        }
    }
}
