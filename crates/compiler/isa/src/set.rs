//! The instruction sets, and which processors have them.

use std::fmt::{self, Display, Formatter};

/// Processors of one generation share their formats and differ only in their opcodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Generation {
    Gfx7,
    Gfx8,
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

/// A group of processors that decode alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InstructionSet(u8);

/// The first processor of a row names the set.
const SETS: &[(Generation, &[&str])] = &[
    (Generation::Gfx7, &["gfx701", "gfx700", "gfx702", "gfx703", "gfx704", "gfx705"]),
    (Generation::Gfx8, &["gfx803", "gfx801", "gfx802", "gfx805"]),
    (Generation::Gfx9, &["gfx900", "gfx902", "gfx909", "gfx90c", "gfx9-generic"]),
    (Generation::Gfx9, &["gfx904"]),
    (Generation::Gfx9, &["gfx906"]),
    (Generation::Gfx9, &["gfx908"]),
    (Generation::Gfx9, &["gfx90a"]),
    (Generation::Gfx9, &["gfx942", "gfx940", "gfx941", "gfx9-4-generic"]),
    (Generation::Gfx9, &["gfx950"]),
    (Generation::Gfx10, &["gfx1010", "gfx1013", "gfx10-1-generic"]),
    (Generation::Gfx10, &["gfx1011", "gfx1012"]),
    (
        Generation::Gfx10,
        &["gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036", "gfx10-3-generic"],
    ),
    (Generation::Gfx11, &["gfx1100", "gfx1101", "gfx1102", "gfx1103", "gfx11-generic"]),
    (Generation::Gfx11, &["gfx1150", "gfx1151", "gfx1152", "gfx1153"]),
    (Generation::Gfx12, &["gfx1200", "gfx1201", "gfx12-generic"]),
];

impl InstructionSet {
    pub fn all() -> impl Iterator<Item = Self> {
        (0..SETS.len() as u8).map(Self)
    }

    pub fn of(processor: &str) -> Option<Self> {
        Self::all().find(|set| set.processors().contains(&processor))
    }

    pub fn name(self) -> &'static str {
        self.processors()[0]
    }

    pub fn processors(self) -> &'static [&'static str] {
        SETS[self.index()].1
    }

    pub fn generation(self) -> Generation {
        SETS[self.index()].0
    }

    /// Whether memory instructions can name accumulation registers.
    pub fn has_unified_registers(self) -> bool {
        self.name() == "gfx90a" || self.is_cdna3()
    }

    /// gfx94x and gfx950, whose memory instructions differ from those of the rest of gfx9.
    pub fn is_cdna3(self) -> bool {
        matches!(self.name(), "gfx942" | "gfx950")
    }

    pub fn has_images(self) -> bool {
        !self.is_cdna3()
    }

    /// With the size of wave that its compiler uses unless told otherwise.
    pub fn usual_machine(self) -> Machine {
        Machine { set: self, wave64: self.generation() < Generation::Gfx10 }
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

impl Machine {
    pub fn all() -> impl Iterator<Item = Self> {
        let both = InstructionSet::all().flat_map(|set| [true, false].map(|wave64| Self { set, wave64 }));
        both.filter(|machine| machine.wave64 || machine.set.generation() >= Generation::Gfx10)
    }

    pub fn lanes(self) -> u32 {
        if self.wave64 { 64 } else { 32 }
    }
}

impl Display for Machine {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.set.name(), if *self == self.set.usual_machine() { "" } else { ":wave64" })
    }
}
