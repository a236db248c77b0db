//! The right-hand side of a [product](rukh_tensor::simd::Product) is a panel: a few vectors of columns, packed
//! row by row.

use rukh_tensor::tiles::{Lens, packed_strides, parts};
use rukh_tensor::{OwnMemory, Real, Simd, Tensor};
use std::ops::Range;

pub(crate) struct Panel {
    pub columns: Range<usize>,
    /// The columns, rounded up to whole vectors.
    pub width: usize,
}

pub(crate) fn cut<T: Real>(simd: Simd, columns: Range<usize>) -> Vec<Panel> {
    let panel = |columns: Range<usize>| Panel { width: columns.len().next_multiple_of(simd.lanes::<T>()), columns };
    parts(columns, simd.panel::<T>()).map(panel).collect()
}

impl Panel {
    /// With `axis` along the columns, and the other axes along the rows.
    pub fn strides(&self, lens: &[usize], axis: usize) -> Lens {
        let mut rows = Lens::from_slice(lens);
        rows[axis] = 1;
        let mut strides = packed_strides(&rows, self.width);
        strides[axis] = 1;
        strides
    }

    /// Takes its columns from an axis of `from`.
    pub fn pack<T: Real>(&self, simd: Simd, from: Tensor<'_>, axis: usize, to: &mut [T]) {
        let from = from.narrowed(axis, self.columns.clone());
        self.clear_gaps(&mut to[..from.count() / self.columns.len() * self.width]);
        simd.copy(&from, &Tensor::new(to, from.lens(), &self.strides(from.lens(), axis)));
    }

    /// Nothing reads what the spare lanes give, but subnormal leftovers in them would be slow.
    pub fn clear_gaps<T: Real>(&self, packed: &mut [T]) {
        if self.columns.len() < self.width {
            packed.fill(T::zero());
        }
    }
}
