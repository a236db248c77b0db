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
    Format {
        Sop1 Sop2 Sopk Sopc Sopp Smem Vop1 Vop2 Vopc Vop3 Vop3p Vopd Ds Flat Scratch Global Mubuf Mtbuf
        Image
        /// gfx12's format for the image instructions that have a sampler.
        Sample
    }
}

impl Format {
    pub fn is_scalar_alu(self) -> bool {
        self <= Self::Sopp
    }

    pub fn is_vector_alu(self) -> bool {
        (Self::Vop1..=Self::Vopd).contains(&self)
    }

    pub fn is_image(self) -> bool {
        self >= Self::Image
    }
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
        /// A scalar base address, or the descriptor of a buffer or an image.
        Base
        Data0 Data1 Sampler Soffset Immediate
        Op Offset
        /// These three are `sc0`, `nt` and `sc1` on gfx94x. gfx12 has `Hint` and `Scope` instead.
        Glc Slc Dlc
        Hint Scope Gds Lds Tfe Acc Offen Idxen Addr64 AddrEnabled OffsetIsImmediate SoffsetEnabled DataFormat
        /// One bit for each source, like `Abs`, `Sext`, `OpSel`, `OpSelHi` and `NegHi`.
        Neg
        Abs Sext OpSel OpSelHi NegHi Clamp Omod
        DstSel DstUnused Src0Sel Src1Sel Src0IsScalar Src1IsScalar SdstEnabled
        DppControl RowMask BankMask BoundControl FetchInactive
        TruthTable
        Dmask Dim Unorm Da R128 A16 D16 Lwe
        /// How many further words name the registers of an image's address. gfx12 has `MoreAddr` instead.
        Nsa
        MoreAddr
        /// The first of VOPD's two operations. The second has the usual fields.
        FirstOp FirstDst FirstSrc0 FirstSrc1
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
    pub fn extract(&self, encoding: u128) -> u32 {
        (((encoding >> self.at) & ((1 << self.width) - 1)) as u32) << self.to
    }

    pub fn insert(&self, encoding: u128, value: u32) -> u128 {
        let mask = (1u128 << self.width) - 1;
        encoding & !(mask << self.at) | (u128::from(value >> self.to) & mask) << self.at
    }
}

/// `Field high:low`, or `Field[bit] high:low` for a field that lies in pieces or lacks its lowest bits.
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
        self.fields.iter().map(|bits| usize::from(bits.at / 32 + 1) * 4).max().unwrap_or(4)
    }

    pub fn has(&self, field: Field) -> bool {
        self.fields.iter().any(|bits| bits.field == field)
    }

    /// How many opcode numbers the format has room for.
    pub fn opcode_count(&self) -> u32 {
        1 << self.fields.iter().filter(|bits| bits.field == Op).map(|bits| bits.width).sum::<u8>()
    }

    /// An encoding with the given raw values, and zero in all other fields.
    pub fn encode(&self, values: &[(Field, u32)]) -> u128 {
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
    let mut all = Layouts(Vec::new());
    all.arithmetic(set.generation());
    all.scalar_memory(set.generation());
    match set.generation() {
        Generation::Gfx11 => all.gfx11_memory(),
        Generation::Gfx12 => all.gfx12_memory(),
        _ => all.early_memory(set),
    }
    if set.has_images() {
        all.images(set);
    }
    all.0
}

/// The `Base` of a global or scratch instruction that has none.
pub fn no_base(generation: Generation) -> u32 {
    match generation {
        Generation::Gfx10 => 0x7d,
        Generation::Gfx11 | Generation::Gfx12 => 0x7c,
        _ => 0x7f,
    }
}

const DS: &[Bits] = bits![Offset 15:0, Addr 39:32, Data0 47:40, Data1 55:48, Dst 63:56];
const FLAT: &[Bits] = bits![Op 24:18, Addr 39:32, Data0 47:40, Dst 63:56];
const BUFFER: &[Bits] = bits![Glc 14:14, Offset 11:0, Addr 39:32, Data0 47:40, Base[2] 52:48, Soffset 63:56];
const SEGMENTS: [(Format, &str); 3] = [(Format::Flat, "00"), (Format::Scratch, "01"), (Format::Global, "10")];

