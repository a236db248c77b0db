//! Exports one Rust function under all of its names.

/// Exports functions from rocBLAS and hipBLAS.
///
/// ```text
/// functions!(
///     #[both(every: sswap Sswap(S), dswap Dswap(D))]
///     fn swap<const element: ElementType>(handle: Context, n: i64, x: Vector, y: Vector, count: Count) -> Status {
///         ...
///     }
/// );
/// ```
///
/// The parameters are those of the C functions, in order. Each is an [`Argument`](crate::arguments::Argument), which
/// takes as many C arguments as it has in the form that was called. The `const` parameters become ordinary first ones:
/// their values follow each name, in parentheses.
///
/// An attribute is `both`, with a name for each library, or `rocblas` or `hipblas`. It starts with one of these:
///
/// | word | forms | widths |
/// |---|---|---|
/// | `every` | plain, batched and strided | 32 and `_64` |
/// | `narrow` | plain, batched and strided | 32 |
/// | `batches` | batched and strided | 32 and `_64` |
/// | `widths` | plain | 32 and `_64` |
/// | `single` | plain | 32 |
/// | `templates`, `wide_templates` | private templates, whose C++ names are in the list of symbols | 32; 64 |
///
/// `until 3` after the word keeps the names to the sonames of rocBLAS 3 and before, and to hipBLAS of that time. A
/// string after it is a suffix that follows the form's: `every "_ex": gemm` gives `rocblas_gemm_batched_ex_64`.
macro_rules! functions {
    ($(
        $(#[$($attribute:tt)*])*
        $visibility:vis fn $name:ident $(<$(const $given:ident: $given_ty:ty),+ $(,)?>)?
        ($($argument:ident: $ty:ty),* $(,)?) -> $outcome:ty $body:block
    )*) => {$(
        #[allow(clippy::too_many_arguments, reason = "it has the signature of its C functions")]
        $visibility fn $name($($($given: $given_ty,)+)? $($argument: $ty),*) -> $outcome $body

        const _: () = {
            use rukh_operand::blas::Answer;
            use $crate::arguments::{Argument, Arguments};

            fn read_and_run(arguments: &mut Arguments $($(, $given: $given_ty)+)?) -> rukh_operand::Status<Answer> {
                // SAFETY: the parameters are those of the C functions.
                #[allow(unsafe_code, reason = "it reads C's arguments")]
                let ($($argument,)*) = unsafe { ($(<$ty>::read(arguments, stringify!($argument)),)*) };
                if let Some(answer) = arguments.early_answer() {
                    return Ok(answer);
                }
                Ok($name($($($given,)+)? $($argument?),*).into())
            }

            $($crate::export::names!($($attribute)*);)*
        };
    )*};
}
pub(crate) use functions;

/// Exports the names of one attribute. `read_and_run` is in scope.
macro_rules! names {
    (doc $($text:tt)*) => {};
    ($library:ident($forms:ident $(until $major:literal)? $($suffix:literal)?: $($names:tt)*)) => {
        $crate::export::names!(@$library [$forms [$($major)?] [$($suffix)?]] $($names)*);
    };

    (@both $options:tt $($rocblas:ident $hipblas:ident $(($($value:expr),*))?),+ $(,)?) => {
        $crate::export::names!(@rocblas $options $($rocblas $(($($value),*))?),+);
        $crate::export::names!(@hipblas $options $($hipblas $(($($value),*))?),+);
    };
    (@$library:ident $options:tt $($stem:ident $(($($value:expr),*))?),+ $(,)?) => {$(
        const _: () = {
            fn body(arguments: &mut Arguments) -> Answer {
                read_and_run(arguments $($(, $value)*)?).into()
            }
            $crate::export::forms!($options $library $stem);
        };
    )+};
}
pub(crate) use names;

/// Exports each form of one name. `body` is in scope.
macro_rules! forms {
    ([$forms:ident $major:tt $suffix:tt] $library:ident $stem:ident) => {
        $crate::export::forms!($forms ($library $stem $major $suffix));
    };

    (every $name:tt) => {
        $crate::export::forms!(widths $name);
        $crate::export::forms!(batches $name);
    };
    (narrow $name:tt) => { $crate::export::forms!(@each $name false "": Plain Listed Strided); };
    (batches $name:tt) => {
        $crate::export::forms!(@each $name false "": Listed Strided);
        $crate::export::forms!(@each $name true "_64": Listed Strided);
    };
    (widths $name:tt) => {
        $crate::export::forms!(single $name);
        $crate::export::forms!(@each $name true "_64": Plain);
    };
    (single $name:tt) => { $crate::export::forms!(@each $name false "": Plain); };
    (templates $name:tt) => { $crate::export::forms!(@each $name false "": Template ListedTemplate); };
    (wide_templates $name:tt) => { $crate::export::forms!(@each $name true "": Template ListedTemplate); };

    (@each $name:tt $is_wide:literal $width:literal: $($form:ident)+) => {
        $($crate::export::forms!(@spell $name $form ($form $is_wide $width));)+
    };
    (@spell (rocblas $($name:tt)*) $form:ident $rest:tt) => {
        $crate::export::forms!(@stub Rocblas "rocblas_" $crate::export::forms!(@rocblas $form), $($name)* $rest);
    };
    (@spell (hipblas $($name:tt)*) $form:ident $rest:tt) => {
        $crate::export::forms!(@stub Hipblas "hipblas" $crate::export::forms!(@hipblas $form), $($name)* $rest);
    };
    (@rocblas Listed) => { "_batched" };
    (@rocblas ListedTemplate) => { "_batched" };
    (@rocblas Strided) => { "_strided_batched" };
    (@hipblas Listed) => { "Batched" };
    (@hipblas Strided) => { "StridedBatched" };
    (@$library:ident $form:ident) => { "" };

    (
        @stub $library:ident $prefix:literal $batch:expr, $stem:ident [$($major:literal)?] [$($suffix:literal)?]
        ($form:ident $is_wide:literal $width:literal)
    ) => {
        #[allow(unsafe_code, reason = "it is exported, and written in assembly")]
        const _: () = {
            static FUNCTION: $crate::entry::Function = $crate::entry::Function {
                name: concat!($prefix, stringify!($stem), $batch, $($suffix,)? $width),
                library: $crate::entry::Library::$library,
                form: $crate::entry::Form::$form,
                is_wide: $is_wide,
                body,
            };

            #[unsafe(naked)]
            #[unsafe(export_name = concat!(
                "rukh_blas", $($major,)? "_", $prefix, stringify!($stem), $batch, $($suffix,)? $width
            ))]
            unsafe extern "C" fn stub() {
                std::arch::naked_asm!(
                    $crate::entry::stub_text!(),
                    function = sym FUNCTION,
                    trampoline = sym $crate::entry::trampoline,
                )
            }
        };
    };
}
pub(crate) use forms;
