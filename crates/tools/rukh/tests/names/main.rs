//! The names that rukh's libraries export, and whose library a process gets.
#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod choice;
mod current_rocm;
mod exports;
#[path = "../support/mod.rs"]
mod support;
