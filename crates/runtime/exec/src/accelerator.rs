//! A real GPU, which takes whole launches where an [`Engine`](crate::Engine) takes waves.

use crate::Fault;
use rukh_ir::Source;
use rukh_memory::AddressSpace;
use std::any::Any;

/// Why a launch has to run on the CPU, as in "it reads the clock".
pub type Refusal = &'static str;

/// A kernel as the accelerator that has loaded it runs it.
pub type Accelerated = Box<dyn Any + Send + Sync>;

pub trait Accelerator: Send + Sync {
    /// How much of its own the program may have. `None` if it works in the host's.
    fn memory(&self) -> Option<u64>;

    /// `mode` is the one that the kernel's waves start in. It may take as long as a compile does.
    fn load(&self, name: &str, source: &dyn Source, mode: u32) -> Result<Accelerated, Refusal>;

    /// Runs the first launch, and as many of those that follow as suits it. Tells how many are over, or the number of
    /// the one that had a setback.
    fn run(&self, scope: &Scope<'_>, offers: &[Offer<'_>]) -> Result<usize, (usize, Setback)>;

    /// Returns when it is over.
    fn multiply(&self, scope: &Scope<'_>, gemm: &Gemm) -> Result<(), Setback>;
}

/// What a device's work may touch, and for how long.
pub struct Scope<'a> {
    pub space: &'a AddressSpace,
    /// A bit for each device whose memory is within reach.
    pub reach: u64,
    /// The rest of the work is dropped once this holds.
    pub is_halted: &'a dyn Fn() -> bool,
}

/// One launch.
pub struct Offer<'a> {
    pub kernel: &'a Accelerated,
    pub data: Vec<u64>,
    /// Where the kernel takes that data to be.
    pub data_address: u64,
    pub code_base: u64,
    /// In the whole grid, and in a workgroup.
    pub threads: [u32; 3],
    pub block: [u32; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Float {
    Half,
    Brain,
    Single,
    Double,
}

/// `c = alpha × a × b + beta × c` for each member of a batch. Sums are made in singles, unless the inputs are doubles.
pub struct Gemm {
    /// `[m, n, k]`
    pub lens: [u32; 3],
    /// `[alpha, beta]`
    pub factors: [f64; 2],
    pub input: Float,
    pub output: Float,
    /// For `a`, `b` and `c`: how many bytes lie between rows, and between columns.
    pub strides: [[u64; 2]; 3],
    /// The addresses of each one's `a`, `b` and `c`. They are aligned.
    pub members: Vec<[u64; 3]>,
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
