//! Strided views of memory.
#![allow(unsafe_code, reason = "a view is a pointer that is kept within its memory")]

use crate::tiles::packed_strides;
use crate::{Element, Type};
use std::marker::PhantomData;
use std::ops::Range;

pub const MAX_RANK: usize = 8;

/// Every index below its lengths names an element of its memory, and each method keeps that true.
///
/// It is a shared view that can be written, so the compiler cannot rule out a data race. Whoever makes one must, which
/// is why the only constructor that the faces can reach is [`Self::from_raw`]. The operations do their part: the tasks
/// of one write different indices, and only `rows.rs` and `math`'s `blas/number.rs` hold references into a view.
#[derive(Clone, Copy, Debug)]
pub struct Tensor<'a> {
    pub(crate) base: *mut u8,
    pub(crate) ty: Type,
    rank: usize,
    lens: [usize; MAX_RANK],
    /// In elements.
    strides: [isize; MAX_RANK],
    memory: PhantomData<&'a mut [u8]>,
}

// SAFETY: see the type's comment.
unsafe impl Send for Tensor<'_> {}
// SAFETY: see the type's comment.
unsafe impl Sync for Tensor<'_> {}

impl<'a> Tensor<'a> {
    /// How many elements such a view reaches over, or `None` if that is more than an address can tell.
    #[inline]
    pub fn extent(lens: &[usize], strides: &[usize]) -> Option<usize> {
        if lens.contains(&0) {
            return Some(0);
        }
        let reach =
            |extent: usize, (len, stride): (&usize, &usize)| extent.checked_add((len - 1).checked_mul(*stride)?);
        lens.iter().zip(strides).try_fold(1, reach).filter(|&extent| extent <= isize::MAX as usize / 16)
    }

    /// # Safety
    /// For all of `'a`, and for every copy and part of the view:
    /// - [`Self::extent`] elements from `base` must stay valid. They need not be aligned.
    /// - Nothing else may use an element while an operation writes it, or write it while an operation reads it.
    /// - An operation's output may not have one element at two indices. It may overlap an input only where the
    ///   operation allows that.
    #[inline]
    pub unsafe fn from_raw(base: *mut u8, ty: Type, lens: &[usize], strides: &[usize]) -> Self {
        assert_eq!(lens.len(), strides.len());
        let mut tensor = Self { base, ty, rank: lens.len(), lens: [1; _], strides: [0; _], memory: PhantomData };
        for (axis, (&len, &stride)) in lens.iter().zip(strides).enumerate() {
            tensor.lens[axis] = len;
            tensor.strides[axis] = if len > 1 { stride as isize } else { 0 };
        }
        tensor
    }

