//! The machine that a program sees: its files, its tools, and which device it has.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod current_rocm;
mod devices;
#[path = "../support/mod.rs"]
mod support;
mod view;
