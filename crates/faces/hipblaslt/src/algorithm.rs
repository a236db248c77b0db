//! Programs choose among a library's algorithms. rukh has one, which needs no workspace.

use std::ffi::c_int;

/// Programs keep the indices that they found best on a card, so each of these stands for rukh's algorithm.
pub const INDICES: std::ops::Range<c_int> = 0..1 << 20;
pub const NAME: &str = "rukh_matmul";

/// `hipblasLtMatmulAlgo_t`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Algorithm {
    pub index: c_int,
    unused: [u8; 12],
    most_workspace: usize,
}

/// `hipblasLtMatmulHeuristicResult_t`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Suggestion {
    algorithm: Algorithm,
    workspace: usize,
    status: c_int,
    /// How many times over the work would fill the device.
    waves: f32,
    reserved: [c_int; 4],
}

impl Suggestion {
    pub fn new(index: c_int) -> Self {
        let algorithm = Algorithm { index, unused: [0; 12], most_workspace: 0 };
        Self { algorithm, workspace: 0, status: 0, waves: 1.0, reserved: [0; 4] }
    }
}
