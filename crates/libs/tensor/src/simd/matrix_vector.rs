//! The two inner loops of a product of a matrix and a vector. Each reads the matrix once, in the order of its memory.
//!
//! A complex product takes two real vectors, so both loops serve one or two at a time.

use super::moves::Converts;
use super::{Isa, Kernel, Lanes, Simd, Vector};
use crate::{Real, Tensor, Type};
use half::{bf16, f16};
use std::marker::PhantomData;

/// Which axis of the matrix the sums run along.
#[derive(Clone, Copy, PartialEq)]
pub enum Summed {
    /// `sums[v][row] = Σ matrix[row][column] × vectors[v][column]`
    Columns,
    /// `sums[v][column] += Σ matrix[row][column] × vectors[v][row]`
    Rows,
}

impl Simd {
    /// Whether [`Self::matrix_vector`] takes such a matrix, with sums in `T`.
    pub fn has_matrix_vector<T: Real>(matrix: Type) -> bool {
        matrix == T::TYPE || T::TYPE == Type::F32 && [Type::F16, Type::Bf16].contains(&matrix)
    }

    /// The columns of the matrix must be adjacent. `vectors` and `sums` hold `count` vectors each, one after the other.
    pub fn matrix_vector<T: Real>(
        self,
        summed: Summed,
        matrix: Tensor<'_>,
        count: usize,
        vectors: &[T],
        sums: &mut [T],
    ) {
        let &[rows, columns] = matrix.lens() else { panic!("a matrix has two axes") };
        let lens = if summed == Summed::Columns { [columns, rows] } else { [rows, columns] };
        assert!(Self::has_matrix_vector::<T>(matrix.ty) && matrix.is_dense_along(1));
        assert_eq!([vectors.len(), sums.len()], lens.map(|len| len * count));
        let arguments = Arguments {
            summed,
            rows,
            columns,
            matrix: matrix.base,
            stride: matrix.strides()[0],
            vectors: vectors.as_ptr().cast(),
            sums: sums.as_mut_ptr().cast(),
        };
        // SAFETY: the sizes were checked above, and so was that the type of the matrix decides `T`.
        unsafe {
            match (matrix.ty, count) {
                (Type::F16, 1) => self.run(Product::<f16, f32, 1, 8>(arguments, PhantomData)),
                (Type::Bf16, 1) => self.run(Product::<bf16, f32, 1, 8>(arguments, PhantomData)),
                (Type::F32, 1) => self.run(Product::<f32, f32, 1, 8>(arguments, PhantomData)),
                (Type::F32, 2) => self.run(Product::<f32, f32, 2, 4>(arguments, PhantomData)),
                (Type::F64, 1) => self.run(Product::<f64, f64, 1, 8>(arguments, PhantomData)),
                (Type::F64, 2) => self.run(Product::<f64, f64, 2, 4>(arguments, PhantomData)),
                _ => panic!("only singles and doubles are complex"),
            }
        }
    }
}

struct Arguments {
    summed: Summed,
    rows: usize,
    columns: usize,
    matrix: *const u8,
    stride: isize,
    vectors: *const u8,
    sums: *mut u8,
}

/// With a matrix of `E`, and `COUNT` vectors of `T`. It goes through `ROWS` rows at once.
struct Product<E, T, const COUNT: usize, const ROWS: usize>(Arguments, PhantomData<(E, T)>);

impl<E: Converts<T, Real = T>, T: Real, const COUNT: usize, const ROWS: usize> Kernel for Product<E, T, COUNT, ROWS> {
    #[inline(always)]
    unsafe fn run<I: Isa>(self) {
        let whole = self.0.rows / ROWS * ROWS;
        for first in (0..whole).step_by(ROWS) {
            self.take_rows::<E::Through<I>, ROWS>(first);
        }
        for first in whole..self.0.rows {
            self.take_rows::<E::Through<I>, 1>(first);
        }
    }
}

