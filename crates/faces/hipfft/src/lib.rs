//! hipFFT. No plan needs a work area of the program's. Private to rukh.

mod buffer;
mod callbacks;
mod descriptors;
mod execute;
mod plan;
mod problem;
mod status;
