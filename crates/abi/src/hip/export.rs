//! How a Rust function becomes one of HIP's.

/// Exports each function under its private name. Its result becomes the thread's last error, and a panic an error.
///
/// | attribute | effect |
/// |---|---|
/// | `#[per_thread]` | it has an `_spt` form, where the null stream is the thread's own |
/// | `#[by_version]` | it asks for `version::current()`, which then follows the soname that it was called by |
/// | `#[alias(name)]` | it has this name too |
macro_rules! export {
    ($($(#[$($attribute:tt)*])* fn $name:ident $parameters:tt -> Status $body:block)*) => {
        $(
            export!(@define $name $parameters $body);
            $(export!(@attribute $name $parameters $($attribute)*);)*
        )*
    };
    (@define $name:ident ($($argument:ident: $ty:ty),* $(,)?) $body:block) => {
        #[unsafe(export_name = concat!("rukh_hip_", stringify!($name)))]
        extern "C" fn $name($($argument: $ty),*) -> $crate::hip::error::Error {
            shown!(
                $crate::hip::export::Manner::current().alias.unwrap_or(stringify!($name)),
                ($($argument),*),
                $crate::hip::error::guard(stringify!($name), || -> Status { $body })
            )
        }
    };
    (@forward $symbol:expr, $around:expr, $name:ident ($($argument:ident: $ty:ty),* $(,)?)) => {
        const _: () = {
            #[unsafe(export_name = $symbol)]
            extern "C" fn forward($($argument: $ty),*) -> $crate::hip::error::Error {
                $crate::hip::export::with_manner($around, || $name($($argument),*))
            }
        };
    };
    (@attribute $name:ident $parameters:tt doc $($text:tt)*) => {};
    (@attribute $name:ident $parameters:tt alias($alias:ident)) => {
        export!(@forward concat!("rukh_hip_", stringify!($alias)), $crate::hip::export::Manner::named(stringify!($alias)), $name $parameters);
    };
    (@attribute $name:ident $parameters:tt per_thread) => {
        export!(@forward concat!("rukh_hip_", stringify!($name), "_spt"), $crate::hip::export::Manner::PER_THREAD, $name $parameters);
    };
    (@attribute $name:ident $parameters:tt by_version) => {
        export!(@versions $name $parameters 3 4 5 6 7);
    };
    (@versions $name:ident $parameters:tt $($major:literal)*) => {
        $(export!(@forward concat!("rukh_hip", $major, "_", stringify!($name)), $crate::hip::export::Manner::of($major), $name $parameters);)*
    };
}

use std::cell::Cell;

/// What the name that a function was called by says of the call.
#[derive(Clone, Copy)]
pub struct Manner {
    pub major: Option<u32>,
    pub is_per_thread: bool,
    pub alias: Option<&'static str>,
}

thread_local!(static MANNER: Cell<Manner> = const { Cell::new(Manner::PLAIN) });

impl Manner {
    const PLAIN: Self = Self { major: None, is_per_thread: false, alias: None };
    pub const PER_THREAD: Self = Self { is_per_thread: true, ..Self::PLAIN };

    pub const fn named(alias: &'static str) -> Self {
        Self { alias: Some(alias), ..Self::PLAIN }
    }

    pub const fn of(major: u32) -> Self {
        Self { major: Some(major), ..Self::PLAIN }
    }

    pub fn current() -> Self {
        MANNER.get()
    }
}

pub fn with_manner<T>(manner: Manner, call: impl FnOnce() -> T) -> T {
    let outer = MANNER.replace(manner);
    let result = call();
    MANNER.set(outer);
    result
}
