//! HIP, as each version of `libamdhip64.so` has it. Private to rukh.
//!
//! Each function checks its C arguments, converts them, and calls [`rukh_runtime`].
#![allow(unsafe_code, reason = "the types of some of HIP's arguments depend on other arguments")]

mod access;
mod array;
mod array_copy;
mod attributes;
mod binaries;
mod context;
mod cooperative;
mod copy;
mod copy_3d;
mod copy_linear;
mod device;
mod element;
mod entry_points;
mod error;
mod event;
mod fill;
mod function;
mod graph;
mod launch;
mod managed;
mod memory;
mod memory_type;
mod module;
mod occupancy;
mod pointer;
mod pool;
mod properties;
mod rtc;
mod sharing;
mod stream;
mod support;
mod texture;
mod values;
mod version;
mod virtual_memory;
