//! Copies and transpositions, which convert on the way.

use super::{Isa, Kernel, Lanes, Simd, Vector, prefetch};
use half::{bf16, f16};
use std::marker::PhantomData;

/// An axis of a copy, with its stride on each side.
#[derive(Clone, Copy)]
pub struct Axis {
    pub len: usize,
    pub from: isize,
    pub to: isize,
}

#[derive(Clone, Copy)]
pub struct Plane {
    pub from: *const u8,
    pub to: *mut u8,
    pub inner: Axis,
    pub outer: Axis,
}

/// A type that is copied to `To` through vectors.
pub trait Converts<To>: Sized {
    type Real: Default;
    type Through<I: Isa>: Vector<Self::Real> + Lanes<Self> + Lanes<To>;
}

macro_rules! converts {
    ($($from:ty => $to:ty: $real:ty, $vector:ident;)*) => {$(
        impl Converts<$to> for $from {
            type Real = $real;
            type Through<I: Isa> = I::$vector;
        }
    )*};
}

converts! {
    f32 => f32: f32, Single;
    f16 => f32: f32, Single;
    f32 => f16: f32, Single;
    bf16 => f32: f32, Single;
    f32 => bf16: f32, Single;
    f64 => f64: f64, Double;
}

impl Simd {
    /// # Safety
    /// The plane must be valid for these types. Its inner axis must have the stride 1 in the destination, and one of
    /// its axes in the source. The two sides may not overlap.
    pub(crate) unsafe fn copy_vectors<From: Converts<To>, To>(self, plane: Plane) {
        self.run(Move::<From, To>(plane, PhantomData));
    }
}

/// Rows of a transposition that are so far apart are more streams than the hardware follows well.
const FAR_BYTES: usize = 768;
const AHEAD_BYTES: usize = 192;

struct Move<From, To>(Plane, PhantomData<(From, To)>);

impl<From: Converts<To>, To> Kernel for Move<From, To> {
    #[inline(always)]
    unsafe fn run<I: Isa>(self) {
        let Plane { from, to, inner, outer } = self.0;
        let from = from.cast::<From>();
        let to = to.cast::<To>();
        let lanes = From::Through::<I>::LANES;
        if inner.from == 1 {
            let whole = inner.len / lanes;
            let rest = inner.len % lanes;
            for row in 0..outer.len as isize {
                let from = from.offset(row * outer.from);
                let to = to.offset(row * outer.to);
                for vector in 0..whole {
                    From::Through::<I>::read(from.add(vector * lanes), lanes).write(to.add(vector * lanes), lanes);
                }
                if rest != 0 && whole > 0 {
                    let last = inner.len - lanes;
                    From::Through::<I>::read(from.add(last), lanes).write(to.add(last), lanes);
                } else if rest != 0 {
                    From::Through::<I>::read(from.add(whole * lanes), rest).write(to.add(whole * lanes), rest);
                }
            }
            return;
        }
        // Go along the longer side, so that the prefetcher has few streams to follow.
        let blocks = [inner.len.div_ceil(lanes), outer.len.div_ceil(lanes)];
        let is_inner_longer = blocks[0] > blocks[1];
        // The last block moves back over the one before, since whole vectors are quicker than parts.
        let last = [inner.len.saturating_sub(lanes), outer.len.saturating_sub(lanes)];
        let is_from_far = inner.from.unsigned_abs() * size_of::<From>() >= FAR_BYTES;
        let is_to_far = outer.to.unsigned_abs() * size_of::<To>() >= FAR_BYTES;
        for slow in 0..blocks[0].min(blocks[1]) {
            for fast in 0..blocks[0].max(blocks[1]) {
                let (i, o) = if is_inner_longer { (fast * lanes, slow * lanes) } else { (slow * lanes, fast * lanes) };
                let i = i.min(last[0]);
                let o = o.min(last[1]);
                let from = (from.offset(i as isize * inner.from).add(o), inner.from);
                let to = (to.offset(o as isize * outer.to).add(i), outer.to);
                if is_from_far {
                    prefetch_rows(from.0, from.1, lanes);
                }
                if is_to_far {
                    prefetch_rows(to.0, to.1, lanes);
                }
                match (lanes.min(inner.len - i), lanes.min(outer.len - o)) {
                    size if size == (lanes, lanes) => transpose::<I, From, To>(from, to, lanes, lanes),
                    (rows, columns) => transpose::<I, From, To>(from, to, rows, columns),
                }
            }
        }
    }
}

#[inline(always)]
fn prefetch_rows<E>(first: *const E, stride: isize, rows: usize) {
    for row in 0..rows as isize {
        prefetch(first.wrapping_offset(row * stride).wrapping_byte_add(AHEAD_BYTES));
    }
}

/// Each side is a pointer and the stride of its rows. `rows` and `columns` are the source's.
#[inline(always)]
unsafe fn transpose<I: Isa, From: Converts<To>, To>(
    from: (*const From, isize),
    to: (*mut To, isize),
    rows: usize,
    columns: usize,
) {
    let lanes = From::Through::<I>::LANES;
    let mut block = [From::Through::<I>::splat(Default::default()); 16];
    for row in 0..lanes {
        block[row] = Lanes::read(from.0.offset(row.min(rows - 1) as isize * from.1), columns);
    }
    Vector::transpose(&mut block);
    for column in 0..lanes {
        if column < columns {
            block[column].write(to.0.offset(column as isize * to.1), rows);
        }
    }
}
