//! Collectives between the devices of one machine, with no C types and no error numbers. Private to rukh.
//!
//! Each rank has a [`Communicator`], and all ranks of one job share a world. A [`Request`] becomes the rank's part of a
//! collective: the buffers that it offers to the other ranks, and those that it takes from them. The part waits in the
//! rank's stream until all are there, and then one rank moves the data for all.
//!
//! Where the ranks are in several processes, each process has its own copy of the world. A rank sends its part to the
//! other processes, and each of them moves the data that its own ranks take.
//!
//! Each module uses only those that are above it in this table.
//!
//! | module | its job |
//! |---|---|
//! | `socket` | what the next two need of Unix sockets |
//! | `id` | how the processes of a world find each other |
//! | `reduce` | the arithmetic of reductions |
//! | `part` | one rank's share of a call, and moving the data of all shares |
//! | `link` | the messages between two processes |
//! | `world` | who has joined and left, and which parts have arrived |
//! | `ticket` | waits for the other parts of a call, and ends one that can never be matched |
//! | `communicator` | joining and leaving a world |
//! | `split` | divides a world into new ones |
//! | [`group`] | queues parts, at once or several together |
//! | `request` | each collective, as what a rank offers and takes |

mod communicator;
mod error;
pub mod group;
mod id;
mod link;
mod part;
mod reduce;
mod request;
mod socket;
mod split;
#[cfg(test)]
mod tests;
mod ticket;
mod world;

pub use communicator::Communicator;
pub use error::{Error, Result};
pub use id::Id;
pub use reduce::{Element, Reduction};
pub use request::{Combination, Request, Span};
