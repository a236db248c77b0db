//! Linear algebra. A complex vector or matrix is a real one with one more axis, of length 2.

mod field;
mod fused;
mod gemm;
mod halves;
pub mod matrix;
mod number;
pub mod rotation;
pub mod structured;
mod triangular;
pub mod vector;

pub use field::{Field, conjugate_if};
pub use fused::{Fused, FusedActivation, FusedInput};
pub use gemm::{Gemm, Matrices};
pub use halves::Symmetric;
pub use num_complex::Complex64;
pub use triangular::Triangular;