struct Layouts(Vec<Layout>);

impl Layouts {
    /// `prefix` has the highest bits of the first word, with a dot for one that may be anything.
    fn add(&mut self, format: Format, prefix: &str, parts: &[&[Bits]]) {
        let mut mask = 0;
        let mut pattern = 0;
        for (bit, digit) in (0..32).rev().zip(prefix.bytes()) {
            mask |= u32::from(digit != b'.') << bit;
            pattern |= u32::from(digit == b'1') << bit;
        }
        self.0.push(Layout { format, mask, pattern, fields: parts.concat() });
    }

    fn arithmetic(&mut self, generation: Generation) {
        self.add(Format::Sop1, "101111101", &[bits![Dst 22:16, Op 15:8, Src0 7:0]]);
        self.add(Format::Sopc, "101111110", &[bits![Op 22:16, Src1 15:8, Src0 7:0]]);
        self.add(Format::Sopp, "101111111", &[bits![Op 22:16, Immediate 15:0]]);
        self.add(Format::Sopk, "1011", &[bits![Op 27:23, Dst 22:16, Immediate 15:0]]);
        self.add(Format::Sop2, "10", &[bits![Op 29:23, Dst 22:16, Src1 15:8, Src0 7:0]]);
        self.add(Format::Vop1, "0111111", &[bits![Dst 24:17, Op 16:9, Src0 8:0]]);
        self.add(Format::Vopc, "0111110", &[bits![Op 24:17, Src1 16:9, Src0 8:0]]);
        self.add(Format::Vop2, "0", &[bits![Op 30:25, Dst 24:17, Src1 16:9, Src0 8:0]]);

        let three = bits![Dst 7:0, Src0 40:32, Src1 49:41, Src2 58:50, Neg 63:61];
        // An opcode with a carry has `Sdst` where the others have `Abs` and `OpSel`.
        let vop3 = bits![Sdst 14:8, Abs 10:8, Omod 60:59];
        let with_op_sel = bits![Op 25:16, Clamp 15:15, OpSel 14:11];
        let vop3p = bits![Op 22:16, Clamp 15:15, NegHi 10:8, OpSel 13:11, OpSelHi 60:59, OpSelHi[2] 14:14];
        match generation {
            Generation::Gfx7 => self.add(Format::Vop3, "110100", &[three, vop3, bits![Op 25:17, Clamp 11:11]]),
            Generation::Gfx8 => self.add(Format::Vop3, "110100", &[three, vop3, bits![Op 25:16, Clamp 15:15]]),
            Generation::Gfx9 => {
                self.add(Format::Vop3p, "110100111", &[three, vop3p]);
                self.add(Format::Vop3, "110100", &[three, vop3, with_op_sel]);
            }
            _ => {
                self.add(Format::Vop3p, "110011000", &[three, vop3p]);
                self.add(Format::Vop3, "110101", &[three, vop3, with_op_sel]);
            }
        }
        if generation >= Generation::Gfx11 {
            let first = bits![FirstOp 25:22, FirstDst 63:56, FirstSrc0 8:0, FirstSrc1 16:9];
            self.add(Format::Vopd, "110010", &[first, bits![Op 21:17, Dst[1] 55:49, Src0 40:32, Src1 48:41]]);
        }
    }

    fn scalar_memory(&mut self, generation: Generation) {
        let registers = bits![Data0 12:6, Base[1] 5:0];
        let wide = bits![Op 25:18, Offset 52:32, Soffset 63:57];
        let (prefix, parts): (_, &[&[Bits]]) = match generation {
            Generation::Gfx7 => {
                ("11000", &[bits![Op 26:22, Data0 21:15, Base[1] 14:9, OffsetIsImmediate 8:8, Offset 7:0]])
            }
            Generation::Gfx8 => {
                ("110000", &[registers, bits![Op 25:18, OffsetIsImmediate 17:17, Glc 16:16, Offset 51:32]])
            }
            Generation::Gfx9 => {
                ("110000", &[registers, wide, bits![OffsetIsImmediate 17:17, Glc 16:16, SoffsetEnabled 14:14]])
            }
            Generation::Gfx10 => ("111101", &[registers, wide, bits![Glc 16:16, Dlc 14:14]]),
            Generation::Gfx11 => ("111101", &[registers, wide, bits![Glc 14:14, Dlc 13:13]]),
            Generation::Gfx12 => {
                ("111101", &[registers, bits![Hint 24:23, Scope 22:21, Op 18:13, Offset 55:32, Soffset 63:57]])
            }
        };
        self.add(Format::Smem, prefix, parts);
    }

