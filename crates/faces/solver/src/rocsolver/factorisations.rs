//! Factorisations, and the systems and inverses that follow from them.

use super::routines;
use crate::functions::functions;
use crate::routines::reflectors::{self, Layout};
use crate::routines::{cholesky, eigen, indefinite, lu, reductions};

routines! { |call|
    batched_64 ["getf2" "getrf"]
        (m: Size, n: Size, A: Array[lda] listed(strideA), ipiv: Array strided(strideP), info: Info)
        => lu::getrf(call, m, n, A, Some(ipiv));

    batched_64 ["getf2_npvt" "getrf_npvt"]
        (m: Size, n: Size, A: Array[lda] listed(strideA), info: Info)
        => lu::getrf(call, m, n, A, None);

    batched_64 ["getrs"]
        (
            trans: Trans, n: Size, nrhs: Size, A: Array[lda] listed(strideA), ipiv: Array strided(strideP),
            B: Array[ldb] listed(strideB),
        )
        => lu::getrs(call, trans, n, nrhs, A, ipiv, B);

    batched ["gesv"]
        (
            n: Size, nrhs: Size, A: Array[lda] listed(strideA), ipiv: Array strided(strideP),
            B: Array[ldb] listed(strideB), info: Info,
        )
        => lu::gesv(call, n, nrhs, A, ipiv, B, B);

    batched ["getri"]
        (n: Size, A: Array[lda] listed(strideA), ipiv: Array strided(strideP), info: Info)
        => lu::getri(call, n, A, Some(ipiv), A);

    batched ["getri_npvt"]
        (n: Size, A: Array[lda] listed(strideA), info: Info)
        => lu::getri(call, n, A, None, A);

    batched ["getri_outofplace"]
        (
            n: Size, A: Array[lda] listed(strideA), ipiv: Array strided(strideP), C: Array[ldc] listed(strideC),
            info: Info,
        )
        => lu::getri(call, n, A, Some(ipiv), C);

    batched ["getri_npvt_outofplace"]
        (n: Size, A: Array[lda] listed(strideA), C: Array[ldc] listed(strideC), info: Info)
        => lu::getri(call, n, A, None, C);

    batched ["trtri"]
        (uplo: Fill, diag: Diagonal, n: Size, A: Array[lda] listed(strideA), info: Info)
        => lu::trtri(call, uplo, diag, n, A);

    batched ["geblttrf_npvt"]
        (
            nb: Size, nblocks: Size, A: Array[lda] listed(strideA), B: Array[ldb] listed(strideB),
            C: Array[ldc] listed(strideC), info: Info,
        )
        => lu::block_tridiagonal(call, nb, nblocks, [A, B, C], None);

    batched ["geblttrs_npvt"]
        (
            nb: Size, nblocks: Size, nrhs: Size, A: Array[lda] listed(strideA), B: Array[ldb] listed(strideB),
            C: Array[ldc] listed(strideC), X: Array[ldx] listed(strideX),
        )
        => lu::block_tridiagonal(call, nb, nblocks, [A, B, C], Some((X, nrhs)));

    plain ["geblttrf_npvt_interleaved_batched"]
        (
            nb: Size, nblocks: Size, A: Array by inca[lda], strideA: Stride, B: Array by incb[ldb], strideB: Stride,
            C: Array by incc[ldc], strideC: Stride, info: Info, batch_count: Count,
        )
        => lu::block_tridiagonal(call, nb, nblocks, [A.strided(strideA), B.strided(strideB), C.strided(strideC)], None);

    plain ["geblttrs_npvt_interleaved_batched"]
        (
            nb: Size, nblocks: Size, nrhs: Size, A: Array by inca[lda], strideA: Stride, B: Array by incb[ldb],
            strideB: Stride, C: Array by incc[ldc], strideC: Stride, X: Array by incx[ldx], strideX: Stride,
            batch_count: Count,
        )
        => {
            let diagonals = [A.strided(strideA), B.strided(strideB), C.strided(strideC)];
            lu::block_tridiagonal(call, nb, nblocks, diagonals, Some((X.strided(strideX), nrhs)));
        };

    batched_64 ["potf2" "potrf"]
        (uplo: Fill, n: Size, A: Array[lda] listed(strideA), info: Info)
        => cholesky::potrf(call, uplo, n, A);

    batched_64 ["potrs"]
        (uplo: Fill, n: Size, nrhs: Size, A: Array[lda] listed(strideA), B: Array[ldb] listed(strideB))
        => cholesky::solve(call, true, uplo, n, nrhs, A, B);

    batched ["posv"]
        (uplo: Fill, n: Size, nrhs: Size, A: Array[lda] listed(strideA), B: Array[ldb] listed(strideB), info: Info)
        => cholesky::solve(call, false, uplo, n, nrhs, A, B);

    batched ["potri"]
        (uplo: Fill, n: Size, A: Array[lda] listed(strideA), info: Info)
        => cholesky::potri(call, uplo, n, A);

    batched ["sytf2" "sytrf"]
        (uplo: Fill, n: Size, A: Array[lda] listed(strideA), ipiv: Array strided(strideP), info: Info)
        => indefinite::sytrf(call, uplo, n, A, ipiv, None);

    batched_64 ["geqr2" "geqrf"]
        (m: Size, n: Size, A: Array[lda] listed(strideA), ipiv: Array strided(strideP))
        => reflectors::factor(call, Layout::QR, m, n, A, ipiv);

    batched ["gelq2" "gelqf"]
        (m: Size, n: Size, A: Array[lda] listed(strideA), ipiv: Array strided(strideP))
        => reflectors::factor(call, Layout::LQ, m, n, A, ipiv);

    batched ["geql2" "geqlf"]
        (m: Size, n: Size, A: Array[lda] listed(strideA), ipiv: Array strided(strideP))
        => reflectors::factor(call, Layout::QL, m, n, A, ipiv);

    batched ["gerq2" "gerqf"]
        (m: Size, n: Size, A: Array[lda] listed(strideA), ipiv: Array strided(strideP))
        => reflectors::factor(call, Layout::RQ, m, n, A, ipiv);

    batched ["gels"]
        (
            trans: Trans, m: Size, n: Size, nrhs: Size, A: Array[lda] listed(strideA), B: Array[ldb] listed(strideB),
            info: Info,
        )
        => reflectors::gels(call, trans, [m, n, nrhs], A, B, None);

    batched ["gebd2" "gebrd"]
        (
            m: Size, n: Size, A: Array[lda] listed(strideA), D: Array strided(strideD), E: Array strided(strideE),
            tauq: Array strided(strideQ), taup: Array strided(strideP),
        )
        => reductions::gebrd(call, m, n, [A, D, E, tauq, taup], None);

    batched ["sytd2" "sytrd" | "hetd2" "hetrd"]
        (
            uplo: Fill, n: Size, A: Array[lda] listed(strideA), D: Array strided(strideD), E: Array strided(strideE),
            tau: Array strided(strideP),
        )
        => reductions::sytrd(call, uplo, n, A, [D, E, tau]);

    batched ["sygs2" "sygst" | "hegs2" "hegst"]
        (itype: Eform, uplo: Fill, n: Size, A: Array[lda] listed(strideA), B: Array[ldb] listed(strideB))
        => eigen::sygst(call, itype, uplo, n, A, B);
}
