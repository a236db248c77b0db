//! Real and complex numbers in either precision, and scratch memory that holds them.

use super::Complex64;
use crate::scratch::Scratch;
use crate::{Element, Real, Simd, Tensor};
use num_complex::{Complex, ComplexFloat};
use std::ops::{Deref, DerefMut};

/// A number that arithmetic is done in. Only this file implements it, for types that are [`Self::PARTS`] parts in a
/// row.
pub(super) trait Number: ComplexFloat<Real: Real> + num_traits::NumAssign + Send + Sync {
    const PARTS: usize;

    /// A real number drops the imaginary part.
    fn of(value: Complex64) -> Self;

    fn widened(self) -> Complex64 {
        Complex64::new(self.re().to_double(), self.im().to_double())
    }

    fn conjugated_if(self, is_conjugated: bool) -> Self {
        if is_conjugated { self.conj() } else { self }
    }

    fn real_part(self) -> Self {
        Self::of(self.widened().re.into())
    }

    /// A quotient that does not overflow on the way.
    fn over(self, divisor: Self) -> Self {
        if Self::PARTS == 1 { self / divisor } else { Self::of(self.widened().fdiv(divisor.widened())) }
    }
}

macro_rules! numbers {
    ($($real:ty),+) => {$(
        impl Number for $real {
            const PARTS: usize = 1;

            fn of(value: Complex64) -> Self {
                value.re as $real
            }
        }

        impl Number for Complex<$real> {
            const PARTS: usize = 2;

            fn of(value: Complex64) -> Self {
                Self::new(value.re as $real, value.im as $real)
            }
        }
    )+};
}
numbers!(f32, f64);

/// Calls a function that is generic over a [`Number`], with the narrowest that holds the values of a type.
macro_rules! in_numbers {
    ($ty:expr, $is_complex:expr, $function:ident $arguments:tt) => {
        match ($ty.fits_single(), $is_complex) {
            (true, false) => $function::<f32> $arguments,
            (false, false) => $function::<f64> $arguments,
            (true, true) => $function::<num_complex::Complex32> $arguments,
            (false, true) => $function::<num_complex::Complex64> $arguments,
        }
    };
}
pub(super) use in_numbers;

/// A tensor's numbers in scratch memory, with its last axis innermost.
pub(super) struct Numbers<N: Number>(Scratch<N::Real>);

impl<N: Number> Numbers<N> {
    pub fn zeroed(len: usize) -> Self {
        Self(Scratch::zeroed(len.saturating_mul(N::PARTS)))
    }

    pub fn load(simd: Simd, from: &Tensor<'_>) -> Self {
        Self(Scratch::of(simd, from))
    }

    pub fn store(&mut self, simd: Simd, to: &Tensor<'_>) {
        simd.copy(&self.tensor(to.lens()), to);
    }

    /// The lengths include that of a complex number's parts.
    pub fn tensor(&mut self, lens: &[usize]) -> Tensor<'_> {
        Tensor::packed(&mut self.0, lens)
    }

    /// With a factor of 0 it does not read `from`.
    pub fn load_scaled(simd: Simd, factor: Complex64, from: &Tensor<'_>) -> Self {
        if factor == Complex64::ZERO {
            return Self::zeroed(from.count() / N::PARTS);
        }
        let mut numbers = Self::load(simd, from);
        numbers.scale(factor);
        numbers
    }

    /// A real factor scales each part alone. As a complex one, its 0 would make a NaN of an infinite part.
    pub fn scale(&mut self, factor: Complex64) {
        if factor.im != 0.0 {
            let factor = N::of(factor);
            self.iter_mut().for_each(|value| *value *= factor);
        } else if factor.re != 1.0 {
            let factor = <N::Real as Element>::from_double(factor.re);
            self.0.iter_mut().for_each(|part| *part *= factor);
        }
    }

    pub fn conjugate_if(&mut self, is_conjugated: bool) {
        if is_conjugated {
            self.iter_mut().for_each(|value| *value = value.conj());
        }
    }
}

#[allow(unsafe_code, reason = "a complex number is its two parts")]
impl<N: Number> Deref for Numbers<N> {
    type Target = [N];

    fn deref(&self) -> &[N] {
        // SAFETY: a number has the layout of an array of its parts.
        unsafe { std::slice::from_raw_parts(self.0.as_ptr().cast(), self.0.len() / N::PARTS) }
    }
}

#[allow(unsafe_code, reason = "a complex number is its two parts")]
impl<N: Number> DerefMut for Numbers<N> {
    fn deref_mut(&mut self) -> &mut [N] {
        // SAFETY: as above.
        unsafe { std::slice::from_raw_parts_mut(self.0.as_mut_ptr().cast(), self.0.len() / N::PARTS) }
    }
}

/// `sums += factor × values`
pub(super) fn add_multiple<N: Number>(sums: &mut [N], factor: N, values: &[N]) {
    sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += factor * value);
}

/// `sums += values`
pub(super) fn add<N: Number>(sums: &mut [N], values: &[N]) {
    sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += value);
}

/// The sum of `term` over pairs. It keeps several partial sums, so that the compiler can use vectors.
pub(super) fn sum_of<N: Number>(x: &[N], y: &[N], term: impl Fn(N, N) -> N) -> N {
    const PARTIAL_SUMS: usize = 16;
    let (x_groups, x_rest) = x.as_chunks::<PARTIAL_SUMS>();
    let (y_groups, y_rest) = y[..x.len()].as_chunks::<PARTIAL_SUMS>();
    let rest = x_rest.iter().zip(y_rest).fold(N::zero(), |sum, (&x, &y)| sum + term(x, y));
    if x_groups.is_empty() {
        return rest;
    }
    let mut sums = [N::zero(); PARTIAL_SUMS];
    for (x, y) in x_groups.iter().zip(y_groups) {
        for lane in 0..PARTIAL_SUMS {
            sums[lane] += term(x[lane], y[lane]);
        }
    }
    sums.into_iter().fold(rest, |all, sum| all + sum)
}

pub(super) fn inner_product<N: Number>(x: &[N], y: &[N], conjugates_x: bool) -> N {
    if conjugates_x && N::PARTS == 2 { sum_of(x, y, |x, y| x.conj() * y) } else { sum_of(x, y, |x, y| x * y) }
}
