//! Products with matrices of which only one triangle is stored, and the inverse of a triangle. [`Gemm`] and
//! [`Triangular::solve_all`] do nearly all of their arithmetic.

use super::matrix::{self, is_complex};
use super::number::{Number, Numbers, add_multiple, in_numbers};
use super::{Complex64, Gemm, Matrices, Triangular};
use rukh_tensor::tiles::parts;
use rukh_tensor::{Team, Tensor};

/// The lengths of a matrix of `N`.
fn lens_of<N: Number>(rows: usize, columns: usize) -> Vec<usize> {
    [rows, columns, 2][..1 + N::PARTS].to_vec()
}

/// A symmetric or Hermitian matrix. Only one triangle of `a` counts.
#[derive(Clone, Copy)]
pub struct Symmetric<'a> {
    pub a: Tensor<'a>,
    pub is_lower: bool,
    pub is_hermitian: bool,
}

impl Symmetric<'_> {
    /// `c = alpha × self × b + beta × c`. A factor of 0 leaves its matrices unread.
    pub fn multiply(self, team: &Team, factors: [Complex64; 2], b: Tensor<'_>, c: Tensor<'_>) {
        in_numbers!(c.ty(), is_complex(&c), multiply_symmetric(self, team, factors, b, c));
    }

    /// Some of its columns in full, one after another.
    fn columns<N: Number>(self, team: &Team, columns: std::ops::Range<usize>) -> Numbers<N> {
        let size = self.a.lens()[0];
        let mut full = Numbers::<N>::load(team.simd, &self.a.narrowed(1, columns.clone()).swapped(0, 1));
        let mut mirrored = Numbers::<N>::load(team.simd, &self.a.narrowed(0, columns.clone()));
        mirrored.conjugate_if(self.is_hermitian);
        for ((column, full), mirrored) in columns.zip(full.chunks_mut(size)).zip(mirrored.chunks(size)) {
            let missing = if self.is_lower { 0..column } else { column + 1..size };
            full[missing.clone()].copy_from_slice(&mirrored[missing]);
            if self.is_hermitian {
                full[column] = full[column].real_part();
            }
        }
        full
    }
}

fn multiply_symmetric<N: Number>(
    symmetric: Symmetric<'_>,
    team: &Team,
    [alpha, beta]: [Complex64; 2],
    b: Tensor<'_>,
    c: Tensor<'_>,
) {
    /// Enough that reading and writing `c` again for each panel costs little.
    const PANEL: usize = 512;
    if alpha == Complex64::ZERO {
        return matrix::combine(team, &[matrix::Term { factor: beta, matrix: c, is_conjugated: false }], c);
    }
    let size = c.lens()[0];
    for terms in parts(0..size, PANEL) {
        let mut panel = symmetric.columns::<N>(team, terms.clone());
        let a = panel.tensor(&lens_of::<N>(terms.len(), size)).swapped(0, 1);
        let beta = if terms.start == 0 { beta } else { Complex64::ONE };
        let matrices = Matrices { a, b: b.narrowed(0, terms), c };
        Gemm { alpha, beta, conjugates: [false; 2] }.run::<N::Real>(team, 1, &|_| matrices);
    }
}

impl Triangular<'_> {
    /// `b = alpha × self × b`. The zeros of the other triangle multiply nothing, so they spread no infinity or NaN.
    pub fn multiply(self, team: &Team, alpha: Complex64, b: Tensor<'_>) {
        const LEAST_COLUMNS: usize = 64;
        if alpha == Complex64::ZERO {
            return matrix::combine(team, &[matrix::Term { factor: alpha, matrix: b, is_conjugated: false }], b);
        }
        let columns = b.lens()[1];
        let strips: Vec<_> = parts(0..columns, columns.div_ceil(team.enough_tasks()).max(LEAST_COLUMNS)).collect();
        team.share_out(strips.len(), |team, strip| {
            let b = b.narrowed(1, strips[strip].clone());
            in_numbers!(b.ty(), is_complex(&b), multiply_by_halves(self, team, alpha, b));
        });
    }

    /// Writes the inverse to `to`, which may be `a`, with zeros in the other triangle.
    pub fn invert(self, team: &Team, to: Tensor<'_>) {
        in_numbers!(to.ty(), is_complex(&to), invert(self, team, to));
    }

    fn block(self, range: std::ops::Range<usize>) -> Self {
        Self { a: self.a.tile(0, &[range.clone(), range]), ..self }
    }
}

