//! Factorisations, with results as LAPACK lays them out. Each works on a copy in doubles, on one thread.

mod elimination;
mod householder;
mod jacobi;

pub use jacobi::Singular;

use crate::blas::Field;
use crate::{Simd, Tensor};
use std::ops::{Index, IndexMut};

/// A matrix, column by column.
#[derive(Clone)]
pub struct Dense<F> {
    rows: usize,
    columns: usize,
    values: Vec<F>,
}

impl<F> Index<(usize, usize)> for Dense<F> {
    type Output = F;

    fn index(&self, (row, column): (usize, usize)) -> &F {
        &self.values[column * self.rows + row]
    }
}

impl<F> IndexMut<(usize, usize)> for Dense<F> {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut F {
        &mut self.values[column * self.rows + row]
    }
}

fn real<F: Field>(value: f64) -> F {
    F::of(value.into())
}

fn subtract<F: Field>(from: &mut [F], factor: F, terms: &[F]) {
    from.iter_mut().zip(terms).for_each(|(value, &term)| *value = *value - factor * term);
}

/// The first is conjugated.
fn dot<F: Field>(left: &[F], right: &[F]) -> F {
    left.iter().zip(right).fold(F::zero(), |sum, (left, &right)| sum + left.conj() * right)
}

/// It does not overflow on the way.
fn norm<F: Field>(values: &[F]) -> f64 {
    values.iter().fold(0.0, |norm, value| value.abs().hypot(norm))
}

impl<F: Field> Dense<F> {
    fn of(rows: usize, columns: usize, value: impl Fn(usize, usize) -> F) -> Self {
        Self { rows, columns, values: (0..rows * columns).map(|at| value(at % rows, at / rows)).collect() }
    }

    pub fn identity(rows: usize, columns: usize) -> Self {
        Self::of(rows, columns, |row, column| if row == column { F::one() } else { F::zero() })
    }

    pub fn load(simd: Simd, from: &Tensor<'_>) -> Self {
        Self { rows: from.lens()[0], columns: from.lens()[1], values: F::load(simd, &from.swapped(0, 1)) }
    }

    pub fn store(&self, simd: Simd, to: &Tensor<'_>) {
        F::store(simd, &self.values, &to.swapped(0, 1));
    }

    pub fn transposed(&self, is_conjugated: bool) -> Self {
        Self::of(self.columns, self.rows, |row, column| crate::blas::conjugate_if(is_conjugated, self[(column, row)]))
    }

    fn column(&self, column: usize) -> &[F] {
        &self.values[column * self.rows..][..self.rows]
    }

    fn columns_mut(&mut self) -> impl Iterator<Item = &mut [F]> {
        self.values.chunks_mut(self.rows.max(1))
    }

    /// A column, and all that follow it.
    fn split(&mut self, column: usize) -> (&mut [F], impl Iterator<Item = &mut [F]>) {
        let (own, rest) = self.values[column * self.rows..].split_at_mut(self.rows);
        (own, rest.chunks_mut(self.rows))
    }
}