    /// Lends `work` a tensor of `f32` with the same lengths and order, for what passes from one operation to the next.
    ///
    /// # Safety
    /// As for [`Self::from_raw`], of the operations that `work` runs on it.
    pub unsafe fn with_temporary(&self, work: impl FnOnce(Tensor<'_>)) {
        work(self.alike_in(&mut crate::scratch::Scratch::<f32>::new(self.count())));
    }

    /// Whether one's bytes, from the lowest to the highest, reach into the other's.
    pub fn overlaps(&self, other: &Tensor<'_>) -> bool {
        let [own, other] = [self.addresses(), other.addresses()];
        own.start < other.end && other.start < own.end
    }

    fn addresses(&self) -> Range<usize> {
        let size = self.ty.size();
        let mut range = self.base.addr()..self.base.addr() + size;
        for (&len, &stride) in self.lens().iter().zip(self.strides()) {
            let reach = len.saturating_sub(1) * stride.unsigned_abs() * size;
            if stride < 0 { range.start -= reach } else { range.end += reach }
        }
        range
    }

    /// Where the element with all indices 0 lies.
    #[inline]
    pub fn base(&self) -> *mut u8 {
        self.base
    }

    #[inline]
    pub fn ty(&self) -> Type {
        self.ty
    }

    #[inline]
    pub fn lens(&self) -> &[usize] {
        &self.lens[..self.rank]
    }

    /// 0 along an axis that never had more than one element.
    #[inline]
    pub fn strides(&self) -> &[isize] {
        &self.strides[..self.rank]
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.lens().iter().product()
    }

    /// `count` of an axis's elements: that at `start`, and then each `step`th.
    #[inline]
    pub fn stepped(mut self, axis: usize, start: usize, step: isize, count: usize) -> Self {
        self.step(axis, start, step, count);
        self
    }

    /// A view is too large to be copied at each step, which a small operation would notice.
    #[inline]
    fn step(&mut self, axis: usize, start: usize, step: isize, count: usize) {
        if count > 0 {
            let last = (count as isize - 1).checked_mul(step).and_then(|reach| start.checked_add_signed(reach));
            assert!(last.is_some_and(|last| start.max(last) < self.lens()[axis]), "a part leaves its view");
            self.base = self.base.wrapping_offset(start as isize * self.strides[axis] * self.ty.size() as isize);
        }
        self.strides[axis] *= if count > 1 { step } else { 1 };
        self.lens[axis] = count;
    }

    #[inline]
    pub fn narrowed(mut self, axis: usize, range: Range<usize>) -> Self {
        self.step(axis, range.start, 1, range.len());
        self
    }

    #[inline]
    pub fn reversed(self, axis: usize) -> Self {
        self.stepped(axis, self.lens[axis].saturating_sub(1), -1, self.lens[axis])
    }

    /// Narrows the axes from `first` on.
    #[inline]
    pub fn tile(mut self, first: usize, tile: &[Range<usize>]) -> Self {
        for (axis, range) in tile.iter().enumerate() {
            self.step(first + axis, range.start, 1, range.len());
        }
        self
    }

    /// Without the axis.
    #[inline]
    pub fn at(mut self, axis: usize, index: usize) -> Self {
        self.step(axis, index, 1, 1);
        for later in axis + 1..self.rank {
            self.lens.swap(later - 1, later);
            self.strides.swap(later - 1, later);
        }
        self.rank -= 1;
        self
    }

    /// With a new axis, along which it repeats.
    #[inline]
    pub fn repeated(mut self, axis: usize, len: usize) -> Self {
        for later in (axis..self.rank).rev() {
            self.lens.swap(later, later + 1);
            self.strides.swap(later, later + 1);
        }
        self.lens[axis] = len;
        self.strides[axis] = 0;
        self.rank += 1;
        self
    }

    /// Repeats it along its axes of length 1.
    pub fn broadcast(mut self, lens: &[usize]) -> Self {
        assert_eq!(lens.len(), self.rank);
        for (axis, &len) in lens.iter().enumerate() {
            if self.lens[axis] != len {
                assert_eq!(self.lens[axis], 1, "only an axis of length 1 can be repeated");
                self.lens[axis] = len;
                self.strides[axis] = 0;
            }
        }
        self
    }

    /// The elements whose first two indices are equal, along one axis in place of those two.
    pub fn diagonal(self) -> Self {
        let len = self.lens()[0].min(self.lens()[1]);
        let mut tensor = self;
        tensor.lens.copy_within(1.., 0);
        tensor.strides.copy_within(1.., 0);
        tensor.rank -= 1;
        tensor.lens[0] = len;
        tensor.strides[0] = self.strides[0] + self.strides[1];
        tensor
    }

    #[inline]
    pub fn swapped(mut self, a: usize, b: usize) -> Self {
        self.lens[..self.rank].swap(a, b);
        self.strides[..self.rank].swap(a, b);
        self
    }

    /// Its axis `i` is this one's `order[i]`.
    pub fn permuted(self, order: &[usize]) -> Self {
        assert!(order.len() == self.rank && (0..self.rank).all(|axis| order.contains(&axis)));
        let mut tensor = self;
        for (to, &from) in order.iter().enumerate() {
            tensor.lens[to] = self.lens[from];
            tensor.strides[to] = self.strides[from];
        }
        tensor
    }

    /// Makes two axes of one, the outer of which has the length `parts`.
    pub fn split(self, axis: usize, parts: usize) -> Self {
        let inner = self.lens()[axis] / parts;
        let mut tensor = self.narrowed(axis, 0..inner).repeated(axis, parts);
        tensor.strides[axis] = self.strides[axis] * inner as isize;
        tensor
    }

    /// Makes one axis of this one and the next, if their strides allow it.
    #[inline]
    pub fn merged(self, axis: usize) -> Option<Self> {
        let outer = self.lens()[axis];
        let inner = self.lens()[axis + 1];
        if inner == 1 {
            return Some(self.at(axis + 1, 0));
        }
        (outer == 1 || outer > 1 && self.strides[axis] == self.strides[axis + 1] * inner as isize).then(|| {
            let mut tensor = self.at(axis, 0);
            tensor.lens[axis] = outer * inner;
            tensor
        })
    }

    /// Whether the elements along an axis are neighbours in memory.
    pub fn is_innermost(&self, axis: usize) -> bool {
        self.lens[axis] > 1 && self.strides[axis] == 1
    }

    /// Where it begins, if it has elements of this type, aligned, and with no gaps along the axes from `first` on.
    pub fn packed_start<E: Element>(&self, first: usize) -> Option<*mut E> {
        let mut axes = self.lens().iter().zip(self.strides()).skip(first).rev();
        axes.try_fold(1, |size, (&len, &stride)| (len == 1 || stride == size as isize).then_some(size * len))?;
        Some(self.base.cast::<E>()).filter(|start| self.ty == E::TYPE && start.is_aligned() && self.count() > 0)
    }

    /// As [`Self::is_innermost`], and also if the axis has no two elements.
    #[inline]
    pub fn is_dense_along(&self, axis: usize) -> bool {
        self.lens[axis] <= 1 || self.strides[axis] == 1
    }

    /// Its axes, from the widest stride to the narrowest.
    pub fn memory_order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.rank).collect();
        order.sort_by_key(|&axis| (self.lens[axis] > 1, std::cmp::Reverse(self.strides[axis].abs())));
        order
    }
}

