//! `--check`, `--timeout` and `--shuffle`: planted bugs, code that only looks wrong, and the forms of a report.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod cases;
mod reports;
#[path = "../support/mod.rs"]
mod support;
