//! Writes `src/opcodes.txt` from what `llvm-mc` answers: `cargo run --release -p rukh-isa --example opcode-table`.
//!
//! Every opcode number of every format is disassembled with a different register in each field, so the text shows
//! which fields the opcode uses, in what order and how wide.

use rukh_isa::encoding::{Layout, layouts};
use rukh_isa::{Field, Format, Generation, InstructionSet};
use rukh_testkit::llvm_mc::LlvmMc;
use std::collections::BTreeMap;
use std::fmt::Write;

const HEADER: &str = "\
# Written by `cargo run --release -p rukh-isa --example opcode-table`; do not edit.
# mnemonic, format, operands as field:shape (see `Shape`) | number=instruction sets
";

/// As a literal it is easy to spot; where none is taken, it is one more valid instruction.
const LITERAL: u32 = 0xbf80_0777;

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

fn main() -> std::io::Result<()> {
    let mut rows: BTreeMap<(Format, String), BTreeMap<u32, Vec<&str>>> = BTreeMap::new();
    for set in InstructionSet::all() {
        let layouts = layouts(set);
        for layout in &layouts {
            for (number, description) in describe_format(set, layout, &layouts) {
                let numbers = rows.entry((layout.format, description)).or_default();
                numbers.entry(number).or_default().push(set.name().trim_start_matches("gfx"));
            }
        }
    }
    let mut text = HEADER.to_owned();
    for ((_, description), numbers) in rows {
        let numbers: Vec<_> = numbers.iter().map(|(number, sets)| format!("{number}={}", sets.join(","))).collect();
        let _ = writeln!(text, "{description} | {}", numbers.join(" "));
    }
    std::fs::write(concat!(env!("CARGO_MANIFEST_DIR"), "/src/opcodes.txt"), text)
}

fn describe_format(set: InstructionSet, layout: &Layout, all: &[Layout]) -> BTreeMap<u32, String> {
    let (mut numbers, mut encodings) = (Vec::new(), Vec::new());
    let probes = probes(set, layout);
    for number in 0..layout.opcode_count() {
        for probe in &probes {
            let encoding = layout.encode(&[&probe[..], &[(Field::Op, number)]].concat());
            let owner = all.iter().find(|other| encoding as u32 & other.mask == other.pattern);
            if owner.is_some_and(|owner| owner.format == layout.format) {
                numbers.push(number);
                encodings.push([&encoding.to_le_bytes()[..layout.size()], &LITERAL.to_le_bytes()].concat());
            }
        }
    }
    let answers = LlvmMc { processor: set.name(), wave64: true }.disassemble_each(&encodings);
    let mut found = BTreeMap::new();
    for (number, answer) in numbers.into_iter().zip(answers) {
        if let Some(description) = answer.and_then(|text| describe(layout.format, &text)) {
            found.entry(number).or_insert(description);
        }
    }
    found
}

/// Settings of the fields, the fullest first. LLVM refuses many opcodes unless their unused fields are zero.
fn probes(set: InstructionSet, layout: &Layout) -> Vec<Vec<(Field, u32)>> {
    let format = layout.format;
    let no_base = if set.generation() == Generation::Gfx10 { 0x7d } else { 0x7f };
    let mut choices = vec![(Field::Immediate, vec![5, 0]), (Field::Gds, vec![0, 1]), (Field::Glc, vec![1, 0])];
    for (field, register) in REGISTERS {
        let is_nine_bits = layout.fields.iter().any(|bits| bits.field == field && bits.width == 9);
        choices.push(match (format, field) {
            (Format::Smem, Field::Base) => (field, vec![register / 2, 0]),
            (Format::Mubuf, Field::Base) => (field, vec![register / 4, 0]),
            (Format::Flat, Field::Base) => (field, vec![no_base, 0]),
            _ if is_nine_bits => (field, vec![256 + register, register, 0]),
            _ => (field, vec![register, 0]),
        });
    }
    choices.extend([(Field::Offen, vec![1, 0]), (Field::OffsetIsImmediate, vec![1, 0])]);
    if format == Format::Vop3p {
        choices.push((Field::OpSelHi, vec![0, 7]));
    }
    choices.retain(|choice| layout.fields.iter().any(|bits| bits.field == choice.0));
    choices.iter().fold(vec![Vec::new()], |probes, (field, values)| {
        let extend = |probe: Vec<_>| values.iter().map(move |&value| [&probe[..], &[(*field, value)]].concat());
        probes.into_iter().flat_map(extend).collect()
    })
}

/// The left side of a row, unless the text names a register that no probe put there.
fn describe(format: Format, text: &str) -> Option<String> {
    let (mnemonic, rest) = text.split_once(' ').unwrap_or((text, ""));
    let mut operands: Vec<(Field, String)> = Vec::new();
    for token in operand_tokens(rest) {
        let operand = match (format, token) {
            (_, "glc" | "gds") => continue,
            (_, "vcc") if operands.is_empty() => (Field::Dst, "vcc".to_owned()),
            (_, "vcc") if operands.len() == 1 => (Field::Sdst, "vcc".to_owned()),
            (_, "vcc") => (Field::Src2, "vcc".to_owned()),
            (Format::Scratch, "off") => (Field::Addr, "v1".to_owned()),
            (Format::Smem, "0x0") => (Field::Soffset, "s1".to_owned()),
            _ if token == format!("{LITERAL:#x}") => (Field::Src2, "k".to_owned()),
            _ => match parse_register(token) {
                Some((file, first, count)) => {
                    let field = REGISTERS.iter().find(|entry| entry.1 == first)?.0;
                    // A pair beside a one-register result is a condition or a carry.
                    let is_condition = field == Field::Src2 && operands.first().is_some_and(|dst| dst.1 == "v1");
                    let is_mask = format == Format::Vop3 && count == 2 && (file == 's' || is_condition);
                    (field, if is_mask { "m".to_owned() } else { format!("{file}{count}") })
                }
                None => match format {
                    Format::Sopk | Format::Sopp => (Field::Immediate, "n".to_owned()),
                    Format::Sopc => (Field::Src1, "n".to_owned()),
                    Format::Smem => (Field::Data0, "n".to_owned()),
                    _ => return None,
                },
            },
        };
        operands.push(operand);
    }
    let operands = operands.iter().map(|(field, shape)| format!(" {field:?}:{shape}"));
    Some(format!("{mnemonic} {format:?}{}", operands.collect::<String>()).to_lowercase())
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
    let numbers = token.strip_prefix(['v', 's', 'a'])?.trim_matches(['[', ']']);
    let (first, last) = numbers.split_once(':').unwrap_or((numbers, numbers));
    let (first, last): (u32, u32) = (first.parse().ok()?, last.parse().ok()?);
    Some((token.chars().next()?, first, last - first + 1))
}
