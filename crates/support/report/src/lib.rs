//! Findings and notes, as text, JSON and SARIF. Private to rukh.
//!
//! A process prints each finding when it first meets it, and tells every enclosing `rukh run`, which has the last word:
//! the summary, the final counts in the report, and the exit status.
#![forbid(unsafe_code)]

pub mod debugging;
mod file;
mod finding;
mod ledger;
mod sarif;
mod suppressions;
mod tally;
pub mod terminal;
mod text;

pub use file::ReportFile;
pub use finding::{Allocation, Finding, FindingKind, Frame, Related, Site};
pub use ledger::{count, on_finding};
use std::collections::BTreeSet;
use std::io::Write;
use std::sync::{Mutex, PoisonError};
pub use suppressions::Suppressions;
pub use tally::{Progress, Tally, note_work};
pub use text::{source_lines, summary};

fn print(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

/// Says something that is no finding, once in a process.
pub fn note(message: &str) {
    say_once("note", message);
}

/// Says why a call failed, where its error code cannot. Once in a process, too.
pub fn error(message: &str) {
    say_once("error", message);
}

fn say_once(level: &str, message: &str) {
    /// Keeps a program that fails in ever new ways from filling memory.
    const REMEMBERED: usize = 1000;
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut said = SAID.lock().unwrap_or_else(PoisonError::into_inner);
    if !said.contains(message) {
        print(&format!("rukh: {level}: {}\n", crate::terminal::printable(message)));
        if said.len() < REMEMBERED {
            said.insert(message.to_owned());
        }
    }
}
