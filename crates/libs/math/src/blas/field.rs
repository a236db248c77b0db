//! Real and complex doubles, for the loops that need not be quick.

use num_complex::{Complex64, ComplexFloat};
use rukh_tensor::scratch::Scratch;
use rukh_tensor::{OwnMemory, Simd, Tensor};

pub trait Field: ComplexFloat<Real = f64> + Send + Sync {
    const PARTS: usize;
    /// A real number drops the imaginary part.
    fn of(value: Complex64) -> Self;

    /// A quotient that does not overflow on the way.
    fn over(self, divisor: Self) -> Self;

    fn to_complex(self) -> Complex64 {
        Complex64::new(self.re(), self.im())
    }

    /// With its last axis innermost.
    fn load(simd: Simd, from: &Tensor<'_>) -> Vec<Self> {
        let number = |parts: &[f64]| Self::of(Complex64::new(parts[0], parts[Self::PARTS - 1]));
        Scratch::of(simd, from).chunks_exact(Self::PARTS).map(number).collect()
    }

    fn store(simd: Simd, values: &[Self], to: &Tensor<'_>) {
        let mut scratch = Scratch::new(to.count());
        for (parts, value) in scratch.chunks_exact_mut(Self::PARTS).zip(values) {
            parts.copy_from_slice(&[value.re(), value.im()][..Self::PARTS]);
        }
        simd.copy(&Tensor::packed(&mut scratch, to.lens()), to);
    }
}

impl Field for f64 {
    const PARTS: usize = 1;

    fn of(value: Complex64) -> Self {
        value.re
    }

    fn over(self, divisor: Self) -> Self {
        self / divisor
    }
}

impl Field for Complex64 {
    const PARTS: usize = 2;

    fn of(value: Complex64) -> Self {
        value
    }

    fn over(self, divisor: Self) -> Self {
        self.fdiv(divisor)
    }
}

pub fn conjugate_if<F: Field>(is_conjugated: bool, value: F) -> F {
    if is_conjugated { value.conj() } else { value }
}
