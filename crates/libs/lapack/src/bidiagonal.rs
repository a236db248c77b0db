//! Reduces a matrix with at least as many rows as columns to a real upper bidiagonal one. A wide matrix is reduced
//! through its adjoint view, with the two sides swapped.

use crate::Threads;
use crate::kernels;
use crate::moves::{copy, in_column_major};
use crate::products::{add_product, set_product};
use crate::reflectors;
use rukh_dense::{Matrix, Owned};

/// What a reduction finds besides its reflectors. Each is a vector.
#[derive(Clone, Copy)]
pub struct Findings<'a> {
    pub diagonal: Matrix<'a>,
    pub beside: Matrix<'a>,
    /// The `τ` of the reflectors from the left, and from the right.
    pub scales: [Matrix<'a>; 2],
}

/// `gebrd`. The bidiagonal matrix stays in `a`, with the reflectors from the left below it, and the others above.
pub fn reduce(threads: Threads, a: Matrix, findings: Findings) {
    let order = a.columns();
    let width = order.min(16);
    let x = Owned::zeros(a.element(), a.rows(), width);
    let y = Owned::zeros(a.element(), order, width);
    in_column_major(a, |a| {
        for first in (0..order).step_by(width.max(1)) {
            let a = a.block(first.., first..);
            let count = width.min(a.columns());
            let [x, y] = [&x, &y].map(|side| side.view().block(first.., ..count));
            let [diagonal, beside] = [findings.diagonal, findings.beside].map(|vector| vector.block(first.., ..));
            let scales = findings.scales.map(|scales| scales.block(first.., ..));
            reduce_panel(threads, a, Findings { diagonal, beside, scales }, x, y);
            let rest = a.block(count.., count..);
            add_product(threads, rest, -1.0, a.block(count.., ..count), y.block(count.., ..).adjoint());
            add_product(threads, rest, -1.0, x.block(count.., ..), a.block(..count, count..));
            let steps = count.min(a.columns() - 1);
            copy(diagonal.block(..count, ..), a.block(..count, ..).diagonal());
            copy(beside.block(..steps, ..), a.block(..steps, 1..).diagonal());
        }
    });
}

/// `labrd`: reduces as many rows and columns as `x` has columns, and leaves the reflectors `v` and `u` with their ones.
/// The rest of the matrix still lacks `− v × yᴴ − x × uᴴ`.
pub fn reduce_panel(threads: Threads, a: Matrix, findings: Findings, x: Matrix, y: Matrix) {
    let one = Threads::ONE;
    // The reflectors from the right, as columns.
    let all_u = Owned::zeros(a.element(), a.columns(), x.columns());
    for step in 0..x.columns() {
        let next = step + 1;
        let v = a.block(step.., step..next);
        let past_v = a.block(step.., ..step);
        let past_x = x.block(step.., ..step);
        let past_u = all_u.view().block(next.., ..step);
        add_product(one, v, -1.0, past_v, y.block(step..next, ..step).adjoint());
        add_product(one, v, -1.0, past_x, a.block(..step, step..next));
        let (beta, scale) = reflectors::make_explicit(v);
        findings.diagonal.set(step, 0, beta);
        findings.scales[0].set(step, 0, scale);
        if next == a.columns() {
            v.set(0, 0, beta);
            findings.scales[1].set(step, 0, 0.0);
            break;
        }

        let new_y = y.block(next.., step..next);
        set_product(threads, new_y, a.block(step.., next..).adjoint(), v);
        take_away(new_y, [y.block(next.., ..step), past_v], v, y.column(step));
        take_away(new_y, [past_u, past_x], v, y.column(step));
        kernels::scale(new_y, scale);

        let row = a.block(step..next, next..).adjoint();
        let u = all_u.view().block(next.., step..next);
        copy(row, u);
        add_product(one, u, -1.0, y.block(next.., ..next), a.block(step..next, ..next).adjoint());
        add_product(one, u, -1.0, past_u, past_x.row(0).adjoint());
        let (beta, scale) = reflectors::make_explicit(u);
        findings.beside.set(step, 0, beta);
        findings.scales[1].set(step, 0, scale);
        copy(u, row);

        let new_x = x.block(next.., step..next);
        set_product(threads, new_x, a.block(next.., next..), u);
        take_away(new_x, [a.block(next.., ..next), y.block(next.., ..next)], u, x.column(step));
        take_away(new_x, [past_x.block(1.., ..), past_u], u, x.column(step));
        kernels::scale(new_x, scale);
    }
}

/// `result −= left × rightᴴ × vector`. The first elements of `room` are spoiled.
fn take_away(result: Matrix, [left, right]: [Matrix; 2], vector: Matrix, room: Matrix) {
    let overlaps = room.block(..right.columns(), ..);
    set_product(Threads::ONE, overlaps, right.adjoint(), vector);
    add_product(Threads::ONE, result, -1.0, left, overlaps);
}
