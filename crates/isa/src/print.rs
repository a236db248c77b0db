//! An [`Instruction`] as text that LLVM's assembler accepts.

use crate::{Extension, Field, Format, Generation, Instruction, Operand, Special};
use std::fmt::{self, Display, Formatter};

const SOURCES: [Field; 3] = [Field::Src0, Field::Src1, Field::Src2];

impl Display for Instruction {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.extension {
            None => f.write_str(self.opcode.mnemonic)?,
            Some(Extension::Sdwa) => write!(f, "{}_sdwa", self.opcode.name)?,
            Some(Extension::Dpp | Extension::Dpp8) => write!(f, "{}_dpp", self.opcode.name)?,
        }
        let operands = self.opcode.operands.iter().filter_map(|&(field, _)| self.operand_text(field));
        for (position, text) in operands.enumerate() {
            write!(f, "{} {text}", if position == 0 { "" } else { "," })?;
        }
        self.modifiers().iter().try_for_each(|modifier| write!(f, " {modifier}"))
    }
}

impl Instruction {
    fn operand_text(&self, field: Field) -> Option<String> {
        let operand = self.operand(field);
        if (self.opcode.format, field) == (Format::Smem, Field::Soffset) && is_nothing(operand) {
            return Some(signed_hex(self.offset()));
        }
        let Some(operand) = operand else {
            return matches!(field, Field::Addr | Field::Base).then(|| "off".to_owned());
        };
        if field == Field::Immediate {
            return Some(self.immediate_text());
        }
        let mut text = plain_text(operand, self.generation());
        let Some(source) = SOURCES.iter().position(|&source| source == field) else { return Some(text) };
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

    fn is_mixed_precision(&self) -> bool {
        self.opcode.name.contains("_mix")
    }

    fn immediate_text(&self) -> String {
        let (name, bits) = (self.opcode.name, self.field(Field::Immediate));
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

    fn modifiers(&self) -> Vec<String> {
        use Field::*;
        let mut list = Modifiers { instruction: self, texts: Vec::new() };
        match self.opcode.format {
            Format::Smem => {
                if !is_nothing(self.operand(Soffset)) && (self.offset() != 0 || self.flag(SoffsetEnabled)) {
                    list.texts.push(format!("offset:{}", signed_hex(self.offset())));
                }
                list.flags(&[(Glc, "glc"), (Dlc, "dlc")]);
            }
            Format::Ds => {
                if ["read2", "write2", "xchg2"].iter().any(|pair| self.opcode.name.contains(pair)) {
                    list.number("offset0", self.offset() & 255);
                    list.number("offset1", self.offset() >> 8);
                } else {
                    list.number("offset", self.offset());
                }
                list.flags(&[(Gds, "gds")]);
            }
            Format::Flat | Format::Global | Format::Scratch | Format::Mubuf => {
                list.flags(&[(Idxen, "idxen"), (Offen, "offen")]);
                list.number("offset", self.offset());
                list.flags(&[(Glc, "glc"), (Slc, "slc"), (Dlc, "dlc"), (Lds, "lds"), (Tfe, "tfe")]);
            }
            Format::Vop3p => list.packed(),
            _ => list.vector(),
        }
        list.texts
    }
}

struct Modifiers<'a> {
    instruction: &'a Instruction,
    texts: Vec<String>,
}

impl Modifiers<'_> {
    fn flags(&mut self, flags: &[(Field, &str)]) {
        self.texts.extend(flags.iter().filter(|flag| self.instruction.flag(flag.0)).map(|flag| flag.1.to_owned()));
    }

    fn number(&mut self, name: &str, value: i32) {
        if value != 0 {
            self.texts.push(format!("{name}:{value}"));
        }
    }

    fn list(&mut self, name: &str, items: impl Iterator<Item = u32>) {
        self.texts.push(format!("{name}:[{}]", items.map(|item| item.to_string()).collect::<Vec<_>>().join(",")));
    }

    /// A bit for each source, and the fourth bit if `result`, unless all are as `usual`.
    fn source_bits(&mut self, name: &str, field: Field, usual: bool, result: bool) {
        let instruction = self.instruction;
        let present = (0..3).filter(|&source| instruction.operand(SOURCES[source]).is_some());
        let bits: Vec<_> = present.chain(result.then_some(3)).map(|bit| instruction.source_flag(field, bit)).collect();
        if bits.iter().any(|&bit| bit != usual) {
            self.list(name, bits.into_iter().map(u32::from));
        }
    }

