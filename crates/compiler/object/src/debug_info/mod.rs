//! What DWARF says of a code object's statements, scopes, variables and types.

mod location;
mod read;
mod shared_layout;
mod types;

use crate::lines::{Reader, dwarf_of};
pub use location::{Location, Machine, Piece, Place};
use object::read::elf::ElfFile64;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
pub use types::{Encoding, Member, Type, TypeRef};

/// Where the code of a line starts. It lasts until the next row.
#[derive(Clone)]
pub struct Row {
    pub address: u64,
    pub file: Arc<str>,
    /// 0 for code that belongs to none.
    pub line: u32,
    pub starts_statement: bool,
    pub ends_prologue: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScopeKind {
    Function,
    Inlined,
    Block,
}

pub struct Scope {
    pub kind: ScopeKind,
    pub name: String,
    pub ranges: Vec<Range<u64>>,
    pub frame_base: Location,
    pub variables: Vec<Variable>,
    pub children: Vec<Scope>,
    /// The major version of the clang that made it.
    compiler: u32,
}

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub ty: TypeRef,
    pub is_parameter: bool,
    pub location: Location,
    alignment: Option<u64>,
}

pub struct DebugInfo {
    dwarf: gimli::Dwarf<Reader>,
    units: Vec<gimli::Unit<Reader>>,
    /// In the order of their addresses.
    pub rows: Vec<Row>,
    pub functions: Vec<Scope>,
    pub globals: Vec<Variable>,
    /// By their offsets in the section.
    types: HashMap<usize, Type>,
}

impl Scope {
    pub fn holds(&self, pc: u64) -> bool {
        self.ranges.iter().any(|range| range.contains(&pc))
    }

    pub fn start(&self) -> u64 {
        self.ranges.iter().map(|range| range.start).min().unwrap_or(0)
    }

    /// It and all within it.
    pub fn with_descendants(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.children.iter().flat_map(Self::with_descendants)).collect()
    }
}

impl DebugInfo {
    /// A unit that is damaged is read as far as it can be.
    pub(crate) fn read(file: &[u8]) -> Option<Self> {
        let dwarf = dwarf_of(&ElfFile64::<object::LittleEndian>::parse(file).ok()?)?;
        let mut headers = dwarf.units();
        let units: Vec<_> = std::iter::from_fn(|| dwarf.unit(headers.next().ok()??).ok()).collect();
        let mut found = read::Found::default();
        (0..units.len()).for_each(|unit| _ = found.read_unit(&dwarf, &units, unit));
        let read::Found { mut rows, functions, globals, types } = found;
        // The end of one function may be the start of the next.
        rows.sort_by_key(|row| (row.address, row.line != 0));
        Some(Self { dwarf, units, rows, functions, globals, types })
    }

    /// The last of those that start at `pc`.
    pub fn row_starting_at(&self, pc: u64) -> Option<&Row> {
        self.rows[..self.rows.partition_point(|row| row.address <= pc)].last().filter(|row| row.address == pc)
    }

    /// From the function inwards. Empty if no function with `-g` has `pc`.
    pub fn scopes_at(&self, pc: u64) -> Vec<&Scope> {
        let function = self.functions.iter().find(|function| function.holds(pc));
        std::iter::successors(function, |scope| scope.children.iter().find(|child| child.holds(pc))).collect()
    }

    /// Where its body starts, and its arguments are in their places.
    pub fn after_prologue(&self, scope: &Scope) -> u64 {
        let rows = self.rows[self.rows.partition_point(|row| row.address < scope.start())..].iter();
        let body = rows.take_while(|row| scope.holds(row.address)).find(|row| row.ends_prologue);
        body.filter(|_| scope.kind == ScopeKind::Function).map_or(scope.start(), |row| row.address)
    }
}
