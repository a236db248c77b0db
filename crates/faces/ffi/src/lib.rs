//! What every C face needs: the gate, checked pointers, the export macro and the log of calls. Private to rukh.
//!
//! It knows no one library. A face says how its library reports a result by implementing [`Library`], and defines each
//! of its functions inside [`export!`].
#![allow(unsafe_code, reason = "it takes raw pointers from C")]

pub mod cxx;
mod enumeration;
mod export;
pub mod gate;
pub mod log;
mod pointers;

pub use export::{Constant, Library, Outcome, Value};
pub use pointers::{In, Null, Out};
