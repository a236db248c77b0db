//! hipSOLVER's dense routines, and the batched LU of rocSOLVER. As in AMD's libraries, their handle is rocBLAS's.
//!
//! None needs a workspace.
#![allow(non_snake_case, reason = "exports keep their C names")]

use super::batch::{Batch, Layout, Members, Spacing};
use super::context::{self, Call};
use super::operands::{C, D, Kind, Operation, S, Z};
use crate::handles::Handle;
use crate::library::{self, Fault, Status, at_least, choose, ensure, put, refuse};
use crate::pointers::{In, Out};
use rukh_math::blas::Field;
use rukh_math::lapack::Dense;
use rukh_math::{Simd, Tensor, Type};
use std::ffi::{c_char, c_int};

const ONE: Spacing = Spacing::Stride(0);
const INTEGERS: Kind = Kind::real(Type::I32);

fn code(fault: Fault) -> c_int {
    match fault {
        Fault::Handle => 1,
        Fault::Pointer | Fault::Size | Fault::Value => 3,
        Fault::Device => 6,
        Fault::Unsupported => 7,
    }
}

#[unsafe(export_name = "rukh_hipsolver_missing")]
extern "C" fn missing(name: In<c_char>) -> c_int {
    crate::unsupported::refuse(name);
    code(Fault::Unsupported)
}

#[unsafe(export_name = "rukh_rocsolver_missing")]
extern "C" fn rocsolver_missing(name: In<c_char>) -> c_int {
    super::missing(name)
}

/// Matrices as their address, their leading dimension and their spacing.
type Place = (u64, c_int, Spacing);

fn integers(simd: Simd, from: &Tensor<'_>) -> Vec<usize> {
    f64::load(simd, from).into_iter().map(|value| value as usize).collect()
}

fn store_integers(simd: Simd, values: &[usize], to: &Tensor<'_>) {
    Field::store(simd, &values.iter().map(|&value| value as f64).collect::<Vec<_>>(), to);
}

/// One call, on elements of one kind.
#[derive(Clone, Copy)]
struct Solver<'c> {
    call: &'c Call,
    kind: Kind,
}

