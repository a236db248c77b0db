//! hipSOLVER.

use crate::operands::{Place, Solver};
use crate::routines::{self, RawJob};
use rukh_ffi::{In, Out, export};
use rukh_operand::blas::{C, Call, D, RawOperation, RawSide, RawTriangle, S, Z, context};
use rukh_operand::{Fault, NotSupported, Status, Statuses, in_field, put};
use rukh_runtime::{Address, Handle};
use std::ffi::{c_char, c_int};

struct Hipsolver;
type Face = rukh_operand::Face<Hipsolver>;

impl Statuses for Hipsolver {
    fn code(fault: Fault) -> c_int {
        match fault {
            Fault::Handle => 1,
            Fault::Pointer | Fault::Size | Fault::Value => 3,
            Fault::Device => 6,
            Fault::Unsupported => 7,
        }
    }
}

/// Exports each routine for each type of element, and with it the function that gives the size of its workspace.
///
/// A routine has its names for real and for complex elements, the arguments that both functions take after the handle,
/// those that only the routine takes, the size of its batch, and the call that it makes.
macro_rules! routines {
    ($($real:literal $complex:literal $first:tt $rest:tt count: $count:tt => $routine:ident $passed:tt;)*) => {$(
        routines!(@one S $real $first $rest $count $routine $passed);
        routines!(@one D $real $first $rest $count $routine $passed);
        routines!(@one C $complex $first $rest $count $routine $passed);
        routines!(@one Z $complex $first $rest $count $routine $passed);
    )*};
    (
        @one $element:ident $name:literal
        ($($first:ident: $first_ty:ty),* $(,)?) ($($rest:ident: $rest_ty:ty),* $(,)?)
        $count:tt $routine:ident($($passed:expr),* $(,)?)
    ) => {
        export!(
            named ["hipsolver", stringify!($element), $name]
            (handle: Handle, $($first: $first_ty,)* $($rest: $rest_ty),*) -> Status {
                let solver = Solver { call: &Call::new(handle, $count)?, element: $element };
                in_field!($element, routines::$routine(solver, $($passed),*))
            }
        );
        export!(
            named ["hipsolver", stringify!($element), $name, "_bufferSize"]
            (handle: Handle, $($first: $first_ty,)* size: Out<c_int>) -> Status {
                put("lwork", &size, 0)
            }
        );
    };
}

routines! {
    "getrf" "getrf"
        (m: c_int, n: c_int, a: Address, lda: c_int)
        (_work: Address, _size: c_int, pivots: Address, info: Address)
        count: 1
        => getrf([m, n], Place::single(a, lda), (pivots, 0), info);

    "getrs" "getrs"
        (trans: RawOperation, n: c_int, count: c_int, a: Address, lda: c_int, pivots: Address, b: Address, ldb: c_int)
        (_work: Address, _size: c_int, info: Address)
        count: 1
        => getrs(trans, [n, count], [Place::single(a, lda), Place::single(b, ldb)], (pivots, 0), Some(info));

    "potrf" "potrf"
        (fill: RawTriangle, n: c_int, a: Address, lda: c_int)
        (_work: Address, _size: c_int, info: Address)
        count: 1
        => potrf(fill, n, Place::single(a, lda), info);

    "potrfBatched" "potrfBatched"
        (fill: RawTriangle, n: c_int, a: Address, lda: c_int)
        (_work: Address, _size: c_int, info: Address, batch: c_int)
        count: batch
        => potrf(fill, n, Place::listed(a, lda), info);

    "geqrf" "geqrf"
        (m: c_int, n: c_int, a: Address, lda: c_int)
        (tau: Address, _work: Address, _size: c_int, info: Address)
        count: 1
        => geqrf([m, n], Place::single(a, lda), tau, info);

    "orgqr" "ungqr"
        (m: c_int, n: c_int, k: c_int, a: Address, lda: c_int, tau: Address)
        (_work: Address, _size: c_int, info: Address)
        count: 1
        => ungqr([m, n, k], Place::single(a, lda), tau, info);

    "ormqr" "unmqr"
        (
            side: RawSide, trans: RawOperation, m: c_int, n: c_int, k: c_int, a: Address, lda: c_int, tau: Address,
            c: Address, ldc: c_int,
        )
        (_work: Address, _size: c_int, info: Address)
        count: 1
        => unmqr(side, trans, [m, n, k], [Place::single(a, lda), Place::single(c, ldc)], tau, info);

    "syevd" "heevd"
        (job: RawJob, fill: RawTriangle, n: c_int, a: Address, lda: c_int, values: Address)
        (_work: Address, _size: c_int, info: Address)
        count: 1
        => heevd(job, fill, n, Place::single(a, lda), values, info);

    "gesvd" "gesvd"
        (job_u: u8, job_v: u8, m: c_int, n: c_int)
        (
            a: Address, lda: c_int, values: Address, u: Address, ldu: c_int, v: Address, ldv: c_int, _work: Address,
            _size: c_int, _real_work: Address, info: Address,
        )
        count: 1
        => gesvd(
            [job_u, job_v], [m, n], [Place::single(a, lda), Place::single(u, ldu), Place::single(v, ldv)], values,
            info,
        );
}

export!(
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

    fn hipsolver_missing(name: In<c_char>) -> NotSupported {
        NotSupported::note(name)
    }
);
