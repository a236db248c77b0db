//! hipSOLVER's dense routines, in its own form and in those of cuSOLVER (`Dn` and `DnX`).

mod context;
mod drivers;
mod factorisations;

/// Exports each row's routine, and with it the function that gives the size of its workspace.
///
/// A row names the forms that have this signature: `own`, `dn`, `both` or `dnx`. Then come the arguments that both
/// functions start with, in brackets those that only the routine takes, and those that both end with. `functions!`
/// describes the other parts.
macro_rules! routines {
    (|$call:ident| $($form:ident $names:tt $first:tt $own:tt $last:tt => $body:expr;)*) => {
        $(routines!(@$form $names $call $first $own $last $body);)*
    };
    (@own $($row:tt)*) => { routines!(@pair ["hipsolver"] upper i32 (lwork: WorkSize,) $($row)*); };
    (@dn $($row:tt)*) => { routines!(@pair ["hipsolverDn"] upper i32 (lwork: WorkSize,) $($row)*); };
    (@both $($row:tt)*) => { routines!(@pair ["hipsolver" "hipsolverDn"] upper i32 (lwork: WorkSize,) $($row)*); };
    (@own_doubled $($row:tt)*) => { routines!(@pair ["hipsolver"] doubled i32 (lwork: WorkBytes,) $($row)*); };
    (@dn_doubled $($row:tt)*) => {
        routines!(@pair ["hipsolverDn"] doubled i32 (work: Unused, lwork: WorkBytes,) $($row)*);
    };
    (@dnx $($row:tt)*) => {
        routines!(@pair ["hipsolverDn"] any i64 (lworkOnDevice: WorkBytes, lworkOnHost: WorkBytes,) $($row)*);
    };
    (
        @pair [$($prefix:literal)+] $letters:ident $int:ident ($($size:tt)*) $names:tt $call:ident
        ($($first:tt)*) [$($own:ident: $ty:ident $([$leading:ident])?),* $(,)?] ($($last:tt)*) $body:expr
    ) => {
        functions!(
            Hip $names [$(($prefix $letters [] $int i32))+]
            |$call| ($($first)* $($own: $ty $([$leading])?,)* $($last)*) $body
        );
        functions!(
            Hip $names [$(($prefix $letters ["_bufferSize"] $int i32))+]
            |$call| ($($first)* $($size)* $($last)*) {
                $(let $own = <$ty as Argument>::ABSENT;)*
                $body
            }
        );
    };
}
use routines;
