//! `rukh debug`: the side that the user talks to. Private to rukh.
//!
//! A `session` starts the program under `rukh run`, and each of its processes connects to the session. `commands` are
//! gdb's words for what a session can do. The `console` reads those, and `dap` serves an editor.
#![forbid(unsafe_code)]

mod commands;
mod console;
mod dap;
mod session;

pub use console::run as console;
pub use dap::serve as serve_editor;
pub use session::Launch;
