//! Blocked and threaded factorisations, with LAPACK's conventions. Private to rukh.
//!
//! faer does the products, the triangular systems and the QR algorithm. Its own factorisations do not leave what
//! LAPACK's do: its LU divides by a zero pivot, and its reflectors have another form. So those are made here, from its
//! products. `conquer` says why the eigenvalues and singular values of larger matrices are too.
//!
//! Each algorithm is written once, for the lower triangle or for columns, on views of any type of element. The other
//! forms are the same algorithm on a transposed or reversed view. Only the inner loops in `kernels` are generic.
//!
//! Indices start at 0. Where a result is LAPACK's `info`, it counts from 1, and 0 is success.

pub mod bidiagonal;
pub mod block_tridiagonal;
pub mod cholesky;
mod conquer;
pub mod eigen;
pub mod indefinite;
mod kernels;
pub mod lu;
mod moves;
mod panels;
mod products;
pub mod qr;
pub mod reflectors;
pub mod singular;
mod threads;
pub mod triangular;
pub mod tridiagonal;

pub use moves::{copy, fill, rotate, swap_rows};
pub use panels::cycles;
pub use products::{add_product, product, set_product};
pub use rukh_dense::{Complex64, Element, Matrix, Owned, Structure};
pub use threads::{Task, Threads};
