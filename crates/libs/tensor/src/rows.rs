//! A tile as slices, for layers that do too little arithmetic to repay a copy.
#![allow(unsafe_code, reason = "it lends out the memory of views")]

use crate::scratch::Scratch;
use crate::tiles::{offsets, packed_strides};
use crate::{Blend, Real, Simd, Tensor};
use std::marker::PhantomData;

/// There is a row for each index of a tensor's outer axes. They are the tensor's own memory if that holds them packed
/// and as `T`, and else a copy.
pub struct Rows<'a, T> {
    first: *mut T,
    starts: Vec<usize>,
    len: usize,
    copy: Option<Scratch<T>>,
    memory: PhantomData<Tensor<'a>>,
}

impl<'a, T: Real> Rows<'a, T> {
    fn in_place(tensor: &Tensor<'a>, outer: usize) -> Option<Self> {
        let (outer_lens, inner_lens) = tensor.lens().split_at(outer);
        let first = tensor.packed_start(outer)?;
        let len = inner_lens.iter().product();
        let strides = tensor.strides()[..outer].iter().map(|&stride| usize::try_from(stride).ok());
        let starts = offsets(0, outer_lens, &strides.collect::<Option<crate::tiles::Lens>>()?);
        Some(Self { first, starts, len, copy: None, memory: PhantomData })
    }

    fn in_scratch(mut copy: Scratch<T>, lens: &[usize], outer: usize) -> Self {
        let len = lens[outer..].iter().product();
        let starts = (0..lens[..outer].iter().product()).map(|row: usize| row * len).collect();
        Self { first: copy.as_mut_ptr(), starts, len, copy: Some(copy), memory: PhantomData }
    }

    pub fn read(simd: Simd, tensor: &Tensor<'a>, outer: usize) -> Self {
        Self::in_place(tensor, outer)
            .unwrap_or_else(|| Self::in_scratch(Scratch::of(simd, tensor), tensor.lens(), outer))
    }

    /// `fill` must write every row. It holds rows of the `inputs`, so an output that overlaps one is stored later.
    pub fn write(
        simd: Simd,
        to: &Tensor<'a>,
        outer: usize,
        blend: Blend,
        inputs: &[Tensor<'_>],
        fill: impl FnOnce(&mut RowsMut<'a, T>),
    ) {
        let is_apart = !inputs.iter().any(|input| input.overlaps(to));
        let in_place = (is_apart && blend == Blend::REPLACE).then(|| Self::in_place(to, outer)).flatten();
        let rows = in_place.unwrap_or_else(|| Self::in_scratch(Scratch::new(to.count()), to.lens(), outer));
        let mut rows = RowsMut(rows);
        fill(&mut rows);
        if let Some(mut results) = rows.0.copy {
            blend.store(simd, &mut results, &packed_strides(to.lens(), 1), to);
        }
    }

    pub fn count(&self) -> usize {
        self.starts.len()
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> &[T] {
        // SAFETY: the row is aligned and lies in the view or the copy. Nothing writes an input while it is read.
        unsafe { std::slice::from_raw_parts(self.first.add(self.starts[row]), self.len) }
    }
}

pub struct RowsMut<'a, T>(Rows<'a, T>);

impl<T> RowsMut<'_, T> {
    #[inline(always)]
    pub fn get(&mut self, row: usize) -> &mut [T] {
        let Rows { first, starts, len, .. } = &self.0;
        // SAFETY: as for reading. Only this task writes the tile, and none of its inputs overlaps it.
        unsafe { std::slice::from_raw_parts_mut(first.add(starts[row]), *len) }
    }
}
