//! Finds LLVM, runs it in a helper process, and caches what it compiles. Private to rukh.
//!
//! LLVM stays out of the program's own process: a program may carry another LLVM, and LLVM aborts on errors. The
//! helper writes the cache itself, so a compile that outlives a short program is not lost.

pub mod cache;
mod client;
mod discovery;
mod library;
mod protocol;
pub mod rocm;
mod server;

pub use client::Compiler;
pub use discovery::{Llvm, NotFound};
pub use protocol::Job;
pub use server::serve;

/// The file name of the executable that calls [`serve`].
pub const HELPER_NAME: &str = "rukh-llvm-helper";
