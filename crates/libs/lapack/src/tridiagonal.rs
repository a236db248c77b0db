//! Reduces a Hermitian matrix to a real tridiagonal one, in its lower triangle. For the upper one, reverse the views.

use crate::Threads;
use crate::kernels;
use crate::moves::{copy, fill, in_column_major};
use crate::panels::{cycles, task_count, trapezoid_strip};
use crate::products::{add_product, set_product};
use crate::reflectors::{self, dot};
use crate::triangular::make_diagonal_real;
use rukh_dense::{Matrix, Owned};

/// `sytrd`. The tridiagonal matrix stays in `a`, with the reflectors below it, and each one's `τ` goes to `scales`.
pub fn reduce(threads: Threads, a: Matrix, scales: Matrix) {
    let order = a.rows();
    let width = order.min(if order < 256 { 8 } else { 24 });
    let beside = Owned::zeros(a.element().real(), width, 1);
    // `[v, w, v]`, so that one product gives `v × wᴴ + w × vᴴ`.
    let sides = Owned::zeros(a.element(), order, 3 * width);
    in_column_major(a.lower(), |a| {
        for first in (0..order).step_by(width.max(1)) {
            let a = a.block(first.., first..);
            let count = width.min(a.rows());
            let sides = sides.view().block(first.., ..3 * count);
            reduce_panel(threads, a, beside.view(), scales.block(first.., ..), sides.block(.., count..2 * count));
            let sides = sides.block(count.., ..);
            copy(a.block(count.., ..count), sides.block(.., ..count));
            copy(a.block(count.., ..count), sides.block(.., 2 * count..));
            let rest = a.block(count.., count..).lower();
            add_product(threads, rest, -1.0, sides.block(.., ..2 * count), sides.block(.., count..).adjoint());
            let steps = count.min(a.rows() - 1);
            copy(beside.view().block(..steps, ..), a.block(1.., ..steps).diagonal());
        }
    });
}

/// `latrd`: reduces as many columns as `w` has, and leaves the reflectors `v` with their ones. The rest of the matrix
/// still lacks `− v × wᴴ − w × vᴴ`.
pub fn reduce_panel(threads: Threads, a: Matrix, beside: Matrix, scales: Matrix, w: Matrix) {
    let one = Threads::ONE;
    in_column_major(a.lower(), |a| {
        in_column_major(w, |w| {
            let partial_sums = Owned::zeros(a.element(), a.rows(), threads.count - 1);
            for step in 0..w.columns() {
                let column = a.block(step.., step..=step);
                let [past_v, past_w] = [a, w].map(|matrix| matrix.block(step.., ..step));
                add_product(one, column, -1.0, past_v, past_w.row(0).adjoint());
                add_product(one, column, -1.0, past_w, past_v.row(0).adjoint());
                make_diagonal_real(column);
                if column.rows() == 1 {
                    break;
                }
                let v = column.block(1.., ..);
                let (beta, scale) = reflectors::make_explicit(v);
                beside.set(step, 0, beta);
                scales.set(step, 0, scale);

                let new = w.block(step + 1.., step..=step);
                let overlaps = w.block(..step, step..=step);
                hermitian_product(threads, new, a.block(step + 1.., step + 1..), v, partial_sums.view());
                for [left, right] in [[past_v, past_w], [past_w, past_v]] {
                    set_product(one, overlaps, right.block(1.., ..).adjoint(), v);
                    add_product(one, new, -1.0, left.block(1.., ..), overlaps);
                }
                kernels::scale(new, scale);
                // `wᴴ × v × τ` is real, since the matrix is Hermitian.
                kernels::add_columns(new, -0.5 * (scale * dot(new, v)).re, v, v.block(..1, ..));
            }
        });
    });
}

/// `y = a × x`. Each thread but the first sums in a column of its own.
fn hermitian_product(threads: Threads, y: Matrix, a: Matrix, x: Matrix, partial_sums: Matrix) {
    let order = a.rows();
    let tasks = task_count(threads, cycles(a.element(), order, 1, order) / 2.0);
    let sums = |task: usize| if task == 0 { y } else { partial_sums.block(..order, task - 1..task) };
    threads.for_each(tasks, &|task| {
        let columns = if tasks == 1 { 0..order } else { trapezoid_strip(a.lens(), tasks, task) };
        let first = columns.start;
        fill(sums(task), 0.0);
        kernels::add_hermitian_product(sums(task).block(first.., ..), a.block(first.., columns), x.block(first.., ..));
    });
    // `x` starts with a 1.
    (1..tasks).for_each(|task| kernels::add_columns(y, 1.0, sums(task), x.block(..1, ..)));
}
