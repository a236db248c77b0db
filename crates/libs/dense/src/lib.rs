//! Views of matrices, and faer's routines on them. Private to rukh.
//!
//! faer is generic and slow to compile. A [`Matrix`] knows the type of its elements only at run time, so no function
//! here is generic, and this crate depends on nothing of rukh's. It is therefore compiled once.
//!
//! Shapes are the caller's to check. A wrong one panics, and never reaches outside a view.

mod eigen;
mod element;
mod matrix;
mod owned;
mod products;
mod views;

pub use eigen::tridiagonal_eigen;
pub use element::Element;
pub use matrix::{Matrix, Structure};
pub use num_complex::{Complex32, Complex64};
pub use owned::Owned;
pub use products::{multiply, solve};
