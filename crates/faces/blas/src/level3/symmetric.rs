//! Symmetric and Hermitian matrices: their products with a general one, and their updates of rank k and 2k.

use super::to_left;
use crate::arguments::Count;
use crate::datatype::{Datatype, choose};
use crate::export::functions;
use crate::operands::{Matrix, Scalar, Typed};
use crate::update::{Types, Update, Work, product_cycles};
use rukh_math::blas::structured::Meaning::{self, Hermitian, Symmetric};
use rukh_math::blas::{self, Complex64, Gemm, Matrices, matrix};
use rukh_operand::blas::context::Context;
use rukh_operand::blas::{BF, C, D, ElementType, H, Operation, S, Side, Triangle, Z};
use rukh_operand::{Status, ensure};

/// `c = alpha × a × bᵀ + beta × c`, on one triangle. For a Hermitian `c`, each transpose is the conjugate one.
#[derive(Clone, Copy)]
struct RankUpdate {
    meaning: Meaning,
    /// Whether the product's transpose is added too.
    is_doubled: bool,
    uplo: Triangle,
    trans: Operation,
}

impl RankUpdate {
    /// The sizes are still to be checked, since a bad `trans` comes first.
    fn run(
        self,
        handle: &Context,
        types: Types,
        [n, k]: [Status<usize>; 2],
        [alpha, beta]: [Scalar; 2],
        [a, b, c]: [Matrix; 3],
        count: Count,
    ) -> Status {
        let Self { meaning, trans, .. } = self;
        let fits = !types.input.is_complex || !trans.transposes || trans.conjugates == (meaning == Hermitian);
        ensure!(fits, Value, "trans conjugates for a symmetric matrix, or does not for a Hermitian one");
        let n = n?;
        let k = k?;
        let inputs = [a.after(trans, [n, k])?, b.after(trans, [n, k])?];
        let output = c.of([n, n])?;
        let Some(call) = count.start(handle, &[n])? else { return Ok(()) };
        let cycles = product_cycles([n, n / 2, k]);
        Update { types, alpha: alpha.of_sum(k), beta, inputs, output, cycles }.run(&call, move |work| self.work(work))
    }

    fn work(self, work: &Work<'_, 2>) {
        let is_hermitian = self.meaning == Hermitian;
        let make_diagonal_real = || {
            if is_hermitian {
                work.each(|team, _, c| matrix::make_diagonal_real(team, c));
            }
        };
        // What the program has left in the diagonal's imaginary parts must not reach the real ones.
        make_diagonal_real();
        let gemm = work.gemm([is_hermitian && self.trans.transposes, is_hermitian && !self.trans.transposes]);
        work.multiply(gemm, Some(self.uplo), |[a, b], c| Matrices { a, b: b.swapped(0, 1), c });
        if self.is_doubled {
            let alpha = if is_hermitian { gemm.alpha.conj() } else { gemm.alpha };
            let gemm = Gemm { alpha, beta: Complex64::ONE, ..gemm };
            work.multiply(gemm, Some(self.uplo), |[a, b], c| Matrices { a: b, b: a.swapped(0, 1), c });
        }
        make_diagonal_real();
    }
}

/// That of a factor which must keep a matrix what it is.
fn factor_type(element: ElementType, meaning: Meaning) -> ElementType {
    if meaning == Hermitian { ElementType::real(element.ty) } else { element }
}

