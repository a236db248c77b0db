//! Typed values, their parts, and their text.

use crate::Result;
use crate::thread::Thread;
use half::{bf16, f16};
use rukh_object::debug_info::{Encoding, Member, Type, TypeRef};
use rukh_report::debugging::Shown;

pub const REMOVED: &str = "<optimised out>";
/// A text has at most so many numbers, and a list so many parts.
const MOST_NUMBERS: usize = 200;
const MOST_PARTS: u64 = 1024;
const DEEPEST: usize = 16;

#[derive(Clone)]
pub enum Data {
    /// At a flat address.
    At(u64),
    /// `None` for a byte that optimisation has removed, as are all beyond the last.
    Bytes(Vec<Option<u8>>),
    /// Why its place is not known.
    Unknown(&'static str),
}

#[derive(Clone)]
pub struct Value {
    pub ty: TypeRef,
    pub data: Data,
}

#[derive(Clone, Copy)]
pub enum Number {
    Integer(i128),
    Float(f64),
}

impl Number {
    pub fn as_float(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }

    pub fn is_true(self) -> bool {
        self.as_float() != 0.0
    }
}

pub fn number_type(name: &str, encoding: Encoding, size: u64) -> TypeRef {
    Type::Number { name: name.to_owned(), encoding, size }.into()
}

fn sign_extended(bits: u64, width: u64) -> i64 {
    let unused = 64 - width.clamp(1, 64);
    (bits << unused) as i64 >> unused
}

impl Value {
    pub fn of_bytes(ty: TypeRef, bytes: impl IntoIterator<Item = u8>) -> Self {
        Self { ty, data: Data::Bytes(bytes.into_iter().map(Some).collect()) }
    }

    pub fn of_number(number: Number) -> Self {
        match number {
            Number::Float(float) => Self::of_bytes(number_type("double", Encoding::Float, 8), float.to_le_bytes()),
            Number::Integer(large) if large > i64::MAX.into() => {
                Self::of_bytes(number_type("unsigned long", Encoding::Unsigned, 8), large.to_le_bytes())
            }
            Number::Integer(integer) => Self::of_bytes(number_type("long", Encoding::Signed, 8), integer.to_le_bytes()),
        }
    }

    pub fn of_truth(truth: bool) -> Self {
        Self::of_bytes(number_type("bool", Encoding::Bool, 1), [truth.into()])
    }

    /// What lies so many bytes into it.
    pub fn part(&self, ty: TypeRef, offset: i128) -> Self {
        let data = match &self.data {
            Data::At(address) => Data::At(address.wrapping_add(offset as u64)),
            Data::Bytes(bytes) => Data::Bytes(bytes.get(offset as usize..).unwrap_or_default().to_vec()),
            unknown => unknown.clone(),
        };
        Self { ty, data }
    }
}

/// Each error is a text that can stand in the place of the value.
impl Thread<'_> {
    fn bits(&self, value: &Value, size: u64) -> Result<u64> {
        let bytes = match &value.data {
            _ if size > 8 => return Err("<a number of more than 64 bits>".to_owned()),
            Data::At(address) => self.read(*address, size).ok_or_else(|| format!("<cannot read {address:#x}>"))?,
            Data::Bytes(bytes) => {
                bytes.get(..size as usize).and_then(|it| it.iter().copied().collect()).ok_or(REMOVED)?
            }
            Data::Unknown(why) => return Err((*why).to_owned()),
        };
        Ok(bytes.into_iter().rfold(0, |bits, byte| bits << 8 | u64::from(byte)))
    }

    pub fn number(&self, value: &Value) -> Result<Number> {
        let size = self.info.size_of(&value.ty);
        let bits = || self.bits(value, size);
        Ok(match self.info.resolve(&value.ty) {
            Type::Number { encoding: Encoding::Float, name, .. } => Number::Float(match size {
                2 if name.contains("bf16") => bf16::from_bits(bits()? as u16).into(),
                2 => f16::from_bits(bits()? as u16).into(),
                4 => f32::from_bits(bits()? as u32).into(),
                _ => f64::from_bits(bits()?),
            }),
            Type::Number { encoding: Encoding::Signed, .. } | Type::Enumeration { .. } => {
                Number::Integer(sign_extended(bits()?, 8 * size).into())
            }
            Type::Number { .. } | Type::Pointer { .. } => Number::Integer(bits()?.into()),
            _ => return Err(format!("<a `{}` is no number>", self.info.name_of(&value.ty))),
        })
    }

    /// What a pointer points to, or an array's first element.
    pub fn target(&self, value: &Value) -> Result<Value> {
        match self.info.resolve(&value.ty) {
            Type::Pointer { to, .. } => Ok(Value { ty: to.clone(), data: Data::At(self.bits(value, 8)?) }),
            Type::Array { of, .. } => Ok(value.part(of.clone(), 0)),
            _ => Err(format!("a `{}` is neither a pointer nor an array", self.info.name_of(&value.ty))),
        }
    }

