//! Fusions: a convolution or a batch normalisation, with the biases, normalisations and activations that follow it.
//!
//! Fusion plans, Find 2.0 and `miopenConvolutionBiasActivationForward` each describe their [`Operation`]s. Those are
//! checked and become [`Step`]s, which run as one piece of work.

mod operation;
mod plan;
mod steps;

pub use operation::{Operation, chain, output_lens};
pub use steps::{Fusion, Step};