/// Views of an operation's own scratch memory, which it shares only among tasks that write different indices.
///
/// They are a trait so that only the crates of those operations can make them: the faces do not depend on this one.
pub trait OwnMemory<'a> {
    fn new<E: Element>(memory: &'a mut [E], lens: &[usize], strides: &[usize]) -> Self;

    /// With no gaps, and its last axis innermost.
    fn packed<E: Element>(memory: &'a mut [E], lens: &[usize]) -> Self;

    /// A tensor of the same lengths with no gaps, whose axes lie in the same order.
    fn alike_in<'b, E: Element>(&self, memory: &'b mut [E]) -> Tensor<'b>;
}

impl<'a> OwnMemory<'a> for Tensor<'a> {
    fn new<E: Element>(memory: &'a mut [E], lens: &[usize], strides: &[usize]) -> Self {
        assert!(Self::extent(lens, strides).is_some_and(|extent| extent <= memory.len()), "a view leaves its memory");
        // SAFETY: the extent was just checked, and the borrow keeps all else from the memory.
        unsafe { Self::from_raw(memory.as_mut_ptr().cast(), E::TYPE, lens, strides) }
    }

    fn packed<E: Element>(memory: &'a mut [E], lens: &[usize]) -> Self {
        Self::new(memory, lens, &packed_strides(lens, 1))
    }

    fn alike_in<'b, E: Element>(&self, memory: &'b mut [E]) -> Tensor<'b> {
        let mut strides = [0; MAX_RANK];
        let mut size = 1;
        for axis in self.memory_order().into_iter().rev() {
            strides[axis] = size;
            size *= self.lens[axis];
        }
        Tensor::new(memory, self.lens(), &strides[..self.rank])
    }
}
