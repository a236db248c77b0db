//! The inner loops. Each is written once over [`Vector`], and compiled for every instruction set.
//!
//! All that is generic here is inlined into one function that has the CPU's features, so it uses no closures. A
//! kernel's safe wrapper checks the bounds of the whole call.
#![allow(unsafe_code, unsafe_op_in_unsafe_fn, reason = "intrinsics on raw pointers, under the traits' contracts")]
#![allow(clippy::needless_range_loop, reason = "counted loops over register tiles are what the compiler unrolls")]

mod block;
mod compiled;
mod finite;
mod lanewise;
mod matrix_vector;
mod maxima;
mod moves;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
mod product;
mod sandwich;
mod slide;
mod substitute;
#[cfg(target_arch = "x86_64")]
mod x86;

use crate::Real;
pub use block::{Block, Right, TILE_ROWS, Triangle};
use half::{bf16, f16};
pub use lanewise::Lanewise;
pub use matrix_vector::Summed;
pub use maxima::{MAXIMA_LANES, Maxima};
pub(crate) use moves::{Axis, Plane};
pub use product::Product;
pub use sandwich::{Grid, Transform};
pub use slide::Strips;
pub use substitute::Substitute;

/// Moves between a vector and memory that holds `E`.
///
/// # Safety
/// Of all methods here and in [`Vector`]: the CPU must have the instruction set, and a pointer must be good for `count`
/// elements, at most a vector's, which need not be aligned.
#[allow(clippy::missing_safety_doc, reason = "the trait's own covers its methods")]
pub trait Lanes<E>: Copy {
    /// The other lanes are 0.
    unsafe fn read(from: *const E, count: usize) -> Self;
    unsafe fn write(self, to: *mut E, count: usize);
}

#[allow(clippy::missing_safety_doc, reason = "see `Lanes`")]
pub trait Vector<T>: Lanes<T> {
    const LANES: usize;
    unsafe fn splat(value: T) -> Self;
    unsafe fn add(self, other: Self) -> Self;
    unsafe fn mul(self, other: Self) -> Self;
    /// `self × factor + addend`.
    unsafe fn mul_add(self, factor: Self, addend: Self) -> Self;
    /// Lanes of the two in turn: from their first halves, and from their second halves.
    unsafe fn zip(self, other: Self) -> [Self; 2];

    /// Of as many vectors as each has lanes.
    #[inline(always)]
    unsafe fn transpose(block: &mut [Self; 16]) {
        for _ in 0..Self::LANES.ilog2() {
            let before = *block;
            for pair in 0..Self::LANES / 2 {
                [block[2 * pair], block[2 * pair + 1]] = before[pair].zip(before[pair + Self::LANES / 2]);
            }
        }
    }

    #[inline(always)]
    unsafe fn load(from: *const T) -> Self {
        Self::read(from, Self::LANES)
    }

    /// Adds to what is there, or else replaces it.
    #[inline(always)]
    unsafe fn store(self, to: *mut T, accumulate: bool) {
        if accumulate { self.add(Self::load(to)) } else { self }.write(to, Self::LANES);
    }
}

pub trait Isa {
    type Single: Vector<f32> + Lanes<f16> + Lanes<bf16> + maxima::Select;
    type Double: Vector<f64>;
    /// Whether it has 32 vector registers, and not 16.
    const IS_ROOMY: bool;
    /// Whether it multiplies and adds in one instruction.
    const IS_FUSED: bool = true;
}

trait Kernel {
    /// # Safety
    /// The CPU must have the instruction set, and the kernel's bounds must have been checked.
    unsafe fn run<I: Isa>(self);
}

/// An instruction set that this CPU has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Simd(Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "aarch64")]
    Neon,
    Portable,
}

