//! Finds the device code of programs, libraries and Python packages, and the libraries that they need.
//!
//! Nothing that it reads is run or imported.

mod files;
mod links;
mod locate;

pub use files::{File, map, visit};
pub use links::{Links, is_of_rocm};
pub use locate::locate;
