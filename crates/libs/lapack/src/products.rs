//! Products, shared among threads. The result is full, or a lower trapezoid. A triangular factor is square.

use crate::Threads;
use crate::kernels;
use crate::moves::{copied, copy, fill};
use crate::panels::{cycles, half, share_columns, task_count, trapezoid_strip};
use rukh_dense::{Element, Matrix, Owned, Structure};

/// `c += factor × a × b`.
pub fn add_product(threads: Threads, c: Matrix, factor: f64, a: Matrix, b: Matrix) {
    if a.columns() > 0 {
        shared(threads, c, true, factor, a, b);
    }
}

/// `c = a × b`.
pub fn set_product(threads: Threads, c: Matrix, a: Matrix, b: Matrix) {
    if a.columns() > 0 { shared(threads, c, false, 1.0, a, b) } else { fill(c, 0.0) }
}

pub fn product(threads: Threads, a: Matrix, b: Matrix) -> Owned {
    let c = Owned::zeros(a.element(), a.rows(), b.columns());
    add_product(threads, c.view(), 1.0, a, b);
    c
}

fn shared(threads: Threads, c: Matrix, adds: bool, factor: f64, a: Matrix, b: Matrix) {
    if c.is_empty() {
        return;
    }
    let cycles = cycles(c.element(), c.rows(), c.columns(), a.columns());
    if task_count(threads, cycles) == 1 {
        return alone(c, adds, factor, a, b);
    }
    let is_full = |matrix: Matrix| matrix.structure() == Structure::Full;
    if c.structure() == Structure::Lower {
        let tasks = task_count(threads, cycles / 2.0);
        threads.for_each(tasks, &|task| {
            let columns = trapezoid_strip(c.lens(), tasks, task);
            let c = c.block(columns.start.., columns.clone()).lower();
            alone(c, adds, factor, a.block(columns.start.., ..), b.block(.., columns));
        });
    } else if is_full(a) && (c.rows() > c.columns() || !is_full(b)) {
        share_columns(threads, cycles, c.rows(), &|rows| {
            alone(c.block(rows.clone(), ..), adds, factor, a.block(rows, ..), b);
        });
    } else {
        share_columns(threads, cycles, c.columns(), &|columns| {
            alone(c.block(.., columns.clone()), adds, factor, a, b.block(.., columns));
        });
    }
}

fn alone(c: Matrix, adds: bool, factor: f64, a: Matrix, b: Matrix) {
    let width = c.columns();
    if c.structure() == Structure::Lower && c.rows() > width {
        alone(c.block(..width, ..).lower(), adds, factor, a.block(..width, ..), b);
        return rukh_dense::multiply(c.block(width.., ..), adds, factor, a.block(width.., ..), b);
    }
    if c.structure() == Structure::Lower && c.element() == Element::C64 {
        return on_triangle(c, adds, factor, a, b);
    }
    if width == 1 && a.structure() == Structure::Full {
        let takes_columns = a.is_column_major() && c.is_column_major() && a.rows() > 1;
        if takes_columns || a.adjoint().is_column_major() && b.is_column_major() {
            if !adds {
                fill(c, 0.0);
            }
            return match takes_columns {
                true => kernels::add_columns(c, factor, a, b),
                false => kernels::add_dots(c, factor, a.adjoint(), b),
            };
        }
    }
    rukh_dense::multiply(c, adds, factor, a, b);
}

/// For complex doubles, faer's product of a triangle also writes some elements above the diagonal, which belong to the
/// program. So the blocks on the diagonal are made in full, elsewhere.
fn on_triangle(c: Matrix, adds: bool, factor: f64, a: Matrix, b: Matrix) {
    const SMALL: usize = 16;
    if c.columns() <= SMALL {
        let full = copied(c);
        rukh_dense::multiply(full.view(), adds, factor, a, b);
        return copy(full.view(), c);
    }
    let cut = half(c.columns());
    alone(c.block(.., ..cut).lower(), adds, factor, a, b.block(.., ..cut));
    alone(c.block(cut.., cut..).lower(), adds, factor, a.block(cut.., ..), b.block(.., cut..));
}
