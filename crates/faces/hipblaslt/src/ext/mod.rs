//! The C++ functions of `hipblaslt-ext.hpp`, with the classes of ROCm 7. The list of symbols has their mangled names.
//!
//! A member function gets its object first. One that returns an object gets the memory for that even before, and
//! returns its address; only x86-64 passes that like any other argument.

mod algorithms;
mod instance;
mod problems;
mod user_arguments;
mod values;