    pub fn without_reference(&self, value: Value) -> Value {
        match self.info.resolve(&value.ty) {
            Type::Pointer { is_reference: true, .. } => self.target(&value).unwrap_or(value),
            _ => value,
        }
    }

    fn member(&self, record: &Value, member: &Member) -> Value {
        let whole = record.part(member.ty.clone(), (member.first_bit / 8).into());
        let Some(width) = member.bits.map(|width| width.clamp(1, 56)) else { return self.without_reference(whole) };
        let skipped = member.first_bit % 8;
        let Ok(bits) = self.bits(&whole, (skipped + width).div_ceil(8)) else { return whole };
        let field = bits >> skipped & u64::MAX >> (64 - width);
        let is_signed = matches!(self.info.resolve(&member.ty), Type::Number { encoding: Encoding::Signed, .. });
        Value::of_bytes(whole.ty, if is_signed { sign_extended(field, width) as u64 } else { field }.to_le_bytes())
    }

    /// With those of its base classes and anonymous unions.
    pub fn members(&self, record: &Value, depth: usize) -> Vec<(String, Value)> {
        let Type::Record { members, .. } = self.info.resolve(&record.ty) else { return Vec::new() };
        let flattened = |member: &Member| match self.member(record, member) {
            inner if member.name.is_empty() && depth < DEEPEST => self.members(&inner, depth + 1),
            value => vec![(member.name.clone(), value)],
        };
        members.iter().flat_map(flattened).collect()
    }

    fn elements(&self, array: &Value, of: &TypeRef, count: u64) -> impl Iterator<Item = Value> {
        let size = i128::from(self.info.size_of(of));
        (0..count).map(move |index| array.part(of.clone(), i128::from(index) * size))
    }

    pub fn text(&self, value: &Value) -> String {
        self.text_within(value, &mut { MOST_NUMBERS }, 0)
    }

    fn text_within(&self, value: &Value, numbers_left: &mut usize, depth: usize) -> String {
        let parts: Box<dyn Iterator<Item = (String, Value)>> = match (self.info.resolve(&value.ty), &value.data) {
            (_, Data::Unknown(why)) => return (*why).to_owned(),
            (Type::Record { .. }, _) => {
                Box::new(self.members(value, 0).into_iter().map(|(name, it)| (name + " = ", it)))
            }
            (Type::Array { of, count }, _) => Box::new(self.elements(value, of, *count).map(|it| (String::new(), it))),
            (ty, _) => return self.number(value).map_or_else(|why| why, |number| scalar_text(ty, number)),
        };
        let mut texts = Vec::new();
        for (label, part) in parts {
            if *numbers_left == 0 || depth == DEEPEST {
                texts.push("...".to_owned());
                break;
            }
            *numbers_left -= 1;
            texts.push(label + &self.text_within(&part, numbers_left, depth + 1));
        }
        format!("{{{}}}", texts.join(", "))
    }

    /// `expression` gives the value.
    pub fn shown(&self, name: String, expression: String, value: &Value) -> Shown {
        let has_parts = match self.info.resolve(&value.ty) {
            Type::Pointer { to, .. } => self.info.size_of(to) > 0,
            ty => matches!(ty, Type::Record { .. } | Type::Array { .. }),
        };
        Shown {
            name,
            text: self.text(value),
            ty: self.info.name_of(&value.ty),
            expression: has_parts.then_some(expression),
        }
    }

    pub fn parts(&self, expression: &str, value: &Value) -> Result<Vec<Shown>> {
        Ok(match self.info.resolve(&value.ty) {
            Type::Array { of, count } => {
                let shown = |(at, element)| self.shown(format!("[{at}]"), format!("({expression})[{at}]"), &element);
                self.elements(value, of, MOST_PARTS.min(*count)).enumerate().map(shown).collect()
            }
            Type::Record { .. } => {
                let shown =
                    |(name, member): (String, _)| self.shown(name.clone(), format!("({expression}).{name}"), &member);
                self.members(value, 0).into_iter().map(shown).collect()
            }
            _ => vec![self.shown("*".to_owned(), format!("*({expression})"), &self.target(value)?)],
        })
    }
}

fn scalar_text(ty: &Type, number: Number) -> String {
    match (ty, number) {
        (Type::Pointer { .. }, Number::Integer(address)) => format!("{address:#x}"),
        (Type::Number { encoding: Encoding::Bool, .. }, Number::Integer(truth @ 0..=1)) => (truth == 1).to_string(),
        (Type::Enumeration { values, .. }, Number::Integer(integer)) => {
            let named = values.iter().find(|(value, _)| i128::from(*value) == integer);
            named.map_or(integer.to_string(), |(_, name)| name.clone())
        }
        (_, Number::Integer(integer)) => integer.to_string(),
        // The shortest text that gives the same number of its own type.
        (Type::Number { size: ..=4, .. }, Number::Float(float)) => format!("{:?}", float as f32),
        (_, Number::Float(float)) => format!("{float:?}"),
    }
}
