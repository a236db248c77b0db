//! The singular value decomposition.

use crate::eigen::Selection;
use crate::moves::{copied, copy, normalize, set_identity};
use crate::qr;
use crate::reflectors::Sequence;
pub use rukh_dense::Svd;
use rukh_dense::{Element, Matrix, Owned, Threads};
use std::ops::Range;

/// Always the QR algorithm: faer's way to divide and conquer can be wrong by 1e-4 for a matrix of low rank.
const LEAF: usize = usize::MAX;

/// Below this order, to lend the threads costs more than they save.
const SHARED: usize = 128;

/// `gesdd`. `counts` says how many left and right vectors are wanted: none, one for each value, or all. It gives `None`
/// if an element is not finite, or if the iteration does not converge.
pub fn decompose(threads: Threads, a: Matrix, counts: [usize; 2]) -> Option<Svd> {
    if a.rows() < a.columns() {
        let Svd { values, left, right } = decompose(threads, a.adjoint(), [counts[1], counts[0]])?;
        return Some(Svd { values, left: right, right: left });
    }
    let [rows, rank] = a.lens();
    let owned = copied(a);
    let scale = normalize(&owned)?;
    let lent = if rank >= SHARED { threads } else { Threads::ONE };
    let mut found = if rank == 0 {
        let left = Owned::zeros(a.element(), rows, counts[0]);
        set_identity(left.view());
        Svd { values: Vec::new(), left, right: owned }
    } else if 2 * rows < 3 * rank {
        rukh_dense::svd(lent, owned, counts, LEAF)?
    } else {
        // A tall matrix has the singular values of its `r`, which products find sooner.
        let factors = owned.view();
        let scales = Owned::zeros(a.element(), rank, 1);
        qr::factor(threads, factors, scales.view());
        let r = copied(factors.block(..rank, ..).upper());
        let square = rukh_dense::svd(lent, r, counts.map(|count| count.min(rank)), LEAF)?;
        let left = Owned::zeros(a.element(), rows, counts[0]);
        if counts[0] > 0 {
            set_identity(left.view().block(rank.., rank..));
            copy(square.left.view(), left.view().block(..rank, ..rank));
            Sequence::new(threads, factors, scales.view(), 0, counts[0]).apply(threads, false, left.view());
        }
        Svd { left, ..square }
    };
    found.values.iter_mut().for_each(|value| *value /= scale);
    Some(found)
}

/// `bdsqr`, in doubles. The vectors of both sides are found if any are wanted, so that their signs agree between calls.
pub fn of_bidiagonal(
    threads: Threads,
    [diagonal, beside]: [Matrix; 2],
    is_lower: bool,
    wants_vectors: bool,
) -> Option<Svd> {
    let order = diagonal.rows();
    let owned = Owned::zeros(Element::F64, order, order);
    let upper = if is_lower { owned.view().transposed() } else { owned.view() };
    copy(diagonal, upper.diagonal());
    copy(beside, upper.block(.., order.min(1)..).diagonal());
    decompose(threads, owned.view(), [if wants_vectors { order } else { 0 }; 2])
}

/// The positions that are wanted, among values that fall.
pub fn select(selection: &Selection, values: &[f64]) -> Range<usize> {
    match *selection {
        Selection::Between(low, high) => Selection::Between(-high, -low),
        ref other => other.clone(),
    }
    .among(&values.iter().map(|value| -value).collect::<Vec<_>>())
}
