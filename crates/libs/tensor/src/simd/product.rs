//! The matrix product that GEMM and most convolutions come down to.

use super::{Isa, Kernel, Simd, Vector};
use crate::Real;
use crate::tiles::even_part;

/// Sums of more terms than this are made in parts. That keeps rounding errors small, and the panel in the cache.
pub(super) const DEPTH: usize = 256;

/// `c[i][j] = Σₖ a[rows[i] + steps[k]] × b[k][j]`.
///
/// Since `a` is reached through two tables, a convolution's input need not be unrolled.
pub struct Product<'a, T> {
    pub a: &'a [T],
    pub rows: &'a [usize],
    pub steps: &'a [usize],
    /// A row of `width` elements for each step.
    pub b: &'a [T],
    /// Whole vectors, up to [`Simd::panel`].
    pub width: usize,
    pub c: &'a mut [T],
    /// Where each row of `c` starts, unless they follow each other.
    pub targets: Option<&'a [usize]>,
    /// Whether to add to `c`.
    pub accumulate: bool,
}

#[inline(always)]
pub(super) fn last(offsets: &[usize]) -> usize {
    offsets.iter().fold(0, |last, &offset| offset.max(last))
}

impl<T: Real> Product<'_, T> {
    pub fn run(self, simd: Simd) {
        let Self { rows, steps, width, .. } = self;
        if rows.is_empty() {
            return;
        }
        assert!(width > 0 && width % simd.lanes::<T>() == 0 && width <= simd.panel::<T>() && !steps.is_empty());
        assert!(self.b.len() >= steps.len() * width && self.targets.is_none_or(|targets| targets.len() == rows.len()));
        let depth = even_part(steps.len(), DEPTH, 1);
        for (part, steps) in steps.chunks(depth).enumerate() {
            let b = &self.b[part * depth * width..];
            let accumulate = self.accumulate || part > 0;
            // SAFETY: the sizes were checked above, and the kernel checks the tables.
            unsafe { simd.run(Product { steps, b, c: &mut *self.c, accumulate, ..self }) };
        }
    }
}

impl<T: Real> Kernel for Product<'_, T> {
    #[inline(always)]
    unsafe fn run<I: Isa>(mut self) {
        // Here, since it takes vector code to go through the tables quickly.
        assert!(last(self.rows) + last(self.steps) < self.a.len());
        assert!(self.targets.map_or((self.rows.len() - 1) * self.width, last) + self.width <= self.c.len());
        match self.width / T::Vector::<I>::LANES {
            4 if I::IS_ROOMY => self.all_tiles::<I, 6, 2, 4>(),
            3 if I::IS_ROOMY => self.all_tiles::<I, 8, 3, 3>(),
            2 if I::IS_ROOMY => self.all_tiles::<I, 8, 4, 2>(),
            2 => self.all_tiles::<I, 6, 4, 2>(),
            _ => self.all_tiles::<I, 8, 4, 1>(),
        }
    }
}

impl<T: Real> Product<'_, T> {
    /// In tiles of `ROWS` rows, and the rest in tiles of `FEW`.
    #[inline(always)]
    unsafe fn all_tiles<I: Isa, const ROWS: usize, const FEW: usize, const VECTORS: usize>(&mut self) {
        let mut first = 0;
        while first + ROWS.div_ceil(FEW) * FEW - FEW < self.rows.len() {
            self.tile::<T::Vector<I>, ROWS, VECTORS>(first);
            first += ROWS;
        }
        while first < self.rows.len() {
            self.tile::<T::Vector<I>, FEW, VECTORS>(first);
            first += FEW;
        }
    }

    /// Rows past the end repeat the last, and are not stored.
    #[inline(always)]
    unsafe fn tile<V: Vector<T>, const ROWS: usize, const VECTORS: usize>(&mut self, first: usize) {
        let count = ROWS.min(self.rows.len() - first);
        let mut rows = [self.a.as_ptr(); ROWS];
        for row in 0..ROWS {
            rows[row] = rows[row].add(*self.rows.get_unchecked(first + row.min(count - 1)));
        }
        let mut sums = [[V::splat(T::zero()); VECTORS]; ROWS];
        let mut b = self.b.as_ptr();
        for &step in self.steps {
            let mut columns = sums[0];
            for vector in 0..VECTORS {
                columns[vector] = V::load(b.add(vector * V::LANES));
            }
            for row in 0..ROWS {
                let factor = V::splat(*rows[row].add(step));
                for vector in 0..VECTORS {
                    sums[row][vector] = factor.mul_add(columns[vector], sums[row][vector]);
                }
            }
            b = b.add(VECTORS * V::LANES);
        }
        for row in 0..ROWS {
            if row < count {
                let target = match self.targets {
                    Some(targets) => *targets.get_unchecked(first + row),
                    None => (first + row) * VECTORS * V::LANES,
                };
                for vector in 0..VECTORS {
                    sums[row][vector].store(self.c.as_mut_ptr().add(target + vector * V::LANES), self.accumulate);
                }
            }
        }
    }
}
