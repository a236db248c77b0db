//! geam, the sum of two matrices, and dgmm, which scales a matrix's rows or columns.

use crate::arguments::Count;
use crate::export::functions;
use crate::operands::{Matrix, Scalar, Vector};
use rukh_math::blas::matrix::{self, Term};
use rukh_operand::blas::context::Context;
use rukh_operand::blas::{C, D, ElementType, Operation, S, Side, Z};
use rukh_operand::{Status, ensure};

fn cycles(m: usize, n: usize) -> f64 {
    2.0 * m as f64 * n as f64
}

functions!(
    #[both(every: sgeam Sgeam(S), dgeam Dgeam(D), cgeam Cgeam(C), zgeam Zgeam(Z))]
    fn geam<const element: ElementType>(
        handle: Context,
        trans_a: Operation,
        trans_b: Operation,
        m: usize,
        n: usize,
        alpha: Scalar,
        a: Matrix,
        beta: Scalar,
        b: Matrix,
        c: Matrix,
        count: Count,
    ) -> Status {
        for (input, operation) in [(a, trans_a), (b, trans_b)] {
            let is_like_c = input.leading == c.leading && !operation.transposes;
            ensure!(!input.starts_like(c) || is_like_c, Size, "{} is C, but lies another way", input.place.name);
        }
        let a = a.after(trans_a, [m, n])?;
        let b = b.after(trans_b, [m, n])?;
        let c = c.of([m, n])?;
        let Some(call) = count.start(&handle, &[m, n])? else { return Ok(()) };
        let alpha = alpha.factor(&call, element, a.is_null())?;
        let beta = beta.factor(&call, element, b.is_null())?;
        let batches = [a.scaled(&call, element, &alpha)?, b.scaled(&call, element, &beta)?, c.batch(&call, element)?];
        call.run_each(cycles(m, n), batches, move |team, [a, b, c]| {
            let first = Term { factor: alpha.get(), matrix: a, is_conjugated: trans_a.conjugates };
            let second = Term { factor: beta.get(), matrix: b, is_conjugated: trans_b.conjugates };
            matrix::combine(team, &[first, second], c);
        })
    }

    #[both(every: sdgmm Sdgmm(S), ddgmm Ddgmm(D), cdgmm Cdgmm(C), zdgmm Zdgmm(Z))]
    fn dgmm<const element: ElementType>(
        handle: Context,
        side: Side,
        m: usize,
        n: usize,
        a: Matrix,
        x: Vector,
        c: Matrix,
        count: Count,
    ) -> Status {
        let a = a.of([m, n])?;
        let x = x.of(if side == Side::Left { m } else { n } as i64);
        let c = c.of([m, n])?;
        let Some(call) = count.start(&handle, &[m, n])? else { return Ok(()) };
        let batches = [a.batch(&call, element)?, x.batch(&call, element)?, c.batch(&call, element)?];
        call.run_each(cycles(m, n), batches, move |team, [a, x, c]| {
            let factors = if side == Side::Left { x.repeated(1, n) } else { x.repeated(0, m) };
            matrix::multiply_elements(team, a, factors, c);
        })
    }
);
