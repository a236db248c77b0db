//! Finds LLVM, runs it in a helper process, and caches what it compiles. Private to rukh.
//!
//! LLVM stays out of the program's own process: a program may carry another LLVM, and LLVM can abort or never end. The
//! helper writes the cache itself, so a compile that outlives a short program is not lost.

pub mod backlog;
pub mod cache;
mod client;
mod connection;
mod discovery;
mod library;
mod limits;
mod protocol;
pub mod rocm;
mod server;
mod system;
pub mod tool;
pub mod writer;

pub use client::{Compiler, Failure, Module};
pub use discovery::{Llvm, NotFound};
pub use protocol::{Effort, Job, Reply};
pub use server::serve;
pub use system::at_exit;

/// The file name of the executable that calls [`serve`].
pub const HELPER_NAME: &str = "rukh-llvm-helper";
