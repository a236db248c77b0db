//! A plain, valid encoding of each opcode, with other registers in each field.

use crate::encoding::{Layout, no_base};
use crate::opcode::table;
use crate::{Field, Format, Generation, Machine, Opcode, Operand, Shape};

/// Each operand field's vector register and scalar register. No operand is wide enough to reach the next.
const REGISTERS: [(Field, u32, u32); 11] = [
    (Field::Dst, 32, 16),
    (Field::Sdst, 0, 40),
    (Field::Src0, 64, 48),
    (Field::Src1, 96, 56),
    (Field::Src2, 128, 64),
    (Field::Addr, 8, 0),
    (Field::Data0, 64, 16),
    (Field::Data1, 96, 0),
    (Field::Base, 0, 96),
    (Field::Sampler, 0, 72),
    (Field::Soffset, 0, 36),
];
/// `v_dual_mov_b32 v1, v2`.
const FIRST_OF_PAIR: [(Field, u32); 3] = [(Field::FirstOp, 8), (Field::FirstDst, 1), (Field::FirstSrc0, 258)];

pub fn layout(machine: Machine, opcode: &Opcode) -> &'static Layout {
    table(machine).layouts.iter().find(|layout| layout.format == opcode.format).expect("an opcode has a format")
}

/// With the raw values of `changes` in their fields, and followed by a word that may serve as a literal.
pub fn encode(machine: Machine, opcode: &Opcode, changes: &[(Field, u32)], literal: u32) -> Vec<u8> {
    let layout = layout(machine, opcode);
    let encoding = layout.encode(&[&fields(machine, opcode), changes].concat());
    [&encoding.to_le_bytes()[..layout.size()], &literal.to_le_bytes()].concat()
}

/// The fields that are not 0.
pub fn fields(machine: Machine, opcode: &Opcode) -> Vec<(Field, u32)> {
    let name = opcode.name;
    let format = opcode.format;
    let generation = machine.set.generation();
    let has = |field| opcode.shape(field).is_some();
    let mut fields = vec![(Field::Op, opcode.number)];
    for (field, vector, scalar) in REGISTERS {
        match opcode.shape(field) {
            Some(Shape::Vector(_) | Shape::Half | Shape::Accumulator(_)) => fields.push((field, 256 + vector)),
            Some(Shape::Scalar(_) | Shape::Mask) => fields.push((field, scalar)),
            _ => {}
        }
    }
    let is_segmented = matches!(format, Format::Flat | Format::Global | Format::Scratch);
    let returns = opcode.is_atomic() && has(Field::Dst) || name.contains("atomic_csub");
    let conditions = [
        (Field::Base, 80, format.is_image()),
        (Field::Dmask, if name.ends_with("cmpswap") { 3 } else { 1 }, true),
        (Field::Dst, Operand::EXEC.into(), format == Format::Vop3 && name.starts_with("v_cmpx") && !has(Field::Dst)),
        (Field::Base, no_base(generation), is_segmented && !has(Field::Base) && generation >= Generation::Gfx10),
        (Field::Base, no_base(generation), format == Format::Scratch),
        (Field::Src1, 133, name == "v_writelane_b32"),
        (Field::Dst, 124, name.starts_with("s_waitcnt_") && has(Field::Dst) && generation == Generation::Gfx11),
        (Field::Src0, 193, name.starts_with("s_barrier_") && has(Field::Src0) || name == "s_get_barrier_state"),
        (Field::Src0, 131, name.starts_with("s_sendmsg_rtn")),
        (Field::Immediate, 0xffff, name == "s_barrier_wait"),
        (Field::Immediate, 1, name.contains("etreg") || name == "s_sendmsg"),
        (Field::OpSelHi, 7, !opcode.is_mfma() && !name.contains("_mix")),
        (Field::OpSelHi, 3, name.contains("ld_scale")),
        (Field::Soffset, 0, format == Format::Smem && generation <= Generation::Gfx9),
        (Field::OffsetIsImmediate, 1, has(Field::Soffset)),
        (Field::Offen, 1, has(Field::Addr)),
        (Field::AddrEnabled, 1, format == Format::Scratch),
        (Field::Gds, 1, ["gws", "ordered", "gs_reg"].iter().any(|part| name.contains(part))),
        (Field::Glc, 1, returns),
        (Field::Hint, 1, returns),
        (Field::Lds, 1, name.contains("store_lds")),
        (Field::DataFormat, 1, true),
    ];
    fields.extend(conditions.into_iter().filter(|entry| entry.2).map(|(field, value, _)| (field, value)));
    fields.extend(FIRST_OF_PAIR);
    fields
}
