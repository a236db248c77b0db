//! An [`Instruction`] as text that LLVM's assembler accepts.

use crate::{Extension, Field, Format, Generation, Instruction, Operand, Shape, Special};
use std::fmt::{self, Display, Formatter};

pub(crate) const SOURCES: [Field; 3] = [Field::Src0, Field::Src1, Field::Src2];

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let name = self.opcode.name;
        let scales = self.partner.as_ref().filter(|_| self.opcode.is_mfma());
        match (self.extension, &self.partner) {
            _ if scales.is_some() => f.write_str(&name.replace("mfma", "mfma_scale"))?,
            (_, Some(first)) => write!(f, "{first} :: {name}")?,
            (None, _) => f.write_str(self.opcode.mnemonic)?,
            (Some(Extension::Sdwa), _) => write!(f, "{name}_sdwa")?,
            _ if matches!(self.opcode.format, Format::Vop3 | Format::Vop3p) => write!(f, "{name}_e64_dpp")?,
            _ => write!(f, "{name}_dpp")?,
        }
        let parts = std::iter::once(self).chain(scales.map(|scales| &**scales));
        let operands =
            parts.flat_map(|part| part.opcode.operands.iter().filter_map(|&(field, _)| part.operand_text(field)));
        for (position, text) in operands.enumerate() {
            write!(f, "{} {text}", if position == 0 { "" } else { "," })?;
        }
        let of_scales = scales.into_iter().flat_map(|scales| {
            let bits = |field| (scales.field(field) & 1, scales.field(field) >> 1 & 1);
            [("op_sel", bits(Field::OpSel)), ("op_sel_hi", bits(Field::OpSelHi))]
                .map(|(name, (a, b))| format!("{name}:[{a},{b},0]"))
        });
        of_scales.chain(self.modifiers()).try_for_each(|modifier| write!(f, " {modifier}"))
    }
}

impl Instruction {
    fn operand_text(&self, field: Field) -> Option<String> {
        let operand = self.operand(field);
        if (self.opcode.format, field) == (Format::Smem, Field::Soffset) {
            let offset = signed_hex(self.offset() / if self.generation() == Generation::Gfx7 { 4 } else { 1 });
            if self.opcode.name.contains("prefetch") {
                return Some(format!("{offset}, {}", plain_text(operand?, self.generation())));
            } else if is_nothing(operand) {
                return Some(offset);
            }
        }
        if self.opcode.format.is_image() && field == Field::Addr {
            return Some(self.image_address_text());
        }
        let Some(operand) = operand else {
            return matches!(field, Field::Addr | Field::Base).then(|| "off".to_owned());
        };
        if field == Field::Immediate {
            return Some(self.immediate_text());
        }
        let mut text = plain_text(operand, self.generation());
        let source = SOURCES.iter().position(|&source| source == field);
        if self.names_half(field) {
            text += if self.source_flag(Field::OpSel, source.unwrap_or(3)) { ".h" } else { ".l" };
        }
        let Some(source) = source else { return Some(text) };
        let (negate, absolute) = match self.opcode.format {
            Format::Vop3p if !self.is_mixed_precision() => (false, false),
            Format::Vop3p => (self.source_flag(Field::Neg, source), self.source_flag(Field::NegHi, source)),
            _ => (self.source_flag(Field::Neg, source), self.source_flag(Field::Abs, source)),
        };
        if absolute {
            text = format!("|{text}|");
        }
        let is_constant = matches!(operand, Operand::Integer(_) | Operand::Float(_) | Operand::Literal(_));
        // The bit that negates a float extends the sign of an integer.
        let is_integer =
            source == 1 && ["v_ldexp", "v_trig_preop"].iter().any(|name| self.opcode.name.starts_with(name));
        Some(match negate {
            _ if self.source_flag(Field::Sext, source) || negate && is_integer => format!("sext({text})"),
            true if is_constant && !absolute => format!("neg({text})"),
            true => format!("-{text}"),
            false => text,
        })
    }

