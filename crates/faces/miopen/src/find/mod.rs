//! Find 2.0: a program describes a problem, gets solutions for it, and runs one with its tensors.

mod functions;
mod problem;
mod roles;
