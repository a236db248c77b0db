//! Eigenvalues and eigenvectors of Hermitian matrices, from the lowest value up.
//!
//! A function gives `None` if an element is not finite, or if the iteration does not converge.

use crate::Threads;
use crate::moves::{copied, copy, gather_columns, normalize};
use crate::reflectors::Sequence;
use crate::triangular::{self, make_diagonal_real};
use crate::{conquer, tridiagonal};
use rukh_dense::{Element, Matrix, Owned};
use std::ops::Range;

/// Which values are wanted.
#[derive(Clone)]
pub enum Selection {
    All,
    /// For eigenvalues, above the first and up to the second. For singular values, from the first and below the second.
    Between(f64, f64),
    Positions(Range<usize>),
}

impl Selection {
    /// For the same values, times a factor. A negative one turns the interval round, and its ends with it.
    pub(crate) fn scaled(&self, factor: f64) -> Self {
        match *self {
            Self::Between(low, high) if factor < 0.0 => Self::Between(factor * high, factor * low),
            Self::Between(low, high) => Self::Between(factor * low, factor * high),
            _ => self.clone(),
        }
    }

    /// Of values that rise.
    pub fn among(&self, values: &[f64]) -> Range<usize> {
        let count_up_to = |limit: f64| values.partition_point(|&value| value <= limit);
        match self {
            Self::All => 0..values.len(),
            Self::Between(low, high) => count_up_to(*low)..count_up_to(*high),
            Self::Positions(positions) => positions.clone(),
        }
    }
}

pub struct Eigen {
    pub values: Vec<f64>,
    /// It has no columns unless they are wanted.
    pub vectors: Owned,
}

/// A diagonal and the one beside it, as the columns of a copy in doubles whose largest element is near 1, with the
/// factor that made it so.
pub(crate) fn scaled_diagonals([diagonal, beside]: [Matrix; 2]) -> Option<(Owned, f64)> {
    let owned = Owned::zeros(Element::F64, diagonal.rows(), 2);
    copy(diagonal, owned.view().column(0));
    copy(beside, owned.view().block(..beside.rows(), 1..));
    let scale = normalize(&owned)?;
    Some((owned, scale))
}

/// The positions of a vector's elements, from the lowest up.
pub(crate) fn in_order(values: Matrix) -> Vec<usize> {
    let values = values.reals();
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&one, &other| values[one].total_cmp(&values[other]));
    order
}

/// `stedc`, of the matrix that has this diagonal and the one beside it. The vectors have this type of element.
pub fn of_tridiagonal(
    threads: Threads,
    matrix: [Matrix; 2],
    selection: &Selection,
    vectors: Option<Element>,
) -> Option<Eigen> {
    let (owned, scale) = scaled_diagonals(matrix)?;
    let diagonal = owned.view().column(0);
    let all = conquer::tridiagonal(threads, diagonal, owned.view().column(1), vectors.is_some())?;
    let order = in_order(diagonal);
    let values: Vec<f64> = order.iter().map(|&index| diagonal.get(index, 0).re / scale).collect();
    let chosen = selection.among(&values);
    let columns = if vectors.is_some() { &order[chosen.clone()] } else { &[] };
    let vectors = Owned::zeros(vectors.unwrap_or(Element::F64), order.len(), columns.len());
    gather_columns(all.view(), columns, vectors.view());
    Some(Eigen { values: values[chosen].to_vec(), vectors })
}

/// `syevd` and `syevx`, of the matrix that has this lower triangle.
pub fn of_hermitian(threads: Threads, a: Matrix, selection: &Selection, wants_vectors: bool) -> Option<Eigen> {
    let order = a.rows();
    let owned = copied(a.lower());
    let reduced = owned.view();
    make_diagonal_real(reduced);
    let scale = normalize(&owned)?;
    let scales = Owned::zeros(a.element(), order.saturating_sub(1), 1);
    tridiagonal::reduce(threads, reduced, scales.view());
    let matrix = [reduced.diagonal(), reduced.block(order.min(1).., ..).diagonal()];
    let mut found = of_tridiagonal(threads, matrix, &selection.scaled(scale), wants_vectors.then(|| a.element()))?;
    found.values.iter_mut().for_each(|value| *value /= scale);
    let vectors = found.vectors.view();
    if !vectors.is_empty() {
        Sequence::new(threads, reduced, scales.view(), 1, vectors.columns()).apply(threads, false, vectors);
    }
    Some(found)
}

/// A generalised problem, where `b = l × lᴴ` is positive definite.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pencil {
    /// `a × x = λ × b × x`.
    Ax,
    /// `a × b × x = λ × x`.
    Abx,
    /// `b × a × x = λ × x`.
    Bax,
}

impl Pencil {
    /// `sygst`: replaces the lower triangle of `a` with that of an ordinary problem with the same eigenvalues.
    pub fn reduce(self, threads: Threads, a: Matrix, l: Matrix) {
        let owned = copied(a.lower());
        let full = owned.view();
        copy(a.lower().adjoint(), full);
        make_diagonal_real(full);
        for side in [full, full.adjoint()] {
            match self {
                Self::Ax => triangular::solve(threads, l.lower(), side),
                Self::Abx | Self::Bax => triangular::multiply(threads, l.lower().adjoint(), side),
            }
        }
        make_diagonal_real(full);
        copy(full, a.lower());
    }

    /// Turns the eigenvectors of the ordinary problem into this one's.
    pub fn restore(self, threads: Threads, l: Matrix, vectors: Matrix) {
        match self {
            Self::Ax | Self::Abx => triangular::solve(threads, l.lower().adjoint(), vectors),
            Self::Bax => triangular::multiply(threads, l.lower(), vectors),
        }
    }
}

/// The ends of the blocks into which a tridiagonal matrix falls where an element beside the diagonal is negligible.
pub fn block_ends(element: Element, diagonal: &[f64], beside: &[f64]) -> Vec<usize> {
    let ends_block = |&end: &usize| {
        let Some(between) = beside.get(end - 1) else { return true };
        between.powi(2) < (diagonal[end - 1] * diagonal[end]).abs() * element.epsilon().powi(2) + element.smallest()
    };
    (1..=diagonal.len()).filter(ends_block).collect()
}
