//! HSA's way to give a device work: signals, and queues of AQL packets that the program writes directly. Private to
//! rukh.

pub mod clock;
mod condition_variable;
pub mod kernels;
mod packets;
pub mod queue;
pub mod signal;
#[cfg(test)]
mod tests;
pub mod watcher;

pub use queue::Queue;
pub use signal::{Comparison, Condition, Signal};
