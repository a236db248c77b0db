//! The functions of hipBLAS that AMD's hands to rocSOLVER.

use crate::functions::functions;
use crate::routines::lu;
use crate::routines::reflectors::{self, Layout};

macro_rules! routines {
    (|$call:ident| $($name:literal $arguments:tt => $body:expr;)*) => {
        $(functions!(Hip [$name] [("hipblas" upper [] i32 i32)] |$call| $arguments $body);)*
    };
}

routines! { |call|
    "getrf" (n: Size, A: Array[lda], ipiv: Array, info: Info,)
        => lu::getrf(call, n, n, A, ipiv.if_given());

    "getrfBatched" (n: Size, A: List[lda], ipiv: Array, info: Info, batchCount: Count,)
        => lu::getrf(call, n, n, A, ipiv.packed(n).if_given());

    "getrfStridedBatched"
        (n: Size, A: Array[lda] strided(strideA), ipiv: Array strided(strideP), info: Info, batchCount: Count,)
        => lu::getrf(call, n, n, A, ipiv.if_given());

    "getrs" (trans: Trans, n: Size, nrhs: Size, A: Array[lda], ipiv: Array, B: Array[ldb], info: ArgumentInfo,)
        => lu::getrs(call, trans, n, nrhs, A, ipiv, B);

    "getrsBatched"
        (
            trans: Trans, n: Size, nrhs: Size, A: List[lda], ipiv: Array, B: List[ldb], info: ArgumentInfo,
            batchCount: Count,
        )
        => lu::getrs(call, trans, n, nrhs, A, ipiv.packed(n), B);

    "getrsStridedBatched"
        (
            trans: Trans, n: Size, nrhs: Size, A: Array[lda] strided(strideA), ipiv: Array strided(strideP),
            B: Array[ldb] strided(strideB), info: ArgumentInfo, batchCount: Count,
        )
        => lu::getrs(call, trans, n, nrhs, A, ipiv, B);

    "getriBatched" (n: Size, A: List[lda], ipiv: Array, C: List[ldc], info: Info, batchCount: Count,)
        => lu::getri(call, n, A, ipiv.packed(n).if_given(), C);

    "geqrf" (m: Size, n: Size, A: Array[lda], ipiv: Array, info: ArgumentInfo,)
        => reflectors::factor(call, Layout::QR, m, n, A, ipiv);

    "geqrfBatched" (m: Size, n: Size, A: List[lda], ipiv: List, info: ArgumentInfo, batchCount: Count,)
        => reflectors::factor(call, Layout::QR, m, n, A, ipiv);

    "geqrfStridedBatched"
        (
            m: Size, n: Size, A: Array[lda] strided(strideA), ipiv: Array strided(strideP), info: ArgumentInfo,
            batchCount: Count,
        )
        => reflectors::factor(call, Layout::QR, m, n, A, ipiv);

    "gels"
        (
            trans: Trans, m: Size, n: Size, nrhs: Size, A: Array[lda], B: Array[ldb], info: ArgumentInfo,
            deviceInfo: Info,
        )
        => reflectors::gels(call, trans, [m, n, nrhs], A, B, None);

    "gelsBatched"
        (
            trans: Trans, m: Size, n: Size, nrhs: Size, A: List[lda], B: List[ldb], info: ArgumentInfo,
            deviceInfo: Info, batchCount: Count,
        )
        => reflectors::gels(call, trans, [m, n, nrhs], A, B, None);

    "gelsStridedBatched"
        (
            trans: Trans, m: Size, n: Size, nrhs: Size, A: Array[lda] strided(strideA), B: Array[ldb] strided(strideB),
            info: ArgumentInfo, deviceInfo: Info, batchCount: Count,
        )
        => reflectors::gels(call, trans, [m, n, nrhs], A, B, None);
}
