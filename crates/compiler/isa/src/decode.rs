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

type Fields = [u32; Field::ALL.len()];

/// Decodes the instruction at the start of `code`.
pub fn decode(machine: Machine, code: &[u8]) -> Result<Instruction, DecodeError> {
    let instruction = decode_one(machine, code)?;
    if instruction.opcode.name == "v_mfma_ld_scale_b32"
        && let Ok(product) = decode_one(machine, &code[instruction.size..])
        && product.opcode.name.ends_with("f8f6f4")
    {
        return Ok(Instruction {
            size: instruction.size + product.size,
            partner: Some(Box::new(instruction)),
            ..product
        });
    }
    Ok(instruction)
}

fn word(code: &[u8], at: usize) -> Result<u32, DecodeError> {
    code.get(at..).and_then(<[u8]>::first_chunk).map(|bytes| u32::from_le_bytes(*bytes)).ok_or(DecodeError::Truncated)
}

fn decode_one(machine: Machine, code: &[u8]) -> Result<Instruction, DecodeError> {
    let table = table(machine);
    let first = word(code, 0)?;
    let layout = table.layouts.iter().find(|layout| first & layout.mask == layout.pattern);
    let layout = layout.ok_or(DecodeError::Unknown(first))?;
    let encoding = (0..3).fold(0, |all, at| all | u128::from(word(code, 4 * at).unwrap_or(0)) << (32 * at));
    let build = |fields: Fields| {
        let opcode =
            table.opcodes.get(&(layout.format, fields[Field::Op as usize])).ok_or(DecodeError::Unknown(first))?;
        let operands = [None; OPERAND_FIELDS];
        let size = layout.size();
        let more_addresses = [0; 12];
        let mut instruction =
            Instruction { machine, opcode, extension: None, size, partner: None, fields, operands, more_addresses };
        read_more_addresses(&mut instruction, code)?;
        read_extension(&mut instruction, encoding);
        settle_fields(&mut instruction);
        read_operands(instruction, code)
    };

    let mut fields = [0; Field::ALL.len()];
    extract(&mut fields, &layout.fields, encoding);
    if layout.format != Format::Vopd {
        return build(fields);
    }
    let mut of_first = fields;
    use Field::*;
    for (to, from) in [(Op, FirstOp), (Dst, FirstDst), (Src0, FirstSrc0), (Src1, FirstSrc1)] {
        of_first[to as usize] = fields[from as usize];
    }
    // One result goes to an even register, and the other to an odd one.
    fields[Dst as usize] |= !fields[FirstDst as usize] & 1;
    let first = build(of_first)?;
    let second = build(fields)?;
    Ok(Instruction { size: first.size.max(second.size), partner: Some(Box::new(first)), ..second })
}

fn extract(fields: &mut Fields, layout: &[Bits], encoding: u128) {
    layout.iter().for_each(|bits| fields[bits.field as usize] = 0);
    layout.iter().for_each(|bits| fields[bits.field as usize] |= bits.extract(encoding));
}

fn read_more_addresses(instruction: &mut Instruction, code: &[u8]) -> Result<(), DecodeError> {
    let in_fields = instruction.field(Field::MoreAddr).to_le_bytes();
    instruction.more_addresses[..4].copy_from_slice(&in_fields);
    let further = 4 * instruction.field(Field::Nsa) as usize;
    let bytes = code.get(instruction.size..instruction.size + further).ok_or(DecodeError::Truncated)?;
    instruction.more_addresses[..further].copy_from_slice(bytes);
    instruction.size += further;
    Ok(())
}

