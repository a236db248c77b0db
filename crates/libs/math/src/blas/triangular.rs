//! Solves triangular systems.

use super::{Complex64, Field, Gemm, Matrices, conjugate_if};
use crate::tiles::Tiles;
use crate::{Real, Team, Tensor};

/// A system of at most this size is solved by substitution, and a larger one by halves.
const SMALL: usize = 16;

/// Only one triangle of `a` is read.
#[derive(Clone, Copy)]
pub struct Triangular<'a> {
    pub a: Tensor<'a>,
    pub is_lower: bool,
    /// The diagonal is taken as ones, and not read.
    pub is_unit: bool,
    pub is_conjugated: bool,
}

impl<'a> Triangular<'a> {
    /// Solves `a × x = alpha × b` for each pair of a batch, and writes `x` over `b`.
    pub fn solve_all<T: Real>(team: &Team, alpha: Complex64, batch: &[(Self, Tensor<'a>)]) {
        let Some((_, b)) = batch.first().filter(|(_, b)| b.count() > 0) else { return };
        // Each column is a system of its own.
        let columns = b.lens()[1].div_ceil(team.threads.div_ceil(batch.len())).max(16);
        let tasks = Tiles::of_size(&[batch.len(), b.lens()[1]], &[1, columns]);
        team.for_each(tasks.count(), |task| {
            let task = tasks.get(task);
            let team = &team.alone();
            let (system, b) = batch[task[0].start];
            let b = b.narrowed(1, task[1].clone());
            if alpha == Complex64::ZERO {
                let unread = Matrices { a: b.narrowed(1, 0..0), b: b.narrowed(0, 0..0), c: b };
                return Gemm::real(0.0, 0.0).run::<T>(team, 1, &|_| unread);
            }
            system.solve::<T>(team, alpha, b);
        });
    }

    fn solve<T: Real>(self, team: &Team, alpha: Complex64, b: Tensor<'a>) {
        let size = b.lens()[0];
        if size <= SMALL {
            return if b.lens().len() == 2 {
                self.substitute::<f64>(team, alpha, b)
            } else {
                self.substitute::<Complex64>(team, alpha, b)
            };
        }
        let middle = (size / 2).next_multiple_of(SMALL / 2);
        let (first, second) = if self.is_lower { (0..middle, middle..size) } else { (middle..size, 0..middle) };
        let half = |range: &std::ops::Range<usize>| Self { a: self.a.tile(0, &[range.clone(), range.clone()]), ..self };
        let solved = b.narrowed(0, first.clone());
        let rest = b.narrowed(0, second.clone());
        half(&first).solve::<T>(team, alpha, solved);
        let matrices = Matrices { a: self.a.tile(0, &[second.clone(), first]), b: solved, c: rest };
        Gemm { alpha: -Complex64::ONE, beta: alpha, conjugates: [self.is_conjugated, false] }.run::<T>(
            team,
            1,
            &|_| matrices,
        );
        half(&second).solve::<T>(team, Complex64::ONE, rest);
    }

    fn substitute<F: Field>(self, team: &Team, alpha: Complex64, b: Tensor<'_>) {
        let (a, b) = if self.is_lower { (self.a, b) } else { (self.a.reversed(0).reversed(1), b.reversed(0)) };
        let size = b.lens()[0];
        let a = F::load(team.simd, &a);
        let entry = |row: usize, column: usize| conjugate_if(self.is_conjugated, a[row * size + column]);
        for columns in crate::tiles::parts(0..b.lens()[1], 256) {
            let width = columns.len();
            let b = b.narrowed(1, columns);
            let mut x = F::load(team.simd, &b);
            for row in 0..size {
                let (solved, rest) = x.split_at_mut(row * width);
                let own = &mut rest[..width];
                if alpha != Complex64::ONE {
                    own.iter_mut().for_each(|value| *value = *value * F::of(alpha));
                }
                for (column, solved) in solved.chunks(width).enumerate() {
                    let factor = entry(row, column);
                    own.iter_mut().zip(solved).for_each(|(value, &solved)| *value = *value - factor * solved);
                }
                if !self.is_unit {
                    own.iter_mut().for_each(|value| *value = value.over(entry(row, row)));
                }
            }
            F::store(team.simd, &x, &b);
        }
    }
}
