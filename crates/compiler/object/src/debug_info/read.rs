//! Walks the entries and the line table of a unit.

use super::{Encoding, Location, Member, Row, Scope, ScopeKind, Type, TypeRef, Variable};
use crate::lines::Reader;
use gimli::{AttributeValue, DwAt, Reader as _, UnitOffset, UnitRef};
use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

/// Deeper entries are left out.
const DEEPEST: usize = 200;
/// From a copy of a function to its definition, and from that to its declaration.
const MOST_ORIGINS: usize = 4;

type Entry<'u> = gimli::DebuggingInformationEntry<'u, 'u, Reader>;
type Node<'u, 't> = gimli::EntriesTreeNode<'u, 'u, 't, Reader>;

#[derive(Default)]
pub(super) struct Found {
    pub rows: Vec<Row>,
    pub functions: Vec<Scope>,
    pub globals: Vec<Variable>,
    pub types: HashMap<usize, Type>,
}

struct Walk<'u> {
    unit: UnitRef<'u, Reader>,
    number: usize,
    compiler: u32,
    found: &'u mut Found,
}

impl Found {
    pub fn read_unit(
        &mut self,
        dwarf: &gimli::Dwarf<Reader>,
        units: &[gimli::Unit<Reader>],
        number: usize,
    ) -> Option<()> {
        let unit = units[number].unit_ref(dwarf);
        self.read_rows(unit);
        let mut walk = Walk { unit, number, compiler: 0, found: self };
        let mut tree = unit.unit.entries_tree(None).ok()?;
        let root = tree.root().ok()?;
        let producer = walk.text(root.entry(), gimli::DW_AT_producer);
        let version = producer.split_once("version ").and_then(|(_, rest)| rest.split('.').next()?.parse().ok());
        walk.compiler = version.unwrap_or(0);
        let (globals, _) = walk.contents(root, 0);
        self.globals.extend(globals);
        Some(())
    }

    fn read_rows(&mut self, unit: UnitRef<'_, Reader>) -> Option<()> {
        let mut rows = unit.line_program.clone()?.rows();
        let mut files: HashMap<u64, Arc<str>> = HashMap::new();
        let text = |value| Some(unit.attr_string(value).ok()?.to_string_lossy().ok()?.into_owned());
        while let Some((header, row)) = rows.next_row().ok()? {
            let path = || {
                let file = row.file(header)?;
                let start = unit.comp_dir.clone().map(AttributeValue::String);
                let parts = [start, file.directory(header), Some(file.path_name())];
                Some(parts.into_iter().flatten().filter_map(text).collect::<PathBuf>().to_str()?.into())
            };
            self.rows.push(Row {
                address: row.address(),
                file: files.entry(row.file_index()).or_insert_with(|| path().unwrap_or_default()).clone(),
                line: row.line().filter(|_| !row.end_sequence()).map_or(0, |line| line.get() as u32),
                starts_statement: row.is_stmt(),
                ends_prologue: row.prologue_end(),
            });
        }
        Some(())
    }
}

fn own(entry: &Entry<'_>, name: DwAt) -> Option<AttributeValue<Reader>> {
    entry.attr_value(name).ok()?
}

fn number(entry: &Entry<'_>, name: DwAt) -> Option<u64> {
    own(entry, name)?.udata_value()
}

fn origin(entry: &Entry<'_>) -> Option<UnitOffset> {
    match own(entry, gimli::DW_AT_abstract_origin).or_else(|| own(entry, gimli::DW_AT_specification))? {
        AttributeValue::UnitRef(offset) => Some(offset),
        _ => None,
    }
}

impl<'u> Walk<'u> {
    /// The entry's own, or that of what it is a copy of.
    fn attribute(&self, entry: &Entry<'_>, name: DwAt) -> Option<AttributeValue<Reader>> {
        let origin_of = |entry: &Entry<'_>| self.unit.unit.entry(origin(entry)?).ok();
        let origins = std::iter::successors(origin_of(entry), |entry| origin_of(entry));
        own(entry, name).or_else(|| origins.take(MOST_ORIGINS).find_map(|origin| own(&origin, name)))
    }

    fn text(&self, entry: &Entry<'_>, name: DwAt) -> String {
        let text = self.attribute(entry, name).and_then(|value| self.unit.attr_string(value).ok());
        text.and_then(|text| Some(text.to_string_lossy().ok()?.into_owned())).unwrap_or_default()
    }

