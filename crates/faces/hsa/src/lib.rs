//! HSA, as `libhsa-runtime64.so.1` has it. It shows the same devices and memory as HIP. Private to rukh.
//!
//! Each function checks its C arguments, converts them, and calls [`rukh_runtime`].

mod agent;
mod answer;
mod copy;
mod executable;
mod extension;
mod image;
mod image_copy;
mod isa;
mod life_cycle;
mod loader;
mod memory;
mod pool;
mod queue;
mod session;
mod sharing;
mod signal;
mod status;
mod system;
mod virtual_memory;
