//! Turns instructions into IR: the only place where an instruction has a meaning. Private to rukh.
//!
//! `operands` reads sources and writes results, with all modifiers and the exec mask, so that an instruction's own
//! line says only what it computes. An instruction that no family knows becomes an `Unsupported` trap.
#![forbid(unsafe_code)]

mod blocks;
mod control;
pub mod coverage;
mod hardware_id;
mod inlining;
mod memory;
mod mode;
mod name;
mod operands;
mod prologue;
mod reach;
mod scalar;
mod vector;

pub use control::{branch_target, falls_through};
pub use prologue::launch_data;
use reach::Reach;
use rukh_ir::{Entry, Extent, Fingerprint, Function, Header, Place, Source};
use rukh_isa::{DecodeError, Generation, Instruction, Machine};
use rukh_object::{Callees, Code, Descriptor};
use std::sync::Arc;

/// What is the same for all launches that share compiled code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    /// The size of every workgroup, if the code is to rely on it.
    pub block: Option<[u32; 3]>,
    /// Where the hidden arguments that describe the grid start, if the code is to rely on them.
    pub hidden_grid: Option<u32>,
    pub lds_bytes: Option<u32>,
    pub private_bytes: u32,
    pub exact_bounds: bool,
    pub is_observed: bool,
}

/// The most threads that a workgroup can have.
pub const MAX_THREADS: u32 = 1024;
/// The rate of the real-time clock, which `wall_clock64` reads.
pub const WALL_CLOCK_HZ: u64 = 100_000_000;

#[derive(Clone)]
pub struct Kernel {
    pub name: String,
    pub machine: Machine,
    pub code: Code,
    pub callees: Arc<Callees>,
    pub descriptor: Descriptor,
    pub argument_bytes: u32,
}

impl Kernel {
    pub fn lanes(&self) -> u32 {
        self.machine.lanes()
    }

    pub fn decode(&self, pc: u64) -> Result<Instruction, DecodeError> {
        self.with_code_from(pc, |bytes| rukh_isa::decode(self.machine, bytes))
    }

    fn with_code_from<T>(&self, pc: u64, read: impl FnOnce(&[u8]) -> T) -> T {
        let callee = (pc >= Callees::FIRST_PC).then(|| self.callees.code_at(pc)).flatten();
        read(callee.as_ref().unwrap_or(&self.code).from(pc))
    }

    fn place_of(&self, entry: Entry) -> Place {
        match entry {
            Entry::At(place) => place,
            Entry::Launch => Place { pc: self.descriptor.entry, mode: self.descriptor.mode },
        }
    }

    /// Each with its pc, for as long as they can be decoded.
    pub fn instructions(&self, from: u64) -> impl Iterator<Item = (u64, Instruction)> {
        let at = |pc| Some((pc, self.decode(pc).ok()?));
        std::iter::successors(at(from), move |(pc, instruction)| at(pc + instruction.size as u64))
    }

    /// Accumulation registers are numbered on from the ordinary ones. This gives where they start and end.
    pub fn accumulators(&self) -> std::ops::Range<u16> {
        let is_unified = self.machine.set.has_unified_registers();
        let granule = if is_unified || !self.machine.wave64 { 8 } else { 4 };
        let count = (self.descriptor.vector_granules * granule) as u16;
        match self.machine.set.name() {
            _ if is_unified => count.min(self.descriptor.accumulator_offset as u16)..count,
            "gfx908" => count..2 * count,
            _ => count..count,
        }
    }
}

/// A kernel for one shape of launch.
pub struct Lifter {
    pub kernel: Kernel,
    pub shape: Shape,
}

impl Lifter {
    /// The meaning of one instruction. With `full_wave`, all lanes are active.
    pub fn lift_one(&self, place: Place, full_wave: bool) -> Function {
        blocks::lift_one(self, place, full_wave)
    }

    /// What comes before the kernel's first instruction: setting up its registers.
    pub fn lift_prologue(&self) -> Function {
        blocks::lift_prologue(self)
    }
}

impl Source for Lifter {
    fn name(&self) -> &str {
        &self.kernel.name
    }

    fn header(&self) -> Header {
        let threads = self.shape.block.map_or(MAX_THREADS, |block| block.iter().product());
        Header {
            lanes: self.kernel.lanes(),
            vector_registers: self.kernel.accumulators().end,
            max_waves: threads.div_ceil(self.kernel.lanes()),
            launch_bytes: launch_data::size(self.kernel.argument_bytes),
            launch_words: launch_data::known_words(&self.shape),
            lds_bytes: self.shape.lds_bytes,
            private_bytes: self.shape.private_bytes,
            exact_bounds: self.shape.exact_bounds,
            is_observed: self.shape.is_observed,
            reads_denormals_as_zero: false,
            is_for_card: false,
        }
    }

    fn lift(&self, entry: Entry, extent: Extent) -> Function {
        blocks::lift(self, entry, extent)
    }

    fn fingerprint(&self, entry: Entry) -> Fingerprint {
        let Kernel { machine, descriptor, argument_bytes, .. } = &self.kernel;
        let reach = Reach::new(&self.kernel, self.kernel.place_of(entry).pc);
        // Older code reads the aperture of its stack from memory, so no pass can tell which pointers lead there.
        let may_inline = entry == Entry::Launch && reach.has_calls && machine.set.generation() >= Generation::Gfx9;
        // Observers need the list of calls.
        let may_inline = may_inline && !self.shape.is_observed;
        let span = if may_inline { self.kernel.code.addresses() } else { reach.span };
        let length = (span.end - span.start) as usize;
        Fingerprint {
            code: self.kernel.with_code_from(span.start, |bytes| bytes[..length.min(bytes.len())].to_vec()),
            setting: format!("{entry:?} {span:?} {machine:?} {descriptor:?} {argument_bytes} {:?}", self.shape),
            may_inline,
        }
    }
}
