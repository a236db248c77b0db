//! geam, the sum of two matrices.

use crate::routine::routine;
use crate::vectors::CYCLES;
use rukh_math::blas::vector::{self, Term};
use rukh_operand::blas::{C, D, ElementType, FactorPointer, MemberShape, Operation, RawOperation, S, Z};
use rukh_operand::{at_least, decode, ensure, in_field};
use rukh_runtime::Address;
use std::ffi::c_int;

routine! {
    ["sgeam" => S, "dgeam" => D, "cgeam" => C, "zgeam" => Z]
    |call, element: ElementType|
    (
        on_a: RawOperation, on_b: RawOperation, m: c_int, n: c_int, alpha: FactorPointer, a: Address,
        lda: c_int => a_spacing, beta: FactorPointer, b: Address, ldb: c_int => b_spacing, c: Address,
        ldc: c_int => c_spacing,
    )
    {
        let on_a = decode!("transA", on_a)?;
        let on_b = decode!("transB", on_b)?;
        let lens = [at_least("m", m, 0)?, at_least("n", n, 0)?];
        let a_shape = MemberShape::matrix("A", lens, lda, on_a)?;
        let b_shape = MemberShape::matrix("B", lens, ldb, on_b)?;
        let c_shape = MemberShape::matrix("C", lens, ldc, Operation::default())?;
        if lens.contains(&0) || call.count == 0 {
            return Ok(());
        }
        for (name, address, leading, operation) in [("A", a, lda, on_a), ("B", b, ldb, on_b)] {
            let is_like_c = leading == ldc && !operation.transposes;
            ensure!(address != c || is_like_c, Size, "{name} is C, but lies another way");
        }
        let alpha = call.factor("alpha", element, alpha)?;
        let beta = call.factor("beta", element, beta)?;
        let batches = [
            call.scaled_batch(&alpha, a_shape, element, a, a_spacing)?,
            call.scaled_batch(&beta, b_shape, element, b, b_spacing)?,
            call.batch(c_shape, element, c, c_spacing)?,
        ];
        call.run_each(CYCLES * f64::from(m) * f64::from(n), batches, move |team, [a, b, c]| {
            let terms = [(&alpha, a, on_a), (&beta, b, on_b)].map(|(factor, matrix, operation)| {
                Term { factor: factor.get(), tensor: matrix.swapped(0, 1), is_conjugated: operation.conjugates }
            });
            in_field!(element, vector::combine(team, &terms, c.swapped(0, 1)));
        })
    }
}
