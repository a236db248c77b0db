//! gemv, gbmv and ger.

use super::stored::Structure;
use crate::arguments::Count;
use crate::export::functions;
use crate::operands::{Matrix, Scalar, Vector};
use crate::update::{Types, Update, product_cycles};
use rukh_math::blas::Matrices;
use rukh_math::blas::structured::Meaning;
use rukh_operand::Status;
use rukh_operand::blas::context::Context;
use rukh_operand::blas::{BF, C, D, ElementType, H, Operation, S, Z};

/// The rows and the columns of an `m × n` matrix after an operation.
fn lens_after(operation: Operation, m: usize, n: usize) -> [usize; 2] {
    if operation.transposes { [n, m] } else { [m, n] }
}

functions!(
    #[both(every: sgemv Sgemv(S, S, S), dgemv Dgemv(D, D, D), cgemv Cgemv(C, C, C), zgemv Zgemv(Z, Z, Z))]
    #[rocblas(batches: hshgemv(H, S, H), hssgemv(H, S, S), tstgemv(BF, S, BF), tssgemv(BF, S, S))]
    fn gemv<const input: ElementType, const factors: ElementType, const output: ElementType>(
        handle: Context,
        trans: Operation,
        m: usize,
        n: usize,
        alpha: Scalar,
        a: Matrix,
        x: Vector,
        beta: Scalar,
        y: Vector,
        count: Count,
    ) -> Status {
        let [rows, columns] = lens_after(trans, m, n);
        let inputs = [a.with_leading()?.after(trans, [rows, columns])?, x.moving(columns)?];
        let types = Types::mixed(input, output, factors);
        let update = Update { types, alpha, beta, inputs, output: y.moving(rows)?, cycles: product_cycles([m, 1, n]) };
        let Some(call) = count.start(&handle, &[m, n])? else { return Ok(()) };
        update.run(&call, move |work| {
            let gemm = work.gemm([trans.conjugates, false]);
            work.multiply(gemm, None, |[a, x], y| Matrices { a, b: x.repeated(1, 1), c: y.repeated(1, 1) });
        })
    }

    #[both(every: sgbmv Sgbmv(S), dgbmv Dgbmv(D), cgbmv Cgbmv(C), zgbmv Zgbmv(Z))]
    fn gbmv<const element: ElementType>(
        handle: Context,
        trans: Operation,
        m: usize,
        n: usize,
        kl: usize,
        ku: usize,
        alpha: Scalar,
        a: Matrix,
        x: Vector,
        beta: Scalar,
        y: Vector,
        count: Count,
    ) -> Status {
        let [rows, columns] = lens_after(trans, m, n);
        let (structure, a) = Structure::band(a, [m, n], [kl, ku], Meaning::Plain)?;
        let inputs = [a, x.moving(columns)?];
        let output = y.moving(rows)?;
        let Some(call) = count.start(&handle, &[m, n])? else { return Ok(()) };
        let update = Update { types: Types::all(element), alpha, beta, inputs, output, cycles: structure.cycles };
        update.run(&call, move |work| {
            work.each(|team, [a, x], y| structure.on(a).multiply(team, trans, work.factors(), x, y));
        })
    }

    #[both(every: sger Sger(S, false), dger Dger(D, false))]
    #[both(every: cgeru Cgeru(C, false), zgeru Zgeru(Z, false), cgerc Cgerc(C, true), zgerc Zgerc(Z, true))]
    fn ger<const element: ElementType, const conjugates: bool>(
        handle: Context,
        m: usize,
        n: usize,
        alpha: Scalar,
        x: Vector,
        y: Vector,
        a: Matrix,
        count: Count,
    ) -> Status {
        let inputs = [x.moving(m)?, y.moving(n)?];
        let output = a.with_leading()?.of([m, n])?;
        let Some(call) = count.start(&handle, &[m, n])? else { return Ok(()) };
        let cycles = product_cycles([m, n, 1]);
        Update { types: Types::all(element), alpha, beta: Scalar::ONE, inputs, output, cycles }.run(
            &call,
            move |work| {
                let gemm = work.gemm([false, conjugates]);
                work.multiply(gemm, None, |[x, y], a| Matrices { a: x.repeated(1, 1), b: y.repeated(0, 1), c: a });
            },
        )
    }
);
