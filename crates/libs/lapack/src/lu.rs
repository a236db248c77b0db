//! The LU factorisation. In step `i`, row `i` is swapped with row `swaps[i]`. Without swaps, it does not pivot.

use crate::Threads;
use crate::kernels::{LEAF, lu_leaf};
use crate::moves::{copied, copy, in_column_major, swap_rows};
use crate::panels::{Blocked, half, panel_width};
use crate::products::add_product;
use crate::triangular;
use rukh_dense::Matrix;
use std::ops::Range;
use std::sync::Mutex;

/// The swaps that change something, as pairs of rows. The first is that of step `first`.
fn pairs(first: usize, swaps: &[usize]) -> Vec<[usize; 2]> {
    let mut pairs = Vec::with_capacity(swaps.len());
    pairs.extend((first..).zip(swaps).map(|(step, &row)| [step, row]).filter(|[step, row]| step != row));
    pairs
}

/// `getrf`. It gives the swaps and `info`. A zero pivot leaves its column as it is.
pub fn factor(threads: Threads, a: Matrix, pivots: bool) -> (Vec<usize>, usize) {
    let depth = a.rows().min(a.columns());
    let mut swaps = vec![0; if pivots { depth } else { 0 }];
    let width = panel_width(depth);
    in_column_major(a, |a| {
        if depth > 4 * width && (threads.count > 1 || width > 32) {
            return by_panels(threads, a, &mut swaps, width);
        }
        by_halves(threads, a.block(.., ..depth), &mut swaps);
        if depth < a.columns() {
            eliminate(threads, a.block(.., ..depth), &pairs(0, &swaps), a.block(.., depth..));
        }
    });
    (swaps, triangular::first_zero(a))
}

/// Does to the columns on the right what has been done to the factored ones.
fn eliminate(threads: Threads, factored: Matrix, pairs: &[[usize; 2]], right: Matrix) {
    let cut = factored.columns();
    swap_rows(right, pairs);
    triangular::solve(threads, factored.block(..cut, ..).unit_lower(), right.block(..cut, ..));
    add_product(threads, right.block(cut.., ..), -1.0, factored.block(cut.., ..), right.block(..cut, ..));
}

/// For at most as many columns as rows.
fn by_halves(threads: Threads, a: Matrix, swaps: &mut [usize]) {
    if a.columns() <= LEAF {
        return lu_leaf(a, Some(swaps).filter(|swaps| !swaps.is_empty()));
    }
    let cut = half(a.columns());
    let (first, second) = swaps.split_at_mut(cut.min(swaps.len()));
    by_halves(threads, a.block(.., ..cut), first);
    eliminate(threads, a.block(.., ..cut), &pairs(0, first), a.block(.., cut..));
    by_halves(threads, a.block(cut.., cut..), second);
    second.iter_mut().for_each(|row| *row += cut);
    swap_rows(a.block(.., ..cut), &pairs(cut, second));
}

struct Panels<'a> {
    a: Matrix<'a>,
    swaps: Mutex<&'a mut [usize]>,
}

impl Blocked for Panels<'_> {
    /// The pairs of rows to swap, counted from the panel's corner.
    type Panel = Vec<[usize; 2]>;

    fn factor(&self, threads: Threads, panel: Range<usize>) -> Option<Self::Panel> {
        let mut all = self.swaps.lock().ok()?;
        let swaps = all.get_mut(panel.clone()).unwrap_or_default();
        by_halves(threads, self.a.block(panel.start.., panel.clone()), swaps);
        let pairs = pairs(0, swaps);
        swaps.iter_mut().for_each(|row| *row += panel.start);
        Some(pairs)
    }

    fn update(&self, pairs: &Self::Panel, panel: Range<usize>, columns: Range<usize>) {
        let rows = self.a.block(panel.start.., ..);
        eliminate(Threads::ONE, rows.block(.., panel), pairs, rows.block(.., columns));
    }
}

fn by_panels(threads: Threads, a: Matrix, swaps: &mut [usize], width: usize) {
    let depth = a.rows().min(a.columns());
    Panels { a, swaps: Mutex::new(swaps) }.run(threads, depth, a.columns(), width);
    // A panel takes all later swaps at once, so that it is read only once more.
    threads.for_each(swaps.len() / width, &|panel| {
        let end = (panel + 1) * width;
        swap_rows(a.block(.., end - width..end), &pairs(end, &swaps[end..]));
    });
}

/// `getrs`: `b = a⁻¹ × b`, from the factors of `a`.
pub fn solve(threads: Threads, factors: Matrix, swaps: &[usize], b: Matrix) {
    swap_rows(b, &pairs(0, swaps));
    triangular::solve(threads, factors.unit_lower(), b);
    triangular::solve(threads, factors.upper(), b);
}

/// `b = b × a⁻¹`, from the factors of `a`.
pub fn solve_on_right(threads: Threads, b: Matrix, factors: Matrix, swaps: &[usize]) {
    triangular::solve_on_right(threads, b, factors.upper());
    undo_elimination(threads, b, factors, swaps);
}

fn undo_elimination(threads: Threads, b: Matrix, factors: Matrix, swaps: &[usize]) {
    triangular::solve_on_right(threads, b, factors.unit_lower());
    let mut pairs = pairs(0, swaps);
    pairs.reverse();
    swap_rows(b.transposed(), &pairs);
}

/// `getri`. `inverse` may be `factors`, and stays as it is if the matrix is singular.
pub fn invert(threads: Threads, factors: Matrix, swaps: &[usize], inverse: Matrix) -> usize {
    let result = copied(factors.upper());
    let info = triangular::invert(threads, result.view().upper());
    if info == 0 {
        undo_elimination(threads, result.view(), factors, swaps);
        copy(result.view(), inverse);
    }
    info
}