impl Simd {
    /// The best comes first, and there is always one.
    pub fn available() -> impl Iterator<Item = Self> {
        let levels = [
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512, x86::has_avx512()),
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2, x86::has_avx2()),
            #[cfg(target_arch = "aarch64")]
            (Level::Neon, true),
            (Level::Portable, true),
        ];
        levels.into_iter().filter_map(|(level, is_there)| is_there.then_some(Self(level)))
    }

    /// The best whose vectors have at most so many bits.
    pub fn best(most_bits: usize) -> Self {
        Self::available().find(|simd| simd.lanes::<f32>() * 32 <= most_bits).unwrap_or(Self(Level::Portable))
    }

    pub fn lanes<T: Real>(self) -> usize {
        self.shape::<T>().0
    }

    /// The most columns that one [`Product`] has.
    pub fn panel<T: Real>(self) -> usize {
        self.shape::<T>().1
    }

    fn shape<T: Real>(self) -> (usize, usize) {
        struct Ask<'a, T>(&'a mut (usize, usize), std::marker::PhantomData<T>);
        impl<T: Real> Kernel for Ask<'_, T> {
            #[inline(always)]
            unsafe fn run<I: Isa>(self) {
                let lanes = T::Vector::<I>::LANES;
                *self.0 = (lanes, lanes * if I::IS_ROOMY { 4 } else { 2 });
            }
        }
        let mut shape = (0, 0);
        // SAFETY: it touches no memory but its answer.
        unsafe { self.run(Ask::<T>(&mut shape, std::marker::PhantomData)) };
        shape
    }

    /// # Safety
    /// The kernel's bounds must have been checked.
    unsafe fn run(self, kernel: impl Kernel) {
        match self.0 {
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => x86::with_avx512(kernel),
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => x86::with_avx2(kernel),
            #[cfg(target_arch = "aarch64")]
            Level::Neon => kernel.run::<neon::Neon>(),
            Level::Portable => kernel.run::<portable::Portable>(),
        }
    }
}

/// Implements [`Vector`] by the intrinsics that do each thing.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! vector {
    ($vector:ty: [$real:ty; $lanes:literal], $splat:ident, $add:ident, $mul:ident,
        |$a:ident, $b:ident, $c:ident| mul_add: $mul_add:expr, zip: $zip:expr $(, transpose: $transpose:ident)?) => {
        impl super::Vector<$real> for $vector {
            const LANES: usize = $lanes;

            #[inline(always)]
            unsafe fn splat(value: $real) -> Self {
                $splat(value)
            }

            #[inline(always)]
            unsafe fn add(self, other: Self) -> Self {
                $add(self, other)
            }

            #[inline(always)]
            unsafe fn mul(self, other: Self) -> Self {
                $mul(self, other)
            }

            #[inline(always)]
            unsafe fn mul_add(self, $b: Self, $c: Self) -> Self {
                let $a = self;
                $mul_add
            }

            #[inline(always)]
            unsafe fn zip(self, $b: Self) -> [Self; 2] {
                let $a = self;
                $zip
            }

            $(#[inline(always)]
            unsafe fn transpose(block: &mut [Self; 16]) {
                $transpose(block);
            })?
        }
    };
}

/// Implements [`Lanes`] by two expressions.
macro_rules! lanes {
    ($vector:ty: $element:ty, |$at:ident, $count:ident, $value:ident| read: $read:expr, write: $write:expr) => {
        impl super::Lanes<$element> for $vector {
            #[inline(always)]
            unsafe fn read($at: *const $element, $count: usize) -> Self {
                $read
            }

            #[inline(always)]
            unsafe fn write(self, $at: *mut $element, $count: usize) {
                let $value = self;
                $write
            }
        }
    };
}
use lanes;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use vector;

/// Asks for the line at any address, which need not be valid.
#[inline(always)]
fn prefetch<E>(address: *const E) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has the instruction, and it never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    let _ = address;
}

/// For an instruction set that has no masked load of `E`. The rest of the vector is 0.
#[inline(always)]
unsafe fn read_part<E, V>(from: *const E, count: usize) -> V {
    if count * size_of::<E>() == size_of::<V>() {
        return from.cast::<V>().read_unaligned();
    }
    let mut vector = std::mem::zeroed();
    (&raw mut vector as *mut u8).copy_from_nonoverlapping(from.cast(), count * size_of::<E>());
    vector
}

#[inline(always)]
unsafe fn write_part<E, V>(to: *mut E, count: usize, vector: V) {
    if count * size_of::<E>() == size_of::<V>() {
        return to.cast::<V>().write_unaligned(vector);
    }
    to.cast::<u8>().copy_from_nonoverlapping((&raw const vector).cast(), count * size_of::<E>());
}
