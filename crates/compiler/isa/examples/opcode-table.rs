//! Writes `src/opcodes.txt` from what `llvm-mc` answers: `cargo run --release -p rukh-isa --example opcode-table`.
//!
//! Every opcode number of every format is disassembled with a different register in each field, so the text shows
//! which fields the opcode uses, in what order and how wide. LLVM cannot disassemble gfx7, so the texts of its
//! relatives are assembled for it instead.

use rukh_isa::encoding::{Layout, layouts, no_base};
use rukh_isa::{Field, Format, Generation, InstructionSet, Machine};
use rukh_testkit::llvm_mc::LlvmMc;
use std::collections::BTreeMap;
use std::fmt::Write;

const HEADER: &str = "\
# Written by `cargo run --release -p rukh-isa --example opcode-table`; do not edit.
# mnemonic, format, operands as field:shape (see `Shape`) | number=instruction sets
";

/// As a literal it is easy to spot; where none is taken, it is one more valid instruction.
const LITERAL: u32 = 0xbf80_0777;

const MINUS_ONE: u32 = 193;

const REGISTERS: [(Field, u32); 10] = [
    (Field::Dst, 16),
    (Field::Sdst, 40),
    (Field::Src0, 48),
    (Field::Src1, 56),
    (Field::Src2, 64),
    (Field::Addr, 72),
    (Field::Data0, 80),
    (Field::Data1, 88),
    (Field::Base, 96),
    (Field::Soffset, 36),
];

/// The opcodes that only gfx7 has, each after one of gfx8 with the same operands.
const ONLY_GFX7: [(&str, &[&str]); 7] = [
    ("v_cmp_", &["v_cmps_", "v_cmpsx_"]),
    ("v_add_u32", &["v_add_i32", "v_sub_i32", "v_subrev_i32"]),
    ("v_and_b32", &["v_lshl_b32", "v_lshr_b32", "v_ashr_i32"]),
    ("v_min_f32", &["v_min_legacy_f32", "v_max_legacy_f32"]),
    ("v_ldexp_f64", &["v_lshl_b64", "v_lshr_b64", "v_ashr_i64"]),
    ("v_rcp_f32", &["v_log_clamp_f32", "v_rcp_clamp_f32", "v_rcp_legacy_f32", "v_rsq_clamp_f32", "v_rsq_legacy_f32"]),
    ("v_rcp_f64", &["v_rcp_clamp_f64", "v_rsq_clamp_f64"]),
];

/// Parts of the names of the image instructions that are for graphics alone.
const ONLY_GRAPHICS: [&str; 13] =
    ["b", "c", "cd", "cl", "o", "g16", "pck", "msaa", "lod", "gather4h", "bvh", "bvh8", "bvh64"];

/// LLVM's text for each format and number.
type Texts = BTreeMap<(Format, u32), String>;

fn main() -> std::io::Result<()> {
    let mut rows: BTreeMap<(Format, String), BTreeMap<u32, Vec<&str>>> = BTreeMap::new();
    for set in InstructionSet::all() {
        let wide = Machine { set, wave64: true };
        let mut texts = if set.generation() == Generation::Gfx7 { assemble_gfx7(wide) } else { disassemble(wide) };
        let narrow =
            if set.generation() >= Generation::Gfx11 { disassemble(set.usual_machine()) } else { Texts::new() };
        texts.extend(narrow.clone().into_iter().filter(|((format, _), _)| *format == Format::Vopd));
        for (key @ (format, number), text) in texts {
            let description = describe(format, &text, narrow.get(&key)).expect("the texts have been tried");
            let numbers = rows.entry((format, description)).or_default();
            numbers.entry(number).or_default().push(set.name().trim_start_matches("gfx"));
        }
    }
    let mut text = HEADER.to_owned();
    for ((_, description), numbers) in rows {
        let numbers: Vec<_> = numbers.iter().map(|(number, sets)| format!("{number}={}", sets.join(","))).collect();
        let _ = writeln!(text, "{description} | {}", numbers.join(" "));
    }
    std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/src/opcodes.txt"), text)
}

fn owner(layouts: &[Layout], encoding: u128) -> Option<&Layout> {
    layouts.iter().find(|layout| encoding as u32 & layout.mask == layout.pattern)
}

