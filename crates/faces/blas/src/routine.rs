//! Exports one routine under all of its names.

/// Exports a routine under each of its names, and each of those in three forms: plain, `_batched` and
/// `_strided_batched`.
///
/// ```text
/// routine! {
///     ["sswap" => S, "dswap" => D]
///     |call, element: ElementType|
///     (n: c_int, x: Address, incx: c_int => x_spacing, y: Address, incy: c_int => y_spacing)
///     { ... }
/// }
/// ```
///
/// - Each name comes with a value that the body gets, here as `element`. A second literal after a name is a suffix,
///   which follows the form's: `"gemm" "_ex"` gives `rocblas_gemm_batched_ex`.
/// - The arguments are those of the plain form, without the handle. In the strided form, a stride follows each that has
///   `=> spacing`. In all forms, the body gets `spacing` as a `Spacing`.
/// - `then (...)` lists the arguments that come after the batch's count.
macro_rules! routine {
    ($names:tt |$call:ident, $variant:ident: $ty:ty| $arguments:tt then $last:tt $body:block) => {
        const _: () = {
            routine!(@body $call $variant $ty, $arguments $last $body);
            routine!(@names $names $arguments $last);
        };
    };
    ($names:tt |$call:ident, $variant:ident: $ty:ty| $arguments:tt $body:block) => {
        routine!($names |$call, $variant: $ty| $arguments then () $body);
    };

    (
        @body $call:ident $variant:ident $variant_ty:ty,
        ($($argument:ident: $ty:ty $(=> $spacing:ident)?),* $(,)?) ($($last:ident: $last_ty:ty),*) $body:block
    ) => {
        #[allow(clippy::too_many_arguments, reason = "it has the signature of its C functions")]
        fn body(
            $call: &rukh_operand::blas::Call,
            $variant: $variant_ty,
            $($argument: $ty, $($spacing: rukh_operand::blas::Spacing,)?)*
            $($last: $last_ty),*
        ) -> rukh_operand::Status $body
    };
    (@names [$($name:literal $($suffix:literal)? => $value:expr),+ $(,)?] $arguments:tt $last:tt) => {
        $(routine!(@forms $name concat!($($suffix)?), $value, $arguments $last);)+
    };
    (
        @forms $name:literal $suffix:expr, $value:expr,
        ($($argument:ident: $ty:ty $(=> $spacing:ident)?),* $(,)?) ($($last:ident: $last_ty:ty),*)
    ) => {
        const _: () = {
            use rukh_operand::blas::{Answer, Spacing};
            use rukh_runtime::Handle;
            use std::ffi::c_int;
            use $crate::status::Face;

            rukh_ffi::export!(
                named ["rocblas_", $name, $suffix]
                (handle: Handle, $($argument: $ty,)* $($last: $last_ty),*) -> Answer {
                    $($(let $spacing = Spacing::Stride(0);)?)*
                    Answer::of(handle, 1, &|call| body(call, $value, $($argument, $($spacing,)?)* $($last),*))
                }
            );
            rukh_ffi::export!(
                named ["rocblas_", $name, "_batched", $suffix]
                (handle: Handle, $($argument: $ty,)* count: c_int, $($last: $last_ty),*) -> Answer {
                    $($(let $spacing = Spacing::List;)?)*
                    Answer::of(handle, count, &|call| body(call, $value, $($argument, $($spacing,)?)* $($last),*))
                }
            );
            rukh_ffi::export!(
                named ["rocblas_", $name, "_strided_batched", $suffix]
                (handle: Handle, $($argument: $ty, $($spacing: i64,)?)* count: c_int, $($last: $last_ty),*) -> Answer {
                    $($(let $spacing = Spacing::Stride($spacing);)?)*
                    Answer::of(handle, count, &|call| body(call, $value, $($argument, $($spacing,)?)* $($last),*))
                }
            );
        };
    };
}
pub(crate) use routine;
