//! Batch normalisation.

mod functions;
mod layer;

pub use layer::{Backward, Forward, Mode, Parameters};
