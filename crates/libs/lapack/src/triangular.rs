//! Triangular matrices. The view's structure says which triangle is used, and whether its diagonal is.

use crate::Threads;
use crate::moves::{copied, copy, set_identity};
use crate::panels::{cycles, half, share_columns};
use crate::products::{add_product, set_product};
use rukh_dense::{Complex64, Matrix, Owned, Structure};

/// A recursion ends at this order.
const SMALL: usize = 32;

/// `b = a⁻¹ × b`.
pub fn solve(threads: Threads, a: Matrix, b: Matrix) {
    if b.is_empty() {
        return;
    }
    let cycles = cycles(b.element(), b.rows(), b.columns(), b.rows()) / 2.0;
    share_columns(threads, cycles, b.columns(), &|columns| rukh_dense::solve(a, b.block(.., columns)));
}

/// `b = b × a⁻¹`.
pub fn solve_on_right(threads: Threads, b: Matrix, a: Matrix) {
    solve(threads, a.transposed(), b.transposed());
}

/// `b = a × b`.
pub fn multiply(threads: Threads, a: Matrix, b: Matrix) {
    set_product(threads, b, a, copied(b).view());
}

/// The position of the first zero on the diagonal, as `info`.
pub fn first_zero(a: Matrix) -> usize {
    if matches!(a.structure(), Structure::UnitLower | Structure::UnitUpper) {
        return 0;
    }
    (0..a.diagonal().rows()).position(|at| a.get(at, at) == Complex64::ZERO).map_or(0, |at| at + 1)
}

/// `trtri`. A singular matrix stays as it is.
pub fn invert(threads: Threads, a: Matrix) -> usize {
    let info = first_zero(a);
    if info == 0 {
        let is_upper = matches!(a.structure(), Structure::Upper | Structure::UnitUpper);
        invert_lower(threads, if is_upper { a.transposed() } else { a });
    }
    info
}

fn invert_lower(threads: Threads, a: Matrix) {
    let order = a.rows();
    if order <= SMALL {
        let inverse = Owned::zeros(a.element(), order, order);
        set_identity(inverse.view());
        solve(threads, a, inverse.view());
        return copy(inverse.view(), a);
    }
    let cut = half(order);
    let [first, second] = [0..cut, cut..order].map(|half| a.block(half.clone(), half).with_structure(a.structure()));
    let below = a.block(cut.., ..cut);
    solve_on_right(threads, below, first);
    invert_lower(threads, second);
    let solved = copied(below);
    crate::moves::fill(below, 0.0);
    add_product(threads, below, -1.0, second, solved.view());
    invert_lower(threads, first);
}

/// `lauum`: replaces a lower triangle `l` with that of `lᴴ × l`.
pub fn square(threads: Threads, l: Matrix) {
    let order = l.rows();
    if order <= SMALL {
        let full = copied(l.lower());
        set_product(threads, l.lower(), full.view().adjoint(), full.view());
    } else {
        let cut = half(order);
        let below = l.block(cut.., ..cut);
        square(threads, l.block(..cut, ..cut));
        add_product(threads, l.block(..cut, ..cut).lower(), 1.0, below.adjoint(), below);
        multiply(threads, l.block(cut.., cut..).lower().adjoint(), below);
        square(threads, l.block(cut.., cut..));
    }
    make_diagonal_real(l);
}

pub(crate) fn make_diagonal_real(a: Matrix) {
    if a.element().is_complex() {
        a.diagonal().set_reals(&a.diagonal().reals());
    }
}
