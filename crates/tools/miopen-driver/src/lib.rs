//! MIOpenDriver: runs, times and verifies a convolution. Its Rust API is private to rukh.
//!
//! It is a client like any other. It loads MIOpen and HIP by their sonames, and shares no code with them.

mod api;
mod data;
mod flags;
mod layer;
mod output;
mod reference;
mod session;

use anyhow::{Result, bail};
use data::Precision;
use flags::Flags;
use std::ffi::OsString;
use std::io::Write;
use std::path::Path;

const USAGE: &str =
    "Usage: MIOpenDriver conv|convfp16|convbfp16 [FLAG VALUE]...\n`MIOpenDriver conv --help` lists the flags.";

/// A reader that has gone away is no reason to stop.
fn say(line: &str) {
    let _ = writeln!(std::io::stdout(), "{line}");
}

/// `libraries` is the directory that MIOpen and HIP are in. Returns the exit status.
pub fn main(libraries: &Path, arguments: &[OsString]) -> i32 {
    match run(libraries, arguments) {
        Ok(is_right) => (!is_right).into(),
        Err(error) => {
            let _ = writeln!(std::io::stderr(), "MIOpenDriver: error: {error:#}");
            2
        }
    }
}

fn run(libraries: &Path, arguments: &[OsString]) -> Result<bool> {
    let arguments: Vec<_> = arguments.iter().map(|word| word.to_string_lossy()).collect();
    // A line that was pasted, or read from a file, may bring a carriage return.
    let words: Vec<&str> = arguments.iter().map(|word| word.trim()).filter(|word| !word.is_empty()).collect();
    let precision = match words.first().copied() {
        Some("conv") => Precision::Single,
        Some("convfp16") => Precision::Half,
        Some("convbfp16") => Precision::Brain,
        Some("--version") => return api::Api::load(libraries)?.version().map(|version| say(&version)).map(|()| true),
        Some("-h" | "--help" | "-?") => {
            say(USAGE);
            return Ok(true);
        }
        Some(other) => bail!("{other:?} is not supported\n{USAGE}"),
        None => bail!("there is nothing to run\n{USAGE}"),
    };
    if words.iter().any(|word| ["-h", "--help", "-?"].contains(word)) {
        say(&flags::help());
        return Ok(true);
    }
    let flags = Flags::parse(&words[1..])?;
    say(&format!("MIOpenDriver {}", words.join(" ").replace(char::is_control, "\u{fffd}")));
    session::run(&api::Api::load(libraries)?, &flags, precision)
}
