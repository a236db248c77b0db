//! rocSOLVER. Its statuses are rocBLAS's, and so is the way to ask for the size of a workspace.

use crate::operands::{Place, Solver};
use crate::routines;
use rukh_ffi::{In, export};
use rukh_operand::blas::{Answer, C, D, RawOperation, Rocblas, S, Z};
use rukh_operand::{NotSupported, in_field};
use rukh_runtime::{Address, Handle};
use std::ffi::{c_char, c_int};

type Face = rukh_operand::Face<Rocblas>;

/// Exports each routine for each type of element.
///
/// A routine has its name, its arguments after the handle, the size of its batch, and the call that it makes.
macro_rules! routines {
    ($($name:literal $arguments:tt count: $count:ident => $routine:ident $passed:tt;)*) => {$(
        routines!(@one S "s" $name $arguments $count $routine $passed);
        routines!(@one D "d" $name $arguments $count $routine $passed);
        routines!(@one C "c" $name $arguments $count $routine $passed);
        routines!(@one Z "z" $name $arguments $count $routine $passed);
    )*};
    (
        @one $element:ident $letter:literal $name:literal ($($argument:ident: $ty:ty),* $(,)?)
        $count:ident $routine:ident($($passed:expr),* $(,)?)
    ) => {
        export!(named ["rocsolver_", $letter, $name] (handle: Handle, $($argument: $ty),*) -> Answer {
            Answer::of(handle, $count, &|call| {
                let solver = Solver { call, element: $element };
                in_field!($element, routines::$routine(solver, $($passed),*))
            })
        });
    };
}

routines! {
    "getrf_batched"
        (m: c_int, n: c_int, a: Address, lda: c_int, pivots: Address, stride: i64, info: Address, batch: c_int)
        count: batch
        => getrf([m, n], Place::listed(a, lda), (pivots, stride), info);

    "getrs_batched"
        (
            trans: RawOperation, n: c_int, count: c_int, a: Address, lda: c_int, pivots: Address, stride: i64,
            b: Address, ldb: c_int, batch: c_int,
        )
        count: batch
        => getrs(trans, [n, count], [Place::listed(a, lda), Place::listed(b, ldb)], (pivots, stride), None);

    "getri_batched"
        (n: c_int, a: Address, lda: c_int, pivots: Address, stride: i64, info: Address, batch: c_int)
        count: batch
        => getri(n, Place::listed(a, lda), (pivots, stride), info);
}

export!(
    fn rocsolver_missing(name: In<c_char>) -> NotSupported {
        NotSupported::note(name)
    }
);