/// In wave32, only the formats in which that changes more than the width of a mask.
fn disassemble(machine: Machine) -> Texts {
    let layouts = layouts(machine.set);
    let mut keys = Vec::new();
    let mut encodings = Vec::new();
    let differs = |layout: &&Layout| matches!(layout.format, Format::Vop3p | Format::Vopd | Format::Global);
    for layout in layouts.iter().filter(|layout| machine.wave64 || differs(layout)) {
        let probes = probes(machine.set, layout);
        for (number, probe) in
            (0..layout.opcode_count()).flat_map(|number| probes.iter().map(move |probe| (number, probe)))
        {
            let encoding = layout.encode(&[&probe[..], &[(Field::Op, number)]].concat());
            if owner(&layouts, encoding).is_some_and(|owner| owner.format == layout.format) {
                keys.push((layout.format, number));
                encodings.push([&encoding.to_le_bytes()[..layout.size()], &LITERAL.to_le_bytes()].concat());
            }
        }
    }
    keep_first(
        keys.into_iter().zip(LlvmMc(machine).disassemble_each(&encodings)).filter_map(|(key, text)| Some((key, text?))),
    )
}

fn assemble_gfx7(machine: Machine) -> Texts {
    let relatives = ["gfx803", "gfx1010"].into_iter().filter_map(InstructionSet::of);
    let mut lines: Vec<_> =
        relatives.flat_map(|set| disassemble(Machine { set, wave64: true }).into_values()).collect();
    for line in lines.clone() {
        let (mnemonic, operands) = line.split_once(' ').unwrap_or((&line, ""));
        let name = mnemonic.trim_end_matches("_e32").trim_end_matches("_e64");
        lines.extend(["", "_e32", "_e64"].map(|suffix| format!("{name}{suffix} {operands}")));
        lines.extend([line.replace(" glc", ""), line.replace("v[64:65]", "s[64:65]")]);
        for (model, names) in ONLY_GFX7 {
            lines.extend(
                line.strip_prefix(model)
                    .into_iter()
                    .flat_map(|rest| names.iter().map(move |name| format!("{name}{rest}"))),
            );
        }
    }
    // gfx7 allows it only one scalar register.
    lines.push("v_writelane_b32 v16, s48, m0".to_owned());
    let layouts = layouts(machine.set);
    keep_first(LlvmMc(machine).assemble_and_print_each(&lines).into_iter().flatten().filter_map(|(text, bytes)| {
        let encoding = bytes.iter().rev().fold(0, |all, &byte| all << 8 | u128::from(byte));
        let layout = owner(&layouts, encoding)?;
        Some(((layout.format, layout.fields.iter().find(|bits| bits.field == Field::Op)?.extract(encoding)), text))
    }))
}

fn keep_first(answers: impl Iterator<Item = ((Format, u32), String)>) -> Texts {
    let mut texts = Texts::new();
    let mut unread = Texts::new();
    for (key, text) in answers.filter(|(key, text)| !is_for_graphics(key.0, text)) {
        if operands(key.0, &text).is_some() { &mut texts } else { &mut unread }.entry(key).or_insert(text);
    }
    unread.retain(|key, _| !texts.contains_key(key));
    assert!(unread.is_empty(), "no probe shows the operands of {unread:#?}");
    texts
}

fn is_for_graphics(format: Format, text: &str) -> bool {
    let mnemonic = text.split(' ').next().unwrap_or_default();
    mnemonic.contains("_interp_") || format.is_image() && mnemonic.split('_').any(|part| ONLY_GRAPHICS.contains(&part))
}

/// Settings of the fields, the fullest first. LLVM refuses many opcodes unless their unused fields are zero.
fn probes(set: InstructionSet, layout: &Layout) -> Vec<Vec<(Field, u32)>> {
    let format = layout.format;
    if format.is_image() {
        return [1, 3].map(|components| vec![(Field::Dmask, components), (Field::Base, 8)]).to_vec();
    }
    let no_base = no_base(set.generation());
    let mut choices = vec![(Field::Immediate, vec![5, 0]), (Field::Gds, vec![0, 1])];
    choices.extend([Field::Glc, Field::Hint].map(|returns| (returns, vec![1, 0])));
    for (field, register) in REGISTERS {
        let is_nine_bits = layout.fields.iter().any(|bits| bits.field == field && bits.width == 9);
        choices.push(match (format, field) {
            (Format::Flat, Field::Base) => (field, vec![no_base, 0]),
            (Format::Global, Field::Base) => (field, vec![register, no_base, 0]),
            // For most opcodes these are the bits of modifiers.
            (_, Field::Sdst) => (field, vec![0, register]),
            (Format::Sop1, Field::Src0) => (field, vec![register, MINUS_ONE, 0]),
            _ if is_nine_bits => (field, vec![256 + register, register, 0]),
            _ => (field, vec![register, 0]),
        });
    }
    choices.extend([Field::Offen, Field::OffsetIsImmediate, Field::AddrEnabled].map(|flag| (flag, vec![1, 0])));
    choices.extend([(Field::OpSelHi, vec![0, 7]), (Field::DataFormat, vec![1])]);
    choices.extend([(Field::FirstOp, vec![8]), (Field::FirstDst, vec![1]), (Field::FirstSrc0, vec![258])]);
    choices.extend((format == Format::Mubuf).then(|| (Field::Lds, vec![0, 1])));
    choices.retain(|choice| layout.has(choice.0));
    choices.iter().fold(vec![Vec::new()], |probes, (field, values)| {
        let extend = |probe: Vec<_>| values.iter().map(move |&value| [&probe[..], &[(*field, value)]].concat());
        probes.into_iter().flat_map(extend).collect()
    })
}

