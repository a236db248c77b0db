//! The types of variables.

use super::DebugInfo;
use std::sync::Arc;

/// No type that a program declares nests deeper. Damaged information might never end.
const DEEPEST: usize = 64;

#[derive(Clone)]
pub enum TypeRef {
    /// By its offset in the section.
    Declared(usize),
    Made(Arc<Type>),
    Void,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Signed,
    Unsigned,
    Bool,
    Float,
}

pub enum Type {
    Number {
        name: String,
        encoding: Encoding,
        size: u64,
    },
    Enumeration {
        name: String,
        size: u64,
        values: Vec<(i64, String)>,
    },
    Pointer {
        to: TypeRef,
        is_reference: bool,
    },
    Array {
        of: TypeRef,
        count: u64,
    },
    /// A struct, a class or a union.
    Record {
        name: String,
        size: u64,
        alignment: Option<u64>,
        members: Vec<Member>,
    },
    /// A typedef, or with no name a qualifier.
    Alias {
        name: String,
        to: TypeRef,
    },
    Unknown,
}

pub struct Member {
    /// Empty for a base class or an anonymous union.
    pub name: String,
    pub ty: TypeRef,
    pub first_bit: u64,
    /// For a bit field.
    pub bits: Option<u64>,
}

impl From<Type> for TypeRef {
    fn from(ty: Type) -> Self {
        Self::Made(Arc::new(ty))
    }
}

impl DebugInfo {
    fn as_declared<'a>(&'a self, ty: &'a TypeRef) -> &'a Type {
        match ty {
            TypeRef::Declared(offset) => self.types.get(offset).unwrap_or(&Type::Unknown),
            TypeRef::Made(ty) => ty,
            TypeRef::Void => &Type::Unknown,
        }
    }

    /// Never an alias.
    pub fn resolve<'a>(&'a self, ty: &'a TypeRef) -> &'a Type {
        let aliased = |ty: &&'a Type| if let Type::Alias { to, .. } = ty { Some(self.as_declared(to)) } else { None };
        let mut chain = std::iter::successors(Some(self.as_declared(ty)), aliased).take(DEEPEST);
        chain.find(|ty| !matches!(ty, Type::Alias { .. })).unwrap_or(&Type::Unknown)
    }

    /// The type, and the elements of each array on the way to one that is none.
    fn innermost<'a>(&'a self, ty: &'a TypeRef) -> (&'a Type, u64) {
        let mut ty = self.resolve(ty);
        let mut elements = 1u64;
        for _ in 0..DEEPEST {
            let Type::Array { of, count } = ty else { break };
            ty = self.resolve(of);
            elements = elements.saturating_mul(*count);
        }
        (ty, elements)
    }

    pub fn size_of(&self, ty: &TypeRef) -> u64 {
        let (element, count) = self.innermost(ty);
        count.saturating_mul(match element {
            Type::Number { size, .. } | Type::Enumeration { size, .. } | Type::Record { size, .. } => *size,
            Type::Pointer { .. } => 8,
            _ => 0,
        })
    }

    pub(super) fn alignment_of(&self, ty: &TypeRef, depth: usize) -> u64 {
        match self.innermost(ty) {
            (Type::Record { alignment: Some(alignment), .. }, _) => *alignment,
            (Type::Record { members, .. }, _) if depth < DEEPEST / 8 => {
                members.iter().map(|member| self.alignment_of(&member.ty, depth + 1)).max().unwrap_or(1)
            }
            (Type::Number { size, .. } | Type::Enumeration { size, .. }, _) => *size,
            _ => 8,
        }
    }

    /// As C writes it, without qualifiers.
    pub fn name_of(&self, ty: &TypeRef) -> String {
        let mut ty = ty;
        let mut after = String::new();
        let mut lengths = String::new();
        for _ in 0..DEEPEST {
            ty = match self.as_declared(ty) {
                Type::Pointer { to, is_reference } => {
                    after.insert(0, if *is_reference { '&' } else { '*' });
                    to
                }
                Type::Array { of, count } => {
                    lengths += &format!("[{count}]");
                    of
                }
                Type::Alias { name, to } if name.is_empty() => to,
                Type::Number { name, .. }
                | Type::Enumeration { name, .. }
                | Type::Record { name, .. }
                | Type::Alias { name, .. } => return format!("{name} {after}{lengths}").trim_end().to_owned(),
                Type::Unknown => break,
            };
        }
        format!("void {after}{lengths}").trim_end().to_owned()
    }
}
