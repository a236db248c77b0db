//! Runs whole launches on a Vulkan device. Private to rukh.
//!
//! The program's memory stays where it is, and the card imports it. So the CPU's engines, copies and libraries need
//! not know where a kernel has run.
//!
//! Each module uses only those that are above it in this table.
//!
//! | module | its job |
//! |---|---|
//! | `choice` | lists the devices, and what each lacks |
//! | `closing` | keeps a forked child, and a process that exits, out of the driver |
//! | `card` | the open device: its buffers, pipelines and one queue |
//! | `imports` | gives the card the program's allocations, and keeps the tables of pages |
//! | `slices` | cuts a grid into dispatches that end before a driver's watchdog fires |
//! | `launch` | compiles a kernel, and runs its launches |
//! | `probe` | tries out what Vulkan leaves open about floats |

mod card;
mod choice;
mod closing;
mod imports;
mod launch;
mod probe;
mod slices;

pub use choice::{Description, devices};
use launch::Session;
use rukh_exec::{Accelerated, Accelerator, Refusal};
use rukh_ir::{Entry, Extent, Source};
use rukh_opt::{Pass, Pipeline};
use std::sync::Arc;

/// These shape code for a CPU, or make divisions that Vulkan would not round correctly.
const SKIPPED_PASSES: [Pass; 4] = [Pass::FuseDivision, Pass::Flushes, Pass::Addresses, Pass::Prefetch];
/// The bits of a wave's mode that keep denormals: of singles, and of doubles and halves.
const DENORMAL_MODES: [u32; 2] = [0x30, 0xc0];

pub struct Vulkan {
    session: Arc<Session>,
    /// For singles and doubles.
    floats: [probe::Behaviour; 2],
}

impl Vulkan {
    /// `wanted` is a device's number, or a part of its name. Without it, the best one is taken.
    pub fn open(wanted: Option<&str>) -> Result<Self, String> {
        let session = Session::open(wanted)?;
        let floats = probe::floats(&session)?;
        closing::close_at_exit();
        Ok(Self { session, floats })
    }

    /// For a function that is optimised already.
    pub fn compile(&self, function: &rukh_ir::Function) -> Result<Box<dyn Accelerated>, Refusal> {
        self.session.compile(function, self.floats.map(|floats| floats.fuses))
    }
}

impl Accelerator for Vulkan {
    fn load(&self, source: &dyn Source, mode: u32) -> Result<Box<dyn Accelerated>, Refusal> {
        if self.floats.iter().zip(DENORMAL_MODES).any(|(floats, bits)| mode & bits != 0 && !floats.keeps_denormals) {
            return Err("it keeps denormals, and the card does not");
        }
        let mut passes = Pipeline { skipped: &SKIPPED_PASSES, ..Pipeline::default() };
        let mut inlined = None;
        if source.fingerprint(Entry::Launch).may_inline {
            inlined = passes.optimize_inlined(&source.lift(Entry::Launch, Extent::Inlined));
        }
        self.compile(&inlined.unwrap_or_else(|| passes.optimize(&source.lift(Entry::Launch, Extent::Region))))
    }
}
