//! Eigenvalues and singular values of dense matrices.

use super::routines;
use crate::functions::functions;
use crate::routines::eigen::{self, Tally, Wanted, no_sweeps};
use crate::routines::singular;

routines! { |call|
    batched ["syev" "syevd" | "heev" "heevd"]
        (
            evect: Evect, uplo: Fill, n: Size, A: Array[lda] listed(strideA), D: Array strided(strideD),
            E: Array strided(strideE), info: Info,
        )
        => eigen::Problem::new(evect, uplo, n, A).solve_beside(call, D, E);

    batched ["syevdj" | "heevdj"]
        (evect: Evect, uplo: Fill, n: Size, A: Array[lda] listed(strideA), D: Array strided(strideD), info: Info)
        => eigen::Problem::new(evect, uplo, n, A).solve(call, D);

    batched ["syevj" | "heevj"]
        (
            esort: Esort, evect: Evect, uplo: Fill, n: Size, A: Array[lda] listed(strideA), abstol: Real,
            residual: Array, max_sweeps: Int, n_sweeps: Array, W: Array strided(strideW), info: Info,
        )
        => {
            no_sweeps(call, residual, max_sweeps, n_sweeps);
            eigen::Problem::new(evect, uplo, n, A).solve(call, W);
        };

    batched ["syevx" | "heevx"]
        (
            evect: Evect, erange: Erange, uplo: Fill, n: Size, A: Array[lda] listed(strideA), vl: Real, vu: Real,
            il: Int, iu: Int, abstol: Real, nev: Array, W: Array strided(strideW), Z: Array[ldz] listed(strideZ),
            ifail: Array strided(strideF), info: Info,
        )
        => {
            let wanted = Wanted::new(erange, [vl, vu], [il, iu], Tally::Device(nev));
            eigen::Problem::new(evect, uplo, n, A).solve_listing(call, wanted, W, Z, ifail);
        };

    batched ["syevdx" | "heevdx"]
        (
            evect: Evect, erange: Erange, uplo: Fill, n: Size, A: Array[lda] listed(strideA), vl: Real, vu: Real,
            il: Int, iu: Int, nev: Array, W: Array strided(strideW), Z: Array[ldz] listed(strideZ), info: Info,
        )
        => {
            let wanted = Wanted::new(erange, [vl, vu], [il, iu], Tally::Device(nev));
            eigen::Problem::new(evect, uplo, n, A).solve_some(call, wanted, W, Z);
        };

    batched ["sygv" "sygvd" | "hegv" "hegvd"]
        (
            itype: Eform, evect: Evect, uplo: Fill, n: Size, A: Array[lda] listed(strideA),
            B: Array[ldb] listed(strideB), D: Array strided(strideD), E: Array strided(strideE), info: Info,
        )
        => eigen::Problem::new(evect, uplo, n, A).with(itype, B).solve_beside(call, D, E);

    batched ["sygvdj" | "hegvdj"]
        (
            itype: Eform, evect: Evect, uplo: Fill, n: Size, A: Array[lda] listed(strideA),
            B: Array[ldb] listed(strideB), D: Array strided(strideD), info: Info,
        )
        => eigen::Problem::new(evect, uplo, n, A).with(itype, B).solve(call, D);

    batched ["sygvj" | "hegvj"]
        (
            itype: Eform, evect: Evect, uplo: Fill, n: Size, A: Array[lda] listed(strideA),
            B: Array[ldb] listed(strideB), abstol: Real, residual: Array, max_sweeps: Int, n_sweeps: Array,
            W: Array strided(strideW), info: Info,
        )
        => {
            no_sweeps(call, residual, max_sweeps, n_sweeps);
            eigen::Problem::new(evect, uplo, n, A).with(itype, B).solve(call, W);
        };

    batched ["sygvx" | "hegvx"]
        (
            itype: Eform, evect: Evect, erange: Erange, uplo: Fill, n: Size, A: Array[lda] listed(strideA),
            B: Array[ldb] listed(strideB), vl: Real, vu: Real, il: Int, iu: Int, abstol: Real, nev: Array,
            W: Array strided(strideW), Z: Array[ldz] listed(strideZ), ifail: Array strided(strideF), info: Info,
        )
        => {
            let wanted = Wanted::new(erange, [vl, vu], [il, iu], Tally::Device(nev));
            eigen::Problem::new(evect, uplo, n, A).with(itype, B).solve_listing(call, wanted, W, Z, ifail);
        };

    batched ["sygvdx" | "hegvdx"]
        (
            itype: Eform, evect: Evect, erange: Erange, uplo: Fill, n: Size, A: Array[lda] listed(strideA),
            B: Array[ldb] listed(strideB), vl: Real, vu: Real, il: Int, iu: Int, nev: Array, W: Array strided(strideW),
            Z: Array[ldz] listed(strideZ), info: Info,
        )
        => {
            let wanted = Wanted::new(erange, [vl, vu], [il, iu], Tally::Device(nev));
            eigen::Problem::new(evect, uplo, n, A).with(itype, B).solve_some(call, wanted, W, Z);
        };

    batched ["gesvd"]
        (
            left_svect: Svect, right_svect: Svect, m: Size, n: Size, A: Array[lda] listed(strideA),
            S: Array strided(strideS), U: Array[ldu] strided(strideU), V: Array[ldv] strided(strideV),
            E: Array strided(strideE), fast_alg: Flag, info: Info,
        )
        => {
            call.zeroed_reals(E, m.min(n).saturating_sub(1));
            singular::Problem::new([left_svect, right_svect], m, n, A).solve(call, [S, U, V]);
        };

    batched ["gesdd"]
        (
            left_svect: SvectApart, right_svect: SvectApart, m: Size, n: Size, A: Array[lda] listed(strideA),
            S: Array strided(strideS), U: Array[ldu] strided(strideU), V: Array[ldv] strided(strideV), info: Info,
        )
        => singular::Problem::new([left_svect, right_svect], m, n, A).solve(call, [S, U, V]);

    batched ["gesvdj"]
        (
            left_svect: SvectApart, right_svect: SvectApart, m: Size, n: Size, A: Array[lda] listed(strideA),
            abstol: Real, residual: Array, max_sweeps: Int, n_sweeps: Array, S: Array strided(strideS),
            U: Array[ldu] strided(strideU), V: Array[ldv] strided(strideV), info: Info,
        )
        => {
            no_sweeps(call, residual, max_sweeps, n_sweeps);
            singular::Problem::new([left_svect, right_svect], m, n, A).solve(call, [S, U, V]);
        };

    batched ["gesvdx"]
        (
            left_svect: SvectThin, right_svect: SvectThin, srange: Srange, m: Size, n: Size,
            A: Array[lda] listed(strideA), vl: Real, vu: Real, il: Int, iu: Int, nsv: Array, S: Array strided(strideS),
            U: Array[ldu] strided(strideU), V: Array[ldv] strided(strideV), ifail: Array strided(strideF), info: Info,
        )
        => {
            let wanted = Wanted::new(srange, [vl, vu], [il, iu], Tally::Device(nsv));
            singular::Problem::new([left_svect, right_svect], m, n, A).solve_listing(call, wanted, [S, U, V], ifail);
        };
}