/// The left side of a row, from the texts for wave64 and for wave32.
fn describe(format: Format, text: &str, narrow: Option<&String>) -> Option<String> {
    let (mnemonic, wide) = operands(format, text)?;
    let narrow = narrow.and_then(|text| operands(format, text)).map_or_else(|| wide.clone(), |(_, narrow)| narrow);
    let both = wide.iter().zip(narrow).map(|((field, wide), (_, narrow))| match *wide == narrow {
        true => format!(" {field:?}:{wide}"),
        false => format!(" {field:?}:{narrow}/{}", &wide[1..]),
    });
    Some(format!("{mnemonic} {format:?}{}", both.collect::<String>()).to_lowercase())
}

/// The mnemonic and each operand's shape, unless the text names a register that no probe put there.
fn operands(format: Format, text: &str) -> Option<(&str, Vec<(Field, String)>)> {
    let text = text.rsplit(" :: ").next()?;
    let (mnemonic, rest) = text.split_once(' ').unwrap_or((text, ""));
    if format.is_image() {
        let all = [(Field::Data0, "v4"), (Field::Addr, "v1"), (Field::Base, "s8"), (Field::Sampler, "s4")];
        let used = all.into_iter().take(operand_tokens(rest).len());
        return Some((mnemonic, used.map(|(field, shape)| (field, shape.to_owned())).collect()));
    }
    let mut operands: Vec<(Field, String)> = Vec::new();
    for token in operand_tokens(rest) {
        let operand = match (format, token) {
            (_, "glc" | "gds" | "sc0") => continue,
            _ if token.starts_with("th:") => continue,
            (Format::Smem, "0x0") if mnemonic.contains("prefetch") => continue,
            (Format::Vop3, "vcc") => return None,
            (_, "vcc") if operands.is_empty() => (Field::Dst, "vcc".to_owned()),
            (_, "vcc") if operands.len() == 1 => (Field::Sdst, "vcc".to_owned()),
            (_, "vcc") => (Field::Src2, "vcc".to_owned()),
            (Format::Scratch, "off") => (Field::Addr, "v1".to_owned()),
            (Format::Smem, "0x0") => (Field::Soffset, "s1".to_owned()),
            (Format::Vop2, "m0") => (Field::Src1, "s1".to_owned()),
            (Format::Sop1, "-1") => (Field::Src0, "s1".to_owned()),
            _ if token == format!("{LITERAL:#x}") => (Field::Src2, "k".to_owned()),
            _ => match parse_register(token) {
                Some((file, first, count)) => {
                    let field = REGISTERS.iter().find(|entry| entry.1 == first)?.0;
                    // A pair beside a one-register result is a condition or a carry.
                    let is_narrow = |dst: &(Field, String)| dst.1 == "v1" || dst.1 == "h";
                    let is_condition = field == Field::Src2 && operands.first().is_some_and(is_narrow);
                    let is_mask = format == Format::Vop3 && count == 2 && (file == 's' || is_condition);
                    let plain = if token.contains('.') { "h".to_owned() } else { format!("{file}{count}") };
                    (field, if is_mask { "m".to_owned() } else { plain })
                }
                None => match format {
                    Format::Sopk | Format::Sopp => (Field::Immediate, "n".to_owned()),
                    Format::Sop1 => (Field::Src0, "n".to_owned()),
                    Format::Sopc => (Field::Src1, "n".to_owned()),
                    Format::Smem => (Field::Data0, "n".to_owned()),
                    _ => return None,
                },
            },
        };
        operands.push(operand);
    }
    Some((mnemonic, operands))
}

/// The operands, without the modifiers that follow the last.
fn operand_tokens(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let parts = text.split(|c| {
        depth += i32::from("([".contains(c)) - i32::from(")]".contains(c));
        c == ',' && depth == 0
    });
    parts.filter_map(|part| part.split_whitespace().next()).collect()
}

fn parse_register(token: &str) -> Option<(char, u32, u32)> {
    let numbers = token.strip_prefix(['v', 's', 'a'])?.trim_matches(['[', ']', '.', 'l', 'h']);
    let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
    let first: u32 = first.parse().ok()?;
    let last: u32 = last.parse().ok()?;
    Some((token.chars().next()?, first, last - first + 1))
}
