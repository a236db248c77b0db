//! Triangular systems: trsm and trsv.

use crate::products::strided_vector;
use crate::routine::routine;
use rukh_ffi::enumeration;
use rukh_math::Tensor;
use rukh_math::blas::{Complex64, Triangular};
use rukh_operand::blas::{
    Batch, C, Call, D, ElementType, Factor, FactorPointer, MemberShape, Members, Operation, RawOperation, RawSide,
    RawTriangle, S, Side, Triangle, Z,
};
use rukh_operand::{Status, at_least, decode};
use rukh_runtime::Address;
use std::ffi::c_int;

enumeration! {
    /// `rocblas_diagonal`: whether the diagonal is taken to hold ones.
    Diagonal: bool { 131 => false, 132 => true }
}

/// How the triangular matrix is read, once the system has it on the left.
#[derive(Clone, Copy)]
struct Coefficients {
    operation: Operation,
    is_lower: bool,
    is_unit: bool,
}

impl Coefficients {
    /// `x × a = b` is `aᵀ × xᵀ = bᵀ`.
    fn new(is_on_right: bool, fill: RawTriangle, operation: RawOperation, diagonal: Diagonal) -> Status<Self> {
        let is_lower = decode!("uplo", fill)? == Triangle::Lower;
        let mut operation = decode!("transA", operation)?;
        let is_unit = decode!("diag", diagonal)?;
        operation.transposes ^= is_on_right;
        Ok(Self { operation, is_lower: is_lower != operation.transposes, is_unit })
    }

    fn solve(
        self,
        call: &Call,
        element: ElementType,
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
                if element.ty.fits_single() { Triangular::solve_all::<f32> } else { Triangular::solve_all::<f64> };
            solve_all(team, alpha.get(), &(0..count).map(system).collect::<Vec<_>>());
            Ok(())
        })
    }
}

routine! {
    ["strsm" => S, "dtrsm" => D, "ctrsm" => C, "ztrsm" => Z]
    |call, element: ElementType|
    (
        side: RawSide, fill: RawTriangle, operation: RawOperation, diagonal: Diagonal, m: c_int, n: c_int,
        alpha: FactorPointer, a: Address, lda: c_int => a_spacing, b: Address, ldb: c_int => b_spacing,
    )
    {
        let is_on_right = decode!("side", side)? == Side::Right;
        let coefficients = Coefficients::new(is_on_right, fill, operation, diagonal)?;
        let m = at_least("m", m, 0)?;
        let n = at_least("n", n, 0)?;
        let lens = if is_on_right { [n, m] } else { [m, n] };
        let a_shape = MemberShape::matrix("A", [lens[0]; 2], lda, coefficients.operation)?;
        let b_shape = MemberShape::matrix("B", lens, ldb, Operation { transposes: is_on_right, conjugates: false })?;
        if m == 0 || n == 0 || call.count == 0 {
            return Ok(());
        }
        let alpha = call.factor("alpha", element, alpha)?;
        let a = call.scaled_batch(&alpha, a_shape, element, a, a_spacing)?;
        let b = call.batch(b_shape, element, b, b_spacing)?;
        coefficients.solve(call, element, lens, alpha, [a, b], |b| b)
    }
}

routine! {
    ["strsv" => S, "dtrsv" => D, "ctrsv" => C, "ztrsv" => Z]
    |call, element: ElementType|
    (
        fill: RawTriangle, operation: RawOperation, diagonal: Diagonal, m: c_int, a: Address,
        lda: c_int => a_spacing, x: Address, incx: c_int => x_spacing,
    )
    {
        let coefficients = Coefficients::new(false, fill, operation, diagonal)?;
        let m = at_least("m", m, 0)?;
        let a_shape = MemberShape::matrix("A", [m; 2], lda, coefficients.operation)?;
        let x_shape = strided_vector("x", m, incx)?;
        let batches = [call.batch(a_shape, element, a, a_spacing)?, call.batch(x_shape, element, x, x_spacing)?];
        coefficients.solve(call, element, [m, 1], Factor::Known(Complex64::ONE), batches, |x| x.repeated(1, 1))
    }
}
