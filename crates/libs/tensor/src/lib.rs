//! What the arithmetic of the maths libraries is built from. Only `math` and `dnn` use it. Private to rukh.
//!
//! Every operation works alike. It cuts its result into tiles, which a [`Team`] shares. A task copies what its tile
//! needs into scratch memory, computes there, and copies the result out. Only the copy knows of types and layouts, so
//! any [`Tensor`] will do anywhere, and sums are made in `f32` or `f64` whatever is stored.
//!
//! Shapes are the caller's to check. A wrong one panics, and never reaches outside a view.

mod copy;
mod element;
pub mod float8;
pub mod rows;
pub mod scratch;
pub mod simd;
mod team;
mod tensor;
pub mod tiles;

pub use copy::Blend;
pub use element::{Element, Real, Type};
pub use half;
pub use simd::Simd;
pub use team::Team;
pub use tensor::{MAX_RANK, OwnMemory, Tensor};
