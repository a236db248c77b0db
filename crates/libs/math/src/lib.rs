//! BLAS and Fourier transforms, and the views of memory that the faces give them. Private to rukh.

pub mod blas;
pub mod fourier;

pub use rukh_tensor::{Blend, Element, MAX_RANK, Real, Simd, Team, Tensor, Type};
