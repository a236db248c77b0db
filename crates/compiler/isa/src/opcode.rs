//! The opcode table, read from `opcodes.txt` when a set is first used.

use crate::encoding::{Layout, layouts};
use crate::{Field, Format, InstructionSet, Machine};
use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

const ROWS: &str = include_str!("opcodes.txt");

/// What an operand's field holds. Widths count 32-bit registers; `8/4` gives those of wave32 and wave64.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// `v`: vector registers. A 9-bit source may also be a scalar or a constant.
    Vector(u8),
    /// `h`: either half of a vector register.
    Half,
    /// `a`: accumulation registers.
    Accumulator(u8),
    /// `s`: scalar registers, or a constant where it is a source.
    Scalar(u8),
    /// `m`: a lane mask.
    Mask,
    /// `vcc`: that lane mask, with no field to name it.
    Vcc,
    /// `k`: the word after the instruction.
    Literal,
    /// `n`: the field's own number.
    Number,
}

#[derive(Debug)]
pub struct Opcode {
    /// As LLVM prints it.
    pub mnemonic: &'static str,
    /// The mnemonic without `_e32` or `_e64`: the same for all encodings of one operation.
    pub name: &'static str,
    pub format: Format,
    pub number: u32,
    /// In the order of the text.
    pub operands: Vec<(Field, Shape)>,
}

impl Opcode {
    pub fn find(machine: Machine, mnemonic: &str) -> Option<&'static Self> {
        table(machine).opcodes.values().find(|opcode| opcode.mnemonic == mnemonic)
    }

    pub fn shape(&self, field: Field) -> Option<Shape> {
        self.operands.iter().find(|operand| operand.0 == field).map(|operand| operand.1)
    }

    pub fn is_atomic(&self) -> bool {
        self.name.contains("_atomic_")
    }

    /// MFMA and its sparse form, which give the modifiers of their format other uses.
    pub fn is_mfma(&self) -> bool {
        self.name.contains("mfma") && !self.name.contains("ld_scale")
    }
}

pub(crate) struct Table {
    pub layouts: Vec<Layout>,
    pub opcodes: HashMap<(Format, u32), Opcode>,
}

pub(crate) fn table(machine: Machine) -> &'static Table {
    static TABLES: LazyLock<Vec<[OnceLock<Table>; 2]>> =
        LazyLock::new(|| InstructionSet::all().map(|_| Default::default()).collect());
    TABLES[machine.set.index()][usize::from(machine.wave64)].get_or_init(|| {
        let mut opcodes = HashMap::new();
        for opcode in ROWS.lines().filter(|row| !row.starts_with('#')).filter_map(|row| parse_row(row, machine)) {
            let twin = opcodes.insert((opcode.format, opcode.number), opcode);
            assert!(twin.is_none(), "two rows of opcodes.txt have the number of {twin:?}");
        }
        Table { layouts: layouts(machine.set), opcodes }
    })
}

/// Every opcode of a set, by format and number.
pub fn opcodes(machine: Machine) -> Vec<&'static Opcode> {
    let mut all: Vec<_> = table(machine).opcodes.values().collect();
    all.sort_by_key(|opcode| (opcode.format, opcode.number));
    all
}

/// The row's opcode, if the machine has it.
fn parse_row(row: &'static str, machine: Machine) -> Option<Opcode> {
    let (description, numbers) = row.split_once(" | ")?;
    let column = machine.set.name().trim_start_matches("gfx");
    let mut numbers = numbers.split(' ').filter_map(|entry| entry.split_once('='));
    let (number, _) = numbers.find(|(_, sets)| sets.split(',').any(|name| name == column))?;
    let mut words = description.split_ascii_whitespace();
    let mnemonic = words.next()?;
    Some(Opcode {
        mnemonic,
        name: mnemonic.trim_end_matches("_e32").trim_end_matches("_e64"),
        format: Format::parse(words.next()?).filter(|&format| format != Format::Vopd || !machine.wave64)?,
        number: number.parse().ok()?,
        operands: words.map(|word| parse_operand(word, machine)).collect::<Option<_>>()?,
    })
}

fn parse_operand(text: &str, machine: Machine) -> Option<(Field, Shape)> {
    let (field, shape) = text.split_once(':')?;
    let shape = match shape.split_at_checked(1)? {
        ("v", "cc") => Shape::Vcc,
        ("v", width) => {
            let (narrow, wide) = width.split_once('/').unwrap_or((width, width));
            Shape::Vector(if machine.wave64 { wide } else { narrow }.parse().ok()?)
        }
        ("h", "") => Shape::Half,
        ("a", width) => Shape::Accumulator(width.parse().ok()?),
        ("s", width) => Shape::Scalar(width.parse().ok()?),
        ("m", "") => Shape::Mask,
        ("k", "") => Shape::Literal,
        ("n", "") => Shape::Number,
        _ => return None,
    };
    Some((Field::parse(field)?, shape))
}
