//! Turns bytes into an [`Instruction`] and its text. Private to rukh.
//!
//! Two tables drive the decoder: [`encoding`] says where each format keeps its fields, and `opcodes.txt` gives
//! each opcode's name, operands and numbers. Nothing here knows what an instruction does.
#![forbid(unsafe_code)]

mod buffer_formats;
mod decode;
pub mod encoding;
pub mod example;
mod fences;
mod image;
mod instruction;
mod modifiers;
mod opcode;
mod print;
mod set;

pub use buffer_formats::DataFormat;
pub use decode::{DecodeError, decode};
pub use encoding::{Field, Format};
pub use instruction::{Extension, Instruction, Operand, Special};
pub use opcode::{Opcode, Shape, opcodes};
pub use set::{Generation, InstructionSet, Machine};