impl Solver<'_> {
    fn matrices(
        self,
        name: &'static str,
        [rows, columns]: [c_int; 2],
        (address, leading, spacing): Place,
    ) -> Status<Batch> {
        let lens = [at_least("a count of rows", rows, 0)?, at_least("a count of columns", columns, 0)?];
        self.call.batch(Layout::matrix(name, lens, leading, Operation::default())?, self.kind, address, spacing)
    }

    fn vectors(self, name: &'static str, kind: Kind, len: c_int, (address, stride): (u64, i64)) -> Status<Batch> {
        self.call.batch(Layout::vector(name, len.max(0) as usize, 1), kind, address, Spacing::Stride(stride))
    }

    /// `body` gets a member of each batch, and gives its `info`. `order` is the largest of its sizes.
    fn run<const N: usize>(
        self,
        order: c_int,
        info: Option<u64>,
        batches: [Batch; N],
        body: impl Fn(Simd, [Tensor<'_>; N]) -> usize + Send + Sync + 'static,
    ) -> Status {
        let info = info.map(|info| self.vectors("info", INTEGERS, 1, (info, 1))).transpose()?;
        let count = self.call.count;
        let cycles = if count > 1 { count as f64 * f64::from(order).powi(3) } else { 0.0 };
        self.call.queue.try_run(cycles, move |team| {
            let all = Members::of_all(&batches)?;
            let info = info.as_ref().map(Batch::members).transpose()?;
            team.for_each(count, |index| {
                let outcome = body(team.simd, all.each_ref().map(|members| members.at(index)));
                if let Some(info) = &info {
                    store_integers(team.simd, &[outcome], &info.at(index));
                }
            });
            Ok(())
        })
    }
}

fn getrf<F: Field>(solver: Solver, [m, n]: [c_int; 2], a: Place, pivots: (u64, i64), info: u64) -> Status {
    let a = solver.matrices("A", [m, n], a)?;
    let has_pivots = pivots.0 != 0;
    let pivots = solver.vectors("ipiv", INTEGERS, if has_pivots { m.min(n) } else { 0 }, pivots)?;
    solver.run(m.max(n), Some(info), [a, pivots], move |simd, [a, pivots]| {
        let mut matrix = Dense::<F>::load(simd, &a);
        let swaps = matrix.factor_lu(has_pivots);
        matrix.store(simd, &a);
        if has_pivots {
            store_integers(simd, &swaps, &pivots);
        }
        matrix.first_zero_pivot()
    })
}

fn getrs<F: Field>(
    solver: Solver,
    operation: c_int,
    [n, count]: [c_int; 2],
    [a, b]: [Place; 2],
    pivots: (u64, i64),
    info: Option<u64>,
) -> Status {
    let a = solver.matrices("A", [n, n], a)?;
    let b = solver.matrices("B", [n, count], b)?;
    let Operation { transposes, conjugates } = Operation::of("trans", operation)?;
    let pivots = solver.vectors("ipiv", INTEGERS, n, pivots)?;
    solver.run(n.max(count), info, [a, b, pivots], move |simd, [a, b, pivots]| {
        let mut x = Dense::<F>::load(simd, &b);
        Dense::load(simd, &a).solve_lu(&integers(simd, &pivots), transposes, conjugates, &mut x);
        x.store(simd, &b);
        0
    })
}

fn getri<F: Field>(solver: Solver, n: c_int, a: Place, pivots: (u64, i64), info: u64) -> Status {
    let a = solver.matrices("A", [n, n], a)?;
    let pivots = solver.vectors("ipiv", INTEGERS, n, pivots)?;
    solver.run(n, Some(info), [a, pivots], move |simd, [a, pivots]| {
        let factors = Dense::<F>::load(simd, &a);
        if factors.first_zero_pivot() == 0 {
            let mut inverse = Dense::identity(n as usize, n as usize);
            factors.solve_lu(&integers(simd, &pivots), false, false, &mut inverse);
            inverse.store(simd, &a);
        }
        factors.first_zero_pivot()
    })
}

fn is_lower(fill: c_int) -> Status<bool> {
    choose("uplo", fill, 121, &[false, true])
}

fn potrf<F: Field>(solver: Solver, fill: c_int, n: c_int, a: Place, info: u64) -> Status {
    let a = solver.matrices("A", [n, n], a)?;
    let is_lower = is_lower(fill)?;
    solver.run(n, Some(info), [a], move |simd, [a]| {
        let lower = if is_lower { a } else { a.swapped(0, 1) };
        let mut matrix = Dense::<F>::load(simd, &lower);
        let outcome = matrix.factor_cholesky();
        matrix.store(simd, &lower);
        outcome
    })
}

fn geqrf<F: Field>(solver: Solver, [m, n]: [c_int; 2], a: Place, scales: u64, info: u64) -> Status {
    let a = solver.matrices("A", [m, n], a)?;
    let scales = solver.vectors("tau", solver.kind, m.min(n), (scales, 0))?;
    solver.run(m.max(n), Some(info), [a, scales], move |simd, [a, scales]| {
        let mut matrix = Dense::<F>::load(simd, &a);
        F::store(simd, &matrix.factor_qr(), &scales);
        matrix.store(simd, &a);
        0
    })
}

fn ungqr<F: Field>(solver: Solver, [m, n, k]: [c_int; 3], a: Place, scales: u64, info: u64) -> Status {
    ensure!(m >= n && n >= k && k >= 0, Size, "m, n and k are {m}, {n} and {k}, and must not rise");
    let a = solver.matrices("A", [m, n], a)?;
    let scales = solver.vectors("tau", solver.kind, k, (scales, 0))?;
    solver.run(m, Some(info), [a, scales], move |simd, [a, scales]| {
        let mut q = Dense::identity(m as usize, n as usize);
        Dense::load(simd, &a).apply_q(&F::load(simd, &scales), false, &mut q);
        q.store(simd, &a);
        0
    })
}

fn unmqr<F: Field>(
    solver: Solver,
    [side, operation, m, n, k]: [c_int; 5],
    [a, c]: [Place; 2],
    scales: u64,
    info: u64,
) -> Status {
    let is_on_right = choose("side", side, 141, &[false, true])?;
    let operation = Operation::of("trans", operation)?;
    ensure!(!solver.kind.is_complex || operation.transposes == operation.conjugates, Value, "trans must conjugate too");
    let order = if is_on_right { n } else { m };
    ensure!(k <= order, Size, "k is {k}, and Q has {order} rows");
    let a = solver.matrices("A", [order, k], a)?;
    let c = solver.matrices("C", [m, n], c)?;
    let scales = solver.vectors("tau", solver.kind, k, (scales, 0))?;
    solver.run(m.max(n), Some(info), [a, c, scales], move |simd, [a, c, scales]| {
        // `c × q` is `(qᴴ × cᴴ)ᴴ`.
        let turned = |matrix: Dense<F>| if is_on_right { matrix.transposed(true) } else { matrix };
        let mut product = turned(Dense::load(simd, &c));
        Dense::load(simd, &a).apply_q(&F::load(simd, &scales), operation.transposes != is_on_right, &mut product);
        turned(product).store(simd, &c);
        0
    })
}

fn heevd<F: Field>(solver: Solver, [job, fill, n]: [c_int; 3], a: Place, values: u64, info: u64) -> Status {
    let wants_vectors = choose("jobz", job, 201, &[false, true])?;
    let is_lower = is_lower(fill)?;
    let a = solver.matrices("A", [n, n], a)?;
    let values = solver.vectors("D", Kind::real(solver.kind.ty), n, (values, 0))?;
    solver.run(n, Some(info), [a, values], move |simd, [a, values]| {
        let Some((found, vectors)) = Dense::<F>::load(simd, &a).eigen(is_lower) else { return 1 };
        Field::store(simd, &found, &values);
        if wants_vectors {
            vectors.store(simd, &a);
        }
        0
    })
}

fn gesvd<F: Field>(
    solver: Solver,
    jobs: [u8; 2],
    [m, n]: [c_int; 2],
    [a, u, v]: [Place; 3],
    values: u64,
    info: u64,
) -> Status {
    ensure!(jobs != *b"OO", Value, "jobu and jobv cannot both overwrite A");
    let vectors = |name, job, place, full, thin| match job {
        b'A' => solver.matrices(name, [full, full], place),
        b'S' => solver.matrices(name, thin, place),
        b'O' => solver.matrices("A", thin, a),
        b'N' => solver.matrices(name, [0, 0], (0, 0, ONE)),
        _ => Err(refuse!(Value, "the job for {name} is {job}, and not A, S, O or N")),
    };
    let u = vectors("U", jobs[0], u, m, [m, m.min(n)])?;
    let v = vectors("V", jobs[1], v, n, [m.min(n), n])?;
    let a = solver.matrices("A", [m, n], a)?;
    let values = solver.vectors("S", Kind::real(solver.kind.ty), m.min(n), (values, 0))?;
    let is_full = jobs[usize::from(m < n)] == b'A';
    solver.run(m.max(n), Some(info), [a, u, v, values], move |simd, [a, u, v, values]| {
        let Some(found) = Dense::<F>::load(simd, &a).singular(is_full) else { return 1 };
        Field::store(simd, &found.values, &values);
        if jobs[0] != b'N' {
            found.left.store(simd, &u);
        }
        if jobs[1] != b'N' {
            found.right.transposed(true).store(simd, &v);
        }
        0
    })
}

/// hipSOLVER has functions of its own for the size of a workspace, so its calls always run.
fn hipsolver_call(function: &'static str, handle: Handle, count: c_int, body: &dyn Fn(&Call) -> Status) -> c_int {
    library::guard(function, code, &mut || body(&Call::new(handle, count)?))
}

/// Exports a routine for each kind of element, with its names for real and for complex ones. `$sizing` stands for the
/// arguments between the handle and the result of the function that gives its workspace's size.
macro_rules! hipsolver {
    ($($real:literal $complex:literal $sizing:tt $arguments:tt * $count:tt => $routine:ident $passed:tt;)*) => {$(
        hipsolver!(@one S "S" $real $sizing $arguments $count $routine $passed);
        hipsolver!(@one D "D" $real $sizing $arguments $count $routine $passed);
        hipsolver!(@one C "C" $complex $sizing $arguments $count $routine $passed);
        hipsolver!(@one Z "Z" $complex $sizing $arguments $count $routine $passed);
    )*};
    (@one $kind:ident $letter:literal $name:literal [$($sizing:tt)*] $arguments:tt $count:tt $routine:ident $passed:tt) => {
        routine_of!("hipsolver", hipsolver_call, $kind, concat!("hipsolver", $letter, $name),
            $arguments, $count, $routine $passed);
        const _: () = {
            #[unsafe(export_name = concat!("rukh_hipsolver_hipsolver", $letter, $name, "_bufferSize"))]
            extern "C" fn size(_: Handle, $($sizing: usize,)* size: Out<c_int>) -> c_int {
                let name = concat!("hipsolver", $letter, $name, "_bufferSize");
                shown!(name, (size), library::guard(name, code, &mut || put("lwork", &size, 0)))
            }
        };
    };
}

macro_rules! rocsolver {
    ($($name:literal $arguments:tt * $count:tt => $routine:ident $passed:tt;)*) => {$(
        routine_of!("rocsolver", Call::make, S, concat!("rocsolver_s", $name), $arguments, $count, $routine $passed);
        routine_of!("rocsolver", Call::make, D, concat!("rocsolver_d", $name), $arguments, $count, $routine $passed);
        routine_of!("rocsolver", Call::make, C, concat!("rocsolver_c", $name), $arguments, $count, $routine $passed);
        routine_of!("rocsolver", Call::make, Z, concat!("rocsolver_z", $name), $arguments, $count, $routine $passed);
    )*};
}

macro_rules! routine_of {
    ($library:literal, $make:path, $kind:ident, $name:expr, ($($argument:ident: $ty:ty),*), $count:tt,
        $routine:ident($($passed:expr),*)) => {
        const _: () = {
            #[unsafe(export_name = concat!("rukh_", $library, "_", $name))]
            extern "C" fn routine(handle: Handle, $($argument: $ty),*) -> c_int {
                shown!($name, (handle $(, $argument)*), $make($name, handle, $count, &|call| {
                    let solver = Solver { call, kind: $kind };
                    in_field!($kind, $routine(solver, $($passed),*))
                }))
            }
        };
    };
}

hipsolver! {
    "getrf" "getrf" [_ _ _ _]
        (m: c_int, n: c_int, a: u64, lda: c_int, _work: u64, _size: c_int, pivots: u64, info: u64) * 1
        => getrf([m, n], (a, lda, ONE), (pivots, 0), info);
    "getrs" "getrs" [_ _ _ _ _ _ _ _]
        (trans: c_int, n: c_int, count: c_int, a: u64, lda: c_int, pivots: u64, b: u64, ldb: c_int,
            _work: u64, _size: c_int, info: u64) * 1
        => getrs(trans, [n, count], [(a, lda, ONE), (b, ldb, ONE)], (pivots, 0), Some(info));
    "potrf" "potrf" [_ _ _ _]
        (fill: c_int, n: c_int, a: u64, lda: c_int, _work: u64, _size: c_int, info: u64) * 1
        => potrf(fill, n, (a, lda, ONE), info);
    "potrfBatched" "potrfBatched" [_ _ _ _]
        (fill: c_int, n: c_int, a: u64, lda: c_int, _work: u64, _size: c_int, info: u64, batch: c_int) * batch
        => potrf(fill, n, (a, lda, Spacing::List), info);
    "geqrf" "geqrf" [_ _ _ _]
        (m: c_int, n: c_int, a: u64, lda: c_int, tau: u64, _work: u64, _size: c_int, info: u64) * 1
        => geqrf([m, n], (a, lda, ONE), tau, info);
    "orgqr" "ungqr" [_ _ _ _ _ _]
        (m: c_int, n: c_int, k: c_int, a: u64, lda: c_int, tau: u64, _work: u64, _size: c_int, info: u64) * 1
        => ungqr([m, n, k], (a, lda, ONE), tau, info);
    "ormqr" "unmqr" [_ _ _ _ _ _ _ _ _ _]
        (side: c_int, trans: c_int, m: c_int, n: c_int, k: c_int, a: u64, lda: c_int, tau: u64, c: u64, ldc: c_int,
            _work: u64, _size: c_int, info: u64) * 1
        => unmqr([side, trans, m, n, k], [(a, lda, ONE), (c, ldc, ONE)], tau, info);
    "syevd" "heevd" [_ _ _ _ _ _]
        (job: c_int, fill: c_int, n: c_int, a: u64, lda: c_int, values: u64, _work: u64, _size: c_int, info: u64) * 1
        => heevd([job, fill, n], (a, lda, ONE), values, info);
    "gesvd" "gesvd" [_ _ _ _]
        (job_u: u8, job_v: u8, m: c_int, n: c_int, a: u64, lda: c_int, values: u64, u: u64, ldu: c_int, v: u64, ldv: c_int,
            _work: u64, _size: c_int, _real_work: u64, info: u64) * 1
        => gesvd([job_u, job_v], [m, n], [(a, lda, ONE), (u, ldu, ONE), (v, ldv, ONE)], values, info);
}

rocsolver! {
    "getrf_batched" (m: c_int, n: c_int, a: u64, lda: c_int, pivots: u64, stride: i64, info: u64, batch: c_int) * batch
        => getrf([m, n], (a, lda, Spacing::List), (pivots, stride), info);
    "getrs_batched" (trans: c_int, n: c_int, count: c_int, a: u64, lda: c_int, pivots: u64, stride: i64,
            b: u64, ldb: c_int, batch: c_int) * batch
        => getrs(trans, [n, count], [(a, lda, Spacing::List), (b, ldb, Spacing::List)], (pivots, stride), None);
    "getri_batched" (n: c_int, a: u64, lda: c_int, pivots: u64, stride: i64, info: u64, batch: c_int) * batch
        => getri(n, (a, lda, Spacing::List), (pivots, stride), info);
}

library::export_as!("rukh_hipsolver_", code;
    fn hipsolverCreate(handle: Out<Handle>) -> Status {
        context::create(&handle)
    }

    fn hipsolverDestroy(handle: Handle) -> Status {
        context::destroy(handle)
    }

    fn hipsolverSetStream(handle: Handle, stream: Handle) -> Status {
        context::set_stream(handle, stream)
    }

    fn hipsolverGetStream(handle: Handle, stream: Out<Handle>) -> Status {
        put("streamId", &stream, Call::new(handle, 0)?.queue.handle())
    }
);
