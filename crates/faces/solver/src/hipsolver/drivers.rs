//! Eigenvalues and singular values.

use super::context::{BatchOptions, Options};
use super::routines;
use crate::functions::functions;
use crate::routines::eigen::{self, Tally, Wanted};
use crate::routines::singular::{self, Vectors};

fn jobs(wants_vectors: bool, is_thin: bool) -> [Vectors; 2] {
    let wanted = if is_thin { Vectors::Thin } else { Vectors::All };
    [if wants_vectors { wanted } else { Vectors::None }; 2]
}

routines! { |call|
    both ["syevd" | "heevd"]
        (jobz: EigMode, uplo: Fill, n: Size, A: Array[lda], W: Array,) [work: Unused, lwork: Int, devInfo: Info] ()
        => eigen::Problem::new(jobz, uplo, n, A).solve(call, W);

    both ["syevdx" | "heevdx"]
        (
            jobz: EigMode, range: EigRange, uplo: Fill, n: Size, A: Array[lda], vl: Real, vu: Real, il: Int, iu: Int,
            nev: HostInt, W: Array,
        )
        [work: Unused, lwork: Int, devInfo: Info] ()
        => {
            let wanted = Wanted::new(range, [vl, vu], [il, iu], Tally::Host(nev));
            eigen::Problem::new(jobz, uplo, n, A).solve_some(call, wanted, W, A);
        };

    both ["syevj" | "heevj"]
        (jobz: EigMode, uplo: Fill, n: Size, A: Array[lda], W: Array,)
        [work: Unused, lwork: Int, devInfo: Info] (params: Options,)
        => eigen::Problem::new(jobz, uplo, n, A).solve(call, W);

    both ["syevjBatched" | "heevjBatched"]
        (jobz: EigMode, uplo: Fill, n: Size, A: Array[lda], W: Array,)
        [work: Unused, lwork: Int, devInfo: Info] (params: BatchOptions, batch_count: Count,)
        => eigen::Problem::new(jobz, uplo, n, A.packed_columns(n)).solve(call, W.packed(n));

    both ["sygvd" | "hegvd"]
        (itype: EigType, jobz: EigMode, uplo: Fill, n: Size, A: Array[lda], B: Array[ldb], W: Array,)
        [work: Unused, lwork: Int, devInfo: Info] ()
        => eigen::Problem::new(jobz, uplo, n, A).with(itype, B).solve(call, W);

    both ["sygvdx" | "hegvdx"]
        (
            itype: EigType, jobz: EigMode, range: EigRange, uplo: Fill, n: Size, A: Array[lda], B: Array[ldb],
            vl: Real, vu: Real, il: Int, iu: Int, nev: HostInt, W: Array,
        )
        [work: Unused, lwork: Int, devInfo: Info] ()
        => {
            let wanted = Wanted::new(range, [vl, vu], [il, iu], Tally::Host(nev));
            eigen::Problem::new(jobz, uplo, n, A).with(itype, B).solve_some(call, wanted, W, A);
        };

    both ["sygvj" | "hegvj"]
        (itype: EigType, jobz: EigMode, uplo: Fill, n: Size, A: Array[lda], B: Array[ldb], W: Array,)
        [work: Unused, lwork: Int, devInfo: Info] (params: Options,)
        => eigen::Problem::new(jobz, uplo, n, A).with(itype, B).solve(call, W);

    own ["gesvd"]
        (jobu: SvdJob, jobv: SvdJob, m: Size, n: Size,)
        [A: Array[lda], S: Array, U: Array[ldu], V: Array[ldv], work: Unused, lwork: Int, rwork: Unused, devInfo: Info]
        ()
        => singular::Problem::new([jobu, jobv], m, n, A).solve(call, [S, U, V]);

    both ["gesvdj"]
        (jobz: EigMode, econ: Int, m: Size, n: Size, A: Array[lda], S: Array, U: Array[ldu], V: Array[ldv],)
        [work: Unused, lwork: Int, devInfo: Info] (params: Options,)
        => singular::Problem::new(jobs(jobz, econ != 0), m, n, A).with_right_columns().solve(call, [S, U, V]);

    both ["gesvdjBatched"]
        (jobz: EigMode, m: Size, n: Size, A: Array[lda], S: Array, U: Array[ldu], V: Array[ldv],)
        [work: Unused, lwork: Int, devInfo: Info] (params: BatchOptions, batch_count: Count,)
        => {
            let problem = singular::Problem::new(jobs(jobz, false), m, n, A.packed_columns(n)).with_right_columns();
            problem.solve(call, [S.packed(m.min(n)), U.packed_columns(m), V.packed_columns(n)]);
        };

    dn ["gesvdaStridedBatched"]
        (
            jobz: EigMode, rank: Int, m: Size, n: Size, A: Array[lda] strided(strideA), S: Array strided(strideS),
            U: Array[ldu] strided(strideU), V: Array[ldv] strided(strideV),
        )
        [work: Unused, lwork: Int, devInfo: Info, hRnrmF: Unused] (batch_count: Count,)
        => {
            let wanted = Wanted::new(Range::Indices, [0.0; 2], [1, rank], Tally::Nowhere);
            singular::Problem::new(jobs(jobz, true), m, n, A).with_right_columns().solve_some(call, wanted, [S, U, V]);
        };
}

functions! {
    Hip ["gesvd"] [("hipsolverDn" upper [] i32 i32)]
    |call| (
        jobu: SvdJob, jobv: SvdJob, m: Size, n: Size, A: Array[lda], S: Array, U: Array[ldu], V: Array[ldv],
        work: Unused, lwork: Int, rwork: Unused, devInfo: Info,
    )
    singular::Problem::new([jobu, jobv], m, n, A).solve(call, [S, U, V])
}

functions! {
    Hip ["gesvd"] [("hipsolverDn" upper ["_bufferSize"] i32 i32)]
    |call| (m: Size, n: Size, lwork: WorkSize,) {}
}
