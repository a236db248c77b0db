//! `rukh run --profile` and `--trace`. Private to rukh.
//!
//! Each process of a run writes files as its work ends, so nothing is lost however the process does. When the program
//! has ended, `rukh run` has those files presented.
#![forbid(unsafe_code)]

mod counter;
mod counts;
mod memory;
mod record;
mod table;
pub mod timeline;
mod totals;

pub use counter::count;
pub use record::{is_wanted, watch};
use rukh_settings::request::Recording;
use std::io::Write;

pub fn present(recording: &Recording) -> Result<(), String> {
    if let Some(directory) = &recording.totals {
        let totals = totals::read(directory).map_err(|error| format!("cannot read the profile: {error}"))?;
        let text = table::render(&totals, rukh_report::terminal::Paint::of(&std::io::stderr()));
        let _ = std::io::stderr().write_all(text.as_bytes());
    }
    recording.trace.as_ref().map_or(Ok(()), |(spans, trace)| {
        timeline::export(spans, recording.start, trace)
            .map_err(|error| format!("cannot write the trace {trace:?}: {error}"))
    })
}

/// A process that outlives its `rukh run` finds no files, and has no one to tell.
fn lost(what: &str, error: &std::io::Error) {
    if error.kind() != std::io::ErrorKind::NotFound {
        rukh_report::error(&format!("cannot add to the {what}: {error}"));
    }
}