/// Reads any SDWA or DPP word, and leaves `Src0` in its 9-bit form.
fn read_extension(instruction: &mut Instruction, encoding: u128) {
    let format = instruction.opcode.format;
    let generation = instruction.generation();
    let is_short = instruction.size == 4;
    let since = if is_short { Generation::Gfx8 } else { Generation::Gfx11 };
    if !format.is_vector_alu() || format == Format::Vopd || generation < since {
        return;
    }
    let fields = &mut instruction.fields;
    let encoding = if is_short { encoding } else { encoding >> 32 };
    instruction.extension = Some(match fields[Field::Src0 as usize] {
        marker::SDWA if generation < Generation::Gfx11 => {
            let names_mask = format == Format::Vopc && generation != Generation::Gfx8;
            extract(fields, encoding::SDWA_SOURCES, encoding);
            extract(fields, if names_mask { encoding::SDWA_MASK_RESULT } else { encoding::SDWA_RESULT }, encoding);
            Extension::Sdwa
        }
        marker::DPP => {
            extract(fields, encoding::DPP, encoding);
            extract(fields, if is_short { encoding::DPP_SIGNS } else { &[] }, encoding);
            Extension::Dpp
        }
        code @ (marker::DPP8 | marker::DPP8_FETCH_INACTIVE) if generation >= Generation::Gfx10 => {
            extract(fields, encoding::DPP8, encoding);
            fields[Field::FetchInactive as usize] = (code == marker::DPP8_FETCH_INACTIVE).into();
            Extension::Dpp8
        }
        _ => return,
    });
    instruction.size += 4;
    fields[Field::Src0 as usize] += 256 * (1 - fields[Field::Src0IsScalar as usize]);
}

/// Where an opcode uses bits otherwise than the rest of its format, gives each field its usual meaning.
fn settle_fields(instruction: &mut Instruction) {
    use Field::*;
    let opcode = instruction.opcode;
    let generation = instruction.generation();
    let fields = &mut instruction.fields;
    let mut take = |field: Field| std::mem::take(&mut fields[field as usize]);
    match opcode.format {
        Format::Vop3 if opcode.shape(Sdst).is_some() => {
            let overlapped = if generation == Generation::Gfx7 { [Abs, Clamp] } else { [Abs, OpSel] };
            overlapped.into_iter().for_each(|field| _ = take(field));
        }
        Format::Vop3 if opcode.name.starts_with("v_bitop3") => {
            fields[TruthTable as usize] = take(Omod) << 6 | take(Abs) << 3 | take(Neg);
        }
        Format::Vop1 | Format::Vop2 | Format::Vopc | Format::Vopd => {
            let is_scalar = fields[Src1IsScalar as usize] != 0 || matches!(opcode.shape(Src1), Some(Shape::Scalar(_)));
            fields[Src1 as usize] += if is_scalar { 0 } else { 256 };
            for (field, bit) in [(Src0, 0), (Src1, 1), (Dst, 3)] {
                let number = fields[field as usize];
                if opcode.shape(field) == Some(Shape::Half) && (field == Dst || number >= 256) {
                    fields[OpSel as usize] |= (number >> 7 & 1) << bit;
                    fields[field as usize] &= !128;
                }
            }
        }
        _ => {}
    }
}

fn read_operands(mut instruction: Instruction, code: &[u8]) -> Result<Instruction, DecodeError> {
    let literal = word(code, instruction.size);
    let mut has_literal = false;
    for &(field, shape) in &instruction.opcode.operands {
        instruction.operands[field as usize] = match resolve(&instruction, field, shape) {
            Resolved::Off => None,
            Resolved::Operand(operand) => Some(operand),
            Resolved::Literal => {
                has_literal = true;
                Some(Operand::Literal(literal?))
            }
            Resolved::Invalid => return Err(DecodeError::BadOperand(instruction.opcode.name)),
        };
    }
    // gfx7 keeps a large offset there.
    if has_literal && instruction.opcode.format == Format::Smem {
        instruction.operands[Field::Soffset as usize] = None;
        instruction.fields[Field::Offset as usize] = literal?;
        instruction.fields[Field::OffsetIsImmediate as usize] = 1;
    }
    instruction.size += 4 * usize::from(has_literal);
    if instruction.size > code.len() { Err(DecodeError::Truncated) } else { Ok(instruction) }
}

enum Resolved {
    Operand(Operand),
    Literal,
    Off,
    Invalid,
}

