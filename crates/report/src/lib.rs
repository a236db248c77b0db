//! Findings and notes, as text and as JSON. Private to rukh.
#![forbid(unsafe_code)]

mod text;

use rukh_settings::variable;
use serde::Serialize;
use std::collections::BTreeSet;
use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    OutOfBounds,
    UseAfterFree,
    StackOverflow,
    Trap,
    Unsupported,
    NoBinary,
    /// A fault of rukh's own.
    #[default]
    Internal,
}

#[derive(Clone, Debug, Serialize)]
pub struct Allocation {
    pub address: String,
    pub size: u64,
    pub kind: &'static str,
    pub freed: bool,
}

/// Its JSON is released: add fields, and keep the ones that are here.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Finding {
    pub kind: Kind,
    pub message: String,
    pub kernel: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    pub column: Option<u32>,
    pub device: Option<usize>,
    pub workgroup: Option<[u32; 3]>,
    pub thread: Option<[u32; 3]>,
    pub instruction: Option<String>,
    /// In hexadecimal, like all addresses here, since many readers of JSON lose the low bits of a large number.
    pub address: Option<String>,
    pub allocation: Option<Allocation>,
    /// The targets that the program has code for.
    pub targets: Option<Vec<String>>,
    pub notes: Vec<String>,
    pub help: Option<String>,
}

impl Finding {
    /// One line, without the fields that are not known.
    pub fn to_json(&self) -> String {
        let mut value = serde_json::to_value(self).unwrap_or_default();
        value.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, field| !field.is_null()));
        value.to_string()
    }

    /// Prints the finding, adds it to the report, and tells `rukh run`.
    pub fn report(&self) {
        print(&text::render(self));
        if let Some(path) = rukh_settings::path(variable::REPORT)
            && let Err(error) = append(&path, true, &(self.to_json() + "\n"))
        {
            note(&format!("cannot write to the report {}: {error}", path.display()));
        }
        let tallies = std::env::var_os(variable::TALLIES).unwrap_or_default();
        // A tally is gone once its `rukh run` has ended.
        std::env::split_paths(&tallies).for_each(|tally| _ = append(&tally, false, "."));
    }
}

/// In one write, so that the lines of several processes do not mix.
fn append(path: &Path, create: bool, text: &str) -> std::io::Result<()> {
    OpenOptions::new().append(true).create(create).open(path)?.write_all(text.as_bytes())
}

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
        print(&format!("rukh: {level}: {}\n", rukh_terminal::printable(message)));
        if said.len() < REMEMBERED {
            said.insert(message.to_owned());
        }
    }
}
