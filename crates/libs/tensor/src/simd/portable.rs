//! Vectors as plain arrays, for any CPU.

use super::{Isa, Vector, lanes, read_part, write_part};
use crate::Real;
use half::{bf16, f16};

pub struct Portable;

impl Isa for Portable {
    type Single = [f32; 4];
    type Double = [f64; 2];
    const IS_ROOMY: bool = false;
    const IS_FUSED: bool = false;
}

lanes!([f32; 4]: f32, |at, count, value| read: read_part(at, count), write: write_part(at, count, value));
lanes!([f64; 2]: f64, |at, count, value| read: read_part(at, count), write: write_part(at, count, value));
lanes!([f32; 4]: f16, |at, count, value|
    read: read_part::<_, [f16; 4]>(at, count).map(f16::to_f32),
    write: write_part(at, count, value.map(f16::from_f32)));
lanes!([f32; 4]: bf16, |at, count, value|
    read: read_part::<_, [bf16; 4]>(at, count).map(bf16::to_f32),
    write: write_part(at, count, value.map(bf16::from_f32)));

impl<T: Real, const N: usize> Vector<T> for [T; N]
where
    Self: super::Lanes<T>,
{
    const LANES: usize = N;

    #[inline(always)]
    unsafe fn splat(value: T) -> Self {
        [value; N]
    }

    #[inline(always)]
    unsafe fn add(self, other: Self) -> Self {
        std::array::from_fn(|lane| self[lane] + other[lane])
    }

    #[inline(always)]
    unsafe fn mul(self, other: Self) -> Self {
        std::array::from_fn(|lane| self[lane] * other[lane])
    }

    /// Not fused, which would be a call on a CPU that cannot do it.
    #[inline(always)]
    unsafe fn mul_add(self, factor: Self, addend: Self) -> Self {
        self.mul(factor).add(addend)
    }

    #[inline(always)]
    unsafe fn zip(self, other: Self) -> [Self; 2] {
        [0, N / 2].map(|first| std::array::from_fn(|lane| [self, other][lane % 2][first + lane / 2]))
    }
}

impl super::maxima::Select for [f32; 4] {
    #[inline(always)]
    unsafe fn winner(challenger: [Self; 2], holder: [Self; 2]) -> [Self; 2] {
        let wins = |lane: usize| challenger[0][lane] > holder[0][lane] || challenger[0][lane].is_nan();
        [0, 1].map(|which| std::array::from_fn(|lane| if wins(lane) { challenger } else { holder }[which][lane]))
    }
}
