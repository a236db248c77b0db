//! Singular values and eigenvalues, by rotating pairs of columns until all are orthogonal.

use super::{Dense, dot, norm, real};
use crate::blas::Field;

/// About ten are usual.
const MOST_SWEEPS: usize = 60;

/// The matrix is `left × values × rightᴴ`, and the values fall.
pub struct Singular<F> {
    pub values: Vec<f64>,
    pub left: Dense<F>,
    pub right: Dense<F>,
}

impl<F: Field> Dense<F> {
    /// Gives the rotations, and the columns' norms, with the columns in the order of those. `None` if it does not end.
    fn orthogonalise(&mut self) -> Option<(Self, Vec<f64>)> {
        // Squares must neither overflow nor vanish.
        let size = norm(&self.values).max(f64::MIN_POSITIVE);
        self.values.iter_mut().for_each(|value| *value = value.over(real(size)));
        let mut rotations = Self::identity(self.columns, self.columns);
        (0..MOST_SWEEPS).find(|_| !self.sweep(&mut rotations))?;
        let mut order: Vec<_> = (0..self.columns).map(|column| (size * norm(self.column(column)), column)).collect();
        order.sort_by(|a, b| b.0.total_cmp(&a.0));
        let sorted = |all: &Self| Self::of(all.rows, all.columns, |row, column| all[(row, order[column].1)]);
        *self = sorted(self);
        Some((sorted(&rotations), order.iter().map(|(norm, _)| *norm).collect()))
    }

    /// Tells whether any pair had to be rotated.
    fn sweep(&mut self, rotations: &mut Self) -> bool {
        let tolerance = f64::EPSILON * (self.rows as f64).sqrt();
        let mut has_rotated = false;
        for at in 0..self.columns {
            let (x, others) = self.split(at);
            let (v, other_rotations) = rotations.split(at);
            for (y, w) in others.zip(other_rotations) {
                let xx = dot(x, x).re();
                let yy = dot(y, y).re();
                let xy = dot(x, y);
                // A column that is only the others' rounding errors would never come to rest.
                if xy.abs() > tolerance * (xx * yy).sqrt() && xx.min(yy) > f64::EPSILON.powi(4) {
                    let cotangent = (yy - xx) / (2.0 * xy.abs());
                    let tangent = cotangent.signum() / (cotangent.abs() + cotangent.hypot(1.0));
                    let cosine = 1.0 / tangent.hypot(1.0);
                    let sine = xy * real(cosine * tangent / xy.abs());
                    let cosine = real::<F>(cosine);
                    for (a, b) in x.iter_mut().zip(y).chain(v.iter_mut().zip(w)) {
                        (*a, *b) = (cosine * *a - sine.conj() * *b, sine * *a + cosine * *b);
                    }
                    has_rotated = true;
                }
            }
        }
        has_rotated
    }

    /// If `is_full`, the vectors of the longer side are completed to a square.
    pub fn singular(mut self, is_full: bool) -> Option<Singular<F>> {
        if self.rows < self.columns {
            let Singular { values, left, right } = self.transposed(true).singular(is_full)?;
            return Some(Singular { values, left: right, right: left });
        }
        let (right, values) = self.orthogonalise()?;
        // Dividing the columns by their norms would leave no vector for a value of 0.
        let scales = self.factor_qr();
        let mut left = Self::identity(self.rows, if is_full { self.rows } else { self.columns });
        (0..self.columns).for_each(|at| left[(at, at)] = real(self[(at, at)].re().signum()));
        self.apply_q(&scales, false, &mut left);
        Some(Singular { values, left, right })
    }

    /// Of the Hermitian matrix that has this one's lower or upper triangle. The values rise.
    pub fn eigen(&self, is_lower: bool) -> Option<(Vec<f64>, Self)> {
        let mut whole = Self::of(self.rows, self.rows, |row, column| match row == column {
            true => real(self[(row, row)].re()),
            false if (row > column) == is_lower => self[(row, column)],
            false => self[(column, row)].conj(),
        });
        // Once all eigenvalues are negative, they are the singular values but for the sign.
        let shift = 2.0 * norm(&whole.values);
        (0..self.rows).for_each(|at| whole[(at, at)] = whole[(at, at)] - real(shift));
        let (vectors, values) = whole.orthogonalise()?;
        Some((values.into_iter().map(|value| shift - value).collect(), vectors))
    }
}
