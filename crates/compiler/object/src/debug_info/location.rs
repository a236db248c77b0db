//! Where a variable is, at one instruction.

use super::DebugInfo;
use crate::lines::Reader;
use gimli::{EvaluationResult, Expression, Reader as _, Value};
use std::ops::Range;

/// No expression of a compiler takes more steps.
const MOST_STEPS: u32 = 1000;

#[derive(Clone)]
pub enum Location {
    Missing,
    Constant(Vec<u8>),
    /// In LDS, at an address that the compiler does not give.
    Shared,
    /// For each range of the code, an expression of the unit with this number.
    Computed(usize, Vec<(Range<u64>, Expression<Reader>)>),
}

/// What an expression can ask of a thread. `None` is for what is not known.
pub trait Machine {
    /// By its number in DWARF.
    fn register(&self, number: u16) -> Option<u64>;
    fn frame_base(&self) -> Option<u64>;
    fn memory(&self, address: u64, size: u8) -> Option<u64>;
    /// Where the code object is loaded.
    fn code_base(&self) -> u64;
}

pub enum Place {
    Nowhere,
    Address(u64),
    Register(u16),
    Bytes(Vec<u8>),
}

pub struct Piece {
    pub place: Place,
    /// `None` if it is the whole variable.
    pub bytes: Option<u64>,
}

impl DebugInfo {
    /// `None` if the variable has no value there.
    pub fn locate(&self, location: &Location, pc: u64, machine: &dyn Machine) -> Option<Vec<Piece>> {
        let (unit, ranges) = match location {
            Location::Constant(bytes) => return Some(vec![Piece { place: Place::Bytes(bytes.clone()), bytes: None }]),
            Location::Computed(unit, ranges) => (&self.units[*unit], ranges),
            Location::Missing | Location::Shared => return None,
        };
        let (_, expression) = ranges.iter().find(|(range, _)| range.contains(&pc))?;
        let mut evaluation = expression.clone().evaluation(unit.encoding());
        evaluation.set_max_iterations(MOST_STEPS);
        let mut result = evaluation.evaluate();
        loop {
            result = match result.ok()? {
                EvaluationResult::Complete => return evaluation.result().into_iter().map(piece).collect(),
                EvaluationResult::RequiresFrameBase => evaluation.resume_with_frame_base(machine.frame_base()?),
                EvaluationResult::RequiresRegister { register, .. } => {
                    evaluation.resume_with_register(Value::Generic(machine.register(register.0)?))
                }
                EvaluationResult::RequiresMemory { address, size, space: None, .. } => {
                    evaluation.resume_with_memory(Value::Generic(machine.memory(address, size)?))
                }
                EvaluationResult::RequiresRelocatedAddress(address) => {
                    evaluation.resume_with_relocated_address(address.wrapping_add(machine.code_base()))
                }
                EvaluationResult::RequiresIndexedAddress { index, .. } => {
                    let address = self.dwarf.address(unit, index).ok().filter(|&address| address != 0)?;
                    evaluation.resume_with_indexed_address(address.wrapping_add(machine.code_base()))
                }
                _ => return None,
            };
        }
    }
}

/// `None` for one that is no whole number of bytes.
fn piece(piece: gimli::Piece<Reader>) -> Option<Piece> {
    (piece.bit_offset.is_none() && piece.size_in_bits.is_none_or(|bits| bits % 8 == 0)).then_some(())?;
    let place = match piece.location {
        gimli::Location::Address { address } => Place::Address(address),
        gimli::Location::Register { register } => Place::Register(register.0),
        gimli::Location::Value { value } => Place::Bytes(value.to_u64(u64::MAX).ok()?.to_le_bytes().to_vec()),
        gimli::Location::Bytes { value } => Place::Bytes(value.to_slice().ok()?.into_owned()),
        gimli::Location::Empty | gimli::Location::ImplicitPointer { .. } => Place::Nowhere,
    };
    Some(Piece { place, bytes: piece.size_in_bits.map(|bits| bits / 8) })
}