    fn key(&self, offset: UnitOffset) -> usize {
        offset.to_debug_info_offset(&self.unit.header).map_or(0, |offset| offset.0)
    }

    fn type_of(&self, entry: &Entry<'_>) -> TypeRef {
        match self.attribute(entry, gimli::DW_AT_type) {
            Some(AttributeValue::UnitRef(offset)) => TypeRef::Declared(self.key(offset)),
            Some(AttributeValue::DebugInfoRef(offset)) => TypeRef::Declared(offset.0),
            _ => TypeRef::Void,
        }
    }

    /// Visits the entries right below one.
    fn each_child(&self, offset: UnitOffset, mut visit: impl FnMut(&Entry<'_>)) -> Option<()> {
        let mut tree = self.unit.unit.entries_tree(Some(offset)).ok()?;
        let mut children = tree.root().ok()?.children();
        while let Some(child) = children.next().ok()? {
            visit(child.entry());
        }
        Some(())
    }

    /// The variables and the scopes within an entry. Functions and types go to what is found.
    fn contents(&mut self, node: Node<'u, '_>, depth: usize) -> (Vec<Variable>, Vec<Scope>) {
        let mut variables = Vec::new();
        let mut scopes = Vec::new();
        let mut children = node.children();
        while let Ok(Some(child)) = children.next()
            && depth < DEEPEST
        {
            let entry = child.entry();
            match entry.tag() {
                gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter => variables.extend(self.variable(entry)),
                gimli::DW_TAG_lexical_block => scopes.extend(self.scope(child, ScopeKind::Block, depth)),
                gimli::DW_TAG_inlined_subroutine => scopes.extend(self.scope(child, ScopeKind::Inlined, depth)),
                gimli::DW_TAG_subprogram => {
                    let function = self.scope(child, ScopeKind::Function, depth);
                    self.found.functions.extend(function);
                }
                gimli::DW_TAG_namespace => variables.extend(self.contents(child, depth + 1).0),
                _ => {
                    if let Some(ty) = self.ty(entry) {
                        self.found.types.insert(self.key(entry.offset()), ty);
                        self.contents(child, depth + 1);
                    }
                }
            }
        }
        (variables, scopes)
    }

    /// `None` if it has no code.
    fn scope(&mut self, node: Node<'u, '_>, kind: ScopeKind, depth: usize) -> Option<Scope> {
        let entry = node.entry();
        let mut given = self.unit.die_ranges(entry).ok()?;
        let ranges: Vec<_> = std::iter::from_fn(|| given.next().ok()?).map(|range| range.begin..range.end).collect();
        let name = self.text(entry, gimli::DW_AT_name);
        let frame_base = self.location(own(entry, gimli::DW_AT_frame_base));
        let definition = origin(entry);
        let (mut variables, children) = self.contents(node, depth + 1);
        // A copy of a function leaves out its static variables, and those that optimisation has removed.
        let mut declared = Vec::new();
        definition.and_then(|offset| self.each_child(offset, |entry| declared.extend(self.variable(entry))));
        for variable in declared.into_iter().rev() {
            let own = variables.iter().position(|own| own.name == variable.name).map(|at| variables.remove(at));
            variables.insert(0, own.unwrap_or(variable));
        }
        let compiler = self.compiler;
        (!ranges.is_empty()).then_some(Scope { kind, name, ranges, frame_base, variables, children, compiler })
    }

    fn variable(&self, entry: &Entry<'_>) -> Option<Variable> {
        let is_parameter = entry.tag() == gimli::DW_TAG_formal_parameter;
        let is_variable = is_parameter || entry.tag() == gimli::DW_TAG_variable;
        let name = Some(self.text(entry, gimli::DW_AT_name)).filter(|name| is_variable && !name.is_empty())?;
        let location = match self.attribute(entry, gimli::DW_AT_const_value) {
            Some(AttributeValue::Block(bytes)) => Location::Constant(bytes.to_slice().ok()?.into_owned()),
            Some(AttributeValue::Sdata(value)) => Location::Constant(value.to_le_bytes().to_vec()),
            Some(value) => Location::Constant(value.udata_value()?.to_le_bytes().to_vec()),
            None => self.location(own(entry, gimli::DW_AT_location)),
        };
        let alignment = number(entry, gimli::DW_AT_alignment);
        Some(Variable { name, ty: self.type_of(entry), is_parameter, location, alignment })
    }

    fn location(&self, given: Option<AttributeValue<Reader>>) -> Location {
        // LLVM names an address's memory by these endings, which load nothing.
        const IN_LDS: [u8; 3] = [gimli::DW_OP_lit2.0, gimli::DW_OP_swap.0, gimli::DW_OP_xderef.0];
        const IN_PRIVATE: [u8; 3] = [gimli::DW_OP_lit1.0, gimli::DW_OP_swap.0, gimli::DW_OP_xderef.0];
        let is_in_frame = |code: &[u8]| code.starts_with(&[gimli::DW_OP_fbreg.0]);
        let ranges = match given {
            Some(AttributeValue::Exprloc(expression)) if expression.0.ends_with(&IN_LDS) => return Location::Shared,
            Some(AttributeValue::Exprloc(gimli::Expression(code)))
                if is_in_frame(&code) && code.ends_with(&IN_PRIVATE) =>
            {
                vec![(0..u64::MAX, gimli::Expression(code.range(0..code.len() - IN_PRIVATE.len())))]
            }
            Some(AttributeValue::Exprloc(expression)) => vec![(0..u64::MAX, expression)],
            Some(list) => {
                let Ok(Some(mut list)) = self.unit.attr_locations(list) else { return Location::Missing };
                std::iter::from_fn(|| list.next().ok()?).map(|it| (it.range.begin..it.range.end, it.data)).collect()
            }
            None => return Location::Missing,
        };
        Location::Computed(self.number, ranges)
    }

    fn ty(&self, entry: &Entry<'_>) -> Option<Type> {
        let name = self.text(entry, gimli::DW_AT_name);
        let size = number(entry, gimli::DW_AT_byte_size).unwrap_or(0);
        let to = self.type_of(entry);
        Some(match entry.tag() {
            gimli::DW_TAG_base_type => {
                let encoding = match own(entry, gimli::DW_AT_encoding)? {
                    AttributeValue::Encoding(gimli::DW_ATE_float) => Encoding::Float,
                    AttributeValue::Encoding(gimli::DW_ATE_boolean) => Encoding::Bool,
                    AttributeValue::Encoding(gimli::DW_ATE_signed | gimli::DW_ATE_signed_char) => Encoding::Signed,
                    _ => Encoding::Unsigned,
                };
                Type::Number { name, encoding, size }
            }
            gimli::DW_TAG_pointer_type => Type::Pointer { to, is_reference: false },
            gimli::DW_TAG_reference_type | gimli::DW_TAG_rvalue_reference_type => {
                Type::Pointer { to, is_reference: true }
            }
            gimli::DW_TAG_typedef
            | gimli::DW_TAG_const_type
            | gimli::DW_TAG_volatile_type
            | gimli::DW_TAG_restrict_type => Type::Alias { name, to },
            gimli::DW_TAG_array_type => {
                let mut counts = Vec::new();
                self.each_child(entry.offset(), |range| counts.push(number(range, gimli::DW_AT_count).unwrap_or(0)));
                Type::Alias { name, to: counts.into_iter().rfold(to, |of, count| Type::Array { of, count }.into()) }
            }
            gimli::DW_TAG_enumeration_type => {
                let mut values = Vec::new();
                self.each_child(entry.offset(), |constant| {
                    let value = own(constant, gimli::DW_AT_const_value).and_then(|value| value.sdata_value());
                    values.extend(value.map(|value| (value, self.text(constant, gimli::DW_AT_name))));
                });
                Type::Enumeration { name, size, values }
            }
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
                let mut members = Vec::new();
                self.each_child(entry.offset(), |child| members.extend(self.member(child)));
                Type::Record { name, size, alignment: number(entry, gimli::DW_AT_alignment), members }
            }
            _ => return None,
        })
    }

    fn member(&self, entry: &Entry<'_>) -> Option<Member> {
        matches!(entry.tag(), gimli::DW_TAG_member | gimli::DW_TAG_inheritance).then_some(())?;
        let in_bytes = || Some(number(entry, gimli::DW_AT_data_member_location)?.saturating_mul(8));
        Some(Member {
            name: self.text(entry, gimli::DW_AT_name),
            ty: self.type_of(entry),
            first_bit: number(entry, gimli::DW_AT_data_bit_offset).or_else(in_bytes)?,
            bits: number(entry, gimli::DW_AT_bit_size),
        })
    }
}