impl<E, T: Real, const COUNT: usize, const MOST: usize> Product<E, T, COUNT, MOST> {
    #[inline(always)]
    unsafe fn take_rows<V: Vector<T> + Lanes<E>, const ROWS: usize>(&self, first: usize) {
        let Arguments { summed, rows: height, columns, matrix, stride, vectors, sums } = self.0;
        let mut rows = [matrix.cast::<E>(); ROWS];
        for row in 0..ROWS {
            rows[row] = rows[row].offset((first + row) as isize * stride);
        }
        // For each row and vector: a dot product so far, or the factor of that row.
        let mut held = [[V::splat(T::zero()); COUNT]; ROWS];
        let whole = columns / V::LANES * V::LANES;
        if summed == Summed::Rows {
            for row in 0..ROWS {
                for vector in 0..COUNT {
                    held[row][vector] = V::splat(*vectors.cast::<T>().add(vector * height + first + row));
                }
            }
            for column in (0..whole).step_by(V::LANES) {
                self.add_rows(&rows, &held, column, V::LANES);
            }
            if whole < columns {
                self.add_rows(&rows, &held, whole, columns - whole);
            }
            return;
        }
        for column in (0..whole).step_by(V::LANES) {
            self.add_to_dots(&rows, &mut held, column, V::LANES);
        }
        if whole < columns {
            self.add_to_dots(&rows, &mut held, whole, columns - whole);
        }
        for row in 0..ROWS {
            for vector in 0..COUNT {
                *sums.cast::<T>().add(vector * height + first + row) = held[row][vector].total();
            }
        }
    }

    #[inline(always)]
    unsafe fn add_rows<V: Vector<T> + Lanes<E>, const ROWS: usize>(
        &self,
        rows: &[*const E; ROWS],
        factors: &[[V; COUNT]; ROWS],
        column: usize,
        count: usize,
    ) {
        let mut sums = factors[0];
        for vector in 0..COUNT {
            sums[vector] = <V as Lanes<T>>::read(self.0.sums.cast::<T>().add(vector * self.0.columns + column), count);
        }
        for row in 0..ROWS {
            let elements = <V as Lanes<E>>::read(rows[row].add(column), count);
            for vector in 0..COUNT {
                sums[vector] = elements.mul_add(factors[row][vector], sums[vector]);
            }
        }
        for vector in 0..COUNT {
            <V as Lanes<T>>::write(sums[vector], self.0.sums.cast::<T>().add(vector * self.0.columns + column), count);
        }
    }

    #[inline(always)]
    unsafe fn add_to_dots<V: Vector<T> + Lanes<E>, const ROWS: usize>(
        &self,
        rows: &[*const E; ROWS],
        dots: &mut [[V; COUNT]; ROWS],
        column: usize,
        count: usize,
    ) {
        let mut factors = dots[0];
        for vector in 0..COUNT {
            let from = self.0.vectors.cast::<T>().add(vector * self.0.columns + column);
            factors[vector] = <V as Lanes<T>>::read(from, count);
        }
        for row in 0..ROWS {
            let elements = <V as Lanes<E>>::read(rows[row].add(column), count);
            for vector in 0..COUNT {
                dots[row][vector] = elements.mul_add(factors[vector], dots[row][vector]);
            }
        }
    }
}

trait Total<T> {
    /// The sum of its lanes.
    unsafe fn total(self) -> T;
}

impl<T: Real, V: Vector<T>> Total<T> for V {
    #[inline(always)]
    unsafe fn total(self) -> T {
        let mut lanes = [T::zero(); 16];
        self.write(lanes.as_mut_ptr(), V::LANES);
        let mut half = V::LANES / 2;
        while half > 0 {
            for lane in 0..half {
                let other = lanes[lane + half];
                lanes[lane] += other;
            }
            half /= 2;
        }
        lanes[0]
    }
}
