//! Convolution, by Find and in immediate mode. No algorithm needs a workspace.

mod algorithm;
mod descriptor;
mod functions;
mod log;
mod problem;

pub use algorithm::{RawAlgorithm, algorithm_of, milliseconds, number, solution_id};
pub use descriptor::{CONVOLUTIONS, Descriptor};
pub use problem::{Layer, Problem};