    fn packed(&mut self) {
        let instruction = self.instruction;
        if instruction.opcode.name.starts_with("v_mfma") {
            let broadcast = instruction.field(Field::OpSel) | instruction.field(Field::OpSelHi) >> 2 << 3;
            self.number("cbsz", instruction.field(Field::NegHi) as i32);
            self.number("abid", broadcast as i32);
            return self.number("blgp", instruction.field(Field::Neg) as i32);
        }
        let mixed = instruction.is_mixed_precision();
        self.source_bits("op_sel", Field::OpSel, false, false);
        self.source_bits("op_sel_hi", Field::OpSelHi, !mixed, false);
        if !mixed {
            self.source_bits("neg_lo", Field::Neg, false, false);
            self.source_bits("neg_hi", Field::NegHi, false, false);
        }
        self.flags(&[(Field::Clamp, "clamp")]);
    }

    fn vector(&mut self) {
        let instruction = self.instruction;
        let control = instruction.field(Field::DppControl);
        if instruction.opcode.name.starts_with("v_permlane") && instruction.flag(Field::OpSel) {
            self.list("op_sel", (0..2).map(|bit| instruction.field(Field::OpSel) >> bit & 1));
        } else {
            self.source_bits("op_sel", Field::OpSel, false, true);
        }
        self.flags(&[(Field::Clamp, "clamp")]);
        if let omod @ 1.. = instruction.field(Field::Omod) {
            self.texts.push(["mul:2", "mul:4", "div:2"][omod as usize - 1].to_owned());
        }
        match instruction.extension {
            Some(Extension::Sdwa) => self.selections(),
            Some(Extension::Dpp8) => self.list("dpp8", (0..8).map(|lane| control >> (3 * lane) & 7)),
            Some(Extension::Dpp) => {
                self.dpp_control(control);
                self.texts.push(format!("row_mask:{:#x}", instruction.field(Field::RowMask)));
                self.texts.push(format!("bank_mask:{:#x}", instruction.field(Field::BankMask)));
            }
            None => {}
        }
        self.flags(&[(Field::BoundControl, "bound_ctrl:1"), (Field::FetchInactive, "fi:1")]);
    }

    fn selections(&mut self) {
        const PARTS: [&str; 8] = ["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD", "?"];
        const UNUSED: [&str; 4] = ["UNUSED_PAD", "UNUSED_SEXT", "UNUSED_PRESERVE", "?"];
        let instruction = self.instruction;
        let mut push = |name, names: &[&str], field| {
            self.texts.push(format!("{name}:{}", names[instruction.field(field) as usize]));
        };
        if instruction.opcode.format != Format::Vopc {
            push("dst_sel", &PARTS, Field::DstSel);
            push("dst_unused", &UNUSED, Field::DstUnused);
        }
        push("src0_sel", &PARTS, Field::Src0Sel);
        if instruction.opcode.format != Format::Vop1 {
            push("src1_sel", &PARTS, Field::Src1Sel);
        }
    }

    fn dpp_control(&mut self, control: u32) {
        let with_count = |name| format!("{name}:{}", control & 15);
        let text = match control {
            0..=0xff => return self.list("quad_perm", (0..4).map(|lane| control >> (2 * lane) & 3)),
            0x101..=0x10f => with_count("row_shl"),
            0x111..=0x11f => with_count("row_shr"),
            0x121..=0x12f => with_count("row_ror"),
            0x130 | 0x134 | 0x138 | 0x13c => {
                format!("wave_{}:1", ["shl", "rol", "shr", "ror"][control as usize / 4 % 4])
            }
            0x140 => "row_mirror".to_owned(),
            0x141 => "row_half_mirror".to_owned(),
            0x142 => "row_bcast:15".to_owned(),
            0x143 => "row_bcast:31".to_owned(),
            0x150..=0x15f if self.instruction.generation() == Generation::Gfx9 => with_count("row_newbcast"),
            0x150..=0x15f => with_count("row_share"),
            0x160..=0x16f => with_count("row_xmask"),
            _ => format!("dpp_ctrl:{control:#x}"),
        };
        self.texts.push(text);
    }
}

fn is_nothing(operand: Option<Operand>) -> bool {
    matches!(operand, None | Some(Operand::Null))
}

fn signed_hex(value: i32) -> String {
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
    let first_trap_register = if generation == Generation::Gfx8 { 112 } else { 108 };
    let pair = match first & !1 {
        Operand::FLAT_SCRATCH if generation != Generation::Gfx10 => "flat_scratch",
        104 if generation != Generation::Gfx10 => "xnack_mask",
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
