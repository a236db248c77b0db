//! Libraries that programs must find, and that rukh does not have. Each call says so, and returns an error.
//!
//! They are fallbacks: where AMD's own library is installed, the loader takes that. The shim of each sends all of its
//! functions to one here, with their names.

mod hipblaslt;
mod hipsparse;
mod rocrand;
mod roctracer;
