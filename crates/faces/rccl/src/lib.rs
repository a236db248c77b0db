//! RCCL, as `librccl.so.1` has it. Private to rukh.
//!
//! Each function converts its C arguments, and calls [`rukh_collectives`].

mod buffers;
mod collectives;
mod communicator;
mod reductions;
mod status;
