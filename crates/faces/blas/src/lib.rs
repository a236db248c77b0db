//! rocBLAS. Its matrices lie column by column. Private to rukh.
//!
//! A routine is written once, inside `routine!`, which exports it for each type of element and each form of batch. It
//! checks its arguments in rocBLAS's order, describes its operands as batches, and queues arithmetic from `rukh_math`.

mod context;
mod geam;
mod products;
mod routine;
mod status;
mod transfers;
mod triangular;
mod vectors;
