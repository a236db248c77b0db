//! What is counted of the instructions that waves run.

use rukh_isa::Format;
use serde::{Deserialize, Serialize};
use std::ops::AddAssign;

/// The part of a compute unit that runs an instruction.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    VectorAlu,
    /// With branches, waits and barriers.
    ScalarAlu,
    VectorMemory,
    ScalarMemory,
    Lds,
}

impl Unit {
    pub fn of(format: Format) -> Self {
        match format {
            _ if format.is_vector_alu() => Self::VectorAlu,
            _ if format.is_scalar_alu() => Self::ScalarAlu,
            Format::Smem => Self::ScalarMemory,
            Format::Ds => Self::Lds,
            _ => Self::VectorMemory,
        }
    }

    pub fn is_scalar(self) -> bool {
        matches!(self, Self::ScalarAlu | Self::ScalarMemory)
    }
}

/// An instruction counts once for each wave that runs it.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Counts {
    /// By [`Unit`].
    pub instructions: [u64; 5],
    /// Those of the instructions that are not scalar.
    pub lanes: u64,
    pub active_lanes: u64,
    pub uncoalesced: u64,
    pub bank_conflicts: u64,
}

impl AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.instructions.iter_mut().zip(other.instructions).for_each(|(own, other)| *own += other);
        self.lanes += other.lanes;
        self.active_lanes += other.active_lanes;
        self.uncoalesced += other.uncoalesced;
        self.bank_conflicts += other.bank_conflicts;
    }
}
