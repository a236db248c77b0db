//! Takes an opcode's name apart: `v_add_f32` is the operation `add` on the type `f32`.

use rukh_ir::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    Float,
    Signed,
    Unsigned,
}

/// The type of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Number {
    pub class: Class,
    pub bits: u32,
}

pub(crate) const F16: Number = Number { class: Class::Float, bits: 16 };
pub(crate) const F32: Number = Number { class: Class::Float, bits: 32 };
pub(crate) const F64: Number = Number { class: Class::Float, bits: 64 };
pub(crate) const I16: Number = Number { class: Class::Signed, bits: 16 };
pub(crate) const I32: Number = Number { class: Class::Signed, bits: 32 };
pub(crate) const U16: Number = Number { class: Class::Unsigned, bits: 16 };
pub(crate) const U32: Number = Number { class: Class::Unsigned, bits: 32 };
pub(crate) const U64: Number = Number { class: Class::Unsigned, bits: 64 };

impl Number {
    pub fn parse(text: &str) -> Option<Self> {
        let class = match text.bytes().next()? {
            b'f' => Class::Float,
            b'i' => Class::Signed,
            b'u' | b'b' => Class::Unsigned,
            _ => return None,
        };
        Some(Self { class, bits: text[1..].parse().ok()? })
    }

    pub fn is_float(self) -> bool {
        self.class == Class::Float
    }

    pub fn is_signed(self) -> bool {
        self.class == Class::Signed
    }

    /// What holds it while it is worked on. Short integers are extended, and a half becomes a float.
    pub fn ty(self) -> Type {
        if self.bits == 64 { Type::I64 } else { Type::I32 }
    }
}

/// The name without its last part, which is a type.
pub(crate) fn split_type(name: &str) -> Option<(&str, Number)> {
    let (operation, suffix) = name.rsplit_once('_')?;
    Some((operation, Number::parse(suffix)?))
}
