//! hipBLASLt: matrix products with epilogues. Private to rukh.
//!
//! The C functions fill descriptors, and the C++ classes of [`ext`] fill objects. Both are [`fields::Fields`]. A
//! [`problem::Problem`] is what they say together, and [`work::Work`] is that with its memory found.

mod algorithm;
mod context;
mod descriptors;
mod enumerations;
mod ext;
mod fields;
mod matmul;
mod problem;
mod rows;
mod transform;
mod work;
