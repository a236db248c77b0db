//! The instruction sets, and which processors have them.

/// Processors of one generation share their formats and differ only in their opcodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Generation {
    Gfx8,
    Gfx9,
    Gfx10,
}

/// A group of processors that decode alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InstructionSet(u8);

/// The first processor of a row names the set.
const SETS: &[(Generation, &[&str])] = &[
    (Generation::Gfx8, &["gfx803", "gfx801", "gfx802", "gfx805"]),
    (Generation::Gfx9, &["gfx900", "gfx902", "gfx909", "gfx90c", "gfx9-generic"]),
    (Generation::Gfx9, &["gfx904"]),
    (Generation::Gfx9, &["gfx906"]),
    (Generation::Gfx9, &["gfx908"]),
    (Generation::Gfx9, &["gfx90a"]),
    (Generation::Gfx10, &["gfx1010", "gfx1013", "gfx10-1-generic"]),
    (Generation::Gfx10, &["gfx1011", "gfx1012"]),
    (
        Generation::Gfx10,
        &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036", "gfx10-3-generic"],
    ),
];

impl InstructionSet {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..SETS.len() as u8).map(Self)
    }

    pub fn of(processor: &str) -> Option<Self> {
        Self::all().find(|set| SETS[set.index()].1.contains(&processor))
    }

    pub fn name(self) -> &'static str {
        SETS[self.index()].1[0]
    }

    pub fn generation(self) -> Generation {
        SETS[self.index()].0
    }

    /// Whether memory instructions can name accumulation registers, and `v0` holds all three thread ids.
    pub fn has_unified_registers(self) -> bool {
        self.name() == "gfx90a"
    }

    pub(crate) fn index(self) -> usize {
        self.0.into()
    }
}

/// All that decoding depends on: a lane mask takes one scalar register in wave32 and two in wave64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Machine {
    pub set: InstructionSet,
    pub wave64: bool,
}
