//! The inner loops, for each type of element and each instruction set. Their operands lie column by column.
#![allow(unsafe_code, reason = "the loops check their shapes once, and then follow pointers")]

mod factors;
mod fractions;
mod lanes;
mod vectors;

pub use factors::{LEAF, cholesky_leaf, lu_leaf};
pub use fractions::{divide_all, sum_fractions};
pub use lanes::Number;
pub use vectors::{add_columns, add_dots, add_hermitian_product, largest_part, scale};

/// Defines a function that runs `body` with `T` as the type of the first matrix's elements, and with the CPU's vectors.
macro_rules! kernel {
    (
        $(#[$attribute:meta])*
        pub fn $name:ident<$life:lifetime>($first:ident: $first_ty:ty $(, $argument:ident: $ty:ty)* $(,)?) -> $result:ty
        where $lanes:ident: Lanes<$t:ident> $body:block
    ) => {
        $(#[$attribute])*
        pub fn $name<$life>($first: $first_ty $(, $argument: $ty)*) -> $result {
            use faer::traits::pulp::{Arch, Simd, WithSimd};
            use std::marker::PhantomData;
            use $crate::kernels::lanes::{Lanes, Number};

            struct Job<$life, $t>(PhantomData<$t>, $first_ty $(, $ty)*);

            impl<$life, $t: Number> WithSimd for Job<$life, $t> {
                type Output = $result;

                #[inline(always)]
                fn with_simd<S: Simd>(self, simd: S) -> $result {
                    let Self(_, $first $(, $argument)*) = self;
                    let $lanes = Lanes::<$t, S>::new(simd);
                    $body
                }
            }

            fn run<$life, $t: Number>($first: $first_ty $(, $argument: $ty)*) -> $result {
                Arch::new().dispatch(Job::<$t>(PhantomData, $first $(, $argument)*))
            }

            rukh_dense::by_element!($first.element(), run($first $(, $argument)*))
        }
    };
}
use kernel;
