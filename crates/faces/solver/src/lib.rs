//! rocSOLVER, hipSOLVER, and the functions of hipBLAS that are LAPACK's. Private to rukh.
//!
//! The three are tables of signatures over the same `routines`. As in AMD's libraries, their handle is rocBLAS's.
//! `functions!` exports a signature under its names, and converts its `arguments`. The routine then describes its
//! arrays to the `Call`, and leaves a body that runs on each `Member` of the batch. No routine needs a workspace.

mod arguments;
mod array;
mod call;
mod functions;
mod hipblas;
mod hipsolver;
mod member;
mod rocsolver;
mod routines;
