//! Divide and conquer, for the eigenvalues of a tridiagonal matrix and the singular values of a bidiagonal one.
//!
//! Each half of the matrix is solved alone. In the basis of the halves' vectors, the whole is a diagonal matrix and a
//! term of rank one, which `merge` solves. The method is Gu and Eisenstat's. faer has it too, but its singular values
//! can be wrong in the fourth digit for a matrix of low rank, and it shares work only among threads of its own.
//!
//! All is in doubles. A merge needs only the first and the last row of the halves' vectors, so if the vectors are not
//! wanted, only those are kept, and the whole takes a time that grows with the square of the order.

mod merge;
mod secular;

use crate::Threads;
use crate::moves::{copy, fill, rotate};
use merge::{Basis, Merge};
use rukh_dense::{Element, Matrix, Owned};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Up to this order, a tridiagonal block is left to the QR algorithm.
const LEAF: usize = 16;

/// The vectors of all blocks that have been solved, each block's at its place on the diagonal. It has either all rows,
/// or each block's first and last.
struct Vectors {
    owned: Owned,
    is_whole: bool,
}

impl Vectors {
    fn new(order: usize, is_whole: bool) -> Self {
        let owned = Owned::zeros(Element::F64, if is_whole { order } else { 2 }, order);
        if is_whole {
            fill(owned.view().diagonal(), 1.0)
        } else {
            fill(owned.view(), 1.0)
        }
        Self { owned, is_whole }
    }

    /// Of a block whose second half starts at `cut`.
    fn basis(&self, block: Range<usize>, cut: usize) -> Basis<'_> {
        match self.is_whole {
            true => Basis { vectors: self.owned.view().block(block.clone(), block.clone()), cut: cut - block.start },
            false => Basis { vectors: self.owned.view().block(.., block), cut: 1 },
        }
    }

    /// The two rows at which the halves meet, each times its factor. They are then no longer a first or a last row.
    fn take_inner_rows(&self, block: Range<usize>, cut: usize, factors: [f64; 2]) -> Vec<f64> {
        let all = self.owned.view();
        let rows = if self.is_whole { [cut - 1, cut] } else { [1, 0] };
        let take = |column: usize| {
            let half = usize::from(column >= cut);
            let value = all.get(rows[half], column).re;
            if !self.is_whole {
                all.set(rows[half], column, 0.0);
            }
            factors[half] * value
        };
        block.map(take).collect()
    }
}

/// Calls `solve` on each block after its halves. Many blocks are shared out, and few get all threads.
fn from_the_leaves(
    threads: Threads,
    order: usize,
    halves: impl Fn(Range<usize>) -> [Range<usize>; 2],
    solve: &(dyn Fn(Threads, Range<usize>) + Sync),
) {
    let mut levels = vec![Vec::from_iter((order > 0).then_some(0..order))];
    while let Some(last) = levels.last().filter(|last| !last.is_empty()) {
        levels.push(last.iter().cloned().flat_map(&halves).filter(|half| !half.is_empty()).collect());
    }
    for blocks in levels.iter().rev() {
        if blocks.len() >= threads.count {
            threads.for_each(blocks.len(), &|index| solve(Threads::ONE, blocks[index].clone()));
        } else {
            blocks.iter().for_each(|block| solve(threads, block.clone()));
        }
    }
}

fn middle(block: &Range<usize>) -> usize {
    block.start + block.len() / 2
}

/// The eigenvalues replace the diagonal, in no order. The result has the eigenvectors, if they are wanted.
pub fn tridiagonal(threads: Threads, diagonal: Matrix, beside: Matrix, wants_vectors: bool) -> Option<Owned> {
    let vectors = Vectors::new(diagonal.rows(), wants_vectors);
    let has_failed = AtomicBool::new(false);
    let coupling = |cut: usize| if (1..diagonal.rows()).contains(&cut) { beside.get(cut - 1, 0).re } else { 0.0 };
    let halves = |block: Range<usize>| match block.len() {
        0..=LEAF => [0..0, 0..0],
        _ => [block.start..middle(&block), middle(&block)..block.end],
    };
    from_the_leaves(threads, diagonal.rows(), halves, &|threads, block| {
        let values = diagonal.block(block.clone(), ..);
        let cut = middle(&block);
        let basis = vectors.basis(block.clone(), cut);
        if block.len() > LEAF {
            let weights = vectors.take_inner_rows(block.clone(), cut, [1.0, coupling(cut).signum()]);
            let factor = coupling(cut).abs();
            return Merge { values, weights, factor, cut: cut - block.start, right: basis, left: None, is_svd: false }
                .run(threads);
        }
        // The merges add these back.
        for (row, cut) in [(0, block.start), (block.len() - 1, block.end)] {
            values.set(row, 0, values.get(row, 0) - coupling(cut).abs());
        }
        let owned = Owned::zeros(Element::F64, block.len(), block.len());
        let found = owned.view();
        let outcome = rukh_dense::tridiagonal_eigen(values, beside.block(block.start..block.end - 1, ..), found);
        has_failed.fetch_or(outcome.is_none(), Relaxed);
        if wants_vectors {
            return copy(found, basis.vectors);
        }
        copy(found.row(0), basis.vectors.row(0));
        copy(found.row(block.len() - 1), basis.vectors.row(1));
    });
    (!has_failed.into_inner()).then_some(vectors.owned)
}

/// The singular values of an upper bidiagonal matrix replace its diagonal, in no order. The result has the left and
/// the right vectors, each if it is wanted. Their signs are the same whichever side is.
pub fn bidiagonal(threads: Threads, diagonal: Matrix, beside: Matrix, wanted: [bool; 2]) -> [Owned; 2] {
    let order = diagonal.rows();
    let left = Vectors::new(if wanted[0] { order } else { 0 }, true);
    let right = Vectors::new(order, wanted != [false; 2]);
    // A block is some rows. All but the last have one more column, whose vector spans the block's null space.
    let halves = |rows: Range<usize>| [rows.start..middle(&rows), middle(&rows) + 1..rows.end];
    from_the_leaves(threads, order, halves, &|threads, rows| {
        let row = middle(&rows);
        let cut = row + 1;
        let columns = rows.start..order.min(rows.end + 1);
        let factors = [diagonal.get(row, 0).re, if cut < order { beside.get(row, 0).re } else { 0.0 }];
        diagonal.set(row, 0, 0.0);
        let mut weights = right.take_inner_rows(columns.clone(), cut, factors);
        let mut basis = right.basis(columns, cut);
        // Of the halves' two null vectors, one combination stays null.
        if weights.len() > rows.len() {
            let pair = [row - rows.start, rows.len()];
            let [kept, spare] = pair.map(|index| weights[index]);
            let length = kept.hypot(spare);
            if length >= f64::MIN_POSITIVE {
                rotate(basis.vectors.transposed(), pair, kept / length, spare / length);
            }
            weights[pair[0]] = length;
            weights.pop();
            basis.vectors = basis.vectors.block(.., ..rows.len());
        }
        let values = diagonal.block(rows.clone(), ..);
        let left = wanted[0].then(|| left.basis(rows.clone(), cut));
        Merge { values, weights, factor: 1.0, cut: cut - rows.start, right: basis, left, is_svd: true }.run(threads);
    });
    [left.owned, right.owned]
}
