//! How a Rust function becomes one of a C library's.

use crate::gate::{self, Refusal};
use crate::log::Shown;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// How a library reports the result of a call.
pub trait Library {
    type Error;
    /// What its functions return in C.
    type Code: Shown;

    /// The error for a call that the gate did not let through, or that panicked.
    fn refused(refusal: Refusal) -> Self::Error;

    /// Runs before the body of each function that gives a code.
    fn enter(_function: &'static str) -> Result<(), Self::Error> {
        Ok(())
    }

    fn leave(function: &'static str, result: Result<(), Self::Error>) -> Self::Code;
}

/// What the body of an exported function can return. Each kind has its own way through the gate.
pub trait Outcome<L>: Sized {
    /// What C gets.
    type Raw: Shown;

    fn run(function: &'static str, body: &mut dyn FnMut() -> Self) -> Self::Raw;
}

/// Success or an error becomes the library's code.
impl<L: Library<Error = E>, E> Outcome<L> for Result<(), E> {
    type Raw = L::Code;

    fn run(function: &'static str, body: &mut dyn FnMut() -> Self) -> L::Code {
        let passed = gate::pass(function, || L::enter(function).and_then(|()| body()));
        L::leave(function, passed.unwrap_or_else(|refusal| Err(L::refused(refusal))))
    }
}

/// A result that is no code. A call that the gate refuses gives the type's default.
pub struct Value<T>(pub T);

impl<L, T: Shown + Default> Outcome<L> for Value<T> {
    type Raw = T;

    fn run(function: &'static str, body: &mut dyn FnMut() -> Self) -> T {
        gate::pass(function, || body().0).unwrap_or_default()
    }
}

/// The result of a function that takes none of rukh's locks, such as the text of an error. It holds up no fork, and
/// works in a child that cannot use the devices. A panic gives the type's default.
pub struct Constant<T>(pub T);

impl<L, T: Shown + Default> Outcome<L> for Constant<T> {
    type Raw = T;

    fn run(_: &'static str, body: &mut dyn FnMut() -> Self) -> T {
        catch_unwind(AssertUnwindSafe(|| body().0)).unwrap_or_default()
    }
}

/// Exports functions from `librukh.so`. Each passes the gate, and is shown in the log of calls.
///
/// A function's symbol is its name after its crate's, as in `rukh_hip_hipMalloc`; a shim gives it its public name. Its
/// result is an [`Outcome`]. The name `Face` must be in scope, for the [`Library`] that the functions belong to.
///
/// | attribute | effect |
/// |---|---|
/// | `#[alias(name)]` | it has this name too |
/// | `#[aliases(stem: first second)]` | it has the names `stem_first` and `stem_second` too |
/// | `#[per_thread]` | it has an `_spt` form, which runs inside `Face::per_thread` |
/// | `#[by_version]` | it has a form for each soname from 3 to 7, which runs inside `Face::by_version` |
///
/// A macro that makes a family of functions gives each name in pieces: `export!(named ["rocblas_", "s", "dot"] (...)
/// ...)`.
#[macro_export]
macro_rules! export {
    (named [$($piece:expr),+] $parameters:tt -> $outcome:ty $body:block) => {
        const _: () = {
            $crate::export!(@body function $parameters $outcome $body);
            $crate::export!(
                @entry entry ["_", $($piece),+] concat!($($piece),+),
                function $parameters $outcome, |call| call()
            );
        };
    };
    ($($(#[$($attribute:tt)*])* fn $name:ident $parameters:tt -> $outcome:ty $body:block)*) => {$(
        $crate::export!(@body $name $parameters $outcome $body);
        $crate::export!(
            @entry $name ["_", stringify!($name)] stringify!($name),
            $name $parameters $outcome, |call| call()
        );
        $($crate::export!(@attribute $name $parameters $outcome, $($attribute)*);)*
    )*};

    // The body belongs to a type of the function's name, so that all of its entries can reach it.
    (@body $name:ident ($($argument:ident: $ty:ty),* $(,)?) $outcome:ty $body:block) => {
        #[allow(non_camel_case_types, reason = "it has the name of its function")]
        struct $name {}

        impl $name {
            #[allow(clippy::too_many_arguments, reason = "exports keep their C signatures")]
            fn call(called_as: &'static str, $($argument: $ty),*) -> <$outcome as $crate::Outcome<Face>>::Raw {
                let start = $crate::log::start();
                let result = <$outcome as $crate::Outcome<Face>>::run(called_as, &mut || -> $outcome { $body });
                if let Some(start) = start {
                    $crate::log::finish(start, called_as, stringify!($($argument)*), &[$(&$argument),*], &result);
                }
                result
            }
        }
    };
    (
        @entry $entry:ident [$($symbol:expr),+] $shown:expr,
        $name:ident ($($argument:ident: $ty:ty),* $(,)?) $outcome:ty, |$call:ident| $around:expr
    ) => {
        #[allow(non_snake_case, unsafe_code, reason = "exports keep their C names")]
        #[unsafe(export_name = concat!(env!("CARGO_CRATE_NAME"), $($symbol),+))]
        extern "C" fn $entry($($argument: $ty),*) -> <$outcome as $crate::Outcome<Face>>::Raw {
            let $call = || $name::call($shown, $($argument),*);
            $around
        }
    };

    (@attribute $name:ident $parameters:tt $outcome:ty, doc $($text:tt)*) => {};
    (@attribute $name:ident $parameters:tt $outcome:ty, alias($alias:ident)) => {
        $crate::export!(
            @entry $alias ["_", stringify!($alias)] stringify!($alias),
            $name $parameters $outcome, |call| call()
        );
    };
    (@attribute $name:ident $parameters:tt $outcome:ty, aliases($stem:ident: $($suffix:ident)+)) => {$(
        const _: () = {
            $crate::export!(
                @entry entry ["_", stringify!($stem), "_", stringify!($suffix)]
                concat!(stringify!($stem), "_", stringify!($suffix)), $name $parameters $outcome, |call| call()
            );
        };
    )+};
    (@attribute $name:ident $parameters:tt $outcome:ty, per_thread) => {
        const _: () = {
            $crate::export!(
                @entry entry ["_", stringify!($name), "_spt"] stringify!($name),
                $name $parameters $outcome, |call| Face::per_thread(call)
            );
        };
    };
    (@attribute $name:ident $parameters:tt $outcome:ty, by_version) => {
        $crate::export!(@versions $name $parameters $outcome, 3 4 5 6 7);
    };
    (@versions $name:ident $parameters:tt $outcome:ty, $($major:literal)+) => {$(
        const _: () = {
            $crate::export!(
                @entry entry [$major, "_", stringify!($name)] stringify!($name),
                $name $parameters $outcome, |call| Face::by_version($major, call)
            );
        };
    )+};
}
