//! Copies between tensors and scratch memory, whatever their types and layouts.
#![allow(unsafe_code, reason = "it walks the memory of views")]

use crate::scratch::Scratch;
use crate::simd::{Axis, Plane};
use crate::with_element;
use crate::{Element, MAX_RANK, OwnMemory, Real, Simd, Tensor, Type};
use half::{bf16, f16};
use smallvec::SmallVec;

const POINT: Axis = Axis { len: 1, from: 0, to: 0 };

impl Simd {
    /// One of the two must hold a [`Real`], or indices as `u32`.
    pub fn copy(self, from: &Tensor<'_>, to: &Tensor<'_>) {
        assert_eq!(from.lens(), to.lens(), "a copy's two sides differ");
        if from.count() == 0 {
            return;
        }
        let mut from = *from;
        let mut to = *to;
        for axis in 0..from.lens().len() {
            if from.strides()[axis] < 0 {
                from = from.reversed(axis);
                to = to.reversed(axis);
            }
        }
        let mut axes = merged_axes(&from, &to);
        let values = take_pairs(&mut axes, [from.ty, to.ty]);
        let inner = if axes.is_empty() { POINT } else { axes.remove(0) };
        // Two axes that are each contiguous on one side make a transposition.
        let second = axes.iter().position(|axis| inner.to == 1 && inner.from != 1 && axis.from == 1).unwrap_or(0);
        let outer = if axes.is_empty() { POINT } else { axes.remove(second) };

        let has_vectors = inner.to == 1 && (inner.from == 1 || outer.from == 1);
        let copy_plane = match (values, from.ty) {
            (1, _) => plane_copier(from.ty, to.ty, has_vectors),
            (_, Type::F32) if has_vectors => Simd::copy_vectors::<f64, f64>,
            (_, Type::F32) => copy_bits::<u64>,
            _ => copy_bits::<u128>,
        };
        let sizes = (values * from.ty.size() as isize, values * to.ty.size() as isize);
        let mut plane = Plane { from: from.base, to: to.base, inner, outer };
        let mut index = [0; MAX_RANK];
        'planes: loop {
            // SAFETY: the plane is a part of both views, whose types and strides chose the function.
            unsafe { copy_plane(self, plane) };
            for (axis, index) in axes.iter().zip(&mut index) {
                let step = if *index + 1 < axis.len as isize { 1 } else { -*index };
                *index += step;
                plane.from = plane.from.wrapping_offset(step * axis.from * sizes.0);
                plane.to = plane.to.wrapping_offset(step * axis.to * sizes.1);
                if step == 1 {
                    continue 'planes;
                }
            }
            return;
        }
    }
}

/// As few axes as describe the copy, the destination's innermost first.
fn merged_axes(from: &Tensor<'_>, to: &Tensor<'_>) -> SmallVec<[Axis; MAX_RANK]> {
    let strides = from.strides().iter().zip(to.strides());
    let axes = from.lens().iter().zip(strides).map(|(&len, (&from, &to))| Axis { len, from, to });
    let mut axes: SmallVec<[Axis; MAX_RANK]> = axes.filter(|axis| axis.len > 1).collect();
    axes.sort_unstable_by_key(|axis| axis.to.abs());
    axes.dedup_by(|outer, inner| {
        let continues = (outer.from, outer.to) == (inner.from * inner.len as isize, inner.to * inner.len as isize);
        inner.len *= if continues { outer.len } else { 1 };
        continues
    });
    axes
}

/// Lets the two parts of each complex number move as one element, if they are neighbours and keep their type.
/// It gives the number of values in an element.
fn take_pairs(axes: &mut SmallVec<[Axis; MAX_RANK]>, types: [Type; 2]) -> isize {
    let is_pair = matches!(axes.first(), Some(Axis { len: 2, from: 1, to: 1 }));
    let is_real = types == [Type::F32; 2] || types == [Type::F64; 2];
    if !is_pair || !is_real || axes[1..].iter().any(|axis| (axis.from | axis.to) & 1 != 0) {
        return 1;
    }
    axes.remove(0);
    axes.iter_mut().for_each(|axis| *axis = Axis { len: axis.len, from: axis.from / 2, to: axis.to / 2 });
    2
}

/// # Safety
/// The plane must be valid for elements of this size.
unsafe fn copy_bits<Bits: Copy>(_: Simd, Plane { from, to, inner, outer }: Plane) {
    for row in 0..outer.len as isize {
        for at in 0..inner.len as isize {
            // SAFETY: both elements are in the plane.
            unsafe {
                let bits = from.cast::<Bits>().offset(row * outer.from + at * inner.from).read_unaligned();
                to.cast::<Bits>().offset(row * outer.to + at * inner.to).write_unaligned(bits);
            }
        }
    }
}

