//! `rukh debug`, from a pipe and from an editor. The expected values follow from the arithmetic in `app.hip`.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod console;
mod editor;
#[path = "../support/mod.rs"]
mod support;

use std::path::PathBuf;
use support::{build, source};

fn app(gpu: &str, level: &str) -> PathBuf {
    build(&source("debugger/app.hip"), gpu, &[level])
}

/// The number of the line that has this mark.
fn line(mark: &str) -> usize {
    let text = std::fs::read_to_string(source("debugger/app.hip")).unwrap();
    text.lines().position(|line| line.ends_with(&format!("// line: {mark}"))).unwrap() + 1
}
