//! The routines on matrices.

mod elementwise;
mod float8;
mod gemm;
mod mixed;
mod symmetric;
pub mod triangular;

use rukh_operand::blas::{Operation, Side};

/// A routine with its square matrix on the right is one with it on the left, and all matrices transposed. This gives
/// that transposition, and the lengths of an `m × n` matrix after it.
fn to_left(side: Side, m: usize, n: usize) -> (Operation, [usize; 2]) {
    let transposes = side == Side::Right;
    (Operation { transposes, conjugates: false }, if transposes { [n, m] } else { [m, n] })
}
