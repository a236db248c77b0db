//! The routines on vectors. As in BLAS, a length below 1 is no error, and means nothing to do.

pub mod reductions;
mod rotations;
pub mod updates;

/// A guess at what one core needs for vectors of `n` elements.
fn cycles(n: i64) -> f64 {
    n.max(0) as f64
}
