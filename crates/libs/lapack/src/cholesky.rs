//! The Cholesky factorisation `a = l × lᴴ`, in the lower triangle. For the upper one, take the adjoint view.

use crate::Threads;
use crate::kernels::{LEAF, cholesky_leaf};
use crate::moves::in_column_major;
use crate::panels::{Blocked, half, panel_width};
use crate::products::add_product;
use crate::triangular;
use rukh_dense::Matrix;
use std::ops::Range;
use std::sync::OnceLock;

/// `potrf`. `info` is the order of the first leading minor that is not positive definite.
pub fn factor(threads: Threads, a: Matrix) -> usize {
    let order = a.rows();
    let width = panel_width(order);
    let is_blocked = order > 4 * width && (threads.count > 1 || width > 32);
    let panels = Panels { a, info: OnceLock::new() };
    panels.run(threads, order, order, if is_blocked { width } else { order });
    panels.info.into_inner().unwrap_or(0)
}

/// Takes from some columns what the factored `panel` gives to them.
fn eliminate(threads: Threads, a: Matrix, panel: Range<usize>, columns: Range<usize>) {
    let factors = a.block(columns.start.., panel);
    let top = factors.block(..columns.len(), ..);
    add_product(threads, a.block(columns.start.., columns).lower(), -1.0, factors, top.adjoint());
}

/// For the first columns of a matrix.
fn by_halves(threads: Threads, a: Matrix) -> usize {
    if a.columns() <= LEAF {
        return cholesky_leaf(a);
    }
    let cut = half(a.columns());
    let info = by_halves(threads, a.block(.., ..cut));
    if info > 0 {
        return info;
    }
    eliminate(threads, a, 0..cut, cut..a.columns());
    match by_halves(threads, a.block(cut.., cut..)) {
        0 => 0,
        info => cut + info,
    }
}

struct Panels<'a> {
    a: Matrix<'a>,
    info: OnceLock<usize>,
}

impl Blocked for Panels<'_> {
    type Panel = ();

    fn factor(&self, threads: Threads, panel: Range<usize>) -> Option<()> {
        let info = in_column_major(self.a.block(panel.start.., panel.clone()).lower(), |a| by_halves(threads, a));
        if info > 0 {
            self.info.get_or_init(|| panel.start + info);
        }
        (info == 0).then_some(())
    }

    fn update(&self, (): &(), panel: Range<usize>, columns: Range<usize>) {
        eliminate(Threads::ONE, self.a, panel, columns);
    }
}

/// `potrs`: `b = a⁻¹ × b`, from the factor of `a`.
pub fn solve(threads: Threads, l: Matrix, b: Matrix) {
    triangular::solve(threads, l.lower(), b);
    triangular::solve(threads, l.lower().adjoint(), b);
}

/// `potri`: replaces the factor with the triangle of the inverse.
pub fn invert(threads: Threads, l: Matrix) -> usize {
    let info = triangular::invert(threads, l.lower());
    if info == 0 {
        triangular::square(threads, l);
    }
    info
}
