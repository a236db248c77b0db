//! Triangular matrices: trmm, trsm and trtri.

use super::to_left;
use crate::arguments::{Count, Diagonal};
use crate::datatype::{Datatype, choose};
use crate::export::functions;
use crate::operands::{Matrix, Scalar, Shaped};
use crate::update::{Types, Update, product_cycles};
use rukh_math::Tensor;
use rukh_math::blas::{Complex64, Triangular, matrix};
use rukh_operand::blas::context::Context;
use rukh_operand::blas::{C, D, ElementType, Operation, S, Side, Triangle, Z};
use rukh_operand::{Status, ensure};

/// A routine's triangular matrix and its `m × n` ones, turned so that the triangular one stands on the left.
#[derive(Clone, Copy)]
struct System {
    /// What is done to the triangular matrix, and what to the others.
    operation: Operation,
    turn: Operation,
    lens: [usize; 2],
    is_lower: bool,
    is_unit: bool,
}

impl System {
    fn new(side: Side, uplo: Triangle, trans: Operation, diag: Diagonal, [m, n]: [usize; 2]) -> Self {
        let (turn, lens) = to_left(side, m, n);
        let operation = Operation { transposes: trans.transposes != turn.transposes, ..trans };
        let is_lower = (uplo == Triangle::Lower) != operation.transposes;
        Self { operation, turn, lens, is_lower, is_unit: diag == Diagonal::Unit }
    }

    fn square(self, a: Matrix) -> Status<Shaped> {
        a.after(self.operation, [self.lens[0]; 2])
    }

    fn general(self, b: Matrix) -> Status<Shaped> {
        b.after(self.turn, self.lens)
    }

    fn on(self, a: Tensor<'_>) -> Triangular<'_> {
        Triangular { a, is_lower: self.is_lower, is_unit: self.is_unit, is_conjugated: self.operation.conjugates }
    }

    fn cycles(self) -> f64 {
        product_cycles([self.lens[0], self.lens[1], self.lens[0]])
    }
}

functions!(
    #[both(every: strmm Strmm(S), dtrmm Dtrmm(D), ctrmm Ctrmm(C), ztrmm Ztrmm(Z))]
    #[rocblas(narrow: strmm_outofplace(S), dtrmm_outofplace(D), ctrmm_outofplace(C), ztrmm_outofplace(Z))]
    #[hipblas(narrow "Outofplace": Strmm(S), Dtrmm(D), Ctrmm(C), Ztrmm(Z))]
    fn trmm<const element: ElementType>(
        handle: Context,
        side: Side,
        uplo: Triangle,
        trans: Operation,
        diag: Diagonal,
        m: usize,
        n: usize,
        alpha: Scalar,
        a: Matrix,
        b: Matrix,
        c: Matrix,
        count: Count,
    ) -> Status {
        let system = System::new(side, uplo, trans, diag, [m, n]);
        let inputs = [system.square(a)?, system.general(b)?];
        let output = system.general(c)?;
        let Some(call) = count.start(&handle, &[m, n])? else { return Ok(()) };
        c.place.require()?;
        ensure!(!b.starts_like(c) || b.leading == c.leading, Value, "B is C, but ldb is not ldc");
        let is_in_place = b.is_same(c);
        let types = Types::all(element);
        Update { types, alpha, beta: Scalar::ZERO, inputs, output, cycles: system.cycles() }.run(&call, move |work| {
            work.each(|team, [a, b], c| {
                if !is_in_place && work.alpha != Complex64::ZERO {
                    matrix::copy(team, b, c);
                }
                system.on(a).multiply(team, work.alpha, c);
            });
        })
    }

    /// Before ROCm 6 the result replaced `b`.
    #[both(narrow until 3: strmm Strmm(S), dtrmm Dtrmm(D), ctrmm Ctrmm(C), ztrmm Ztrmm(Z))]
    fn trmm_in_place<const element: ElementType>(
        handle: Context,
        side: Side,
        uplo: Triangle,
        trans: Operation,
        diag: Diagonal,
        m: usize,
        n: usize,
        alpha: Scalar,
        a: Matrix,
        b: Matrix,
        count: Count,
    ) -> Status {
        trmm(element, handle, side, uplo, trans, diag, m, n, alpha, a, b, b, count)
    }

    /// The templates have more arguments, for workspaces that it does not need.
    #[both(every: strsm Strsm(S), dtrsm Dtrsm(D), ctrsm Ctrsm(C), ztrsm Ztrsm(Z))]
    #[rocblas(templates: internal_strsm(S), internal_dtrsm(D), internal_ctrsm(C), internal_ztrsm(Z))]
    fn trsm<const element: ElementType>(
        handle: Context,
        side: Side,
        uplo: Triangle,
        trans: Operation,
        diag: Diagonal,
        m: usize,
        n: usize,
        alpha: Scalar,
        a: Matrix,
        b: Matrix,
        count: Count,
    ) -> Status {
        let system = System::new(side, uplo, trans, diag, [m, n]);
        let inputs = [system.square(a)?];
        let output = system.general(b)?;
        let Some(call) = count.start(&handle, &[m, n])? else { return Ok(()) };
        let types = Types::all(element);
        Update { types, alpha, beta: Scalar::ZERO, inputs, output, cycles: system.cycles() }.run(&call, move |work| {
            let members = (0..work.count).map(|index| work.member(index));
            let systems: Vec<_> = members.map(|([a], b)| (system.on(a), b)).collect();
            if element.ty.fits_single() {
                Triangular::solve_all::<f32>(work.team, work.alpha, &systems);
            } else {
                Triangular::solve_all::<f64>(work.team, work.alpha, &systems);
            }
        })
    }

    /// It solves with `a` alone, and does not read the inverses of the diagonal blocks that the program has prepared.
    #[rocblas(narrow "_ex": trsm)]
    #[hipblas(narrow "Ex": Trsm)]
    fn trsm_ex(
        handle: Context,
        side: Side,
        uplo: Triangle,
        trans: Operation,
        diag: Diagonal,
        m: usize,
        n: usize,
        alpha: Scalar,
        a: Matrix,
        b: Matrix,
        count: Count,
        _inverses: Matrix,
        compute_type: Datatype,
    ) -> Status {
        let [element] = choose("the values of compute_type", [compute_type], &[[S], [D], [C], [Z]])?;
        trsm(element, handle, side, uplo, trans, diag, m, n, alpha, a, b, count)
    }

    #[both(narrow: strtri Strtri(S), dtrtri Dtrtri(D), ctrtri Ctrtri(C), ztrtri Ztrtri(Z))]
    pub fn trtri<const element: ElementType>(
        handle: Context,
        uplo: Triangle,
        diag: Diagonal,
        n: usize,
        a: Matrix,
        inverse: Matrix,
        count: Count,
    ) -> Status {
        let system = System::new(Side::Left, uplo, Operation::default(), diag, [n, n]);
        let a = system.square(a)?;
        let inverse = system.square(inverse)?;
        let Some(call) = count.start(&handle, &[n])? else { return Ok(()) };
        let batches = [a.batch(&call, element)?, inverse.batch(&call, element)?];
        call.run_each(system.cycles(), batches, move |team, [a, inverse]| system.on(a).invert(team, inverse))
    }
);
