//! The functions that rocSOLVER exports and its header lacks. AMD's hipSOLVER and hipBLAS call them.

use super::routines;
use crate::functions::functions;
use crate::routines::eigen::{self, Tally, Wanted, no_sweeps};
use crate::routines::reflectors::{self, Layout};
use crate::routines::{cholesky, lu, singular};

routines! { |call|
    plain ["gesv_outofplace"]
        (n: Size, nrhs: Size, A: Array[lda], ipiv: Array, B: Array[ldb], X: Array[ldx], info: Info)
        => lu::gesv(call, n, nrhs, A, ipiv, B, X);

    plain ["gels_outofplace"]
        (trans: Trans, m: Size, n: Size, nrhs: Size, A: Array[lda], B: Array[ldb], X: Array[ldx], info: Info)
        => reflectors::gels(call, trans, [m, n, nrhs], A, B, Some(X));

    plain ["geqrf_ptr_batched"]
        (m: Size, n: Size, A: List[lda], ipiv: List, batch_count: Count)
        => reflectors::factor(call, Layout::QR, m, n, A, ipiv);

    plain ["syevdx_inplace" | "heevdx_inplace"]
        (
            evect: Evect, erange: Erange, uplo: Fill, n: Size, A: Array[lda], vl: Real, vu: Real, il: Int, iu: Int,
            abstol: Real, nev: HostInt, W: Array, info: Info,
        )
        => {
            let wanted = Wanted::new(erange, [vl, vu], [il, iu], Tally::Host(nev));
            eigen::Problem::new(evect, uplo, n, A).solve_some(call, wanted, W, A);
        };

    plain ["sygvdx_inplace" | "hegvdx_inplace"]
        (
            itype: Eform, evect: Evect, erange: Erange, uplo: Fill, n: Size, A: Array[lda], B: Array[ldb], vl: Real,
            vu: Real, il: Int, iu: Int, abstol: Real, nev: HostInt, W: Array, info: Info,
        )
        => {
            let wanted = Wanted::new(erange, [vl, vu], [il, iu], Tally::Host(nev));
            eigen::Problem::new(evect, uplo, n, A).with(itype, B).solve_some(call, wanted, W, A);
        };

    plain_and_strided ["gesvdj_notransv"]
        (
            left_svect: SvectApart, right_svect: SvectApart, m: Size, n: Size, A: Array[lda] listed(strideA),
            abstol: Real, residual: Array, max_sweeps: Int, n_sweeps: Array, S: Array strided(strideS),
            U: Array[ldu] strided(strideU), V: Array[ldv] strided(strideV), info: Info,
        )
        => {
            no_sweeps(call, residual, max_sweeps, n_sweeps);
            singular::Problem::new([left_svect, right_svect], m, n, A).with_right_columns().solve(call, [S, U, V]);
        };

    strided ["gesvdx_notransv"]
        (
            left_svect: SvectThin, right_svect: SvectThin, srange: Srange, m: Size, n: Size,
            A: Array[lda] listed(strideA), vl: Real, vu: Real, il: Int, iu: Int, nsv: Array, S: Array strided(strideS),
            U: Array[ldu] strided(strideU), V: Array[ldv] strided(strideV), ifail: Array strided(strideF), info: Info,
        )
        => {
            let wanted = Wanted::new(srange, [vl, vu], [il, iu], Tally::Device(nsv));
            let problem = singular::Problem::new([left_svect, right_svect], m, n, A).with_right_columns();
            problem.solve_listing(call, wanted, [S, U, V], ifail);
        };

    info32 ["getrf"]
        (m: Size, n: Size, A: Array[lda], ipiv: Array, info: Info,)
        => lu::getrf(call, m, n, A, Some(ipiv));

    info32 ["getrf_npvt"]
        (m: Size, n: Size, A: Array[lda], info: Info,)
        => lu::getrf(call, m, n, A, None);

    info32 ["potrf"]
        (uplo: Fill, n: Size, A: Array[lda], info: Info,)
        => cholesky::potrf(call, uplo, n, A);
}
