//! Builds programs with hipcc, and runs them under rukh.
#![allow(dead_code, clippy::unwrap_used, reason = "each test uses its own part, and fails by panicking")]

use rukh_testkit::check_tool;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// Only a guard against a test that hangs.
const MOST_SECONDS: &str = "300";

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests").join(name)
}

fn scratch() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR"))
}

/// The result is kept, by the text of the source and the flags.
pub fn build(path: &Path, gpu: &str, flags: &[&str]) -> PathBuf {
    let mut hasher = DefaultHasher::new();
    (path, std::fs::read(path).unwrap(), std::fs::read(source("programs/check.h")).unwrap(), flags).hash(&mut hasher);
    let binary = scratch().join(format!("{}-{gpu}-{:x}", path.file_stem().unwrap().display(), hasher.finish()));
    if !binary.exists() {
        let partial = tempfile::NamedTempFile::new_in(scratch()).unwrap().into_temp_path();
        let mut hipcc = Command::new("hipcc");
        hipcc.args(["-std=c++17", "-O2", "-g", "-w", &format!("--offload-arch={gpu}")]).args(flags);
        check_tool(hipcc.arg(path).arg("-o").arg(&partial), b"");
        partial.persist(&binary).unwrap();
    }
    binary
}

/// With none of the user's settings, and a cache of the tests' own.
pub fn rukh() -> Command {
    let mut command = Command::new("timeout");
    command.args(["--foreground", MOST_SECONDS, env!("CARGO_BIN_EXE_rukh")]);
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("RUKH_") && text != "RUKH_LLVM"
            || text.starts_with("HSA_")
            || text.ends_with("_VISIBLE_DEVICES")
        {
            command.env_remove(&name);
        }
    }
    command.env("XDG_DATA_HOME", scratch().join("data")).env("XDG_CACHE_HOME", scratch().join("cache"));
    command
}

#[derive(Debug)]
pub struct Ran {
    /// Negative for a signal.
    pub status: i32,
    pub output: String,
    pub errors: String,
}

pub fn finish(command: &mut Command) -> Ran {
    let done = command.output().unwrap();
    let status = done.status.code().or(done.status.signal().map(|signal| -signal)).unwrap();
    Ran {
        status,
        output: String::from_utf8_lossy(&done.stdout).into(),
        errors: String::from_utf8_lossy(&done.stderr).into(),
    }
}

/// Runs a program with these flags of `rukh run`, and gives its findings too.
pub fn run_with_report(flags: &[&str], program: &Path) -> (Ran, Vec<serde_json::Value>) {
    let report = tempfile::NamedTempFile::new().unwrap();
    let ran = finish(rukh().args(["run", "--report"]).arg(report.path()).args(flags).arg(program));
    (
        ran,
        std::fs::read_to_string(report.path())
            .unwrap()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect(),
    )
}
