//! Fourier transforms of lines, by RustFFT. Private to rukh.
//!
//! RustFFT is generic and slow to compile. This crate has no generic function and depends on nothing of rukh's, so that
//! it is compiled once.
#![forbid(unsafe_code)]

use bytemuck::{Pod, cast_slice_mut};
use realfft::RealFftPlanner;
use rustfft::{FftDirection, FftNum, FftPlanner};

/// None is scaled. The transform of `n` real numbers is `n / 2 + 1` complex ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TransformKind {
    Forward,
    Inverse,
    FromReal,
    ToReal,
}

/// Transforms whole lines, from its first slice, which it spoils, to its second. A complex number is two real ones.
pub type Lines<T> = Box<dyn Fn(&mut [T], &mut [T]) + Send + Sync>;

#[inline(never)]
pub fn single(kind: TransformKind, len: usize) -> Lines<f32> {
    plan(kind, len)
}

#[inline(never)]
pub fn double(kind: TransformKind, len: usize) -> Lines<f64> {
    plan(kind, len)
}

fn plan<T: FftNum + Pod>(kind: TransformKind, len: usize) -> Lines<T> {
    let half = 2 * (len / 2 + 1);
    match kind {
        TransformKind::Forward | TransformKind::Inverse => {
            let direction = if kind == TransformKind::Forward { FftDirection::Forward } else { FftDirection::Inverse };
            let fft = FftPlanner::<T>::new().plan_fft(len, direction);
            Box::new(move |from, to| {
                let mut scratch = vec![T::zero().into(); fft.get_outofplace_scratch_len()];
                fft.process_outofplace_with_scratch(cast_slice_mut(from), cast_slice_mut(to), &mut scratch);
            })
        }
        TransformKind::FromReal => {
            let fft = RealFftPlanner::<T>::new().plan_fft_forward(len);
            Box::new(move |from, to| {
                let mut scratch = fft.make_scratch_vec();
                for (from, to) in from.chunks_mut(len).zip(to.chunks_mut(half)) {
                    fft.process_with_scratch(from, cast_slice_mut(to), &mut scratch).expect("the lengths are right");
                }
            })
        }
        TransformKind::ToReal => {
            let fft = RealFftPlanner::<T>::new().plan_fft_inverse(len);
            Box::new(move |from, to| {
                let mut scratch = fft.make_scratch_vec();
                for (from, to) in from.chunks_mut(half).zip(to.chunks_mut(len)) {
                    // No real line has a transform with these parts, and they are ignored.
                    from[1] = T::zero();
                    from[if len.is_multiple_of(2) { half - 1 } else { 1 }] = T::zero();
                    fft.process_with_scratch(cast_slice_mut(from), to, &mut scratch).expect("the lengths are right");
                }
            })
        }
    }
}
