//! Factorisations, and what follows from them.

use super::context::Options;
use super::routines;
use crate::array::Place;
use crate::call::Call;
use crate::functions::functions;
use crate::routines::reflectors::{self, Layout, Origin};
use crate::routines::{cholesky, indefinite, lu, reductions};
use rukh_operand::blas::{Operation, Side as Hand};

/// No iteration refines the solution, and as in AMD's library, `niters` stays as it is.
fn gels(call: &mut Call, sizes: [usize; 3], a: Place, b: Place, x: Place) {
    let is_in_place = b.address == x.address && !call.is_query;
    reflectors::gels(call, Operation::default(), sizes, a, b, (!is_in_place).then_some(x));
}

routines! { |call|
    own ["getrf"] (m: Size, n: Size, A: Array[lda],) [work: Unused, lwork: Int, devIpiv: Array, devInfo: Info] ()
        => lu::getrf(call, m, n, A, devIpiv.if_given());

    dn ["getrf"] (m: Size, n: Size, A: Array[lda],) [work: Unused, devIpiv: Array, devInfo: Info] ()
        => lu::getrf(call, m, n, A, devIpiv.if_given());

    own ["getrs"]
        (trans: Trans, n: Size, nrhs: Size, A: Array[lda], devIpiv: Array, B: Array[ldb],)
        [work: Unused, lwork: Int, devInfo: Info] ()
        => lu::getrs(call, trans, n, nrhs, A, devIpiv, B);

    own_doubled ["gesv"]
        (n: Size, nrhs: Size, A: Array[lda], devIpiv: Array, B: Array[ldb], X: Array[ldx],)
        [work: Unused, lwork: Unused, niters: Unused, devInfo: Info] ()
        => lu::gesv(call, n, nrhs, A, devIpiv, B, X);

    dn_doubled ["gesv"]
        (n: Size, nrhs: Size, A: Array[lda], devIpiv: Array, B: Array[ldb], X: Array[ldx],)
        [work: Unused, lwork: Unused, niters: Unused, devInfo: Info] ()
        => lu::gesv(call, n, nrhs, A, devIpiv, B, X);

    own_doubled ["gels"]
        (m: Size, n: Size, nrhs: Size, A: Array[lda], B: Array[ldb], X: Array[ldx],)
        [work: Unused, lwork: Unused, niters: Unused, devInfo: Info] ()
        => gels(call, [m, n, nrhs], A, B, X);

    dn_doubled ["gels"]
        (m: Size, n: Size, nrhs: Size, A: Array[lda], B: Array[ldb], X: Array[ldx],)
        [work: Unused, lwork: Unused, niters: Unused, devInfo: Info] ()
        => gels(call, [m, n, nrhs], A, B, X);

    both ["potrf"] (uplo: Fill, n: Size, A: Array[lda],) [work: Unused, lwork: Int, devInfo: Info] ()
        => cholesky::potrf(call, uplo, n, A);

    own ["potrfBatched"]
        (uplo: Fill, n: Size, A: List[lda],) [work: Unused, lwork: Int, devInfo: Info] (batch_count: Count,)
        => cholesky::potrf(call, uplo, n, A);

    both ["potri"] (uplo: Fill, n: Size, A: Array[lda],) [work: Unused, lwork: Int, devInfo: Info] ()
        => cholesky::potri(call, uplo, n, A);

    own ["potrs"]
        (uplo: Fill, n: Size, nrhs: Size, A: Array[lda], B: Array[ldb],) [work: Unused, lwork: Int, devInfo: Info] ()
        => cholesky::solve(call, true, uplo, n, nrhs, A, B);

    own ["potrsBatched"]
        (uplo: Fill, n: Size, nrhs: Size, A: List[lda], B: List[ldb],)
        [work: Unused, lwork: Int, devInfo: Info] (batch_count: Count,)
        => cholesky::solve(call, true, uplo, n, nrhs, A, B);

    both ["geqrf"] (m: Size, n: Size, A: Array[lda],) [tau: Array, work: Unused, lwork: Int, devInfo: Info] ()
        => reflectors::factor(call, Layout::QR, m, n, A, tau);

    both ["orgqr" | "ungqr"]
        (m: Size, n: Size, k: Size, A: Array[lda], tau: Array,) [work: Unused, lwork: Int, devInfo: Info] ()
        => reflectors::generate(call, Origin::Factorisation(Layout::QR, k), m, n, A, tau);

    both ["orgbr" | "ungbr"]
        (side: Side, m: Size, n: Size, k: Size, A: Array[lda], tau: Array,) [work: Unused, lwork: Int, devInfo: Info] ()
        => reflectors::generate(call, Origin::Bidiagonal(side == Hand::Right, k), m, n, A, tau);

    both ["orgtr" | "ungtr"]
        (uplo: Fill, n: Size, A: Array[lda], tau: Array,) [work: Unused, lwork: Int, devInfo: Info] ()
        => reflectors::generate(call, Origin::Tridiagonal(uplo), n, n, A, tau);

    both ["ormqr" | "unmqr"]
        (side: Side, trans: Trans, m: Size, n: Size, k: Size, A: Array[lda], tau: Array, C: Array[ldc],)
        [work: Unused, lwork: Int, devInfo: Info] ()
        => reflectors::apply(call, Origin::Factorisation(Layout::QR, k), side, trans, [m, n], [A, tau, C]);

    both ["ormtr" | "unmtr"]
        (side: Side, uplo: Fill, trans: Trans, m: Size, n: Size, A: Array[lda], tau: Array, C: Array[ldc],)
        [work: Unused, lwork: Int, devInfo: Info] ()
        => reflectors::apply(call, Origin::Tridiagonal(uplo), side, trans, [m, n], [A, tau, C]);

    both ["gebrd"]
        (m: Size, n: Size,)
        [A: Array[lda], D: Array, E: Array, tauq: Array, taup: Array, work: Unused, lwork: Int, devInfo: Info] ()
        => reductions::gebrd(call, m, n, [A, D, E, tauq, taup], None);

    both ["sytrd" | "hetrd"]
        (uplo: Fill, n: Size, A: Array[lda], D: Array, E: Array, tau: Array,)
        [work: Unused, lwork: Int, devInfo: Info] ()
        => reductions::sytrd(call, uplo, n, A, [D, E, tau]);

    dnx ["geqrf"]
        (
            params: Options, m: Size, n: Size, dataTypeA: DataType, A: Array[lda], dataTypeTau: DataType, tau: Array,
            computeType: DataType,
        )
        [workOnDevice: Unused, lworkOnDevice: Unused, workOnHost: Unused, lworkOnHost: Unused, devInfo: Info] ()
        => reflectors::factor(call, Layout::QR, m, n, A, tau);

    dnx ["potrf"]
        (params: Options, uplo: Fill, n: Size, dataTypeA: DataType, A: Array[lda], computeType: DataType,)
        [workOnDevice: Unused, lworkOnDevice: Unused, workOnHost: Unused, lworkOnHost: Unused, info: Info] ()
        => cholesky::potrf(call, uplo, n, A);
}

