//! Collectives between the devices of one process, with no C types and no error numbers. Private to rukh.
//!
//! Each rank has a [`Communicator`], and all ranks of one job share a world. A [`Request`] becomes the rank's part of a
//! collective: the buffers that it offers to the other ranks, and those that it takes from them. The part waits in the
//! rank's stream, and the last rank to arrive moves the data for all.
//!
//! Each module uses only those that are above it in this table.
//!
//! | module | its job |
//! |---|---|
//! | `id` | how ranks that are made one by one find each other |
//! | `reduce` | the arithmetic of reductions |
//! | `part` | one rank's share of a call, and moving the data of all shares |
//! | `world` | matches the ranks' calls, and ends those that can never be matched |
//! | `communicator` | joining and leaving a world |
//! | [`group`] | queues parts, at once or several together |
//! | `request` | each collective, as what a rank offers and takes |

mod communicator;
mod error;
pub mod group;
mod id;
mod part;
mod reduce;
mod request;
#[cfg(test)]
mod tests;
mod world;

pub use communicator::Communicator;
pub use error::{Error, Result};
pub use id::Id;
pub use reduce::{Element, Reduction};
pub use request::{Request, Span};