fn plane_copier(from: Type, to: Type, has_vectors: bool) -> unsafe fn(Simd, Plane) {
    match (from, to) {
        (Type::F32, Type::F32) if has_vectors => Simd::copy_vectors::<f32, f32>,
        (Type::F64, Type::F64) if has_vectors => Simd::copy_vectors::<f64, f64>,
        (Type::F16, Type::F32) if has_vectors => Simd::copy_vectors::<f16, f32>,
        (Type::F32, Type::F16) if has_vectors => Simd::copy_vectors::<f32, f16>,
        (Type::Bf16, Type::F32) if has_vectors => Simd::copy_vectors::<bf16, f32>,
        (Type::F32, Type::Bf16) if has_vectors => Simd::copy_vectors::<f32, bf16>,
        (_, Type::F32) => with_element!(from, E => copy_elements::<E, f32>),
        (_, Type::F64) => with_element!(from, E => copy_elements::<E, f64>),
        (Type::F32, _) => with_element!(to, E => copy_elements::<f32, E>),
        (Type::F64, _) => with_element!(to, E => copy_elements::<f64, E>),
        (Type::U32, Type::U32) if has_vectors => Simd::copy_vectors::<f32, f32>,
        (Type::U32, Type::U32) => copy_bits::<u32>,
        (Type::U32, Type::U8) => copy_indices::<u32, u8>,
        (Type::U32, Type::U16) => copy_indices::<u32, u16>,
        (Type::U32, Type::U64) => copy_indices::<u32, u64>,
        (Type::U8, Type::U32) => copy_indices::<u8, u32>,
        (Type::U16, Type::U32) => copy_indices::<u16, u32>,
        (Type::U64, Type::U32) => copy_indices::<u64, u32>,
        _ => panic!("a copy goes to or from scratch memory"),
    }
}

/// # Safety
/// The plane must be valid for these types.
unsafe fn copy_elements<From: Element, To: Element>(_: Simd, plane: Plane) {
    // SAFETY: as for this function.
    unsafe { convert(plane, |value: From| To::from_double(value.to_double())) }
}

/// # Safety
/// The plane must be valid for these types.
unsafe fn copy_indices<From: num_traits::AsPrimitive<To>, To: Copy + 'static>(_: Simd, plane: Plane) {
    // SAFETY: as for this function.
    unsafe { convert(plane, From::as_) }
}

/// # Safety
/// The plane must be valid for these types.
#[inline(always)]
unsafe fn convert<From, To>(Plane { from, to, inner, outer }: Plane, function: impl Fn(From) -> To) {
    for row in 0..outer.len as isize {
        let from = from.cast::<From>().wrapping_offset(row * outer.from);
        let to = to.cast::<To>().wrapping_offset(row * outer.to);
        let copy_row = |from_step: isize, to_step: isize| {
            for at in 0..inner.len as isize {
                // SAFETY: both elements are in the plane.
                unsafe {
                    let value = from.offset(at * from_step).read_unaligned();
                    to.offset(at * to_step).write_unaligned(function(value));
                }
            }
        };
        // With constant steps, the compiler makes vector code of it.
        match (inner.from, inner.to) {
            (0, 1) => copy_row(0, 1),
            (1, 1) => copy_row(1, 1),
            (2, 1) => copy_row(2, 1),
            (from_step, to_step) => copy_row(from_step, to_step),
        }
    }
}

/// An output becomes `alpha × result + beta × output`. If `beta` is 0, what it held is not read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Blend {
    pub alpha: f64,
    pub beta: f64,
}

impl Blend {
    pub const REPLACE: Self = Self { alpha: 1.0, beta: 0.0 };

    /// `results` has the lengths of `to` and these strides. It is spoilt.
    pub fn store<T: Real>(self, simd: Simd, results: &mut [T], strides: &[usize], to: &Tensor<'_>) {
        let results = &mut results[..Tensor::extent(to.lens(), strides).unwrap_or(0)];
        let alpha = T::from_double(self.alpha);
        let beta = T::from_double(self.beta);
        if self.beta != 0.0 {
            let mut old = Scratch::<T>::zeroed(results.len());
            simd.copy(to, &Tensor::new(&mut old, to.lens(), strides));
            results.iter_mut().zip(old.iter()).for_each(|(result, &old)| *result = alpha * *result + beta * old);
        } else if self.alpha != 1.0 {
            results.iter_mut().for_each(|result| *result *= alpha);
        }
        simd.copy(&Tensor::new(results, to.lens(), strides), to);
    }
}