fn multiply_by_halves<N: Number>(triangle: Triangular<'_>, team: &Team, alpha: Complex64, b: Tensor<'_>) {
    const SMALL: usize = 16;
    let size = b.lens()[0];
    if size <= SMALL {
        return multiply_by_rows::<N>(triangle, team, alpha, b);
    }
    let middle = (size / 2).next_multiple_of(SMALL / 2);
    let mut halves = [0..middle, middle..size];
    if !triangle.is_lower {
        halves.reverse();
    }
    // The second half needs the old values of the first.
    let [first, second] = halves;
    let needed = b.narrowed(0, first.clone());
    let rest = b.narrowed(0, second.clone());
    multiply_by_halves::<N>(triangle.block(second.clone()), team, alpha, rest);
    let matrices = Matrices { a: triangle.a.tile(0, &[second, first.clone()]), b: needed, c: rest };
    let gemm = Gemm { alpha, beta: Complex64::ONE, conjugates: [triangle.is_conjugated, false] };
    gemm.run::<N::Real>(team, 1, &|_| matrices);
    multiply_by_halves::<N>(triangle.block(first), team, alpha, needed);
}

fn multiply_by_rows<N: Number>(triangle: Triangular<'_>, team: &Team, alpha: Complex64, b: Tensor<'_>) {
    const COLUMNS: usize = 128;
    let size = b.lens()[0];
    let mut a = Numbers::<N>::load(team.simd, &triangle.a);
    a.conjugate_if(triangle.is_conjugated);
    for columns in parts(0..b.lens()[1], COLUMNS) {
        let width = columns.len();
        let b = b.narrowed(1, columns);
        let old = Numbers::<N>::load(team.simd, &b);
        let mut new = Numbers::<N>::zeroed(old.len());
        for (row, sums) in new.chunks_mut(width).enumerate() {
            for term in if triangle.is_lower { 0..row + 1 } else { row..size } {
                let entry = if term == row && triangle.is_unit { N::one() } else { a[row * size + term] };
                add_multiple(team.simd, sums, entry, &old[term * width..]);
            }
        }
        new.scale(alpha);
        new.store(team.simd, &b);
    }
}

fn invert<N: Number>(triangle: Triangular<'_>, team: &Team, to: Tensor<'_>) {
    const COLUMNS: usize = 64;
    let size = to.lens()[0];
    let mut numbers = Numbers::<N>::zeroed(size * size);
    numbers.iter_mut().step_by(size + 1).for_each(|entry| *entry = N::one());
    let inverse = numbers.tensor(&lens_of::<N>(size, size)).swapped(0, 1);
    let strips: Vec<_> = parts(0..size, COLUMNS).collect();
    team.share_out(strips.len(), |team, strip| {
        // The other rows of these columns stay 0.
        let columns = strips[strip].clone();
        let rows = if triangle.is_lower { columns.start..size } else { 0..columns.end };
        let system = (triangle.block(rows.clone()), inverse.tile(0, &[rows, columns]));
        Triangular::solve_all::<N::Real>(team, Complex64::ONE, &[system]);
    });
    // A zero on the diagonal has made NaNs of some zeros.
    for (column, entries) in numbers.chunks_mut(size.max(1)).enumerate() {
        entries[if triangle.is_lower { 0..column } else { column + 1..size }].fill(N::zero());
    }
    numbers.store(team.simd, &to.swapped(0, 1));
}
