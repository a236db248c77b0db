//! Graphs.

mod capture;
mod executable;
mod memory;
mod nodes;
mod parameters;
mod topology;
mod user_object;
