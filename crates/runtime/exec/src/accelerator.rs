//! A real GPU, which takes whole launches where an [`Engine`](crate::Engine) takes waves.

use crate::Fault;
use rukh_ir::Source;
use rukh_memory::AddressSpace;

/// Why a launch has to run on the CPU, as in "it reads the clock".
pub type Refusal = &'static str;

pub trait Accelerator: Send + Sync {
    /// `mode` is the one that the kernel's waves start in. It may take as long as a compile does.
    fn load(&self, source: &dyn Source, mode: u32) -> Result<Box<dyn Accelerated>, Refusal>;
}

/// A kernel as the accelerator runs it.
pub trait Accelerated: Send + Sync {
    /// Returns when the launch is over.
    fn run(&self, offer: &Offer<'_>) -> Result<(), Setback>;
}

/// One launch.
pub struct Offer<'a> {
    pub space: &'a AddressSpace,
    /// A bit for each device whose memory is within reach.
    pub reach: u64,
    pub data: &'a [u64],
    /// Where the kernel takes that data to be.
    pub data_address: u64,
    pub code_base: u64,
    /// In the whole grid, and in a workgroup.
    pub threads: [u32; 3],
    pub block: [u32; 3],
    /// The rest of the launch is dropped once this holds.
    pub is_halted: &'a dyn Fn() -> bool,
}

#[derive(Debug)]
pub enum Setback {
    /// Nothing has run.
    Refused(Refusal),
    /// With the workgroup's id.
    Fault([u32; 3], Fault),
    /// The card or its driver has failed, for this reason.
    Lost(String),
}
