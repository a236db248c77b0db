//! Convolution, by Find and in immediate mode. No algorithm needs a workspace.

mod algorithm;
mod descriptor;
mod functions;
mod log;
mod problem;
