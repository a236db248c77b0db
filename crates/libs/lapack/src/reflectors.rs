//! Householder reflectors `h = 1 − τ × v × vᴴ`, where `v` starts with a 1 that is not stored.

use crate::Threads;
use crate::kernels;
use crate::moves::{copied, in_column_major, set_identity, unit_scale};
use crate::panels::{cycles, share_columns};
use crate::products::{add_product, product, set_product};
use rukh_dense::{Complex64, Matrix, Owned};
use std::sync::OnceLock;

/// `xᴴ × y`, of vectors that lie as they are read.
pub(crate) fn dot(x: Matrix, y: Matrix) -> Complex64 {
    let mut memory = Complex64::ZERO;
    // SAFETY: the memory has room for an element of any type, and outlives the view.
    #[allow(unsafe_code, reason = "one number is not worth an allocation")]
    let sum = unsafe { Matrix::from_raw((&raw mut memory).cast(), x.element(), [1, 1], [1, 1]) };
    kernels::add_dots(sum, 1.0, x, y);
    sum.get(0, 0)
}

/// `larfg`: finds the reflector whose adjoint turns `[head, tail]` into a real number and zeros. That number replaces
/// `head`, `v` replaces `tail`, and the result is `τ`.
pub fn make(head: Matrix, tail: Matrix) -> Complex64 {
    let element = head.element();
    in_column_major(tail, |tail| {
        let mut alpha = head.get(0, 0);
        let mut squares = dot(tail, tail).re;
        let mut scale = 1.0;
        let least = element.smallest() / element.epsilon();
        if !(squares > least && squares + alpha.norm_sqr() < least.recip()) {
            let largest = kernels::largest_part(tail);
            if largest == 0.0 && alpha.im == 0.0 {
                return Complex64::ZERO;
            }
            scale = unit_scale(element, largest.max(alpha.re.abs()).max(alpha.im.abs()));
            kernels::scale(tail, scale.into());
            alpha *= scale;
            squares = dot(tail, tail).re;
        }
        let beta = -(squares + alpha.norm_sqr()).sqrt().copysign(alpha.re);
        kernels::scale(tail, (alpha - beta).inv());
        head.set(0, 0, beta / scale);
        (beta - alpha) / beta
    })
}

/// The same for a whole column. It gives the real number and `τ`, and leaves `v` with its 1.
pub(crate) fn make_explicit(column: Matrix) -> (f64, Complex64) {
    let scale = make(column.block(..1, ..), column.block(1.., ..));
    let beta = column.get(0, 0).re;
    column.set(0, 0, 1.0);
    (beta, scale)
}

/// A product of reflectors, as `1 − v × t × vᴴ`. Both matrices are full.
pub struct Block {
    v: Owned,
    t: Owned,
}

impl Block {
    pub fn from_parts(v: Matrix, t: Matrix) -> Self {
        Self { v: copied(v), t: copied(t) }
    }

    /// `larft`: of the reflectors below the diagonal of `vectors`, from left to right.
    pub fn new(threads: Threads, vectors: Matrix, scales: Matrix) -> Self {
        let count = vectors.columns();
        let v = copied(vectors.unit_lower());
        let t = Owned::zeros(vectors.element(), count, count);
        let overlaps = product(threads, v.view().adjoint(), v.view());
        for step in 0..count {
            let column = t.view().block(..step, step..=step);
            let overlaps = overlaps.view().block(..step, step..=step);
            set_product(Threads::ONE, column, t.view().block(..step, ..step), overlaps);
            kernels::scale(column, -scales.get(step, 0));
            t.view().set(step, step, scales.get(step, 0));
        }
        Self { v, t }
    }

    pub fn triangle(&self) -> Matrix<'_> {
        self.t.view().upper()
    }

    /// `larfb`: multiplies `c` from the left by the product, or by its adjoint.
    pub fn apply(&self, threads: Threads, is_adjoint: bool, c: Matrix) {
        let v = self.v.view();
        let t = if is_adjoint { self.t.view().adjoint() } else { self.t.view() };
        let parts = product(threads, t, product(threads, v.adjoint(), c).view());
        add_product(threads, c, -1.0, v, parts.view());
    }
}

/// The product `q` of the reflectors below the diagonal of a matrix. It keeps a copy of them.
pub struct Sequence {
    /// Each with the first row that it changes.
    blocks: Vec<(usize, Block)>,
}

impl Sequence {
    /// The reflectors start `skipped` rows below the diagonal. `q` will be applied to about so many `columns`.
    pub fn new(threads: Threads, vectors: Matrix, scales: Matrix, skipped: usize, columns: usize) -> Self {
        let count = scales.rows();
        // A block costs as much to make as to apply to half as many columns as it has reflectors.
        let width = columns.clamp(
            1,
            if count < 128 {
                16
            } else if count < 512 {
                32
            } else {
                64
            },
        );
        let slots: Vec<_> = (0..count.div_ceil(width)).map(|_| OnceLock::new()).collect();
        threads.for_each(slots.len(), &|index| {
            let steps = index * width..count.min((index + 1) * width);
            let top = skipped + steps.start;
            let block = Block::new(Threads::ONE, vectors.block(top.., steps.clone()), scales.block(steps, ..));
            slots[index].get_or_init(|| (top, block));
        });
        Self { blocks: slots.into_iter().map(|slot| slot.into_inner().expect("a helper failed")).collect() }
    }

    /// `ormqr`: `c = q × c`, or `qᴴ × c`.
    pub fn apply(&self, threads: Threads, is_adjoint: bool, c: Matrix) {
        let count = self.blocks.iter().map(|(_, block)| block.t.view().rows()).sum();
        share_columns(threads, cycles(c.element(), c.rows(), c.columns(), count), c.columns(), &|columns| {
            let apply = |(top, block): &(usize, Block)| {
                block.apply(Threads::ONE, is_adjoint, c.block(*top.., columns.clone()));
            };
            if is_adjoint { self.blocks.iter().for_each(apply) } else { self.blocks.iter().rev().for_each(apply) }
        });
    }

    /// `orgqr`: the first columns of `q`, at least one for each reflector.
    pub fn generate(&self, threads: Threads, q: Matrix) {
        in_column_major(q, |q| {
            set_identity(q);
            // The columns before a block are still zero in the rows that it changes.
            for (top, block) in self.blocks.iter().rev() {
                let rest = q.block(*top.., *top..);
                let cycles = cycles(q.element(), rest.rows(), rest.columns(), 2 * block.t.view().rows());
                share_columns(threads, cycles, rest.columns(), &|columns| {
                    block.apply(Threads::ONE, false, rest.block(.., columns));
                });
            }
        });
    }
}
