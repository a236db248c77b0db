//! Bytes to an [`Instruction`].

use crate::encoding::{self, Bits, OPERAND_FIELDS, marker};
use crate::opcode::table;
use crate::{Extension, Field, Format, Generation, Instruction, Machine, Operand, Shape, Special};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("the code ends in the middle of an instruction")]
    Truncated,
    #[error("{0:#010x} starts no compute instruction of this processor")]
    Unknown(u32),
    #[error("{0} has an operand that does not exist")]
    BadOperand(&'static str),
}

/// Decodes the instruction at the start of `code`.
pub fn decode(machine: Machine, code: &[u8]) -> Result<Instruction, DecodeError> {
    let word = |at: usize| {
        let bytes = code.get(at..).and_then(<[u8]>::first_chunk).ok_or(DecodeError::Truncated)?;
        Ok(u32::from_le_bytes(*bytes))
    };
    let (table, first) = (table(machine.set), word(0)?);
    let layout = table.layouts.iter().find(|layout| first & layout.mask == layout.pattern);
    let layout = layout.ok_or(DecodeError::Unknown(first))?;
    let both_words = u64::from(first) | u64::from(word(4).unwrap_or(0)) << 32;

    let mut fields = [0; Field::ALL.len()];
    extract(&mut fields, &layout.fields, both_words);
    let opcode = table.opcodes.get(&(layout.format, fields[Field::Op as usize])).ok_or(DecodeError::Unknown(first))?;
    let operands = [None; OPERAND_FIELDS];
    let mut instruction = Instruction { machine, opcode, extension: None, size: layout.size(), fields, operands };
    if opcode.format == Format::Vop3 && opcode.shape(Field::Sdst).is_some() {
        instruction.fields[Field::Abs as usize] = 0;
        instruction.fields[Field::OpSel as usize] = 0;
    }
    read_extension(&mut instruction, both_words);

    let literal = word(instruction.size);
    let mut has_literal = false;
    for &(field, shape) in &opcode.operands {
        let operand = match resolve(&instruction, field, shape) {
            Resolved::Off => None,
            Resolved::Operand(operand) => Some(operand),
            Resolved::Literal => {
                has_literal = true;
                Some(Operand::Literal(literal?))
            }
            Resolved::Invalid => return Err(DecodeError::BadOperand(opcode.name)),
        };
        instruction.operands[field as usize] = operand;
    }
    instruction.size += 4 * usize::from(has_literal);
    if instruction.size > code.len() { Err(DecodeError::Truncated) } else { Ok(instruction) }
}

fn extract(fields: &mut [u32], layout: &[Bits], encoding: u64) {
    layout.iter().for_each(|bits| fields[bits.field as usize] = 0);
    layout.iter().for_each(|bits| fields[bits.field as usize] |= bits.extract(encoding));
}

/// Reads any SDWA or DPP word, and leaves both sources of a 32-bit vector format in their 9-bit form.
fn read_extension(instruction: &mut Instruction, encoding: u64) {
    let (format, generation) = (instruction.opcode.format, instruction.generation());
    if !matches!(format, Format::Vop1 | Format::Vop2 | Format::Vopc) {
        return;
    }
    let fields = &mut instruction.fields;
    instruction.extension = match fields[Field::Src0 as usize] {
        marker::SDWA => {
            let names_mask = format == Format::Vopc && generation != Generation::Gfx8;
            extract(fields, encoding::SDWA_SOURCES, encoding);
            extract(fields, if names_mask { encoding::SDWA_MASK_RESULT } else { encoding::SDWA_RESULT }, encoding);
            Some(Extension::Sdwa)
        }
        marker::DPP => {
            extract(fields, encoding::DPP, encoding);
            Some(Extension::Dpp)
        }
        code @ (marker::DPP8 | marker::DPP8_FETCH_INACTIVE) if generation == Generation::Gfx10 => {
            extract(fields, encoding::DPP8, encoding);
            fields[Field::FetchInactive as usize] = (code == marker::DPP8_FETCH_INACTIVE).into();
            Some(Extension::Dpp8)
        }
        _ => None,
    };
    if instruction.extension.is_some() {
        instruction.size = 8;
        fields[Field::Src0 as usize] += 256 * (1 - fields[Field::Src0IsScalar as usize]);
    }
    fields[Field::Src1 as usize] += 256 * (1 - fields[Field::Src1IsScalar as usize]);
}

enum Resolved {
    Operand(Operand),
    Literal,
    Off,
    Invalid,
}

