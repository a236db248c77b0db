//! A decoded instruction.

use crate::encoding::OPERAND_FIELDS;
use crate::{Field, Format, Generation, Machine, Opcode};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operand {
    /// Numbered as gfx10 encodes them, so `vcc`, `m0` and `exec` are among them.
    Scalar {
        first: u16,
        count: u8,
    },
    Vector {
        first: u16,
        count: u8,
    },
    Accumulator {
        first: u16,
        count: u8,
    },
    /// Reads as zero, and drops what is written.
    Null,
    /// An inline integer, from -16 to 64.
    Integer(i32),
    /// An inline float, which takes the format of the operation that reads it.
    Float(f64),
    /// A literal word, or the number in a field.
    Literal(u32),
    Special(Special),
}

impl Operand {
    pub const VCC: u16 = 106;
    pub const TTMP0: u16 = 108;
    pub const M0: u16 = 124;
    pub const EXEC: u16 = 126;
}

/// A source that is no register of the wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Special {
    SharedBase,
    SharedLimit,
    PrivateBase,
    PrivateLimit,
    PopsExitingWaveId,
    Vccz,
    Execz,
    Scc,
    LdsDirect,
}

/// A further word that changes how a vector instruction reads and writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extension {
    Sdwa,
    Dpp,
    Dpp8,
}

#[derive(Clone, Debug)]
pub struct Instruction {
    pub machine: Machine,
    pub opcode: &'static Opcode,
    pub extension: Option<Extension>,
    /// In bytes, with any literal or extension.
    pub size: usize,
    /// What shares the encoding and comes before: the first operation of VOPD, or the scales of an MFMA.
    pub partner: Option<Box<Instruction>>,
    pub(crate) fields: [u32; Field::ALL.len()],
    pub(crate) operands: [Option<Operand>; OPERAND_FIELDS],
    /// The registers of an image's address after the first, where each is named.
    pub(crate) more_addresses: [u8; 12],
}

impl Instruction {
    /// `None` where the opcode has no such operand, or the encoding turns it off.
    pub fn operand(&self, field: Field) -> Option<Operand> {
        self.operands.get(field as usize).copied().flatten()
    }

    /// The field's raw bits; zero where the format lacks it.
    pub fn field(&self, field: Field) -> u32 {
        self.fields[field as usize]
    }

    pub fn flag(&self, field: Field) -> bool {
        self.field(field) != 0
    }

    /// One source's bit of a field like `Neg`. In `OpSel`, which also tells a [`Shape::Half`](crate::Shape), 3 is the
    /// result.
    pub fn source_flag(&self, field: Field, source: usize) -> bool {
        self.field(field) >> source & 1 != 0
    }

    pub fn generation(&self) -> Generation {
        self.machine.set.generation()
    }

    /// The constant that a memory instruction adds to its address.
    pub fn offset(&self) -> i32 {
        let raw = self.field(Field::Offset);
        let signed = |width: u32| (raw << (32 - width)) as i32 >> (32 - width);
        match (self.opcode.format, self.generation()) {
            (Format::Smem, generation) if generation <= Generation::Gfx9 && !self.flag(Field::OffsetIsImmediate) => 0,
            (Format::Smem, Generation::Gfx7) => raw.wrapping_mul(4) as i32,
            (Format::Smem | Format::Flat | Format::Global | Format::Scratch, Generation::Gfx12) => signed(24),
            (Format::Smem, Generation::Gfx9 | Generation::Gfx10 | Generation::Gfx11) => signed(21),
            (Format::Global | Format::Scratch, Generation::Gfx10) => signed(12),
            (Format::Global | Format::Scratch, _) => signed(13),
            _ => raw as i32,
        }
    }

    /// For an atomic outside LDS, whether it gives back the old value.
    pub fn returns_old_value(&self) -> bool {
        self.flag(Field::Glc) || self.field(Field::Hint) & 1 != 0
    }

    /// Whether an access must see what other workgroups have written.
    pub fn is_coherent(&self) -> bool {
        self.flag(Field::Glc) || self.flag(Field::Scope) || self.flag(Field::Dlc) && self.machine.set.is_cdna3()
    }

    /// An MFMA's `cbsz`, `abid` and `blgp`.
    pub fn matrix_controls(&self) -> [u32; 3] {
        [
            self.field(Field::NegHi),
            self.field(Field::OpSel) | self.field(Field::OpSelHi) >> 2 << 3,
            self.field(Field::Neg),
        ]
    }

    /// The counts that `s_waitcnt` waits for, each with its largest value: vector memory, exports, and the rest.
    pub fn wait_counts(&self) -> [(u32, u32); 3] {
        let bits = self.field(Field::Immediate);
        let in_two_pieces = bits & 15 | bits >> 14 << 4;
        let counts = match self.generation() {
            Generation::Gfx7 | Generation::Gfx8 => [(bits, 15), (bits >> 4, 7), (bits >> 8, 15)],
            Generation::Gfx9 => [(in_two_pieces, 63), (bits >> 4, 7), (bits >> 8, 15)],
            Generation::Gfx10 => [(in_two_pieces, 63), (bits >> 4, 7), (bits >> 8, 63)],
            Generation::Gfx11 | Generation::Gfx12 => [(bits >> 10, 63), (bits, 7), (bits >> 4, 63)],
        };
        counts.map(|(count, limit)| (count & limit, limit))
    }

    /// The register number, first bit and width that `s_getreg` and `s_setreg` name.
    pub fn hardware_register(&self) -> (u32, u32, u32) {
        let bits = self.field(Field::Immediate);
        (bits & 63, bits >> 6 & 31, (bits >> 11) + 1)
    }
}