/// For the functions whose signatures follow no such pattern.
macro_rules! others {
    (|$call:ident| $($spellings:tt $name:literal $arguments:tt => $body:expr;)*) => {
        $(functions!(Hip [$name] $spellings |$call| $arguments $body);)*
    };
}

others! { |call|
    [("hipsolverDn" upper [] i32 i32)] "getrs"
        (trans: Trans, n: Size, nrhs: Size, A: Array[lda], devIpiv: Array, B: Array[ldb], devInfo: Info,)
        => lu::getrs(call, trans, n, nrhs, A, devIpiv, B);

    [("hipsolverDn" upper [] i32 i32)] "potrfBatched"
        (uplo: Fill, n: Size, A: List[lda], devInfo: Info, batch_count: Count,)
        => cholesky::potrf(call, uplo, n, A);

    [("hipsolverDn" upper [] i32 i32)] "potrs"
        (uplo: Fill, n: Size, nrhs: Size, A: Array[lda], B: Array[ldb], devInfo: Info,)
        => cholesky::solve(call, true, uplo, n, nrhs, A, B);

    [("hipsolverDn" upper [] i32 i32)] "potrsBatched"
        (uplo: Fill, n: Size, nrhs: Size, A: List[lda], B: List[ldb], devInfo: Info, batch_count: Count,)
        => cholesky::solve(call, true, uplo, n, nrhs, A, B);

    [("hipsolver" upper [] i32 i32) ("hipsolverDn" upper [] i32 i32)] "sytrf"
        (uplo: Fill, n: Size, A: Array[lda], ipiv: Array, work: Unused, lwork: Int, devInfo: Info,)
        => indefinite::sytrf(call, uplo, n, A, ipiv, None);

    [("hipsolver" upper [] i32 i32) ("hipsolverDn" upper [] i32 i32)] "sytrf_bufferSize"
        (n: Size, A: Array[lda], lwork: WorkSize,)
        => indefinite::sytrf(call, Fill::ABSENT, n, A, Place::ABSENT, None);

    [("hipsolverDn" any [] i64 i32)] "getrf"
        (
            params: Options, m: Size, n: Size, dataTypeA: DataType, A: Array[lda], devIpiv: Array,
            computeType: DataType, workOnDevice: Unused, lworkOnDevice: Unused, workOnHost: Unused,
            lworkOnHost: Unused, devInfo: Info,
        )
        => lu::getrf(call, m, n, A, devIpiv.if_given());

    [("hipsolverDn" any [] i64 i32)] "getrf_bufferSize"
        (
            params: Options, m: Size, n: Size, dataTypeA: DataType, A: Array[lda], computeType: DataType,
            lworkOnDevice: WorkBytes, lworkOnHost: WorkBytes,
        )
        => lu::getrf(call, m, n, A, None);

    [("hipsolverDn" any [] i64 i32)] "getrs"
        (
            params: Options, trans: Trans, n: Size, nrhs: Size, dataTypeA: DataType, A: Array[lda], devIpiv: Array,
            dataTypeB: DataType, B: Array[ldb], devInfo: Info,
        )
        => lu::getrs(call, trans, n, nrhs, A, devIpiv, B);

    [("hipsolverDn" any [] i64 i32)] "potrs"
        (
            params: Options, uplo: Fill, n: Size, nrhs: Size, dataTypeA: DataType, A: Array[lda], dataTypeB: DataType,
            B: Array[ldb], info: Array,
        )
        => {
            // AMD's neither checks `info` nor writes it.
            info.if_given().into_iter().for_each(|info| call.set_info(info));
            cholesky::solve(call, true, uplo, n, nrhs, A, B);
        };
}
