//! The QR factorisation, and least squares. LQ, QL and RQ are QR on an adjoint or a reversed view.

use crate::Threads;
use crate::kernels;
use crate::moves::{fill, in_column_major};
use crate::panels::{Blocked, half, panel_width};
use crate::products::{add_product, set_product};
use crate::reflectors::{self, Block, Sequence};
use crate::triangular;
use rukh_dense::{Matrix, Owned};
use std::ops::Range;

/// So many columns are reflected one at a time.
const LEAF: usize = 16;

/// `geqrf`: leaves `r` in the upper triangle, the reflectors below it, and each one's `τ` in `scales`.
pub fn factor(threads: Threads, a: Matrix, scales: Matrix) {
    let depth = a.rows().min(a.columns());
    in_column_major(a, |a| match depth {
        0 => {}
        1..=LEAF => by_columns(threads, a, scales),
        _ => Panels { a, scales }.run(threads, depth, a.columns(), panel_width(depth).min(64)),
    });
}

fn by_columns(threads: Threads, a: Matrix, scales: Matrix) {
    let overlaps = Owned::zeros(a.element(), a.columns(), 1);
    for step in 0..scales.rows() {
        let v = a.block(step.., step..=step);
        let rest = a.block(step.., step + 1..);
        let overlaps = overlaps.view().block(step + 1.., ..);
        let (beta, scale) = reflectors::make_explicit(v);
        set_product(threads, overlaps, rest.adjoint(), v);
        kernels::scale(overlaps, scale);
        add_product(threads, rest, -1.0, v, overlaps.adjoint());
        a.set(step, step, beta);
        scales.set(step, 0, scale);
    }
}

/// For at most as many columns as rows.
fn by_halves(threads: Threads, a: Matrix, scales: Matrix) {
    if a.columns() <= LEAF {
        return by_columns(threads, a, scales);
    }
    let cut = half(a.columns());
    by_halves(threads, a.block(.., ..cut), scales.block(..cut, ..));
    Block::new(threads, a.block(.., ..cut), scales.block(..cut, ..)).apply(threads, true, a.block(.., cut..));
    by_halves(threads, a.block(cut.., cut..), scales.block(cut.., ..));
}

struct Panels<'a> {
    a: Matrix<'a>,
    scales: Matrix<'a>,
}

impl Blocked for Panels<'_> {
    type Panel = Block;

    fn factor(&self, threads: Threads, panel: Range<usize>) -> Option<Block> {
        let columns = self.a.block(panel.start.., panel.clone());
        let scales = self.scales.block(panel.clone(), ..);
        by_halves(threads, columns, scales);
        (panel.end < self.a.columns()).then(|| Block::new(threads, columns, scales))
    }

    fn update(&self, block: &Block, panel: Range<usize>, columns: Range<usize>) {
        block.apply(Threads::ONE, true, self.a.block(panel.start.., columns));
    }
}

/// `gels`: solves `a × x = b`, or `aᴴ × x = b`, in the least squares, or with the least norm. `b` has as many rows
/// as the longer side of `a`, and gets `x`. `a` gets its QR factors, or if it is wide, its LQ factors.
pub fn least_squares(threads: Threads, a: Matrix, is_adjoint: bool, b: Matrix) -> usize {
    if a.is_empty() || b.is_empty() {
        fill(b, 0.0);
        return 0;
    }
    let is_wide = a.rows() < a.columns();
    let tall = if is_wide { a.adjoint() } else { a };
    let rank = tall.columns();
    let scales = Owned::zeros(a.element(), rank, 1);
    factor(threads, tall, scales.view());
    let q = Sequence::new(threads, tall, scales.view(), 0, b.columns());
    let r = tall.block(..rank, ..).upper();
    let info = triangular::first_zero(r);
    if is_wide == is_adjoint {
        q.apply(threads, true, b);
        if info == 0 {
            triangular::solve(threads, r, b.block(..rank, ..));
        }
    } else if info == 0 {
        triangular::solve(threads, r.adjoint(), b.block(..rank, ..));
        fill(b.block(rank.., ..), 0.0);
        q.apply(threads, false, b);
    }
    info
}