fn resolve(instruction: &Instruction, field: Field, shape: Shape) -> Resolved {
    let opcode = instruction.opcode;
    let generation = instruction.generation();
    let raw = instruction.field(field);
    let flag = |field| instruction.flag(field);
    let mask_width = if instruction.machine.wave64 { 2 } else { 1 };
    let count = match shape {
        Shape::Literal => return Resolved::Literal,
        Shape::Number => return Resolved::Operand(Operand::Literal(raw)),
        Shape::Vcc if !(field == Field::Dst && flag(Field::SdstEnabled)) => {
            return source(Operand::VCC.into(), mask_width, generation);
        }
        Shape::Vcc | Shape::Mask => mask_width,
        Shape::Half => 1,
        Shape::Vector(8) if opcode.name.ends_with("f8f6f4") => {
            let [of_first, _, of_second] = instruction.matrix_controls();
            [8, 8, 6, 6, 4, 8, 8, 8][if field == Field::Src0 { of_first } else { of_second } as usize]
        }
        Shape::Vector(count) | Shape::Accumulator(count) | Shape::Scalar(count) => count,
    };
    let base_is_off = instruction.field(Field::Base) == encoding::no_base(generation);
    let says_so = generation >= Generation::Gfx11 || instruction.machine.set.is_cdna3();
    let has_scratch_address = if says_so { flag(Field::AddrEnabled) } else { base_is_off };

    match (opcode.format, field) {
        (Format::Smem, Field::Soffset) => scalar_memory_offset(instruction),
        (Format::Mubuf | Format::Mtbuf, Field::Addr) => {
            match instruction.field(Field::Offen) + instruction.field(Field::Idxen) {
                _ if flag(Field::Addr64) => vector(raw, 2, false),
                0 => Resolved::Off,
                count => vector(raw, count as u8, false),
            }
        }
        (Format::Image | Format::Sample, Field::Data0) => vector(raw, instruction.image_data_words(), flag(Field::Acc)),
        (Format::Mubuf, Field::Data0) if flag(Field::Lds) => Resolved::Off,
        (Format::Mubuf, Field::Data0) => vector(raw, count + u8::from(flag(Field::Tfe)), flag(Field::Acc)),
        (Format::Flat | Format::Global, Field::Dst) if opcode.is_atomic() && !instruction.returns_old_value() => {
            Resolved::Off
        }
        (Format::Global | Format::Scratch, Field::Dst) if flag(Field::Lds) => Resolved::Off,
        (Format::Global | Format::Scratch, Field::Base) if base_is_off || raw == 0x7f => Resolved::Off,
        (Format::Global, Field::Addr) => vector(raw, if base_is_off { 2 } else { 1 }, false),
        (Format::Scratch, Field::Addr) if !has_scratch_address => Resolved::Off,
        (_, Field::Src0 | Field::Src1 | Field::Src2) if raw >= 256 => {
            vector(raw - 256, count, is_accumulator(instruction, field, shape))
        }
        (_, Field::Src0 | Field::Src1 | Field::Src2) => source(raw, count, generation),
        _ if matches!(shape, Shape::Vector(_) | Shape::Half | Shape::Accumulator(_)) => {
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
        _ if !instruction.opcode.is_mfma() => is_data && instruction.flag(Field::Acc),
        Field::Src0 => instruction.source_flag(Field::OpSelHi, 0),
        Field::Src1 => instruction.source_flag(Field::OpSelHi, 1),
        Field::Src2 if name.starts_with("v_smfmac") => false,
        _ => instruction.flag(Field::Clamp),
    };
    chosen || matches!(shape, Shape::Accumulator(_))
}

fn scalar_memory_offset(instruction: &Instruction) -> Resolved {
    let generation = instruction.generation();
    if generation >= Generation::Gfx10 || instruction.flag(Field::SoffsetEnabled) {
        source(instruction.field(Field::Soffset), 1, generation)
    } else if instruction.flag(Field::OffsetIsImmediate) {
        Resolved::Off
    } else {
        let code = instruction.field(Field::Offset);
        source(if generation == Generation::Gfx7 { code } else { code & 0x7f }, 1, generation)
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
    // From gfx11 on, `m0` and `null` have each other's numbers.
    let code = if code / 2 == 62 && generation >= Generation::Gfx11 { code ^ 1 } else { code };
    Resolved::Operand(match code {
        125 if generation >= Generation::Gfx10 => Operand::Null,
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