    fn early_memory(&mut self, set: InstructionSet) {
        let generation = set.generation();
        let unified = set.has_unified_registers();
        let cdna3 = set.is_cdna3();
        let only_if = |holds: bool, fields: &'static [Bits]| if holds { fields } else { &[] };
        let flat = [FLAT, bits![Slc 17:17, Glc 16:16]].concat();
        if generation <= Generation::Gfx8 {
            self.add(Format::Flat, "110111", &[&flat]);
        } else {
            let offset =
                if generation == Generation::Gfx9 { bits![Offset 12:0] } else { bits![Offset 11:0, Dlc 12:12] };
            let rest = if cdna3 { bits![Dlc 25:25, AddrEnabled 13:13] } else { bits![Lds 13:13] };
            for (format, segment) in SEGMENTS {
                let parts = [&flat, offset, rest, bits![Base 54:48], only_if(unified, bits![Acc 55:55])];
                self.add(format, &format!("110111..........{segment}"), &parts);
            }
        }

        let last = if unified { bits![Acc 55:55] } else { bits![Tfe 55:55] };
        let buffer = [BUFFER, bits![Idxen 13:13, Offen 12:12], last].concat();
        let (ds, untyped, typed) = match generation {
            Generation::Gfx7 => {
                (bits![Op 25:18, Gds 17:17], bits![Op 24:18, Addr64 15:15, Slc 54:54], bits![Op 18:16, Addr64 15:15])
            }
            Generation::Gfx10 => (
                bits![Op 25:18, Gds 17:17],
                bits![Op 25:18, Dlc 15:15, Slc 54:54],
                bits![Op 18:16, Op[3] 53:53, Dlc 15:15],
            ),
            _ => (bits![Op 24:17, Gds 16:16], bits![Op 24:18, Slc 17:17], bits![Op 18:15]),
        };
        self.add(Format::Ds, "110110", &[DS, ds, only_if(unified, bits![Acc 25:25])]);
        self.add(Format::Mubuf, "111000", &[&buffer, untyped, bits![Lds 16:16], only_if(cdna3, bits![Dlc 15:15])]);
        let parts = [&buffer, typed, bits![DataFormat 25:19, Slc 54:54], only_if(cdna3, bits![Dlc 53:53])];
        self.add(Format::Mtbuf, "111010", &parts);
    }

    fn gfx11_memory(&mut self) {
        self.add(Format::Ds, "110110", &[DS, bits![Op 25:18, Gds 17:17]]);
        for (format, segment) in SEGMENTS {
            let rest = bits![Slc 15:15, Glc 14:14, Dlc 13:13, Offset 12:0, Base 54:48, AddrEnabled 55:55];
            self.add(format, &format!("110111........{segment}"), &[FLAT, rest]);
        }
        let flags = bits![Dlc 13:13, Slc 12:12, Tfe 53:53, Offen 54:54, Idxen 55:55];
        self.add(Format::Mubuf, "111000", &[BUFFER, flags, bits![Op 25:18]]);
        self.add(Format::Mtbuf, "111010", &[BUFFER, flags, bits![Op 18:15, DataFormat 25:19]]);
    }

    fn gfx12_memory(&mut self) {
        self.add(Format::Ds, "110110", &[DS, bits![Op 25:18]]);
        let common = bits![Scope 51:50, Hint 54:52, Addr 71:64, Offset 95:72];
        for (format, segment) in SEGMENTS {
            let rest = bits![Op 21:14, Base 6:0, Dst 39:32, AddrEnabled 49:49, Data0 62:55];
            self.add(format, &format!("111011{segment}"), &[common, rest]);
        }
        let buffer = bits![Tfe 22:22, Soffset 6:0, Data0 39:32, Base 47:41, DataFormat 61:55, Offen 62:62, Idxen 63:63];
        self.add(Format::Mtbuf, "110001....1000", &[common, buffer, bits![Op 17:14]]);
        self.add(Format::Mubuf, "110001", &[common, buffer, bits![Op 21:14]]);
    }

