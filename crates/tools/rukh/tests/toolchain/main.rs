//! The everyday commands: `doctor`, `inspect`, `hipify`, running source, profiles, and the smaller ones.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod doctor;
mod hipify;
mod inspect;
mod manners;
mod packages;
mod profile;
mod sources;
#[path = "../support/mod.rs"]
mod support;

use std::path::{Path, PathBuf};
use support::{Ran, list_devices, square};

/// Makes the file, and the directories above it.
fn put(root: &Path, path: &str, text: impl AsRef<[u8]>) -> PathBuf {
    let path = root.join(path);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, text).unwrap();
    path
}

#[track_caller]
fn json(ran: &Ran) -> serde_json::Value {
    serde_json::from_str(&ran.output).unwrap_or_else(|error| panic!("{error}: {ran:#?}"))
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}

#[track_caller]
fn assert_fails(ran: &Ran, status: i32, message: &str) {
    assert!(ran.status == status && ran.errors.contains(message), "{message:?} was expected of {ran:#?}");
}

/// Device code from clang 22, which needs no headers for it.
fn compile(source: &Path, flags: &[&str], output: &Path) -> std::process::Output {
    let mut clang = std::process::Command::new("clang-22");
    clang.args(["-x", "hip", "-O2", "-nogpulib", "-nogpuinc", "--cuda-device-only"]).args(flags);
    let done = rukh_testkit::run_tool(clang.arg(source).arg("-o").arg(output), b"");
    assert!(done.status.success(), "{}", String::from_utf8_lossy(&done.stderr));
    done
}
