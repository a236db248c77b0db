//! Where each format keeps its fields, for each generation.

use crate::{Generation, InstructionSet};
use Field::*;

macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub enum $name { $($(#[$variant_doc])* $variant,)* }

        impl $name {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Reads the spelling of the opcode table.
            pub(crate) fn parse(text: &str) -> Option<Self> {
                let names = [$(stringify!($variant),)*];
                names.iter().position(|name| name.eq_ignore_ascii_case(text)).map(|at| Self::ALL[at])
            }
        }
    };
}

named! {
    Format { Sop1 Sop2 Sopk Sopc Sopp Smem Vop1 Vop2 Vopc Vop3 Vop3p Ds Flat Scratch Global Mubuf }
}

named! {
    /// A field of an encoding. Those up to `Immediate` hold operands.
    Field {
        Dst
        /// A second destination, for a carry.
        Sdst
        Src0 Src1 Src2
        /// The part of an address that differs by lane.
        Addr
        /// A scalar base address or a buffer descriptor.
        Base
        Data0 Data1 Soffset Immediate
        Op Offset Glc Slc Dlc Gds Lds Tfe Acc Offen Idxen OffsetIsImmediate SoffsetEnabled
        /// One bit for each source, like `Abs`, `Sext`, `OpSel`, `OpSelHi` and `NegHi`.
        Neg
        Abs Sext OpSel OpSelHi NegHi Clamp Omod
        DstSel DstUnused Src0Sel Src1Sel Src0IsScalar Src1IsScalar SdstEnabled
        DppControl RowMask BankMask BoundControl FetchInactive
    }
}

pub(crate) const OPERAND_FIELDS: usize = Immediate as usize + 1;

/// `width` bits from bit `at` of the encoding go to bit `to` of the field.
#[derive(Clone, Copy, Debug)]
pub struct Bits {
    pub field: Field,
    pub at: u8,
    pub width: u8,
    pub to: u8,
}

impl Bits {
    pub fn extract(&self, encoding: u64) -> u32 {
        (((encoding >> self.at) & ((1 << self.width) - 1)) as u32) << self.to
    }

    pub fn insert(&self, encoding: u64, value: u32) -> u64 {
        let mask = (1u64 << self.width) - 1;
        encoding & !(mask << self.at) | (u64::from(value >> self.to) & mask) << self.at
    }
}

/// `Field high:low`, or `Field[bit] high:low` for a field that lies in pieces.
macro_rules! bits {
    ($($field:ident $([$to:literal])? $high:literal : $low:literal),* $(,)?) => {
        &[$(Bits { field: $field, at: $low, width: $high - $low + 1, to: 0 $(+ $to)? },)*] as &[Bits]
    };
}

/// A format on one instruction set. Its first word has `pattern` under `mask`.
#[derive(Clone, Debug)]
pub struct Layout {
    pub format: Format,
    pub mask: u32,
    pub pattern: u32,
    pub fields: Vec<Bits>,
}

impl Layout {
    /// The size in bytes, without a literal or an extension.
    pub fn size(&self) -> usize {
        if self.fields.iter().any(|bits| bits.at >= 32) { 8 } else { 4 }
    }

    /// How many opcode numbers the format has room for.
    pub fn opcode_count(&self) -> u32 {
        self.fields.iter().find(|bits| bits.field == Op).map_or(0, |bits| 1 << bits.width)
    }

    /// An encoding with the given raw values, and zero in all other fields.
    pub fn encode(&self, values: &[(Field, u32)]) -> u64 {
        let mut encoding = self.pattern.into();
        for &(field, value) in values {
            for bits in self.fields.iter().filter(|bits| bits.field == field) {
                encoding = bits.insert(encoding, value);
            }
        }
        encoding
    }
}

/// The layouts of a set. Formats nest, so the first that matches is the right one.
pub fn layouts(set: InstructionSet) -> Vec<Layout> {
    let generation = set.generation();
    let mut all = Vec::new();
    let mut add = |format, prefix: &str, parts: &[&[Bits]]| {
        let (mut mask, mut pattern) = (0, 0);
        for (bit, digit) in (0..32).rev().zip(prefix.bytes()) {
            mask |= u32::from(digit != b'.') << bit;
            pattern |= u32::from(digit == b'1') << bit;
        }
        all.push(Layout { format, mask, pattern, fields: parts.concat() });
    };

    add(Format::Sop1, "101111101", &[bits![Dst 22:16, Op 15:8, Src0 7:0]]);
    add(Format::Sopc, "101111110", &[bits![Op 22:16, Src1 15:8, Src0 7:0]]);
    add(Format::Sopp, "101111111", &[bits![Op 22:16, Immediate 15:0]]);
    add(Format::Sopk, "1011", &[bits![Op 27:23, Dst 22:16, Immediate 15:0]]);
    add(Format::Sop2, "10", &[bits![Op 29:23, Dst 22:16, Src1 15:8, Src0 7:0]]);
    add(Format::Vop1, "0111111", &[bits![Dst 24:17, Op 16:9, Src0 8:0]]);
    add(Format::Vopc, "0111110", &[bits![Op 24:17, Src1 16:9, Src0 8:0]]);
    add(Format::Vop2, "0", &[bits![Op 30:25, Dst 24:17, Src1 16:9, Src0 8:0]]);

    let smem = bits![Op 25:18, Glc 16:16, Data0 12:6, Base 5:0];
    let three = bits![Dst 7:0, Clamp 15:15, Src0 40:32, Src1 49:41, Src2 58:50, Neg 63:61];
    // An opcode with a carry has `Sdst` where the others have `Abs` and `OpSel`.
    let vop3 = bits![Op 25:16, Sdst 14:8, Abs 10:8, Omod 60:59];
    let op_sel = bits![OpSel 14:11];
    let vop3p = bits![Op 22:16, NegHi 10:8, OpSel 13:11, OpSelHi 60:59, OpSelHi[2] 14:14];
    let ds = bits![Offset 15:0, Addr 39:32, Data0 47:40, Data1 55:48, Dst 63:56];
    let flat = bits![Op 24:18, Slc 17:17, Glc 16:16, Addr 39:32, Data0 47:40, Dst 63:56];
    let mubuf = bits![
        Lds 16:16, Glc 14:14, Idxen 13:13, Offen 12:12, Offset 11:0, Addr 39:32, Data0 47:40, Base 52:48, Soffset 63:56
    ];
    let unified = set.has_unified_registers();
    let acc = |present| if unified { present } else { bits![] };

    let segmented = match generation {
        Generation::Gfx8 => {
            add(Format::Smem, "110000", &[smem, bits![OffsetIsImmediate 17:17, Offset 51:32]]);
            add(Format::Vop3, "110100", &[three, vop3]);
            add(Format::Flat, "110111", &[flat]);
            None
        }
        Generation::Gfx9 => {
            let offsets = bits![OffsetIsImmediate 17:17, SoffsetEnabled 14:14, Offset 52:32, Soffset 63:57];
            add(Format::Smem, "110000", &[smem, offsets]);
            add(Format::Vop3p, "110100111", &[three, vop3p]);
            add(Format::Vop3, "110100", &[three, vop3, op_sel]);
            Some([bits![Offset 12:0], acc(bits![Acc 55:55])].concat())
        }
        Generation::Gfx10 => {
            add(Format::Smem, "111101", &[smem, bits![Dlc 14:14, Offset 52:32, Soffset 63:57]]);
            add(Format::Vop3p, "110011000", &[three, vop3p]);
            add(Format::Vop3, "110101", &[three, vop3, op_sel]);
            Some(bits![Offset 11:0, Dlc 12:12].to_vec())
        }
    };
    if let Some(more) = segmented {
        for (format, segment) in [(Format::Flat, "00"), (Format::Scratch, "01"), (Format::Global, "10")] {
            add(format, &format!("110111..........{segment}"), &[flat, &more, bits![Base 54:48, Lds 13:13]]);
        }
    }
    if generation == Generation::Gfx10 {
        add(Format::Ds, "110110", &[ds, bits![Op 25:18, Gds 17:17]]);
        add(Format::Mubuf, "111000", &[mubuf, bits![Op 25:18, Dlc 15:15, Slc 54:54, Tfe 55:55]]);
    } else {
        add(Format::Ds, "110110", &[ds, bits![Op 24:17, Gds 16:16], acc(bits![Acc 25:25])]);
        let last = if unified { bits![Acc 55:55] } else { bits![Tfe 55:55] };
        add(Format::Mubuf, "111000", &[mubuf, bits![Op 24:18, Slc 17:17], last]);
    }
    all
}

/// The word that follows a 32-bit vector instruction whose `Src0` holds one of these.
pub mod marker {
    pub const DPP8: u32 = 233;
    pub const DPP8_FETCH_INACTIVE: u32 = 234;
    pub const SDWA: u32 = 249;
    pub const DPP: u32 = 250;
    pub const LITERAL: u32 = 255;
}

pub const SDWA_SOURCES: &[Bits] = bits![
    Src0 39:32, Src0Sel 50:48, Sext 51:51, Neg 52:52, Abs 53:53, Src0IsScalar 55:55,
    Src1Sel 58:56, Sext[1] 59:59, Neg[1] 60:60, Abs[1] 61:61, Src1IsScalar 63:63,
];
pub const SDWA_RESULT: &[Bits] = bits![DstSel 42:40, DstUnused 44:43, Clamp 45:45, Omod 47:46];
/// From gfx9 on, a comparison has this in place of [`SDWA_RESULT`].
pub const SDWA_MASK_RESULT: &[Bits] = bits![Dst 46:40, SdstEnabled 47:47];
pub const DPP: &[Bits] = bits![
    Src0 39:32, DppControl 48:40, FetchInactive 50:50, BoundControl 51:51,
    Neg 52:52, Abs 53:53, Neg[1] 54:54, Abs[1] 55:55, BankMask 59:56, RowMask 63:60,
];
pub const DPP8: &[Bits] = bits![Src0 39:32, DppControl 63:40];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_format_that_lies_inside_another_comes_first() {
        for layouts in InstructionSet::all().map(layouts) {
            for (at, first) in layouts.iter().enumerate() {
                for later in &layouts[at + 1..] {
                    let overlap = (first.pattern ^ later.pattern) & first.mask & later.mask == 0;
                    let narrower = first.mask & later.mask == later.mask && first.mask != later.mask;
                    assert!(!overlap || narrower, "{:?} hides {:?}", first.format, later.format);
                }
            }
        }
    }
}
