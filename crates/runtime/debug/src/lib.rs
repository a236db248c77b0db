//! The side of `rukh debug` that lives in the program. Private to rukh.
//!
//! It runs a workgroup one instruction at a time. A wave that comes to a breakpoint is parked, and the workgroup stops
//! once its other waves have come there too, or can go no further. The worker thread then answers the debugger.
//!
//! Each module uses only those that are above it in this table.
//!
//! | module | its job |
//! |---|---|
//! | `expression` | parses what a user asks for |
//! | `target` | a kernel's code for stepping, and the addresses of its breakpoints |
//! | `thread` | one thread's frames, registers and memory |
//! | `value` | typed values, and their text |
//! | `evaluate` | gives an expression its value in a frame |
//! | `spy` | notes what the running instruction stores, and its findings |
//! | `stepping` | runs a workgroup until it should stop |
//! | `scene` | answers questions about a workgroup that has stopped |
//! | `agent` | talks to the debugger, and chooses which workgroups are stepped |
#![forbid(unsafe_code)]

mod agent;
mod evaluate;
mod expression;
mod scene;
mod spy;
mod stepping;
mod target;
mod thread;
mod value;

pub use agent::{attach, stop_at_finding};

/// The error is a sentence for the user.
type Result<T> = std::result::Result<T, String>;
