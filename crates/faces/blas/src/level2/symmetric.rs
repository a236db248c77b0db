//! Symmetric and Hermitian matrices: their products with a vector, and their updates of rank 1 and 2.

use super::stored::{Half, Structure};
use crate::arguments::Count;
use crate::export::functions;
use crate::operands::{Matrix, Packed, Scalar, Vector};
use crate::update::{Types, Update};
use rukh_math::blas::structured::Meaning::{self, Hermitian, Symmetric};
use rukh_operand::Status;
use rukh_operand::blas::context::Context;
use rukh_operand::blas::{C, D, ElementType, Operation, S, Triangle, Z};

/// The arguments that all of these routines have.
struct Routine {
    element: ElementType,
    meaning: Meaning,
    handle: Context,
    uplo: Triangle,
    n: usize,
    alpha: Scalar,
    count: Count,
}

impl Routine {
    fn multiply(self, a: Half, x: Vector, beta: Scalar, y: Vector) -> Status {
        let Self { n, alpha, .. } = self;
        let (structure, a) = Structure::half(a, self.uplo, n, self.meaning)?;
        let inputs = [a, x.moving(n)?];
        let output = y.moving(n)?;
        let Some(call) = self.count.start(&self.handle, &[n])? else { return Ok(()) };
        let update = Update { types: Types::all(self.element), alpha, beta, inputs, output, cycles: structure.cycles };
        update.run(&call, move |work| {
            work.each(|team, [a, x], y| structure.on(a).multiply(team, Operation::default(), work.factors(), x, y));
        })
    }

    /// Without a `y`, the update has rank 1.
    fn update(self, x: Vector, y: Option<Vector>, a: Half) -> Status {
        let Self { element, n, alpha, .. } = self;
        let (structure, output) = Structure::half(a, self.uplo, n, self.meaning)?;
        let inputs = [x.moving(n)?, y.unwrap_or(x).moving(n)?];
        let Some(call) = self.count.start(&self.handle, &[n])? else { return Ok(()) };
        let has_y = y.is_some();
        let factor = if self.meaning == Hermitian && !has_y { ElementType::real(element.ty) } else { element };
        let types = Types::mixed(element, element, factor);
        Update { types, alpha, beta: Scalar::ONE, inputs, output, cycles: structure.cycles }.run(&call, move |work| {
            work.each(|team, [x, y], a| structure.on(a).update(team, work.alpha, x, has_y.then_some(y)));
        })
    }
}

functions!(
    #[both(every: ssymv Ssymv(S, Symmetric), dsymv Dsymv(D, Symmetric))]
    #[both(every: csymv Csymv(C, Symmetric), zsymv Zsymv(Z, Symmetric))]
    #[both(every: chemv Chemv(C, Hermitian), zhemv Zhemv(Z, Hermitian))]
    fn symv<const element: ElementType, const meaning: Meaning>(
        handle: Context,
        uplo: Triangle,
        n: usize,
        alpha: Scalar,
        a: Matrix,
        x: Vector,
        beta: Scalar,
        y: Vector,
        count: Count,
    ) -> Status {
        Routine { element, meaning, handle, uplo, n, alpha, count }.multiply(Half::Full(a), x, beta, y)
    }

    #[both(every: sspmv Sspmv(S, Symmetric), dspmv Dspmv(D, Symmetric))]
    #[both(every: chpmv Chpmv(C, Hermitian), zhpmv Zhpmv(Z, Hermitian))]
    fn spmv<const element: ElementType, const meaning: Meaning>(
        handle: Context,
        uplo: Triangle,
        n: usize,
        alpha: Scalar,
        ap: Packed,
        x: Vector,
        beta: Scalar,
        y: Vector,
        count: Count,
    ) -> Status {
        Routine { element, meaning, handle, uplo, n, alpha, count }.multiply(Half::Packed(ap), x, beta, y)
    }

    #[both(every: ssbmv Ssbmv(S, Symmetric), dsbmv Dsbmv(D, Symmetric))]
    #[both(every: chbmv Chbmv(C, Hermitian), zhbmv Zhbmv(Z, Hermitian))]
    fn sbmv<const element: ElementType, const meaning: Meaning>(
        handle: Context,
        uplo: Triangle,
        n: usize,
        k: usize,
        alpha: Scalar,
        a: Matrix,
        x: Vector,
        beta: Scalar,
        y: Vector,
        count: Count,
    ) -> Status {
        Routine { element, meaning, handle, uplo, n, alpha, count }.multiply(Half::Band(k, a), x, beta, y)
    }

    #[both(every: ssyr Ssyr(S, Symmetric), dsyr Dsyr(D, Symmetric), csyr Csyr(C, Symmetric), zsyr Zsyr(Z, Symmetric))]
    #[both(every: cher Cher(C, Hermitian), zher Zher(Z, Hermitian))]
    fn syr<const element: ElementType, const meaning: Meaning>(
        handle: Context,
        uplo: Triangle,
        n: usize,
        alpha: Scalar,
        x: Vector,
        a: Matrix,
        count: Count,
    ) -> Status {
        Routine { element, meaning, handle, uplo, n, alpha, count }.update(x, None, Half::Full(a))
    }

    #[both(every: sspr Sspr(S, Symmetric), dspr Dspr(D, Symmetric), cspr Cspr(C, Symmetric), zspr Zspr(Z, Symmetric))]
    #[both(every: chpr Chpr(C, Hermitian), zhpr Zhpr(Z, Hermitian))]
    fn spr<const element: ElementType, const meaning: Meaning>(
        handle: Context,
        uplo: Triangle,
        n: usize,
        alpha: Scalar,
        x: Vector,
        ap: Packed,
        count: Count,
    ) -> Status {
        Routine { element, meaning, handle, uplo, n, alpha, count }.update(x, None, Half::Packed(ap))
    }

    #[both(every: ssyr2 Ssyr2(S, Symmetric), dsyr2 Dsyr2(D, Symmetric))]
    #[both(every: csyr2 Csyr2(C, Symmetric), zsyr2 Zsyr2(Z, Symmetric))]
    #[both(every: cher2 Cher2(C, Hermitian), zher2 Zher2(Z, Hermitian))]
    fn syr2<const element: ElementType, const meaning: Meaning>(
        handle: Context,
        uplo: Triangle,
        n: usize,
        alpha: Scalar,
        x: Vector,
        y: Vector,
        a: Matrix,
        count: Count,
    ) -> Status {
        Routine { element, meaning, handle, uplo, n, alpha, count }.update(x, Some(y), Half::Full(a))
    }

    #[both(every: sspr2 Sspr2(S, Symmetric), dspr2 Dspr2(D, Symmetric))]
    #[both(every: chpr2 Chpr2(C, Hermitian), zhpr2 Zhpr2(Z, Hermitian))]
    fn spr2<const element: ElementType, const meaning: Meaning>(
        handle: Context,
        uplo: Triangle,
        n: usize,
        alpha: Scalar,
        x: Vector,
        y: Vector,
        ap: Packed,
        count: Count,
    ) -> Status {
        Routine { element, meaning, handle, uplo, n, alpha, count }.update(x, Some(y), Half::Packed(ap))
    }
);
