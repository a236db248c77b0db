//! hipFFT. No plan needs a work area. Private to rukh.

mod execute;
mod plan;
mod problem;
mod status;