    fn images(&mut self, set: InstructionSet) {
        let common = bits![Dmask 11:8, Addr 39:32, Data0 47:40, Base[2] 52:48];
        let early = bits![Unorm 12:12, Glc 13:13, Lwe 17:17, Op 24:18, Slc 25:25, Sampler[2] 57:53];
        let rest: &[&[Bits]] = match set.generation() {
            Generation::Gfx7 => &[early, bits![Da 14:14, R128 15:15, Tfe 16:16]],
            Generation::Gfx8 => &[early, bits![Da 14:14, R128 15:15, Tfe 16:16, D16 63:63]],
            Generation::Gfx9 if set.has_unified_registers() => {
                &[early, bits![Da 14:14, A16 15:15, Acc 16:16, D16 63:63]]
            }
            Generation::Gfx9 => &[early, bits![Da 14:14, A16 15:15, Tfe 16:16, D16 63:63]],
            Generation::Gfx10 => {
                &[early, bits![Op[7] 0:0, Nsa 2:1, Dim 5:3, Dlc 7:7, R128 15:15, Tfe 16:16, A16 62:62, D16 63:63]]
            }
            Generation::Gfx11 => &[
                bits![Nsa 0:0, Dim 4:2, Unorm 7:7, Slc 12:12, Dlc 13:13, Glc 14:14, R128 15:15, A16 16:16, D16 17:17],
                bits![Op 25:18, Tfe 53:53, Lwe 54:54, Sampler[2] 62:58],
            ],
            Generation::Gfx12 => return self.gfx12_images(),
        };
        self.add(Format::Image, "111100", &[common, &rest.concat()]);
    }

    fn gfx12_images(&mut self) {
        let flags = bits![Dim 2:0, R128 4:4, D16 5:5, A16 6:6, Op 21:14, Dmask 25:22, Scope 51:50, Hint 54:52];
        let registers = bits![Data0 39:32, Base 47:41, Addr 71:64, MoreAddr 95:72];
        self.add(Format::Image, "110100", &[flags, registers, bits![Tfe 55:55, MoreAddr[24] 63:56]]);
        self.add(Format::Sample, "111001", &[flags, registers, bits![Tfe 3:3, Unorm 13:13, Lwe 40:40, Sampler 61:55]]);
    }
}

/// The word that follows a vector instruction whose `Src0` holds one of these.
pub mod marker {
    pub const DPP8: u32 = 233;
    pub const DPP8_FETCH_INACTIVE: u32 = 234;
    pub const SDWA: u32 = 249;
    pub const DPP: u32 = 250;
    pub const LITERAL: u32 = 255;
}

/// The positions of an extension's fields are those behind an instruction of one word.
pub const SDWA_SOURCES: &[Bits] = bits![
    Src0 39:32, Src0Sel 50:48, Sext 51:51, Neg 52:52, Abs 53:53, Src0IsScalar 55:55,
    Src1Sel 58:56, Sext[1] 59:59, Neg[1] 60:60, Abs[1] 61:61, Src1IsScalar 63:63,
];
pub const SDWA_RESULT: &[Bits] = bits![DstSel 42:40, DstUnused 44:43, Clamp 45:45, Omod 47:46];
/// From gfx9 on, a comparison has this in place of [`SDWA_RESULT`].
pub const SDWA_MASK_RESULT: &[Bits] = bits![Dst 46:40, SdstEnabled 47:47];
pub const DPP: &[Bits] = bits![
    Src0 39:32, DppControl 48:40, FetchInactive 50:50, BoundControl 51:51, BankMask 59:56, RowMask 63:60,
];
/// An instruction of two words has its own.
pub const DPP_SIGNS: &[Bits] = bits![Neg 52:52, Abs 53:53, Neg[1] 54:54, Abs[1] 55:55];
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
