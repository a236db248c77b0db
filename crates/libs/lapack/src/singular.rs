//! The singular value decomposition.
//!
//! A function gives `None` if an element is not finite.

use crate::bidiagonal::{self, Findings};
use crate::eigen::{Selection, in_order, scaled_diagonals};
use crate::moves::{copied, copy, gather_columns, normalize, set_identity};
use crate::reflectors::Sequence;
use crate::{Threads, conquer, qr};
use rukh_dense::{Element, Matrix, Owned};
use std::ops::Range;

/// `a = left × values × rightᴴ`, with the largest value first.
pub struct Svd {
    pub values: Vec<f64>,
    pub left: Owned,
    pub right: Owned,
}

impl Svd {
    /// That of the adjoint.
    fn swapped(self) -> Self {
        Self { left: self.right, right: self.left, ..self }
    }
}

/// `gesdd`. `counts` says how many left and right vectors are wanted: none, one for each value, or all.
pub fn decompose(threads: Threads, a: Matrix, counts: [usize; 2]) -> Option<Svd> {
    if a.rows() < a.columns() {
        return decompose(threads, a.adjoint(), [counts[1], counts[0]]).map(Svd::swapped);
    }
    let [rows, rank] = a.lens();
    let owned = copied(a);
    let scale = normalize(&owned)?;
    let is_tall = 2 * rows >= 3 * rank && rank > 16;
    let mut found = if is_tall { by_qr } else { by_reduction }(threads, owned.view(), counts)?;
    found.values.iter_mut().for_each(|value| *value /= scale);
    Some(found)
}

/// A tall matrix has the singular values of its `r`, which products find sooner. It spoils `a`.
fn by_qr(threads: Threads, a: Matrix, counts: [usize; 2]) -> Option<Svd> {
    let rank = a.columns();
    let scales = Owned::zeros(a.element(), rank, 1);
    qr::factor(threads, a, scales.view());
    let r = copied(a.block(..rank, ..).upper());
    let square = by_reduction(threads, r.view(), counts.map(|count| count.min(rank)))?;
    let left = Owned::zeros(a.element(), a.rows(), counts[0]);
    if counts[0] > 0 {
        set_identity(left.view().block(rank.., rank..));
        copy(square.left.view(), left.view().block(..rank, ..rank));
        Sequence::new(threads, a, scales.view(), 0, counts[0]).apply(threads, false, left.view());
    }
    Some(Svd { left, ..square })
}

/// It spoils `a`.
fn by_reduction(threads: Threads, a: Matrix, counts: [usize; 2]) -> Option<Svd> {
    let rank = a.columns();
    let steps = rank.saturating_sub(1);
    let owned = Owned::zeros(a.element(), rank, 4);
    let [diagonal, beside, left_scales, right_scales] = [0, 1, 2, 3].map(|column| owned.view().column(column));
    bidiagonal::reduce(threads, a, Findings { diagonal, beside, scales: [left_scales, right_scales] });
    let found = padded(threads, [diagonal, beside.block(..steps, ..)], a.element(), a.lens(), counts)?;
    if counts[0] > 0 {
        Sequence::new(threads, a, left_scales, 0, counts[0]).apply(threads, false, found.left.view());
    }
    if counts[1] > 0 {
        let reflectors = Sequence::new(threads, a.adjoint(), right_scales.block(..steps, ..), 1, counts[1]);
        reflectors.apply(threads, false, found.right.view());
    }
    Some(found)
}

/// Of an upper bidiagonal matrix with rows of zeros below it, which has these sizes.
fn padded(
    threads: Threads,
    matrix: [Matrix; 2],
    element: Element,
    lens: [usize; 2],
    counts: [usize; 2],
) -> Option<Svd> {
    let rank = lens[1];
    let (owned, scale) = scaled_diagonals(matrix)?;
    let diagonal = owned.view().column(0);
    let vectors = conquer::bidiagonal(threads, diagonal, owned.view().column(1), counts.map(|count| count > 0));
    let mut order = in_order(diagonal);
    order.reverse();
    let [left, right] = [0, 1].map(|side| {
        let result = Owned::zeros(element, lens[side], counts[side]);
        if counts[side] > 0 {
            gather_columns(vectors[side].view(), &order, result.view().block(..rank, ..));
            set_identity(result.view().block(rank.., rank..));
        }
        result
    });
    Some(Svd { values: order.iter().map(|&index| diagonal.get(index, 0).re / scale).collect(), left, right })
}

/// `bdsqr`, of the matrix that has this diagonal and the one beside it. The vectors have this type of element.
pub fn of_bidiagonal(threads: Threads, matrix: [Matrix; 2], is_lower: bool, vectors: Option<Element>) -> Option<Svd> {
    let order = matrix[0].rows();
    let counts = [vectors.map_or(0, |_| order); 2];
    let found = padded(threads, matrix, vectors.unwrap_or(Element::F64), [order; 2], counts)?;
    Some(if is_lower { found.swapped() } else { found })
}

/// The positions that are wanted, among values that fall.
pub fn select(selection: &Selection, values: &[f64]) -> Range<usize> {
    selection.scaled(-1.0).among(&values.iter().map(|value| -value).collect::<Vec<_>>())
}
