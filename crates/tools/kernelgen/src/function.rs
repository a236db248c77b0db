//! A checked function of element-wise operations.

use crate::operations::Operation;
use std::fmt::{self, Display, Formatter};

/// The type of an element. A number is a width in bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Bool,
    Signed(u32),
    Unsigned(u32),
    Float(u32),
}

impl Type {
    pub const NAMES: &str = "f16, f32, f64, i1, i8 to i64, and ui8 to ui64";

    pub fn named(name: &str) -> Option<Self> {
        let integers = [8, 16, 32, 64].into_iter().flat_map(|bits| [Self::Signed(bits), Self::Unsigned(bits)]);
        integers.chain([16, 32, 64].map(Self::Float)).chain([Self::Bool]).find(|ty| ty.to_string() == name)
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Bool => 1,
            Self::Signed(bits) | Self::Unsigned(bits) | Self::Float(bits) => bits,
        }
    }

    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::Float(_))
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Signed(_))
    }
}

/// As MLIR has it, where TensorFlow's signed integers are the ones without a sign.
impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let letters = match self {
            Self::Bool | Self::Signed(_) => "i",
            Self::Unsigned(_) => "ui",
            Self::Float(_) => "f",
        };
        write!(f, "{letters}{}", self.bits())
    }
}

pub enum Source {
    Argument,
    /// A scalar, by its bits.
    Constant(u64),
    /// The operands are earlier values.
    Result(&'static Operation, Vec<usize>),
}

pub struct Value {
    pub ty: Type,
    pub source: Source,
}

pub struct Function {
    pub name: String,
    /// The arguments come first.
    pub values: Vec<Value>,
    pub result: usize,
}

impl Function {
    pub fn result_type(&self) -> Type {
        self.values[self.result].ty
    }

    pub fn argument_count(&self) -> usize {
        self.values.iter().take_while(|value| matches!(value.source, Source::Argument)).count()
    }

    /// The values that the result depends on, in order. Only their shapes are broadcast.
    pub fn live(&self) -> Vec<(usize, &Value)> {
        let mut is_live: Vec<_> = (0..self.values.len()).map(|index| index == self.result).collect();
        for (index, value) in self.values.iter().enumerate().rev() {
            if let (true, Source::Result(_, operands)) = (is_live[index], &value.source) {
                operands.iter().for_each(|&operand| is_live[operand] = true);
            }
        }
        self.values.iter().enumerate().filter(|&(index, _)| is_live[index]).collect()
    }

    /// The live arguments, by their positions.
    pub fn inputs(&self) -> Vec<(usize, Type)> {
        let count = self.argument_count();
        self.live()
            .into_iter()
            .take_while(|&(index, _)| index < count)
            .map(|(index, value)| (index, value.ty))
            .collect()
    }

    /// For a message: `tf.IsFinite of f16 in @Name`.
    pub fn describe(&self) -> String {
        let mut operations = Vec::new();
        for (_, value) in self.live() {
            if let Source::Result(operation, operands) = &value.source {
                let text = format!("tf.{} of {}", operation.name, self.values[operands[operands.len() - 1]].ty);
                operations.extend(Some(text).filter(|text| !operations.contains(text)));
            }
        }
        let joint = if operations.is_empty() { "" } else { " in " };
        format!("{}{joint}@{}", operations.join(", "), self.name)
    }
}
