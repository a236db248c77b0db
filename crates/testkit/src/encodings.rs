//! Random encodings of an opcode.

use rukh_isa::encoding::{self, Bits, layouts, marker};
use rukh_isa::{Field, Format, Generation, Machine, Opcode, Operand, Shape};

fn is_operand(field: Field) -> bool {
    field <= Field::Immediate
}

/// It need not be valid. `wildness` is the chance, in eighths, that a field gets a value other than its most usual.
pub fn random_encoding(rng: &mut fastrand::Rng, machine: Machine, opcode: &Opcode, wildness: u32) -> Vec<u8> {
    let layout =
        layouts(machine.set).into_iter().find(|layout| layout.format == opcode.format).expect("its format exists");
    let gfx10 = machine.set.generation() == Generation::Gfx10;
    let mut encoding = layout.encode(&[(Field::Op, opcode.number)]);
    let fill = |encoding: &mut u64, fields: &[Bits], rng: &mut fastrand::Rng| {
        for bits in fields.iter().filter(|bits| bits.field != Field::Op) {
            let (wild, shape) = (rng.u32(..8) < wildness, opcode.shape(bits.field));
            let value = match (bits.field, shape) {
                (Field::Base, None) if layout.format == Format::Flat && gfx10 => 0x7d,
                (Field::Base, Some(_)) if bits.width == 7 && wild => [0x7d, 0x7f][rng.usize(..2)],
                (Field::OpSelHi, _) if !wild && !opcode.name.starts_with("v_mfma") => 7,
                (Field::OffsetIsImmediate, _) if !wild => opcode.shape(Field::Soffset).is_some().into(),
                (Field::Gds, _) if !wild => (opcode.name.contains("gws") || opcode.name.contains("ordered")).into(),
                (Field::Glc, _) if !wild => (opcode.shape(Field::Dst).is_some() && opcode.name.contains("_atomic_")
                    || opcode.name.contains("csub"))
                .into(),
                (Field::Soffset, _) if !wild && layout.format == Format::Smem => 0,
                (Field::Dst, None) if opcode.name.starts_with("v_cmpx") => Operand::EXEC.into(),
                (Field::Lds, _) if !wild => opcode.name.contains("store_lds").into(),
                (Field::DppControl, _) if bits.width == 9 => rng.u32(0xe0..0x170),
                (Field::DstSel | Field::Src0Sel, _) => rng.u32(..7),
                (Field::Src1Sel, _) => rng.u32(..7) * u32::from(layout.format != Format::Vop1),
                (Field::DstUnused, _) => rng.u32(..3),
                (field, None) if is_operand(field) => continue,
                (_, Some(Shape::Number)) if !wild => rng.u32(..8),
                (_, Some(_)) if wild && bits.width >= 8 => [rng.u32(..), rng.u32(100..256), 255][rng.usize(..3)],
                (_, Some(Shape::Vector(_) | Shape::Accumulator(_))) => 256 + 32 * rng.u32(..6),
                (_, Some(_)) if wild => rng.u32(..),
                (_, Some(_)) => 16,
                _ if wild => rng.u32(..),
                _ => continue,
            };
            // LLVM crashes on a literal that the format cannot take.
            let is_source = matches!(bits.field, Field::Src0 | Field::Src1 | Field::Src2);
            let takes_literal = is_source && (layout.size() == 4 && bits.at < 32 || gfx10 && bits.width == 9);
            let crashes = value & 0xff == marker::LITERAL && shape.is_some() && !takes_literal;
            *encoding = bits.insert(*encoding, if crashes { 0 } else { value });
        }
    };
    fill(&mut encoding, &layout.fields, rng);

    let mut size = layout.size();
    let extensible = matches!(layout.format, Format::Vop1 | Format::Vop2 | Format::Vopc) && !opcode.operands.is_empty();
    if extensible && wildness > 0 && rng.bool() {
        let names_mask = layout.format == Format::Vopc && machine.set.generation() != Generation::Gfx8;
        let result = if names_mask { encoding::SDWA_MASK_RESULT } else { encoding::SDWA_RESULT };
        let (code, fields) = match rng.u32(..5) {
            0 if gfx10 => (marker::DPP8 + rng.u32(..2), encoding::DPP8.to_vec()),
            0..=2 => (marker::SDWA, [encoding::SDWA_SOURCES, result].concat()),
            _ => (marker::DPP, encoding::DPP.to_vec()),
        };
        encoding = encoding & !0x1ff | u64::from(code);
        fill(&mut encoding, &fields, rng);
        size = 8;
    }
    // A literal that fits 16 bits suits operands of every width, and is a harmless instruction too.
    [&encoding.to_le_bytes()[..size], &(rng.u32(0x1000..0x3000) & !0x80).to_le_bytes()].concat()
}
