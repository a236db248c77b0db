//! trsm and trsv.

use super::batch::{Batch, Layout, Members, Spacing};
use super::context::Call;
use super::operands::{C, D, Factor, Kind, Operation, S, Z};
use super::products::strided_vector;
use crate::handles::Handle;
use crate::library::{Status, at_least, choose};
use rukh_math::Tensor;
use rukh_math::blas::{Complex64, Triangular};
use std::ffi::c_int;

/// The triangle, as the left side of a system.
#[derive(Clone, Copy)]
struct Form {
    operation: Operation,
    is_lower: bool,
    is_unit: bool,
}

impl Form {
    /// `x × a = b` is `aᵀ × xᵀ = bᵀ`.
    fn new(is_on_right: bool, fill: c_int, operation: c_int, diagonal: c_int) -> Status<Self> {
        let (is_lower, mut operation) =
            (choose("uplo", fill, 121, &[false, true])?, Operation::of("transA", operation)?);
        operation.transposes ^= is_on_right;
        Ok(Self {
            operation,
            is_lower: is_lower != operation.transposes,
            is_unit: choose("diag", diagonal, 131, &[false, true])?,
        })
    }

    fn solve(
        self,
        call: &Call,
        kind: Kind,
        [size, columns]: [usize; 2],
        alpha: Factor,
        batches: [Batch; 2],
        as_matrix: fn(Tensor<'_>) -> Tensor<'_>,
    ) -> Status {
        let count = call.count;
        let Self { operation, is_lower, is_unit } = self;
        call.queue.try_run(count as f64 * size as f64 * size as f64 * columns as f64 / 8.0, move |team| {
            let [a, b] = Members::of_all(&batches)?;
            let system = |index| {
                (
                    Triangular { a: a.at(index), is_lower, is_unit, is_conjugated: operation.conjugates },
                    as_matrix(b.at(index)),
                )
            };
            let solve_all =
                if kind.ty.fits_single() { Triangular::solve_all::<f32> } else { Triangular::solve_all::<f64> };
            solve_all(team, alpha.get(), &(0..count).map(system).collect::<Vec<_>>());
            Ok(())
        })
    }
}

routine!(["strsm" "": S, "dtrsm" "": D, "ctrsm" "": C, "ztrsm" "": Z] |call, kind: Kind|
    (side: c_int, fill: c_int, operation: c_int, diagonal: c_int, m: c_int, n: c_int, alpha: u64, a: u64, lda: c_int => a_spacing,
        b: u64, ldb: c_int => b_spacing) () {
    let is_on_right = choose("side", side, 141, &[false, true])?;
    let (form, m, n) = (Form::new(is_on_right, fill, operation, diagonal)?, at_least("m", m, 0)?, at_least("n", n, 0)?);
    let lens = if is_on_right { [n, m] } else { [m, n] };
    let a_layout = Layout::matrix("A", [lens[0]; 2], lda, form.operation)?;
    let b_layout = Layout::matrix("B", lens, ldb, Operation { transposes: is_on_right, conjugates: false })?;
    if m == 0 || n == 0 || call.count == 0 {
        return Ok(());
    }
    let alpha = call.factor("alpha", kind, alpha)?;
    let a = call.scaled_batch(&alpha, a_layout, kind, a, a_spacing)?;
    let b = call.batch(b_layout, kind, b, b_spacing)?;
    form.solve(call, kind, lens, alpha, [a, b], |b| b)
});

routine!(["strsv" "": S, "dtrsv" "": D, "ctrsv" "": C, "ztrsv" "": Z] |call, kind: Kind|
    (fill: c_int, operation: c_int, diagonal: c_int, m: c_int, a: u64, lda: c_int => a_spacing, x: u64, incx: c_int => x_spacing) () {
    let (form, m) = (Form::new(false, fill, operation, diagonal)?, at_least("m", m, 0)?);
    let (a_layout, x_layout) = (Layout::matrix("A", [m; 2], lda, form.operation)?, strided_vector("x", m, incx)?);
    let batches = [call.batch(a_layout, kind, a, a_spacing)?, call.batch(x_layout, kind, x, x_spacing)?];
    form.solve(call, kind, [m, 1], Factor::Known(Complex64::ONE), batches, |x| x.repeated(1, 1))
});
