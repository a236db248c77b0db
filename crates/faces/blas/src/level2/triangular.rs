//! A triangular matrix times a vector, and the solution of such a system. The result replaces the vector.

use super::stored::{Half, Structure};
use crate::arguments::{Count, Diagonal};
use crate::export::functions;
use crate::operands::{Matrix, Packed, Vector};
use Action::{Multiply, Solve};
use rukh_math::blas::Complex64;
use rukh_math::blas::structured::Meaning;
use rukh_operand::Status;
use rukh_operand::blas::context::Context;
use rukh_operand::blas::{C, D, ElementType, Operation, S, Triangle, Z};

#[derive(Clone, Copy)]
enum Action {
    Multiply,
    Solve,
}

/// The arguments that all of these routines have.
struct Routine {
    element: ElementType,
    action: Action,
    handle: Context,
    uplo: Triangle,
    trans: Operation,
    diag: Diagonal,
    count: Count,
}

impl Routine {
    fn run(self, n: usize, a: Half, x: Vector) -> Status {
        let Self { element, action, trans, .. } = self;
        let meaning = if self.diag == Diagonal::Unit { Meaning::UnitDiagonal } else { Meaning::Plain };
        let (structure, a) = Structure::half(a, self.uplo, n, meaning)?;
        let x = x.moving(n)?;
        let Some(call) = self.count.start(&self.handle, &[n])? else { return Ok(()) };
        let batches = [a.batch(&call, element)?, x.batch(&call, element)?];
        call.run_each(structure.cycles, batches, move |team, [a, x]| match action {
            Multiply => structure.on(a).multiply(team, trans, [Complex64::ONE, Complex64::ZERO], x, x),
            Solve => structure.on(a).solve(team.simd, trans, x),
        })
    }
}

functions!(
    #[both(every: strmv Strmv(S, Multiply), dtrmv Dtrmv(D, Multiply))]
    #[both(every: ctrmv Ctrmv(C, Multiply), ztrmv Ztrmv(Z, Multiply))]
    #[both(every: strsv Strsv(S, Solve), dtrsv Dtrsv(D, Solve), ctrsv Ctrsv(C, Solve), ztrsv Ztrsv(Z, Solve))]
    fn full<const element: ElementType, const action: Action>(
        handle: Context,
        uplo: Triangle,
        trans: Operation,
        diag: Diagonal,
        n: usize,
        a: Matrix,
        x: Vector,
        count: Count,
    ) -> Status {
        Routine { element, action, handle, uplo, trans, diag, count }.run(n, Half::Full(a), x)
    }

    #[both(every: stpmv Stpmv(S, Multiply), dtpmv Dtpmv(D, Multiply))]
    #[both(every: ctpmv Ctpmv(C, Multiply), ztpmv Ztpmv(Z, Multiply))]
    #[both(every: stpsv Stpsv(S, Solve), dtpsv Dtpsv(D, Solve), ctpsv Ctpsv(C, Solve), ztpsv Ztpsv(Z, Solve))]
    fn packed<const element: ElementType, const action: Action>(
        handle: Context,
        uplo: Triangle,
        trans: Operation,
        diag: Diagonal,
        n: usize,
        ap: Packed,
        x: Vector,
        count: Count,
    ) -> Status {
        Routine { element, action, handle, uplo, trans, diag, count }.run(n, Half::Packed(ap), x)
    }

    #[both(every: stbmv Stbmv(S, Multiply), dtbmv Dtbmv(D, Multiply))]
    #[both(every: ctbmv Ctbmv(C, Multiply), ztbmv Ztbmv(Z, Multiply))]
    #[both(every: stbsv Stbsv(S, Solve), dtbsv Dtbsv(D, Solve), ctbsv Ctbsv(C, Solve), ztbsv Ztbsv(Z, Solve))]
    fn banded<const element: ElementType, const action: Action>(
        handle: Context,
        uplo: Triangle,
        trans: Operation,
        diag: Diagonal,
        n: usize,
        k: usize,
        a: Matrix,
        x: Vector,
        count: Count,
    ) -> Status {
        Routine { element, action, handle, uplo, trans, diag, count }.run(n, Half::Band(k, a), x)
    }
);
