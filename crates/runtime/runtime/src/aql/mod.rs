//! HSA's way to give a device work: signals, and queues of AQL packets that the program writes directly.

pub mod clock;
mod condition_variable;
pub mod kernels;
mod packets;
pub mod queue;
pub mod signal;
pub mod watcher;

pub use queue::Queue;
pub use signal::{Comparison, Condition, Signal};
