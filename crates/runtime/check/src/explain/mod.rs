//! Findings that need no observer: faults, hangs, leaks, and bad ranges that the host gives.

mod address;
mod fault;
mod hang;
mod host;

pub(crate) use address::{add_allocation, locate_address, memory_name, verb};
pub use fault::{Assertion, fault};
pub use hang::{Stall, hang};
pub(crate) use host::host_site;
pub use host::{bad_range, double_free, leaks};
