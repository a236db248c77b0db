//! Eigenvalues and eigenvectors of Hermitian matrices, from the lowest value up.
//!
//! A function gives `None` if an element is not finite, or if the iteration does not converge.

use crate::moves::{copied, copy, normalize, unit_scale};
use crate::reflectors::Sequence;
use crate::triangular::{self, make_diagonal_real};
use crate::tridiagonal;
use rukh_dense::{Element, Matrix, Owned, Threads};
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

/// `stedc`. The vectors are in doubles.
pub fn of_tridiagonal(threads: Threads, diagonal: &[f64], beside: &[f64], wants_vectors: bool) -> Option<Eigen> {
    /// Below this order, the QR algorithm is quicker than to divide and conquer.
    const LEAF: usize = 80;
    /// Below this order, to lend the threads costs more than they save.
    const SHARED: usize = 128;
    let order = diagonal.len();
    if order == 0 {
        return Some(Eigen { values: Vec::new(), vectors: Owned::zeros(Element::F64, 0, 0) });
    }
    let all = || diagonal.iter().chain(beside);
    all().all(|value| value.is_finite()).then_some(())?;
    let scale = unit_scale(Element::F64, all().fold(0.0, |largest, value| value.abs().max(largest)));
    let [diagonal, beside] = [diagonal, beside].map(|values| values.iter().map(|value| value * scale).collect());
    let threads = if wants_vectors && order >= SHARED { threads } else { Threads::ONE };
    let (mut values, vectors) = rukh_dense::tridiagonal_eigen(threads, diagonal, beside, wants_vectors, LEAF)?;
    values.iter_mut().for_each(|value| *value /= scale);
    Some(Eigen { values, vectors })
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
    let beside = reduced.block(order.min(1).., ..).diagonal().reals();
    let mut all = of_tridiagonal(threads, &reduced.diagonal().reals(), &beside, wants_vectors)?;
    all.values.iter_mut().for_each(|value| *value /= scale);
    let chosen = selection.among(&all.values);
    let vectors = Owned::zeros(a.element(), order, if wants_vectors { chosen.len() } else { 0 });
    if !vectors.view().is_empty() {
        copy(all.vectors.view().block(.., chosen.clone()), vectors.view());
        Sequence::new(threads, reduced, scales.view(), 1, chosen.len()).apply(threads, false, vectors.view());
    }
    Some(Eigen { values: all.values[chosen].to_vec(), vectors })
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