functions!(
    #[both(every: ssymm Ssymm(S, Symmetric), dsymm Dsymm(D, Symmetric))]
    #[both(every: csymm Csymm(C, Symmetric), zsymm Zsymm(Z, Symmetric))]
    #[both(every: chemm Chemm(C, Hermitian), zhemm Zhemm(Z, Hermitian))]
    fn symm<const element: ElementType, const meaning: Meaning>(
        handle: Context,
        side: Side,
        uplo: Triangle,
        m: usize,
        n: usize,
        alpha: Scalar,
        a: Matrix,
        b: Matrix,
        beta: Scalar,
        c: Matrix,
        count: Count,
    ) -> Status {
        let (turn, [size, columns]) = to_left(side, m, n);
        let inputs = [a.after(turn, [size, size])?, b.after(turn, [size, columns])?];
        let output = c.after(turn, [size, columns])?;
        let Some(call) = count.start(&handle, &[m, n])? else { return Ok(()) };
        let is_lower = (uplo == Triangle::Lower) != turn.transposes;
        let is_hermitian = meaning == Hermitian;
        let cycles = product_cycles([size, columns, size]);
        Update { types: Types::all(element), alpha, beta, inputs, output, cycles }.run(&call, move |work| {
            work.each(|team, [a, b], c| {
                blas::Symmetric { a, is_lower, is_hermitian }.multiply(team, work.factors(), b, c);
            });
        })
    }

    #[both(every: ssyrk Ssyrk(S, Symmetric), dsyrk Dsyrk(D, Symmetric))]
    #[both(every: csyrk Csyrk(C, Symmetric), zsyrk Zsyrk(Z, Symmetric))]
    #[both(every: cherk Cherk(C, Hermitian), zherk Zherk(Z, Hermitian))]
    fn syrk<const element: ElementType, const meaning: Meaning>(
        handle: Context,
        uplo: Triangle,
        trans: Operation,
        n: Status<usize>,
        k: Status<usize>,
        alpha: Scalar,
        a: Matrix,
        beta: Scalar,
        c: Matrix,
        count: Count,
    ) -> Status {
        let types = Types::mixed(element, element, factor_type(element, meaning));
        let update = RankUpdate { meaning, is_doubled: false, uplo, trans };
        update.run(&handle, types, [n, k], [alpha, beta], [a, a, c], count)
    }

    #[rocblas(single: syrk_ex)]
    fn syrk_ex(
        handle: Context,
        uplo: Triangle,
        trans: Operation,
        n: usize,
        k: usize,
        alpha: Scalar,
        a: Typed<Matrix>,
        beta: Scalar,
        c: Typed<Matrix>,
        count: Count,
        execution_type: Datatype,
    ) -> Status {
        const TYPES: [[ElementType; 3]; 6] = [[BF, BF, S], [BF, S, S], [H, H, S], [H, S, S], [S, S, D], [S, D, D]];
        let [input, output, sums] = choose("a_type, c_type and execution_type", [a.ty, c.ty, execution_type], &TYPES)?;
        let types = Types::mixed(input, output, sums);
        let update = RankUpdate { meaning: Symmetric, is_doubled: false, uplo, trans };
        update.run(&handle, types, [Ok(n), Ok(k)], [alpha, beta], [a.operand, a.operand, c.operand], count)
    }

    #[both(every: ssyrkx Ssyrkx(S, Symmetric, false), dsyrkx Dsyrkx(D, Symmetric, false))]
    #[both(every: csyrkx Csyrkx(C, Symmetric, false), zsyrkx Zsyrkx(Z, Symmetric, false))]
    #[both(every: cherkx Cherkx(C, Hermitian, false), zherkx Zherkx(Z, Hermitian, false))]
    #[both(every: ssyr2k Ssyr2k(S, Symmetric, true), dsyr2k Dsyr2k(D, Symmetric, true))]
    #[both(every: csyr2k Csyr2k(C, Symmetric, true), zsyr2k Zsyr2k(Z, Symmetric, true))]
    #[both(every: cher2k Cher2k(C, Hermitian, true), zher2k Zher2k(Z, Hermitian, true))]
    fn syrkx<const element: ElementType, const meaning: Meaning, const is_doubled: bool>(
        handle: Context,
        uplo: Triangle,
        trans: Operation,
        n: Status<usize>,
        k: Status<usize>,
        alpha: Scalar,
        a: Matrix,
        b: Matrix,
        beta: Scalar,
        c: Matrix,
        count: Count,
    ) -> Status {
        let types = Types { beta: factor_type(element, meaning), ..Types::all(element) };
        RankUpdate { meaning, is_doubled, uplo, trans }.run(&handle, types, [n, k], [alpha, beta], [a, b, c], count)
    }
);
