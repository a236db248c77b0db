//! Exports one signature under all of its names.

use crate::call::Call;
use rukh_ffi::Outcome;
use rukh_ffi::log::{self, Shown};
use rukh_lapack::Element;
use rukh_operand::blas::{Answer, Hipblas, Rocblas};
use rukh_operand::{Face, Status};
use rukh_runtime::Handle;
use std::ffi::c_int;

/// Whose statuses a function returns. hipSOLVER's are those of hipBLAS.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Library {
    Roc,
    Hip,
}

/// What one name of a signature says.
pub struct Function {
    pub name: &'static str,
    /// `None` if an argument says it.
    pub element: Option<Element>,
    /// The bytes of an integer in an array, and of `info`.
    pub index_size: usize,
    pub info_size: usize,
}

/// All of a call but the routine's own part. `names` has those of the arguments, with spaces between them.
pub fn enter(
    library: Library,
    function: &'static Function,
    handle: Handle,
    names: &'static str,
    arguments: &[&dyn Shown],
    describe: &dyn Fn(&mut Call),
) -> c_int {
    let start = log::start();
    let answer = || -> Status<Answer> {
        let mut call = Call::new(library, function, handle)?;
        describe(&mut call);
        call.finish(names)
    };
    let run = match library {
        Library::Roc => <Answer as Outcome<Face<Rocblas>>>::run,
        Library::Hip => <Answer as Outcome<Face<Hipblas>>>::run,
    };
    let code = run(function.name, &mut || answer().into());
    if let Some(start) = start {
        log::finish(start, function.name, names, arguments, &code);
    }
    code
}

/// Exports a signature for each of its names, spellings and types of element. They all share one body.
///
/// ```text
/// functions! {
///     Roc ["sytrd" | "hetrd"] [("rocsolver_" lower [] i32 i32)]
///     |call| (uplo: Fill, n: Size, A: Array[lda] strided(strideA),) body
/// }
/// ```
///
/// - The names before `|` are for real elements, and those after it for complex ones. Without `|` they are for both.
/// - A spelling is a prefix, the form of the type's letter, suffixes, and the types of an integer and of `info`.
/// - The arguments are those after the handle. Each has a type from `arguments`, and the body gets its typed form.
/// - An array may be followed in C by its increment (`by incx`), its leading dimension (`[lda]`), and the stride
///   between the members of a batch. They become part of its `Place`. `in_list(_)` makes it a list of pointers.
macro_rules! functions {
    ($library:ident [$($name:literal)+] $($rest:tt)*) => {
        functions!($library [$($name)+ | $($name)+] $($rest)*);
    };
    (
        $library:ident $names:tt $spellings:tt |$call:ident|
        ($(
            $argument:ident: $ty:ident $(by $increment:ident)? $([$leading:ident])?
            $(strided($stride:ident))? $(in_list($list:tt))?,
        )*)
        $body:expr
    ) => {
        functions!(
            @flat $library $names $spellings
            ($($argument: $ty, $($increment: Int,)? $($leading: Int,)? $($stride: Stride,)?)*)
            |$call: &mut $crate::call::Call| {
                $(
                    let $argument = $argument.typed(stringify!($argument), $call);
                    $(let $argument = $argument.by(stringify!($increment), $increment);)?
                    $(let $argument = $argument.leading(stringify!($leading), $leading);)?
                    $(let $argument = $argument.strided($stride);)?
                    $(let $argument = functions!(@listed $argument $list);)?
                )*
                $body
            }
        );
    };
    (@listed $argument:ident $list:tt) => { $argument.listed() };

    (@flat $library:ident $names:tt $spellings:tt ($($argument:ident: $ty:ident,)*) $describe:expr) => {
        #[allow(non_snake_case, unused_variables, reason = "the arguments are those of AMD's headers")]
        #[allow(clippy::too_many_arguments, clippy::useless_conversion, reason = "they are C's, of either width")]
        const _: () = {
            use rukh_runtime::Handle;
            use $crate::arguments::*;
            use $crate::functions::{Function, Library, enter};

            #[inline(never)]
            extern "C" fn shared(handle: Handle, $($argument: $ty,)* function: &'static Function) -> std::ffi::c_int {
                let names = concat!("handle" $(, " ", stringify!($argument))*);
                enter(Library::$library, function, handle, names, &[&handle $(, &$argument)*], &$describe)
            }

            functions!(@spellings $names $spellings ($($argument: $ty,)*));
        };
    };
    (@spellings $names:tt [$(($prefix:literal $letters:ident $($more:tt)*))+] $arguments:tt) => {
        $(functions!(@letters $letters $names ($prefix $($more)*) $arguments);)+
    };
    (@letters lower $($rest:tt)*) => { functions!(@types ["s" "d" "c" "z"] $($rest)*); };
    (@letters upper $($rest:tt)*) => { functions!(@types ["S" "D" "C" "Z"] $($rest)*); };
    (@letters doubled $($rest:tt)*) => { functions!(@types ["SS" "DD" "CC" "ZZ"] $($rest)*); };
    (@letters any [$name:literal | $same:literal] $($rest:tt)*) => {
        functions!(@entry "X" $name None, f64 $($rest)*);
    };
    (@types [$s:tt $d:tt $c:tt $z:tt] [$($real:literal)* | $($complex:literal)*] $spelling:tt $arguments:tt) => {
        $(
            functions!(@entry $s $real Some(rukh_lapack::Element::F32), f32 $spelling $arguments);
            functions!(@entry $d $real Some(rukh_lapack::Element::F64), f64 $spelling $arguments);
        )*
        $(
            functions!(@entry $c $complex Some(rukh_lapack::Element::C32), f32 $spelling $arguments);
            functions!(@entry $z $complex Some(rukh_lapack::Element::C64), f64 $spelling $arguments);
        )*
    };
    (
        @entry $letter:literal $name:literal $element:expr, $real:ident
        ($prefix:literal [$($suffix:literal)*] $int:ident $info:ident) ($($argument:ident: $ty:ident,)*)
    ) => {
        #[allow(dead_code, unsafe_code, reason = "an export has its C name, and may not need each type")]
        const _: () = {
            type Real = $real;
            type Int = $int;
            type Size = $int;
            type Count = $int;

            static FUNCTION: Function = Function {
                name: concat!($prefix, $letter, $name $(, $suffix)*),
                element: $element,
                index_size: size_of::<$int>(),
                info_size: size_of::<$info>(),
            };

            #[unsafe(export_name = concat!("rukh_solver_", $prefix, $letter, $name $(, $suffix)*))]
            extern "C" fn entry(handle: Handle, $($argument: $ty),*) -> std::ffi::c_int {
                shared(handle, $($argument.into(),)* &FUNCTION)
            }
        };
    };
}
pub(crate) use functions;
