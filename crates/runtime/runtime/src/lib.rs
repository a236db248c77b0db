//! What the C libraries share: streams, memory, code and graphs. Private to rukh.
//!
//! It knows no C types and no error numbers. A face checks and converts the arguments of a call, calls down to here,
//! and turns an [`Error`] into its own library's status.
//!
//! Each module uses only those that are above it in this table.
//!
//! | module | its job |
//! |---|---|
//! | [`host`], [`process`] | the process that rukh is loaded into, and its devices |
//! | `python` | the lines of Python that led to a call |
//! | [`release`] | which release of HIP the caller was built for |
//! | [`address`] | what a program's pointer stands for |
//! | [`services`] | `printf`, `assert` and `malloc` in kernels |
//! | [`code`] | registered binaries and loaded modules |
//! | [`memory`] | allocations, pools, arrays, images, advice, virtual memory, and sharing it with other processes |
//! | [`stream`] | the streams, by their handles |
//! | [`work`] | everything that a stream can be asked to do, as values |
//! | [`graph`] | graphs, their capture and their launch |
//! | [`queueing`] | sends work to a stream, or to the graph that the stream is capturing |
//! | [`device`] | a device's preferences, and its reset |

pub mod address;
pub mod code;
pub mod device;
mod error;
pub mod graph;
mod handle;
pub mod host;
pub mod memory;
pub mod process;
mod python;
pub mod queueing;
pub mod release;
pub mod services;
pub mod stream;
#[cfg(test)]
mod tests;
pub mod work;

pub use address::Address;
pub use error::{CaptureError, Error, Result, require, require_or};
pub use handle::{Handle, Handles};
