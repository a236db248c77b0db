//! The routines that LAPACK's drivers are made of. None has a batched form.

use super::routines;
use crate::array::Place;
use crate::functions::functions;
use crate::routines::eigen::{Tally, Wanted};
use crate::routines::reflectors::{self, Layout, Origin};
use crate::routines::{cholesky, indefinite, lu, reductions, singular, tridiagonal};

routines! { |call|
    plain ["org2r" "orgqr" | "ung2r" "ungqr"]
        (m: Size, n: Size, k: Size, A: Array[lda], ipiv: Array)
        => reflectors::generate(call, Origin::Factorisation(Layout::QR, k), m, n, A, ipiv);

    plain ["orm2r" "ormqr" | "unm2r" "unmqr"]
        (side: Side, trans: Trans, m: Size, n: Size, k: Size, A: Array[lda], ipiv: Array, C: Array[ldc])
        => reflectors::apply(call, Origin::Factorisation(Layout::QR, k), side, trans, [m, n], [A, ipiv, C]);

    plain ["orgl2" "orglq" | "ungl2" "unglq"]
        (m: Size, n: Size, k: Size, A: Array[lda], ipiv: Array)
        => reflectors::generate(call, Origin::Factorisation(Layout::LQ, k), m, n, A, ipiv);

    plain ["orml2" "ormlq" | "unml2" "unmlq"]
        (side: Side, trans: Trans, m: Size, n: Size, k: Size, A: Array[lda], ipiv: Array, C: Array[ldc])
        => reflectors::apply(call, Origin::Factorisation(Layout::LQ, k), side, trans, [m, n], [A, ipiv, C]);

    plain ["org2l" "orgql" | "ung2l" "ungql"]
        (m: Size, n: Size, k: Size, A: Array[lda], ipiv: Array)
        => reflectors::generate(call, Origin::Factorisation(Layout::QL, k), m, n, A, ipiv);

    plain ["orm2l" "ormql" | "unm2l" "unmql"]
        (side: Side, trans: Trans, m: Size, n: Size, k: Size, A: Array[lda], ipiv: Array, C: Array[ldc])
        => reflectors::apply(call, Origin::Factorisation(Layout::QL, k), side, trans, [m, n], [A, ipiv, C]);

    plain ["orgbr" | "ungbr"]
        (storev: Storev, m: Size, n: Size, k: Size, A: Array[lda], ipiv: Array)
        => reflectors::generate(call, Origin::Bidiagonal(storev, k), m, n, A, ipiv);

    plain ["ormbr" | "unmbr"]
        (storev: Storev, side: Side, trans: Trans, m: Size, n: Size, k: Size, A: Array[lda], ipiv: Array, C: Array[ldc])
        => reflectors::apply(call, Origin::Bidiagonal(storev, k), side, trans, [m, n], [A, ipiv, C]);

    plain ["orgtr" | "ungtr"]
        (uplo: Fill, n: Size, A: Array[lda], ipiv: Array)
        => reflectors::generate(call, Origin::Tridiagonal(uplo), n, n, A, ipiv);

    plain ["ormtr" | "unmtr"]
        (side: Side, uplo: Fill, trans: Trans, m: Size, n: Size, A: Array[lda], ipiv: Array, C: Array[ldc])
        => reflectors::apply(call, Origin::Tridiagonal(uplo), side, trans, [m, n], [A, ipiv, C]);

    plain_64 [| "lacgv"]
        (n: Size, x: Array by incx)
        => reflectors::lacgv(call, n, x);

    plain_64 ["larfg"]
        (n: Size, alpha: Array, x: Array by incx, tau: Array)
        => reflectors::larfg(call, n, alpha, x, tau);

    plain_64 ["larf"]
        (side: Side, m: Size, n: Size, x: Array by incx, alpha: Array, A: Array[lda])
        => reflectors::larf(call, side, m, n, [x, alpha, A]);

    plain ["larft"]
        (direct: Direct, storev: Storev, n: Size, k: Size, V: Array[ldv], tau: Array, T: Array[ldt])
        => reflectors::larft(call, Layout { are_rows: storev, is_backward: direct }, n, k, [V, tau, T]);

    plain ["larfb"]
        (
            side: Side, trans: Trans, direct: Direct, storev: Storev, m: Size, n: Size, k: Size, V: Array[ldv],
            T: Array[ldt], A: Array[lda],
        )
        => reflectors::larfb(call, side, trans, Layout { are_rows: storev, is_backward: direct }, [m, n, k], [V, T, A]);

    plain ["lasr"]
        (side: Side, pivot: Pivot, direct: Direct, m: Size, n: Size, C: Array, S: Array, A: Array[lda])
        => reflectors::lasr(call, side, pivot, direct, [m, n], [C, S, A]);

    plain ["laswp"]
        (n: Size, A: Array[lda], k1: Int, k2: Int, ipiv: Array, incx: Int)
        => lu::laswp(call, n, A, [k1, k2], ipiv, incx);

    plain ["lauum"]
        (uplo: Fill, n: Size, A: Array[lda])
        => cholesky::lauum(call, uplo, n, A);

    plain ["lasyf"]
        (uplo: Fill, n: Size, nb: Size, kb: Array, A: Array[lda], ipiv: Array, info: Info)
        => indefinite::sytrf(call, uplo, n, A, ipiv, Some((nb, kb)));

    plain ["labrd"]
        (
            m: Size, n: Size, k: Size, A: Array[lda], D: Array, E: Array, tauq: Array, taup: Array, X: Array[ldx],
            Y: Array[ldy],
        )
        => reductions::gebrd(call, m, n, [A, D, E, tauq, taup], Some((k, [X, Y])));

    plain ["latrd"]
        (uplo: Fill, n: Size, k: Size, A: Array[lda], E: Array, tau: Array, W: Array[ldw])
        => reductions::latrd(call, uplo, n, k, [A, E, tau, W]);

    plain ["sterf" |]
        (n: Size, D: Array, E: Array, info: Info)
        => tridiagonal::stedc(call, Basis::None, Wanted::ALL, n, [D, E], [D, Place::ABSENT]);

    plain ["steqr" "stedc" "stedcj"]
        (evect: EvectTridiagonal, n: Size, D: Array, E: Array, C: Array[ldc], info: Info)
        => tridiagonal::stedc(call, evect, Wanted::ALL, n, [D, E], [D, C]);

    plain ["stedcx"]
        (
            evect: EvectTridiagonal, erange: Erange, n: Size, vl: Real, vu: Real, il: Int, iu: Int, D: Array, E: Array,
            nev: Array, W: Array, C: Array[ldc], info: Info,
        )
        => {
            let wanted = Wanted::new(erange, [vl, vu], [il, iu], Tally::Device(nev));
            tridiagonal::stedc(call, evect, wanted, n, [D, E], [W, C]);
        };

    plain ["stebz" |]
        (
            erange: Erange, eorder: Eorder, n: Size, vl: Real, vu: Real, il: Int, iu: Int, abstol: Real, D: Array,
            E: Array, nev: Array, nsplit: Array, W: Array, iblock: Array, isplit: Array, info: Info,
        )
        => {
            let wanted = Wanted::new(erange, [vl, vu], [il, iu], Tally::Device(nev));
            tridiagonal::stebz(call, wanted, eorder, n, [D, E], [nsplit, W, iblock, isplit]);
        };

    plain ["stein"]
        (
            n: Size, D: Array, E: Array, nev: Array, W: Array, iblock: Array, isplit: Array, Z: Array[ldz],
            ifail: Array, info: Info,
        )
        => tridiagonal::stein(call, n, [D, E], [nev, W, iblock, isplit, Z], ifail);

    plain ["bdsqr"]
        (
            uplo: Fill, n: Size, nv: Size, nu: Size, nc: Size, D: Array, E: Array, V: Array[ldv], U: Array[ldu],
            C: Array[ldc], info: Info,
        )
        => singular::bdsqr(call, uplo, [n, nv, nu, nc], [D, E], [V, U, C]);

    plain ["bdsvdx" |]
        (
            uplo: Fill, svect: SvectThin, srange: Srange, n: Size, D: Array, E: Array, vl: Real, vu: Real, il: Int,
            iu: Int, nsv: Array, S: Array, Z: Array[ldz], ifail: Array, info: Info,
        )
        => {
            let wanted = Wanted::new(srange, [vl, vu], [il, iu], Tally::Device(nsv));
            singular::bdsvdx(call, uplo, svect, wanted, n, [D, E, S, Z, ifail]);
        };
}
