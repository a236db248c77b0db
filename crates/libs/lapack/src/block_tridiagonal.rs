//! The LU factorisation of a block tridiagonal matrix, without pivots. The blocks of each diagonal lie side by side.

use crate::Threads;
use crate::lu;
use crate::products::add_product;
use rukh_dense::Matrix;

#[derive(Clone, Copy)]
pub struct BlockTridiagonal<'a> {
    pub below: Matrix<'a>,
    pub diagonal: Matrix<'a>,
    pub above: Matrix<'a>,
}

fn nth(blocks: Matrix, width: usize, index: usize) -> Matrix {
    blocks.block(.., index * width..(index + 1) * width)
}

impl BlockTridiagonal<'_> {
    fn count(self) -> usize {
        self.diagonal.columns().checked_div(self.diagonal.rows()).unwrap_or(0)
    }

    /// Each diagonal block gets the LU factors of what remains of it, and the one to its right is divided by that.
    pub fn factor(self, threads: Threads) -> usize {
        let order = self.diagonal.rows();
        let mut info = 0;
        for index in 0..self.count() {
            let block = nth(self.diagonal, order, index);
            let (_, zero) = lu::factor(threads, block, false);
            if info == 0 && zero > 0 {
                info = index * order + zero;
            }
            if index + 1 < self.count() {
                let above = nth(self.above, order, index);
                lu::solve(threads, block, &[], above);
                add_product(threads, nth(self.diagonal, order, index + 1), -1.0, nth(self.below, order, index), above);
            }
        }
        info
    }

    /// `x` has a block of right-hand sides for each block on the diagonal.
    pub fn solve(self, threads: Threads, x: Matrix) {
        let order = self.diagonal.rows();
        let part = |index| nth(x, x.columns() / self.count(), index);
        for index in 0..self.count() {
            if index > 0 {
                add_product(threads, part(index), -1.0, nth(self.below, order, index - 1), part(index - 1));
            }
            lu::solve(threads, nth(self.diagonal, order, index), &[], part(index));
        }
        for index in (1..self.count()).rev() {
            add_product(threads, part(index - 1), -1.0, nth(self.above, order, index - 1), part(index));
        }
    }
}
