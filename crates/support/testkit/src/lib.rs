//! Drives the outside tools that the tests use as oracles. Private to rukh.
//!
//! Everything here panics on failure: a missing tool fails the test that needs it.

pub mod encodings;
pub mod llvm_mc;
pub mod operands;

use std::io::{Seek, Write};
use std::process::{Command, Output};

/// Runs a tool with `input` on its standard input, whatever its exit status.
pub fn run_tool(command: &mut Command, input: &[u8]) -> Output {
    let mut file = tempfile::tempfile().expect("a temporary file");
    file.write_all(input).and_then(|()| file.rewind()).expect("room for a temporary file");
    command.stdin(file).output().unwrap_or_else(|error| {
        panic!("cannot run {:?}: {error}. `scripts/test` installs the tools.", command.get_program())
    })
}

/// Runs a tool that must succeed, and returns its standard output.
pub fn check_tool(command: &mut Command, input: &[u8]) -> Vec<u8> {
    let output = run_tool(command, input);
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

/// The Python of a real client, such as `tf2.9`, which is installed first if need be.
pub fn client(name: &str) -> std::path::PathBuf {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../scripts/install-client");
    String::from_utf8_lossy(&check_tool(Command::new(script).arg(name), b"")).trim_end().into()
}