    fn image_address_text(&self) -> String {
        let registers: Vec<_> = self.address_registers().take(self.shown_address_words()).collect();
        let (named, rest) = registers.split_at(self.named_address_words().min(registers.len()) - 1);
        let mut parts: Vec<_> = named.iter().map(|&register| range_text("v", register, 1)).collect();
        parts.push(range_text("v", rest[0], rest.len() as u8));
        if named.is_empty() { parts.concat() } else { format!("[{}]", parts.join(", ")) }
    }

    pub(crate) fn names_half(&self, field: Field) -> bool {
        self.opcode.shape(field) == Some(Shape::Half) && matches!(self.operand(field), Some(Operand::Vector { .. }))
    }

    pub(crate) fn is_mixed_precision(&self) -> bool {
        self.opcode.name.contains("_mix")
    }

    fn immediate_text(&self) -> String {
        let name = self.opcode.name;
        let bits = self.field(Field::Immediate);
        if name == "s_waitcnt" {
            let counts = ["vmcnt", "expcnt", "lgkmcnt"].into_iter().zip(self.wait_counts());
            let waits = counts.filter(|(_, (count, limit))| count < limit);
            let waits: Vec<_> = waits.map(|(name, (count, _))| format!("{name}({count})")).collect();
            if !waits.is_empty() {
                return waits.join(" ");
            }
        }
        if name.starts_with("s_getreg") || name.starts_with("s_setreg") {
            let (register, first, width) = self.hardware_register();
            return format!("hwreg({register}, {first}, {width})");
        }
        if name.contains("branch") { (bits as i16).to_string() } else { format!("{bits:#x}") }
    }
}

pub(crate) fn is_nothing(operand: Option<Operand>) -> bool {
    matches!(operand, None | Some(Operand::Null))
}

pub(crate) fn signed_hex(value: i32) -> String {
    format!("{}{:#x}", if value < 0 { "-" } else { "" }, value.unsigned_abs())
}

fn plain_text(operand: Operand, generation: Generation) -> String {
    match operand {
        Operand::Scalar { first, count } => scalar_text(first, count, generation),
        Operand::Vector { first, count } => range_text("v", first, count),
        Operand::Accumulator { first, count } => range_text("a", first, count),
        Operand::Null => "null".to_owned(),
        Operand::Integer(value) => value.to_string(),
        Operand::Float(value) => format!("{value:?}"),
        Operand::Literal(bits) => format!("{bits:#x}"),
        Operand::Special(special) => match special {
            Special::SharedBase => "src_shared_base",
            Special::SharedLimit => "src_shared_limit",
            Special::PrivateBase => "src_private_base",
            Special::PrivateLimit => "src_private_limit",
            Special::PopsExitingWaveId => "src_pops_exiting_wave_id",
            Special::Vccz => "src_vccz",
            Special::Execz => "src_execz",
            Special::Scc => "src_scc",
            Special::LdsDirect => "src_lds_direct",
        }
        .to_owned(),
    }
}

fn scalar_text(first: u16, count: u8, generation: Generation) -> String {
    let first_trap_register = if generation <= Generation::Gfx8 { 112 } else { Operand::TTMP0 };
    let pair = match first & !1 {
        104 if generation == Generation::Gfx7 => "flat_scratch",
        102 if matches!(generation, Generation::Gfx8 | Generation::Gfx9) => "flat_scratch",
        104 if generation < Generation::Gfx10 => "xnack_mask",
        Operand::VCC => "vcc",
        Operand::EXEC => "exec",
        Operand::M0 => return "m0".to_owned(),
        _ if first >= first_trap_register => return range_text("ttmp", first - first_trap_register, count),
        108 => "tba",
        110 => "tma",
        _ => return range_text("s", first, count),
    };
    format!("{pair}{}", if count > 1 { "" } else { ["_lo", "_hi"][usize::from(first & 1)] })
}

fn range_text(prefix: &str, first: u16, count: u8) -> String {
    if count == 1 { format!("{prefix}{first}") } else { format!("{prefix}[{first}:{}]", first + u16::from(count) - 1) }
}
