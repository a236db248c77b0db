//! rocSOLVER. Its statuses are rocBLAS's, and so is the way to ask for the size of a workspace.
//!
//! LAPACK's blocked and unblocked names are one routine, and so are the drivers that differ only in their method.

mod auxiliary;
mod context;
mod drivers;
mod factorisations;
mod gemm;
mod private;

/// Exports each row's signature in the forms that it names. `functions!` describes a row's parts.
///
/// | form | functions |
/// |---|---|
/// | `plain` | the routine itself |
/// | `batched` | also `_batched` and `_strided_batched` |
/// | `strided` | only the latter |
/// | `info32` | the routine with 64-bit integers, but for `info` |
/// | `..._64` | each of those, also with `_64` |
///
/// A row's arguments are those of the plain form. One with `strided(...)` is followed by that stride in both batched
/// forms. One with `listed(...)` is a list of pointers in the first, and is followed by that stride in the second.
macro_rules! routines {
    (|$call:ident| $($form:ident $names:tt $arguments:tt => $body:expr;)*) => {
        $(routines!(@$form $names $call $arguments $body);)*
    };
    (@plain $($row:tt)*) => { routines!(@one [[] i32] $($row)*); };
    (@plain_64 $($row:tt)*) => { routines!(@one [[] i32 ["_64"] i64] $($row)*); };
    (@strided $($row:tt)*) => { routines!(@apart [["_strided_batched"] i32] $($row)*); };
    (@plain_and_strided $($row:tt)*) => {
        routines!(@plain $($row)*);
        routines!(@strided $($row)*);
    };
    (@batched $($row:tt)*) => {
        routines!(@plain_and_strided $($row)*);
        routines!(@listed [["_batched"] i32] $($row)*);
    };
    (@info32 $names:tt $call:ident $arguments:tt $body:expr) => {
        functions!(Roc $names [("rocsolver_" lower ["_info32"] i64 i32)] |$call| $arguments $body);
    };
    (@batched_64 $($row:tt)*) => {
        routines!(@plain_64 $($row)*);
        routines!(@listed [["_batched"] i32 ["_batched_64"] i64] $($row)*);
        routines!(@apart [["_strided_batched"] i32 ["_strided_batched_64"] i64] $($row)*);
    };
    (
        @$form:ident [$($suffixes:tt $int:ident)+] $names:tt $call:ident
        ($(
            $argument:ident: $ty:ident $(by $increment:ident)? $([$leading:ident])?
            $(strided($stride:ident))? $(listed($list:ident))?
        ),* $(,)?)
        $body:expr
    ) => {
        routines!(
            @pick $form [$(("rocsolver_" lower $suffixes $int $int))+] $names $call $body,
            ($($argument: $ty $(by $increment)? $([$leading])?,)*)
            (
                $($argument: $ty $(by $increment)? $([$leading])? $(strided($stride))? $(in_list($list))?,)*
                batch_count: Count,
            )
            (
                $($argument: $ty $(by $increment)? $([$leading])? $(strided($stride))? $(strided($list))?,)*
                batch_count: Count,
            )
        );
    };
    (@pick one $spellings:tt $names:tt $call:ident $body:expr, $one:tt $listed:tt $apart:tt) => {
        functions!(Roc $names $spellings |$call| $one $body);
    };
    (@pick listed $spellings:tt $names:tt $call:ident $body:expr, $one:tt $listed:tt $apart:tt) => {
        functions!(Roc $names $spellings |$call| $listed $body);
    };
    (@pick apart $spellings:tt $names:tt $call:ident $body:expr, $one:tt $listed:tt $apart:tt) => {
        functions!(Roc $names $spellings |$call| $apart $body);
    };
}
use routines;
