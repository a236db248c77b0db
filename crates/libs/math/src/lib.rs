//! GEMM, convolution and the other layers, on strided views of memory. Private to rukh.
//!
//! Every operation works alike. It cuts its result into tiles, which a [`Team`] shares. A task copies what its tile
//! needs into scratch memory, computes there, and copies the result out. Only the copy knows of types and layouts, so
//! any [`Tensor`] will do anywhere, and sums are made in `f32` or `f64` whatever is stored.
//!
//! Shapes are the caller's to check. A wrong one panics, and never reaches outside a view.

pub mod blas;
pub mod conv;
mod copy;
mod element;
mod float8;
pub mod fourier;
pub mod layers;
mod panel;
pub mod recurrent;
mod rows;
mod scratch;
mod simd;
mod team;
mod tensor;
mod tiles;

pub use copy::Blend;
pub use element::{Element, Real, Type};
pub use simd::Simd;
pub use team::Team;
pub use tensor::{MAX_RANK, Tensor};
