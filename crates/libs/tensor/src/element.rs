//! The types that tensors hold.

use crate::simd::{Isa, Vector};
use half::{bf16, f16};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    F16,
    Bf16,
    F32,
    F64,
    I8,
    I32,
    U8,
    U16,
    U32,
    U64,
    /// The 8-bit floats, by their bits of exponent and of fraction.
    E4m3,
    E5m2,
    E4m3Fnuz,
    E5m2Fnuz,
}

/// Evaluates `$body` with `$name` as the Rust type of a [`Type`].
#[macro_export]
macro_rules! with_element {
    ($ty:expr, $name:ident => $body:expr) => {
        $crate::with_element!(
            @each $ty, $name, $body,
            F16 $crate::half::f16, Bf16 $crate::half::bf16, F32 f32, F64 f64,
            I8 i8, I32 i32, U8 u8, U16 u16, U32 u32, U64 u64,
            E4m3 $crate::float8::Float8<3, false>, E5m2 $crate::float8::Float8<2, false>,
            E4m3Fnuz $crate::float8::Float8<3, true>, E5m2Fnuz $crate::float8::Float8<2, true>
        )
    };
    (@each $ty:expr, $name:ident, $body:expr, $($variant:ident $rust:ty),*) => {
        match $ty { $($crate::Type::$variant => { type $name = $rust; $body })* }
    };
}

impl Type {
    pub fn size(self) -> usize {
        with_element!(self, E => size_of::<E>())
    }

    /// Whether an `f32` holds each of its values.
    pub fn fits_single(self) -> bool {
        self == Self::F32 || self.size() < 4
    }
}

/// Any bits are a value of it.
pub trait Element: Copy + Default + Send + Sync + 'static {
    const TYPE: Type;
    fn to_double(self) -> f64;
    /// Floats round to nearest; integers truncate and saturate.
    fn from_double(value: f64) -> Self;
}

macro_rules! elements {
    ($($variant:ident $rust:ty: $to:expr, $from:expr;)*) => {$(
        impl Element for $rust {
            const TYPE: Type = Type::$variant;

            #[inline(always)]
            fn to_double(self) -> f64 {
                $to(self)
            }

            #[inline(always)]
            fn from_double(value: f64) -> Self {
                $from(value)
            }
        }
    )*};
}

elements! {
    F16 f16: f16::to_f64, f16::from_f64;
    Bf16 bf16: bf16::to_f64, bf16::from_f64;
    F32 f32: f64::from, |value| value as f32;
    F64 f64: f64::from, f64::from;
    I8 i8: f64::from, |value| value as i8;
    I32 i32: f64::from, |value| value as i32;
    U8 u8: f64::from, |value| value as u8;
    U16 u16: f64::from, |value| value as u16;
    U32 u32: f64::from, |value| value as u32;
    U64 u64: |value| value as f64, |value| value as u64;
}

/// A type that sums are made in.
pub trait Real: Element + num_traits::Float + num_traits::NumAssign {
    #[doc(hidden)]
    type Vector<I: Isa>: Vector<Self>;
}

impl Real for f32 {
    type Vector<I: Isa> = I::Single;
}

impl Real for f64 {
    type Vector<I: Isa> = I::Double;
}
