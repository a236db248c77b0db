//! Allocations, and the table of what a device may touch. Private to rukh.
//!
//! A device address is a host address. Whoever uses an allocation holds it by an `Arc`, so freeing it takes it out of
//! the table at once but gives its pages back only when the last user has finished.
#![allow(unsafe_code, reason = "device memory is raw memory that kernels and the program share")]

mod allocation;
mod bytes;
mod clock;
mod custody;
mod pages;
mod probe;
mod quad;
mod reservation;
mod shared_file;
mod space;
mod trace;
mod view;
mod written;

pub use allocation::{Allocation, Budget, Lease, MemoryKind, Record};
pub use bytes::Bytes;
pub use clock::nanoseconds_since_boot;
pub use custody::{Custodian, HostUse, appoint};
pub use pages::{PAGE, host_memory};
pub use probe::{HostMapping, Intent, host_mappings, is_accessible, is_mapped};
pub use reservation::{Mapping, Physical, Reservation};
pub use shared_file::{SharedFile, SharedName};
pub use space::{AddressSpace, Neighbour, OutOfMemory};
pub use trace::{History, ScriptFrame, Trace};
pub use view::{Rules, Span, View};
pub use written::Written;
