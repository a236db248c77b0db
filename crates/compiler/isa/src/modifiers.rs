//! The text that follows an instruction's operands.

use crate::image::DIMENSIONS;
use crate::print::{SOURCES, is_nothing, signed_hex};
use crate::{Extension, Field, Format, Generation, Instruction};

impl Instruction {
    pub(crate) fn modifiers(&self) -> Vec<String> {
        use Field::*;
        let mut list = Modifiers { instruction: self, texts: Vec::new() };
        match self.opcode.format {
            Format::Smem => {
                let has_both = !is_nothing(self.operand(Soffset)) && !self.opcode.name.contains("prefetch");
                if has_both && (self.offset() != 0 || self.flag(SoffsetEnabled)) {
                    list.texts.push(format!("offset:{}", signed_hex(self.offset())));
                }
                list.caching();
            }
            Format::Ds => {
                if ["read2", "write2", "xchg2", "2addr"].iter().any(|pair| self.opcode.name.contains(pair)) {
                    list.number("offset0", self.offset() & 255);
                    list.number("offset1", self.offset() >> 8);
                } else {
                    list.number("offset", self.offset());
                }
                list.flags(&[(Gds, "gds")]);
            }
            Format::Flat | Format::Global | Format::Scratch | Format::Mubuf | Format::Mtbuf => {
                list.texts.extend(
                    (self.opcode.format == Format::Mtbuf).then(|| format!("format:{}", self.field(DataFormat))),
                );
                list.flags(&[(Idxen, "idxen"), (Offen, "offen"), (Addr64, "addr64")]);
                list.number("offset", self.offset());
                let lds = [(Lds, "lds")];
                let is_from_lds = self.opcode.name.contains("store_lds");
                list.flags(if is_from_lds { &lds } else { &[] });
                list.caching();
                list.flags(if is_from_lds { &[] } else { &lds });
                list.flags(&[(Tfe, "tfe")]);
            }
            Format::Image | Format::Sample => list.image(),
            Format::Vop3p => list.packed(),
            _ => list.vector(),
        }
        list.extension();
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

    fn caching(&mut self) {
        const HINTS: [&str; 8] = ["RT", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT", "NT_WB"];
        const OF_ATOMICS: [&str; 8] = ["RT", "RETURN", "NT", "NT_RETURN", "CASCADE_RT", "?", "CASCADE_NT", "?"];
        let instruction = self.instruction;
        let opcode = self.instruction.opcode;
        let is_renamed = instruction.machine.set.is_cdna3() && opcode.format != Format::Smem;
        let [glc, slc, dlc] = if is_renamed { ["sc0", "nt", "sc1"] } else { ["glc", "slc", "dlc"] };
        self.flags(&[(Field::Glc, glc), (Field::Slc, slc), (Field::Dlc, dlc)]);
        let [hint, scope] = [Field::Hint, Field::Scope].map(|field| instruction.field(field) as usize);
        let kind = if opcode.name.contains("store") { "STORE" } else { "LOAD" };
        self.texts.extend((hint != 0).then(|| match hint {
            _ if opcode.is_atomic() => format!("th:TH_ATOMIC_{}", OF_ATOMICS[hint]),
            3 if scope == 3 => format!("th:TH_{kind}_BYPASS"),
            3 if kind == "STORE" => "th:TH_STORE_WB".to_owned(),
            _ => format!("th:TH_{kind}_{}", HINTS[hint]),
        }));
        self.texts.extend((scope != 0).then(|| format!("scope:SCOPE_{}", ["CU", "SE", "DEV", "SYS"][scope])));
    }

    fn image(&mut self) {
        use Field::*;
        let instruction = self.instruction;
        self.texts.push(format!("dmask:{:#x}", instruction.field(Dmask)));
        let (dimension, ..) = DIMENSIONS[instruction.field(Dim) as usize];
        self.texts.extend(instruction.names_dimension().then(|| format!("dim:SQ_RSRC_IMG_{dimension}")));
        self.flags(&[(Unorm, "unorm")]);
        self.caching();
        self.flags(&[(R128, "r128"), (A16, "a16"), (Tfe, "tfe"), (Lwe, "lwe"), (Da, "da"), (D16, "d16")]);
    }

    fn packed(&mut self) {
        let instruction = self.instruction;
        let name = self.instruction.opcode.name;
        if instruction.opcode.is_mfma() {
            let [cbsz, abid, blgp] = instruction.matrix_controls().map(|control| control as i32);
            self.number("cbsz", cbsz);
            self.number("abid", if instruction.partner.is_some() { 0 } else { abid });
            return match name.ends_with("_f64") {
                true => self.source_bits("neg", Field::Neg, false, false),
                false => self.number("blgp", blgp),
            };
        }
        let mixed = instruction.is_mixed_precision();
        if name.starts_with("v_swmmac") {
            self.number("index_key", instruction.field(Field::OpSel) as i32);
        } else {
            self.source_bits("op_sel", Field::OpSel, false, false);
        }
        self.source_bits("op_sel_hi", Field::OpSelHi, !mixed, false);
        if !mixed {
            self.source_bits("neg_lo", Field::Neg, false, false);
            self.source_bits("neg_hi", Field::NegHi, false, false);
        }
        self.flags(&[(Field::Clamp, "clamp")]);
    }

    fn vector(&mut self) {
        let instruction = self.instruction;
        let name = self.instruction.opcode.name;
        let selects = instruction.field(Field::OpSel);
        let is_gfx12 = instruction.generation() == Generation::Gfx12;
        let has_byte_source = matches!(name, "v_cvt_f32_fp8" | "v_cvt_f32_bf8");
        let has_byte_result = matches!(name, "v_cvt_sr_fp8_f32" | "v_cvt_sr_bf8_f32") || name.contains("pk_fp4");
        let is_unsaid = |(field, bit): (Field, u32)| selects >> bit & 1 != 0 && !instruction.names_half(field);
        self.number("bitop3", instruction.field(Field::TruthTable) as i32);
        match () {
            () if !SOURCES.into_iter().chain([Field::Dst]).zip(0..).any(is_unsaid) => {}
            () if name.starts_with("v_permlane") && name.contains("swap") => {
                self.number("bound_ctrl", selects as i32 >> 1 & 1);
                self.number("fi", selects as i32 & 1);
            }
            () if name.starts_with("v_permlane") => self.list("op_sel", (0..2).map(|bit| selects >> bit & 1)),
            () if is_gfx12 && has_byte_source => self.number("byte_sel", (selects.reverse_bits() >> 30) as i32),
            () if is_gfx12 && has_byte_result => self.number("byte_sel", selects as i32 >> 2),
            () if has_byte_result => self.list("op_sel", (0..4).map(|bit| selects >> bit & 1)),
            () => self.source_bits("op_sel", Field::OpSel, false, true),
        }
        self.flags(&[(Field::Clamp, "clamp")]);
        if let omod @ 1.. = instruction.field(Field::Omod) {
            self.texts.push(["mul:2", "mul:4", "div:2"][omod as usize - 1].to_owned());
        }
    }

    fn extension(&mut self) {
        let instruction = self.instruction;
        let control = self.instruction.field(Field::DppControl);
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
        let is_from_bytes = ["_fp8", "_bf8"].iter().any(|end| instruction.opcode.name.ends_with(end));
        if instruction.opcode.format != Format::Vopc && !is_from_bytes {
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
