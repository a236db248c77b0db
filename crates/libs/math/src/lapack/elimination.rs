//! LU and Cholesky. Rows, pivots and failures count from 1, and 0 is success.

use super::{Dense, real, subtract};
use crate::blas::Field;

impl<F: Field> Dense<F> {
    /// Leaves `L` below the diagonal and `U` from there up. Gives the row that each was swapped with.
    pub fn factor_lu(&mut self, pivots: bool) -> Vec<usize> {
        let count = self.rows.min(self.columns);
        let step = |at: usize| {
            let sizes = (at..self.rows).rev().map(|row| (row, self[(row, at)].l1_norm()));
            let best = sizes.max_by(|a, b| a.1.total_cmp(&b.1)).filter(|_| pivots).map_or(at, |best| best.0);
            self.columns_mut().for_each(|column| column.swap(at, best));
            let (own, rest) = self.split(at);
            let pivot = own[at];
            let below = &mut own[at + 1..];
            if !pivot.is_zero() {
                below.iter_mut().for_each(|value| *value = value.over(pivot));
                for column in rest {
                    let factor = column[at];
                    subtract(&mut column[at + 1..], factor, below);
                }
            }
            best + 1
        };
        (0..count).map(step).collect()
    }

    pub fn first_zero_pivot(&self) -> usize {
        (0..self.rows.min(self.columns)).position(|at| self[(at, at)].is_zero()).map_or(0, |at| at + 1)
    }

    /// Solves `a × x = b` in place, by the factors of `a`, or of its transpose. A pivot that is no row swaps nothing.
    pub fn solve_lu(&self, pivots: &[usize], transposes: bool, conjugates: bool, b: &mut Self) {
        let turned = transposes.then(|| self.transposed(conjugates));
        let factors = turned.as_ref().unwrap_or(self);
        let swaps = pivots.iter().enumerate().filter(|(_, row)| (1..=self.rows).contains(row));
        for x in b.columns_mut() {
            swaps.clone().filter(|_| !transposes).for_each(|(at, row)| x.swap(at, row - 1));
            // The ones on the diagonal belong to `L`, which a transpose has above.
            for at in 0..self.rows {
                let solved = if transposes { x[at].over(factors[(at, at)]) } else { x[at] };
                x[at] = solved;
                subtract(&mut x[at + 1..], solved, &factors.column(at)[at + 1..]);
            }
            for at in (0..self.rows).rev() {
                let solved = if transposes { x[at] } else { x[at].over(factors[(at, at)]) };
                x[at] = solved;
                subtract(&mut x[..at], solved, factors.column(at));
            }
            swaps.clone().rev().filter(|_| transposes).for_each(|(at, row)| x.swap(at, row - 1));
        }
    }

    /// In the lower triangle alone. Gives the order of the first minor that is not positive.
    pub fn factor_cholesky(&mut self) -> usize {
        for at in 0..self.rows {
            let (own, rest) = self.split(at);
            let root = own[at].re().sqrt();
            if root == 0.0 || root.is_nan() {
                return at + 1;
            }
            own[at] = real(root);
            own[at + 1..].iter_mut().for_each(|value| *value = *value * real(1.0 / root));
            for (column, index) in rest.zip(at + 1..) {
                subtract(&mut column[index..], own[index].conj(), &own[index..]);
            }
        }
        0
    }
}
