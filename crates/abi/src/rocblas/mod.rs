//! rocBLAS. Its matrices lie column by column.
#![allow(clippy::too_many_arguments, reason = "exports keep their C signatures")]

macro_rules! export {
    ($($functions:tt)*) => { $crate::library::export_as!("rukh_rocblas_", $crate::rocblas::code; $($functions)*); };
}

/// Exports a routine under each of its names, and each of those in three forms: plain, `_batched` and
/// `_strided_batched`. A name comes with a value that the body gets, such as its [`Kind`](operands::Kind).
///
/// An argument with `=> spacing` is followed by a stride in the strided form. The second list of arguments comes after
/// the batch's count.
macro_rules! routine {
    ([$($name:literal $suffix:literal: $value:expr),* $(,)?] $($rest:tt)*) => {
        routine!(@names [$($name $suffix $value),*] ($($rest)*));
    };
    (@names [$($name:literal $suffix:literal $value:expr),*] $rest:tt) => {
        routine!(@body $rest [$($name $suffix $value),*] $rest);
    };
    (@body (|$call:ident, $which:ident: $which_ty:ty| ($($argument:ident: $ty:ty $(=> $spacing:ident)?),*) ($($last:ident: $last_ty:ty),*) $body:block)
        [$($name:literal $suffix:literal $value:expr),*] $rest:tt) => {
        const _: () = {
            fn body($call: &Call, $which: $which_ty, $($argument: $ty, $($spacing: Spacing,)?)* $($last: $last_ty),*) -> Status $body
            $(routine!(@forms body $name $suffix $value, $rest);)*
        };
    };
    (@forms $function:ident $name:literal $suffix:literal $value:expr,
        (|$call:ident, $which:ident: $which_ty:ty| ($($argument:ident: $ty:ty $(=> $spacing:ident)?),*) ($($last:ident: $last_ty:ty),*) $body:block)) => {
        const _: () = {
            #[unsafe(export_name = concat!("rukh_rocblas_rocblas_", $name, $suffix))]
            extern "C" fn plain(handle: Handle, $($argument: $ty,)* $($last: $last_ty),*) -> c_int {
                $($(let $spacing = Spacing::Stride(0);)?)*
                let name = concat!("rocblas_", $name, $suffix);
                shown!(name, (handle $(, $argument)* $(, $last)*),
                    Call::make(name, handle, 1, &|call| $function(call, $value, $($argument, $($spacing,)?)* $($last),*)))
            }

            #[unsafe(export_name = concat!("rukh_rocblas_rocblas_", $name, "_batched", $suffix))]
            extern "C" fn listed(handle: Handle, $($argument: $ty,)* count: c_int, $($last: $last_ty),*) -> c_int {
                $($(let $spacing = Spacing::List;)?)*
                let name = concat!("rocblas_", $name, "_batched", $suffix);
                shown!(name, (handle $(, $argument)*, count $(, $last)*),
                    Call::make(name, handle, count, &|call| $function(call, $value, $($argument, $($spacing,)?)* $($last),*)))
            }

            #[unsafe(export_name = concat!("rukh_rocblas_rocblas_", $name, "_strided_batched", $suffix))]
            extern "C" fn strided(handle: Handle, $($argument: $ty, $($spacing: i64,)?)* count: c_int, $($last: $last_ty),*) -> c_int {
                let name = concat!("rocblas_", $name, "_strided_batched", $suffix);
                shown!(name, (handle $(, $argument $(, $spacing)?)*, count $(, $last)*),
                    Call::make(name, handle, count, &|call| $function(call, $value, $($argument, $(Spacing::Stride($spacing),)?)* $($last),*)))
            }
        };
    };
}

/// Calls a function that is generic over a [`Field`](rukh_math::blas::Field) with the one of a kind.
macro_rules! in_field {
    ($kind:expr, $($function:ident)::+ ($($argument:expr),*)) => {
        match $kind.is_complex {
            true => $($function)::+::<rukh_math::blas::Complex64>($($argument),*),
            false => $($function)::+::<f64>($($argument),*),
        }
    };
}

mod batch;
mod context;
mod operands;
mod products;
mod solver;
mod transfers;
mod triangular;
mod vectors;

use crate::library::Fault;
use crate::pointers::In;
use std::ffi::{CStr, c_char, c_int};

fn code(fault: Fault) -> c_int {
    match fault {
        Fault::Handle => 1,
        Fault::Unsupported => 2,
        Fault::Pointer => 3,
        Fault::Size => 4,
        Fault::Device => 6,
        Fault::Value => 11,
    }
}

#[unsafe(export_name = "rukh_rocblas_rocblas_status_to_string")]
extern "C" fn status_to_string(status: c_int) -> *const c_char {
    const NAMES: [&CStr; 16] = [
        c"rocblas_status_success",
        c"rocblas_status_invalid_handle",
        c"rocblas_status_not_implemented",
        c"rocblas_status_invalid_pointer",
        c"rocblas_status_invalid_size",
        c"rocblas_status_memory_error",
        c"rocblas_status_internal_error",
        c"rocblas_status_perf_degraded",
        c"rocblas_status_size_query_mismatch",
        c"rocblas_status_size_increased",
        c"rocblas_status_size_unchanged",
        c"rocblas_status_invalid_value",
        c"rocblas_status_continue",
        c"rocblas_status_check_numerics_fail",
        c"rocblas_status_excluded_from_build",
        c"rocblas_status_arch_mismatch",
    ];
    NAMES.get(status as usize).unwrap_or(&c"<undefined rocblas_status value>").as_ptr()
}

#[unsafe(export_name = "rukh_rocblas_missing")]
extern "C" fn missing(name: In<c_char>) -> c_int {
    crate::unsupported::refuse(name);
    code(Fault::Unsupported)
}
