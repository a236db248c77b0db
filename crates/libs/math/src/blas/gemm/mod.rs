//! `c = alpha × a × b + beta × c`.
//!
//! [`plan`] cuts `c` into tiles, and [`tile`] computes one. A product with a single row or column is
//! [`matrix_vector`]'s. Within this module every matrix has a third axis, for the parts of a number.

mod matrix_vector;
mod plan;
mod tile;

use super::Complex64;
use plan::Plan;
use rukh_tensor::scratch::Scratch;
use rukh_tensor::simd::Triangle;
use rukh_tensor::{Blend, Real, Simd, Team, Tensor, Type};

/// `[m, k]`, `[k, n]` and `[m, n]`.
#[derive(Clone, Copy)]
pub struct Matrices<'a> {
    pub a: Tensor<'a>,
    pub b: Tensor<'a>,
    pub c: Tensor<'a>,
}

type Batch<'b, 'a> = &'b (dyn Fn(usize) -> Matrices<'a> + Sync);

impl Matrices<'_> {
    fn with_parts(self) -> Self {
        if self.c.lens().len() == 3 {
            return self;
        }
        Self { a: self.a.repeated(2, 1), b: self.b.repeated(2, 1), c: self.c.repeated(2, 1) }
    }

    fn parts(&self) -> usize {
        self.c.lens()[2]
    }

    /// The same product, as `cᵀ = bᵀ × aᵀ`.
    fn transposed(&self) -> Self {
        Self { a: self.b.swapped(0, 1), b: self.a.swapped(0, 1), c: self.c.swapped(0, 1) }
    }
}

/// Whether the real numbers along an axis of a matrix follow each other in memory.
fn is_dense(matrix: &Tensor<'_>, axis: usize) -> bool {
    matrix.is_dense_along(2) && (matrix.lens()[axis] == 1 || matrix.strides()[axis] == matrix.lens()[2] as isize)
}

/// The matrix as one of real numbers with adjacent columns, if its memory is that.
fn real_rows(matrix: Tensor<'_>) -> Option<Tensor<'_>> {
    if is_dense(&matrix, 1) { matrix.merged(1) } else { None }
}

/// If `alpha` is 0, `a` and `b` are not read. If `beta` is 0, `c` is not.
#[derive(Clone, Copy)]
pub struct Gemm {
    pub alpha: Complex64,
    pub beta: Complex64,
    /// Of `a`, and of `b`.
    pub conjugates: [bool; 2],
}

impl Gemm {
    pub fn real(alpha: f64, beta: f64) -> Self {
        Self { alpha: alpha.into(), beta: beta.into(), conjugates: [false; 2] }
    }

    /// A batch of products of one shape and layout, with sums in `T`.
    pub fn run<T: Real>(self, team: &Team, count: usize, batch: Batch<'_, '_>) {
        self.run_in(T::TYPE, team, None, count, batch);
    }

    /// As [`Self::run`], for a square `c` of which only one triangle, with the diagonal, is read and written.
    pub fn run_on_triangle<T: Real>(self, team: &Team, is_lower: bool, count: usize, batch: Batch<'_, '_>) {
        self.run_in(T::TYPE, team, Some(Triangle { is_lower, diagonal: 0 }), count, batch);
    }

    /// It is not generic, so that the loops are compiled once, in this crate.
    fn run_in(self, sums: Type, team: &Team, triangle: Option<Triangle>, count: usize, batch: Batch<'_, '_>) {
        let Some(first) = (count > 0).then(|| batch(0).with_parts()).filter(|first| first.c.count() > 0) else {
            return;
        };
        let is_of_bytes = [first.a.ty(), first.b.ty()] == [Type::I8; 2];
        if sums == Type::F32 {
            self.share_out::<f32>(team, triangle, &first, count, batch, Self::tile::<f32>);
        } else if is_of_bytes {
            self.share_out::<f32>(team, triangle, &first, count, batch, Self::tile_of_bytes);
        } else {
            self.share_out::<f64>(team, triangle, &first, count, batch, Self::tile::<f64>);
        }
    }

    /// `T` is the type of the inner loop.
    fn share_out<T: Real>(
        self,
        team: &Team,
        triangle: Option<Triangle>,
        first: &Matrices<'_>,
        count: usize,
        batch: Batch<'_, '_>,
        compute: fn(&Self, Simd, Matrices<'_>, Option<Triangle>),
    ) {
        if triangle.is_none() && self.try_matrix_vector::<T>(team, first, count, batch) {
            return;
        }
        let Plan { is_transposed, tiles } = Plan::new::<T>(&self, team, first, count, triangle.is_some());
        let gemm = self.transposed_if(is_transposed);
        let triangle = triangle.map(|triangle| Triangle { is_lower: triangle.is_lower != is_transposed, ..triangle });
        team.for_each(tiles.count(), |task| {
            let task = tiles.get(task);
            let columns = task[1].clone();
            let mut rows = task[2].clone();
            match triangle {
                Some(Triangle { is_lower: true, .. }) => rows.start = rows.start.max(columns.start),
                Some(Triangle { is_lower: false, .. }) => rows.end = rows.end.min(columns.end),
                None => {}
            }
            if rows.is_empty() {
                return;
            }
            let triangle = triangle.map(|triangle| triangle.moved(rows.start, columns.start));
            let member = if task[0].start == 0 { first } else { &batch(task[0].start).with_parts() };
            let Matrices { a, b, c } = if is_transposed { &member.transposed() } else { member };
            let a = a.narrowed(0, rows.clone());
            let b = b.narrowed(1, columns.clone());
            let c = c.tile(0, &[rows, columns]);
            compute(&gemm, team.simd, Matrices { a, b, c }, triangle);
        });
    }

    fn transposed_if(mut self, is_transposed: bool) -> Self {
        if is_transposed {
            self.conjugates.reverse();
        }
        self
    }

    fn has_real_factors(&self) -> bool {
        self.alpha.im == 0.0 && self.beta.im == 0.0
    }

    /// The signs of the imaginary parts of `a` and of `b`.
    fn signs<T: Real>(&self) -> [T; 2] {
        self.conjugates.map(|is_conjugated| if is_conjugated { -T::one() } else { T::one() })
    }

    /// Applies the factors to packed sums, which it spoils, and writes them.
    fn store<T: Real>(&self, simd: Simd, sums: &mut [T], to: &Tensor<'_>) {
        let Self { alpha, beta, .. } = *self;
        let strides = &rukh_tensor::tiles::packed_strides(to.lens(), 1);
        if self.has_real_factors() {
            return Blend { alpha: alpha.re, beta: beta.re }.store(simd, sums, strides, to);
        }
        let old = if beta == Complex64::ZERO { Scratch::<T>::zeroed(sums.len()) } else { Scratch::of(simd, to) };
        let [alpha, beta] = [alpha, beta].map(|factor| [T::from_double(factor.re), T::from_double(factor.im)]);
        for (sum, old) in sums.chunks_exact_mut(2).zip(old.chunks_exact(2)) {
            let real = alpha[0] * sum[0] - alpha[1] * sum[1] + (beta[0] * old[0] - beta[1] * old[1]);
            sum[1] = alpha[0] * sum[1] + alpha[1] * sum[0] + (beta[0] * old[1] + beta[1] * old[0]);
            sum[0] = real;
        }
        Blend::REPLACE.store(simd, sums, strides, to);
    }
}