fn resolve(instruction: &Instruction, field: Field, shape: Shape) -> Resolved {
    let (format, generation) = (instruction.opcode.format, instruction.generation());
    let raw = instruction.field(field);
    let mask_width = if instruction.machine.wave64 { 2 } else { 1 };
    let count = match shape {
        Shape::Literal => return Resolved::Literal,
        Shape::Number => return Resolved::Operand(Operand::Literal(raw)),
        Shape::Vcc if !(field == Field::Dst && instruction.flag(Field::SdstEnabled)) => {
            return source(Operand::VCC.into(), mask_width, generation);
        }
        Shape::Vcc | Shape::Mask => mask_width,
        Shape::Vector(count) | Shape::Accumulator(count) | Shape::Scalar(count) => count,
    };
    let base_is_off = instruction.field(Field::Base) == if generation == Generation::Gfx10 { 0x7d } else { 0x7f };
    let is_atomic = instruction.opcode.name.contains("_atomic_");

    match (format, field) {
        (Format::Smem, Field::Base) => source(raw * 2, count, generation),
        (Format::Smem, Field::Soffset) => scalar_memory_offset(instruction),
        (Format::Mubuf, Field::Base) => source(raw * 4, count, generation),
        (Format::Mubuf, Field::Addr) => match instruction.field(Field::Offen) + instruction.field(Field::Idxen) {
            0 => Resolved::Off,
            count => vector(raw, count as u8, false),
        },
        (Format::Mubuf, Field::Data0) if instruction.flag(Field::Lds) => Resolved::Off,
        (Format::Mubuf, Field::Data0) => {
            vector(raw, count + u8::from(instruction.flag(Field::Tfe)), instruction.flag(Field::Acc))
        }
        (Format::Flat | Format::Global, Field::Dst) if is_atomic && !instruction.flag(Field::Glc) => Resolved::Off,
        (Format::Global | Format::Scratch, Field::Dst) if instruction.flag(Field::Lds) => Resolved::Off,
        (Format::Global | Format::Scratch, Field::Base) if base_is_off || raw == 0x7f => Resolved::Off,
        (Format::Global, Field::Addr) => vector(raw, if base_is_off { 2 } else { 1 }, false),
        (Format::Scratch, Field::Addr) if !base_is_off => Resolved::Off,
        (_, Field::Src0 | Field::Src1 | Field::Src2) if raw >= 256 => {
            vector(raw - 256, count, is_accumulator(instruction, field, shape))
        }
        (_, Field::Src0 | Field::Src1 | Field::Src2) => source(raw, count, generation),
        _ if matches!(shape, Shape::Vector(_) | Shape::Accumulator(_)) => {
            vector(raw, count, is_accumulator(instruction, field, shape))
        }
        _ => source(raw, count, generation),
    }
}

/// Matrix instructions keep their register-file bits where other packed ones have `OpSelHi` and `Clamp`.
fn is_accumulator(instruction: &Instruction, field: Field, shape: Shape) -> bool {
    let name = instruction.opcode.name;
    let is_data = field != Field::Addr || name.starts_with("ds_gws");
    let chosen = match field {
        _ if !name.starts_with("v_mfma") => is_data && instruction.flag(Field::Acc),
        Field::Src0 => instruction.source_flag(Field::OpSelHi, 0),
        Field::Src1 => instruction.source_flag(Field::OpSelHi, 1),
        _ => instruction.flag(Field::Clamp),
    };
    chosen || matches!(shape, Shape::Accumulator(_))
}

fn scalar_memory_offset(instruction: &Instruction) -> Resolved {
    let generation = instruction.generation();
    if generation == Generation::Gfx10 || instruction.flag(Field::SoffsetEnabled) {
        source(instruction.field(Field::Soffset), 1, generation)
    } else if instruction.flag(Field::OffsetIsImmediate) {
        Resolved::Off
    } else {
        source(instruction.field(Field::Offset) & 0x7f, 1, generation)
    }
}

fn vector(first: u32, count: u8, accumulator: bool) -> Resolved {
    let first = first as u16;
    match accumulator {
        _ if first + u16::from(count) > 256 => Resolved::Invalid,
        true => Resolved::Operand(Operand::Accumulator { first, count }),
        false => Resolved::Operand(Operand::Vector { first, count }),
    }
}

/// The 8-bit numbering of scalar registers and constants.
fn source(code: u32, count: u8, generation: Generation) -> Resolved {
    const FLOATS: [f64; 9] = [0.5, -0.5, 1.0, -1.0, 2.0, -2.0, 4.0, -4.0, f64::from_bits(0x3fc4_5f30_6dc9_c882)];
    Resolved::Operand(match code {
        125 if generation == Generation::Gfx10 => Operand::Null,
        0..=127 if code != 125 && code + u32::from(count) <= 128 => Operand::Scalar { first: code as u16, count },
        128..=192 => Operand::Integer(code as i32 - 128),
        193..=208 => Operand::Integer(192 - code as i32),
        235 => Operand::Special(Special::SharedBase),
        236 => Operand::Special(Special::SharedLimit),
        237 => Operand::Special(Special::PrivateBase),
        238 => Operand::Special(Special::PrivateLimit),
        239 => Operand::Special(Special::PopsExitingWaveId),
        240..=248 => Operand::Float(FLOATS[code as usize - 240]),
        251 => Operand::Special(Special::Vccz),
        252 => Operand::Special(Special::Execz),
        253 => Operand::Special(Special::Scc),
        254 => Operand::Special(Special::LdsDirect),
        marker::LITERAL => return Resolved::Literal,
        _ => return Resolved::Invalid,
    })
}
