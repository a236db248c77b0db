//! Waves, workgroups, and what an engine must do for them. Private to rukh.
//!
//! An engine runs a wave until it ends, meets a barrier, uses up its fuel, calls, returns or faults, and leaves all
//! that the wave needs in its [`WaveState`]. No stack is ever switched, so a workgroup can be put aside between any two
//! runs, and taken up again on another thread.
#![forbid(unsafe_code)]

mod accelerator;
mod access;
mod attachments;
mod buffer;
mod code;
mod fault;
mod group;
mod image;
mod observer;
mod product;
mod store_log;
mod wave;

pub use accelerator::{Accelerated, Accelerator, Float, Gemm, Offer, Refusal, Scope, Setback};
pub use access::{LaneData, intent_of, lanes_of, locate};
pub use attachments::Attachments;
pub use buffer::AlignedBytes;
pub use code::{CodeMap, CodeRange, Linker};
pub use fault::{Cause, Fault};
pub use group::{BARRIERS_PER_TURN, Inputs, LDS_MARGIN, Progress, Shared, Workgroup};
pub use observer::{Observer, Spared, Touch};
pub use product::Matrices;
use rukh_ir::Source;
pub use rukh_memory::Intent;
use std::sync::Arc;
pub use store_log::StoreLog;
pub use wave::{Stop, WaveState, register_offset};

pub type Outcome<T> = Result<T, Box<Fault>>;

pub trait Engine: Send + Sync {
    /// Must be quick: an engine does its work when a wave first runs.
    fn load(&self, source: Arc<dyn Source>) -> Box<dyn Program>;
}

/// A kernel as one engine runs it.
pub trait Program: Send + Sync {
    fn run_wave(&self, wave: &mut WaveState, shared: &mut Shared) -> Outcome<Stop>;

    /// Where a wave that has begun goes on.
    fn pc(&self, wave: &WaveState) -> Option<u32> {
        wave.pc.map(|pc| pc as u32)
    }

    /// False only if it is proved that no wave ever waits for another workgroup.
    fn may_wait(&self) -> bool {
        true
    }

    /// Runs a workgroup until it has finished, or has had a turn of bounded length.
    fn run(&self, group: &mut Workgroup) -> Outcome<Progress> {
        group.run_waves(|wave, shared| self.run_wave(wave, shared))
    }
}

/// What a kernel reads as its clock. HSA's timestamps are the same numbers.
pub fn nanoseconds() -> u64 {
    rukh_memory::nanoseconds_since_boot()
}
