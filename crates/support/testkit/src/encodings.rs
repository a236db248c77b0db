//! Random encodings of an opcode.

use fastrand::Rng;
use rukh_isa::encoding::{self, Bits, marker, no_base};
use rukh_isa::{Field, Format, Generation, Machine, Opcode, example};

struct Mutation<'a> {
    rng: &'a mut Rng,
    opcode: &'a Opcode,
    generation: Generation,
    wildness: u32,
}

/// It need not be valid. `wildness` is the chance, in eighths, that a field gets a value other than its most usual.
pub fn random_encoding(rng: &mut Rng, machine: Machine, opcode: &Opcode, wildness: u32) -> Vec<u8> {
    let layout = example::layout(machine, opcode);
    let generation = machine.set.generation();
    let mut size = layout.size();
    let mut mutation = Mutation { rng, opcode, generation, wildness };
    let since = if size == 4 { Generation::Gfx8 } else { Generation::Gfx11 };
    let is_extensible = opcode.format.is_vector_alu() && opcode.format != Format::Vopd && generation >= since;
    let is_extended = is_extensible && !opcode.operands.is_empty() && wildness > 0 && mutation.rng.bool();
    let takes_literal = !is_extended && (size == 4 || size == 8 && generation >= Generation::Gfx10);
    let mut encoding = mutation.apply(layout.encode(&example::fields(machine, opcode)), &layout.fields, takes_literal);
    if is_extended {
        let names_mask = opcode.format == Format::Vopc && generation != Generation::Gfx8;
        let result = if names_mask { encoding::SDWA_MASK_RESULT } else { encoding::SDWA_RESULT };
        let (code, fields) = match mutation.rng.u32(..5) {
            0 if generation >= Generation::Gfx10 => (marker::DPP8 + mutation.rng.u32(..2), encoding::DPP8.to_vec()),
            0..=2 if generation < Generation::Gfx11 => (marker::SDWA, [encoding::SDWA_SOURCES, result].concat()),
            _ => (marker::DPP, [encoding::DPP, if size == 4 { encoding::DPP_SIGNS } else { &[] }].concat()),
        };
        let word = mutation.apply(64 << 32, &fields, false);
        let last = 8 * size - 32;
        encoding = encoding & !(0x1ff << last) | (word | u128::from(code)) << last;
        size += 4;
    }
    // A literal that fits 16 bits suits operands of every width, and is a harmless instruction too.
    [&encoding.to_le_bytes()[..size], &(rng.u32(0x1000..0x3000) & !0x80).to_le_bytes()].concat()
}

impl Mutation<'_> {
    fn apply(&mut self, mut encoding: u128, fields: &[Bits], takes_literal: bool) -> u128 {
        let rng = &mut *self.rng;
        let opcode = self.opcode;
        for bits in fields.iter().filter(|bits| bits.field != Field::Op) {
            let wild = rng.u32(..8) < self.wildness;
            let shape = opcode.shape(bits.field);
            let value = match (bits.field, shape) {
                (Field::DppControl, _) if bits.width == 9 => rng.u32(0xe0..0x170),
                (Field::DstSel | Field::Src0Sel, _) => rng.u32(..7),
                (Field::Src1Sel, _) => rng.u32(..7) * u32::from(opcode.format != Format::Vop1),
                (Field::DstUnused, _) => rng.u32(..3),
                (Field::RowMask | Field::BankMask, _) if !wild => 15,
                _ if !wild => continue,
                (field, None) if field <= Field::Immediate => continue,
                (Field::FirstSrc0, _) => 256 + rng.u32(..256),
                (Field::Base, _) if bits.width == 7 && rng.bool() => [no_base(self.generation), 0x7f][rng.usize(..2)],
                (_, Some(_)) if bits.width >= 8 => [rng.u32(..), rng.u32(100..256), 255][rng.usize(..3)],
                _ => rng.u32(..),
            };
            // LLVM crashes on a literal that the format cannot take.
            let is_source = matches!(bits.field, Field::Src0 | Field::Src1 | Field::Src2);
            let crashes = value & 0xff == marker::LITERAL && shape.is_some() && !(is_source && takes_literal);
            encoding = bits.insert(encoding, if crashes { 0 } else { value });
        }
        encoding
    }
}
