//! Real and complex numbers in either precision, and scratch memory that holds them.

use super::Complex64;
use num_complex::{Complex, ComplexFloat};
use rukh_tensor::scratch::Scratch;
use rukh_tensor::{Element, OwnMemory, Real, Simd, Tensor};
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

/// Lends `body` a tensor's numbers, with its last axis innermost. They are copied only if they do not lie that way.
/// `body` must not write to the tensor.
#[allow(unsafe_code, reason = "it reads a view's memory in place")]
pub(super) fn with_numbers<N: Number, T>(simd: Simd, from: &Tensor<'_>, body: impl FnOnce(&[N]) -> T) -> T {
    let copy;
    body(match from.packed_start::<N::Real>(0) {
        // SAFETY: the view's elements lie in a row from there on, and nothing writes what an operation reads.
        Some(start) => unsafe { std::slice::from_raw_parts(start.cast(), from.count() / N::PARTS) },
        None => {
            copy = Numbers::load(simd, from);
            &copy
        }
    })
}

/// So many results of a reduction are kept apart, which lets the compiler use several vectors at once.
const LANES: usize = 32;

/// `sums += factor × values`
pub(super) fn add_multiple<N: Number>(simd: Simd, sums: &mut [N], factor: N, values: &[N]) {
    #[inline(always)]
    fn add_all<N: Number>(sums: &mut [N], factor: N, values: &[N]) {
        for (sum, &value) in sums.iter_mut().zip(values) {
            *sum += factor * value;
        }
    }
    if values.len() < LANES {
        return add_all(sums, factor, values);
    }
    simd.vectorized(
        #[inline(always)]
        |_| add_all(sums, factor, values),
    );
}

/// `sums += values`
pub(super) fn add<N: Number>(sums: &mut [N], values: &[N]) {
    sums.iter_mut().zip(values).for_each(|(sum, &value)| *sum += value);
}

/// Joins the terms of all pairs, in any order.
pub(super) fn fold_pairs<N: Copy, T: Copy>(
    simd: Simd,
    [x, y]: [&[N]; 2],
    empty: T,
    term: impl Fn(N, N) -> T,
    join: impl Fn(T, T) -> T,
) -> T {
    let (x_groups, x_rest) = x.as_chunks::<LANES>();
    let (y_groups, y_rest) = y[..x.len()].as_chunks::<LANES>();
    let mut all = x_rest.iter().zip(y_rest).fold(empty, |all, (&x, &y)| join(all, term(x, y)));
    if !x_groups.is_empty() {
        simd.vectorized(
            #[inline(always)]
            |_| {
                let mut lanes = [empty; LANES];
                for (x, y) in x_groups.iter().zip(y_groups) {
                    for lane in 0..LANES {
                        lanes[lane] = join(lanes[lane], term(x[lane], y[lane]));
                    }
                }
                all = lanes.into_iter().fold(all, &join);
            },
        );
    }
    all
}

pub(super) fn sum_of<N: Number>(simd: Simd, x: &[N], y: &[N], term: impl Fn(N, N) -> N) -> N {
    fold_pairs(simd, [x, y], N::zero(), term, |first, second| first + second)
}

pub(super) fn inner_product<N: Number>(simd: Simd, x: &[N], y: &[N], conjugates_x: bool) -> N {
    match conjugates_x && N::PARTS == 2 {
        true => sum_of(simd, x, y, |x, y| x.conj() * y),
        false => sum_of(simd, x, y, |x, y| x * y),
    }
}
