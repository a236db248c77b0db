//! The routines on a matrix and vectors.

mod general;
mod stored;
mod symmetric;
mod triangular;
