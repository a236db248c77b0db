//! The factorisation `l × d × lᵀ` of a symmetric matrix, with Bunch and Kaufman's pivots, in its lower triangle.
//! For the upper one, reverse the view. Nothing is conjugated, even if the matrix is complex.

use crate::Threads;
use crate::moves::{copy, divide, quotient, swap_rows};
use crate::products::{add_product, set_product};
use rukh_dense::{Matrix, Owned};

/// One block of `d`, with one or two rows. Its last row and column were swapped with `swapped`.
#[derive(Clone, Copy)]
pub struct Pivot {
    pub first: usize,
    pub size: usize,
    pub swapped: usize,
    pub is_zero: bool,
}

#[derive(Clone, Copy)]
pub struct Symmetric<'a> {
    pub a: Matrix<'a>,
    /// Of equal candidates LAPACK takes the first in memory, which is the last of a reversed view.
    pub is_reversed: bool,
}

impl Symmetric<'_> {
    /// `sytrf`.
    pub fn factor(self, threads: Threads) -> Vec<Pivot> {
        const WIDTH: usize = 48;
        let mut pivots: Vec<Pivot> = Vec::new();
        loop {
            let done = pivots.last().map_or(0, |last| last.first + last.size);
            if done == self.a.rows() {
                return pivots;
            }
            let found = Self { a: self.a.block(done.., done..), ..self }.factor_panel(threads, WIDTH);
            let moved = |pivot: Pivot| Pivot { first: done + pivot.first, swapped: done + pivot.swapped, ..pivot };
            pivots.extend(found.into_iter().map(moved));
        }
    }

    /// `lasyf`: factors `width` columns, or one fewer, and updates the rest.
    pub fn factor_panel(self, threads: Threads, width: usize) -> Vec<Pivot> {
        let a = self.a;
        let order = a.rows();
        // `l × d`.
        let owned = Owned::zeros(a.element(), order, width.min(order));
        let w = owned.view();
        let mut pivots = Vec::new();
        let mut done = 0;
        while done < order && (done + 1 < width || width >= order) {
            let pivot = self.choose(w, done);
            self.swap(w, pivot);
            store_factors(a.block(done.., done..done + pivot.size), w.block(done.., done..done + pivot.size), pivot);
            pivots.push(pivot);
            done += pivot.size;
        }
        let rest = a.block(done.., done..).lower();
        add_product(threads, rest, -1.0, a.block(done.., ..done), w.block(done.., ..done).transposed());
        // LAPACK's `l` has each column as it was before the later swaps.
        for pivot in pivots.iter().rev() {
            swap_rows(a.block(.., ..pivot.first), &[[pivot.first + pivot.size - 1, pivot.swapped]]);
        }
        pivots
    }

    /// Leaves the pivot's columns, up to date, in `w`.
    fn choose(self, w: Matrix, first: usize) -> Pivot {
        /// It bounds the growth of the elements best.
        const THRESHOLD: f64 = 0.640_388_203_202_207_6;
        let size_at = |row: usize, slot: usize| w.get(row, slot).l1_norm();
        let plain = Pivot { first, size: 1, swapped: first, is_zero: false };
        self.update_column(w, first, first, first);
        let own = size_at(first, first);
        let mut best_row = first;
        let mut best = 0.0;
        for row in first + 1..w.rows() {
            if size_at(row, first) > best || self.is_reversed && size_at(row, first) == best {
                best_row = row;
                best = size_at(row, first);
            }
        }
        if own.max(best) == 0.0 || own.is_nan() {
            return Pivot { is_zero: true, ..plain };
        }
        if own >= THRESHOLD * best {
            return plain;
        }
        self.update_column(w, first, best_row, first + 1);
        let others = (first..w.rows()).filter(|&row| row != best_row);
        let across = others.map(|row| size_at(row, first + 1)).fold(0.0, f64::max);
        if own >= THRESHOLD * best * (best / across) {
            plain
        } else if size_at(best_row, first + 1) >= THRESHOLD * across {
            copy(w.block(first.., first + 1..first + 2), w.block(first.., first..first + 1));
            Pivot { swapped: best_row, ..plain }
        } else {
            Pivot { size: 2, swapped: best_row, ..plain }
        }
    }

    /// Puts a column of what remains after `done` steps into the column `slot` of `w`.
    fn update_column(self, w: Matrix, done: usize, column: usize, slot: usize) {
        let target = w.column(slot);
        copy(self.a.row(column).transposed().block(done..column, ..), target.block(done..column, ..));
        copy(self.a.column(column).block(column.., ..), target.block(column.., ..));
        let factors = w.block(column..=column, ..done).transposed();
        add_product(Threads::ONE, target.block(done.., ..), -1.0, self.a.block(done.., ..done), factors);
    }

    /// The pivot's own columns are about to be replaced, so only the one that makes way is moved.
    fn swap(self, w: Matrix, Pivot { first, size, swapped, .. }: Pivot) {
        let a = self.a;
        let last = first + size - 1;
        if swapped != last {
            a.set(swapped, swapped, a.get(last, last));
            copy(a.block(last + 1..swapped, last..=last).transposed(), a.block(swapped..=swapped, last + 1..swapped));
            copy(a.block(swapped + 1.., last..=last), a.block(swapped + 1.., swapped..=swapped));
            swap_rows(a.block(.., ..first), &[[last, swapped]]);
            swap_rows(w.block(.., ..=last), &[[last, swapped]]);
        }
    }
}

/// `columns` gets the block of `d` at the top of `w`, and below it the rest of `w`, divided by that block.
fn store_factors(columns: Matrix, w: Matrix, pivot: Pivot) {
    copy(w, columns.lower());
    if pivot.size == 2 {
        // Scaled by the element beside the diagonal, which is the largest.
        let [first, second] = [0, 1].map(|at| quotient(w.get(at, at), w.get(1, 0)));
        let scale = quotient((first * second - 1.0).inv(), w.get(1, 0));
        let owned = Owned::zeros(w.element(), 2, 2);
        let inverse = owned.view();
        inverse.set(0, 0, scale * second);
        inverse.set(1, 1, scale * first);
        inverse.set(0, 1, -scale);
        inverse.set(1, 0, -scale);
        set_product(Threads::ONE, columns.block(2.., ..), w.block(2.., ..), inverse);
    } else if !pivot.is_zero {
        divide(columns.block(1.., ..), w.get(0, 0));
    }
}
