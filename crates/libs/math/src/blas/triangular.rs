//! Solves triangular systems.

use super::{Complex64, Gemm, Matrices};
use rukh_tensor::scratch::{Scratch, pitch};
use rukh_tensor::simd::{Block, Right, Substitute, TILE_ROWS};
use rukh_tensor::tiles::{Tiles, even_part, parts};
use rukh_tensor::{OwnMemory, Real, Simd, Team, Tensor, Type};
use std::ops::Range;

/// A system of at most so many real unknowns is solved by substitution, and a larger one by halves. The fewer its
/// right-hand sides, the less the preparation of a substitution pays.
const SMALL: Range<usize> = 24..96;
/// The bytes of each row of the right-hand sides that a substitution takes at once.
const ROW_BYTES: usize = 512;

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
        Self::solve_all_in(T::TYPE, team, alpha, batch);
    }

    /// It is not generic, so that the loops are compiled once, in this crate.
    fn solve_all_in(sums: Type, team: &Team, alpha: Complex64, batch: &[(Self, Tensor<'a>)]) {
        let Some((_, b)) = batch.first().filter(|(_, b)| b.count() > 0) else { return };
        let solve = if sums == Type::F32 { Self::solve::<f32> } else { Self::solve::<f64> };
        // Each column is a system of its own.
        let columns = b.lens()[1].div_ceil(team.threads.div_ceil(batch.len())).next_multiple_of(16);
        let tasks = Tiles::of_size(&[batch.len(), b.lens()[1]], &[1, columns]);
        if tasks.count() == 1 {
            return solve(batch[0].0, team, alpha, *b);
        }
        team.for_each(tasks.count(), |task| {
            let task = tasks.get(task);
            let (system, b) = batch[task[0].start];
            solve(system, &team.alone(), alpha, b.narrowed(1, task[1].clone()));
        });
    }

    fn solve<T: Real>(self, team: &Team, alpha: Complex64, b: Tensor<'a>) {
        if alpha == Complex64::ZERO {
            let unread = Matrices { a: b.narrowed(1, 0..0), b: b.narrowed(0, 0..0), c: b };
            return Gemm::real(0.0, 0.0).run::<T>(team, 1, &|_| unread);
        }
        let size = b.lens()[0];
        let parts = b.lens().get(2).copied().unwrap_or(1);
        if size * parts <= (2 * b.lens()[1]).clamp(SMALL.start, SMALL.end) {
            return self.substitute::<T>(team.simd, alpha, b);
        }
        let middle = (size / 2).next_multiple_of(8);
        let (first, second) = if self.is_lower { (0..middle, middle..size) } else { (middle..size, 0..middle) };
        let half = |range: &Range<usize>| Self { a: self.a.tile(0, &[range.clone(), range.clone()]), ..self };
        let solved = b.narrowed(0, first.clone());
        let rest = b.narrowed(0, second.clone());
        half(&first).solve::<T>(team, alpha, solved);
        let matrices = Matrices { a: self.a.tile(0, &[second.clone(), first]), b: solved, c: rest };
        let update = Gemm { alpha: -Complex64::ONE, beta: alpha, conjugates: [self.is_conjugated, false] };
        update.run::<T>(team, 1, &|_| matrices);
        half(&second).solve::<T>(team, Complex64::ONE, rest);
    }

    /// Works on a copy of `b`, in which the real and the imaginary parts of a row are two rows.
    fn substitute<T: Real>(self, simd: Simd, alpha: Complex64, b: Tensor<'a>) {
        let with_parts = |matrix: Tensor<'a>| if matrix.lens().len() == 2 { matrix.repeated(2, 1) } else { matrix };
        let mut system = Recurrence::<T>::new(simd, Self { a: with_parts(self.a), ..self }, alpha);
        let b = with_parts(if self.is_lower { b } else { b.reversed(0) });
        let at_once = even_part(b.lens()[1], ROW_BYTES / size_of::<T>(), simd.lanes::<T>());
        // An odd number of vectors, so that the rows spread over the sets of the cache.
        let width = at_once | simd.lanes::<T>();
        let mut x = Scratch::<T>::zeroed(system.height * width);
        for columns in parts(0..b.lens()[1], at_once) {
            let b = b.narrowed(1, columns);
            let strides = &[b.lens()[2] * width, 1, width];
            simd.copy(&b, &Tensor::new(&mut x, b.lens(), strides));
            system.solve(simd, &mut x, width, b.lens()[1]);
            simd.copy(&Tensor::new(&mut x, b.lens(), strides), &b);
        }
    }
}

/// A lower triangular system in the real form `x[i] = scale[i] × b[i] + Σ factors[i][j] × x[j]`, over all `j < i`.
struct Recurrence<T> {
    /// The real unknowns, rounded up to whole register tiles.
    height: usize,
    parts: usize,
    pitch: usize,
    factors: Scratch<T>,
    scales: Vec<[T; 2]>,
}

impl<T: Real> Recurrence<T> {
    fn new(simd: Simd, system: Triangular<'_>, alpha: Complex64) -> Self {
        let &[size, _, parts] = system.a.lens() else { unreachable!("it has an axis for its parts") };
        // An upper triangle is copied as it lies, which is quicker than backwards.
        let mut entries = Scratch::<T>::of(simd, &system.a);
        match (system.is_lower, parts) {
            (true, _) => {}
            (false, 1) => entries.reverse(),
            (false, _) => entries.as_chunks_mut::<2>().0.reverse(),
        }
        let sign = if system.is_conjugated { -T::one() } else { T::one() };
        let narrow = |number: Complex64| [T::from_double(number.re), T::from_double(number.im)];

        let height = (size * parts).next_multiple_of(TILE_ROWS);
        let pitch = pitch::<T>(height);
        let mut factors = Scratch::<T>::zeroed(height * pitch);
        let mut scales = Vec::with_capacity(size);
        for (row, (entries, factors)) in entries.chunks(size * parts).zip(factors.chunks_mut(parts * pitch)).enumerate()
        {
            let (before, diagonal) = entries.split_at(row * parts);
            let inverse = match parts {
                _ if system.is_unit => Complex64::ONE,
                1 => Complex64::from(1.0 / diagonal[0].to_double()),
                _ => Complex64::new(diagonal[0].to_double(), (sign * diagonal[1]).to_double()).finv(),
            };
            scales.push(narrow(if parts == 1 { (alpha.re * inverse.re).into() } else { alpha * inverse }));
            let [real, imaginary] = narrow(-inverse);
            if parts == 1 {
                factors.iter_mut().zip(before).for_each(|(factor, &entry)| *factor = real * entry);
                continue;
            }
            let (upper, lower) = factors.as_chunks_mut::<2>().0.split_at_mut(pitch / 2);
            for ((upper, lower), entry) in upper.iter_mut().zip(lower).zip(before.as_chunks::<2>().0) {
                let factor = times([real, imaginary], [entry[0], sign * entry[1]]);
                *upper = [factor[0], -factor[1]];
                *lower = [factor[1], factor[0]];
            }
        }
        Self { height, parts, pitch, factors, scales }
    }

    /// `x` has rows of `width`, of which the first `columns` hold `b`.
    fn solve(&mut self, simd: Simd, x: &mut [T], width: usize, columns: usize) {
        for (rows, &scale) in x.chunks_mut(self.parts * width).zip(&self.scales) {
            let (real, imaginary) = rows.split_at_mut(width);
            if scale == [T::one(), T::zero()] {
                continue;
            } else if self.parts == 1 {
                real.iter_mut().for_each(|value| *value *= scale[0]);
                continue;
            }
            for (real, imaginary) in real.iter_mut().zip(imaginary) {
                [*real, *imaginary] = times(scale, [*real, *imaginary]);
            }
        }
        let columns = columns.next_multiple_of(simd.lanes::<T>());
        for first in (0..self.height).step_by(TILE_ROWS) {
            let (solved, rest) = x.split_at_mut(first * width);
            let own = &mut rest[..TILE_ROWS * width];
            let factors = &mut self.factors[first * self.pitch..];
            if first > 0 {
                let a = Tensor::new(factors, &[TILE_ROWS, first], &[self.pitch, 1]);
                let b = Right::InPlace(Tensor::new(solved, &[first, columns], &[width, 1]));
                let c = Tensor::new(own, &[TILE_ROWS, columns], &[width, 1]);
                Block { alpha: T::one(), beta: T::one(), a, b, c, triangle: None, parts: 1 }.run(simd);
            }
            let factors = std::array::from_fn(|row| std::array::from_fn(|at| factors[row * self.pitch + first + at]));
            Substitute { factors, x: own }.run(simd);
        }
    }
}

fn times<T: Real>(a: [T; 2], b: [T; 2]) -> [T; 2] {
    [a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]]
}
