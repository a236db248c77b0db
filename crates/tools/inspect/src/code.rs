//! The functions of a code object, and their instructions.

use rukh_isa::{DecodeError, Instruction, InstructionSet, Machine, decode};
use rukh_object::CodeObject;
use std::collections::HashMap;

pub struct Function<'o> {
    pub name: &'o str,
    pub address: u64,
    pub bytes: &'o [u8],
    /// `None` for a processor that rukh does not know.
    machine: Option<Machine>,
}

/// In the order of their addresses.
pub fn functions(object: &CodeObject) -> Vec<Function<'_>> {
    let descriptors = object.kernels().filter_map(|kernel| Some((&*kernel.name, object.descriptor(kernel).ok()?)));
    let is_narrow: HashMap<_, _> = descriptors.map(|(name, descriptor)| (name, descriptor.wave32)).collect();
    let set = InstructionSet::of(&object.target.processor);
    let is_any_narrow = is_narrow.values().any(|&it| it);
    let mut symbols: Vec<_> = object.functions().collect();
    symbols.sort_by_key(|(name, symbol)| (symbol.address, *name));
    let function = |at: usize| {
        let (name, symbol) = symbols[at];
        // Hand-written kernels often state no size.
        let room = symbols.get(at + 1).map_or(u64::MAX, |(_, next)| next.address - symbol.address);
        let rest = object.code.from(symbol.address);
        let size = if symbol.size > 0 { symbol.size } else { room };
        let machine = set.map(|set| Machine {
            set,
            wave64: set.usual_machine().wave64 || !is_narrow.get(name).unwrap_or(&is_any_narrow),
        });
        Function { name, address: symbol.address, bytes: rest.get(..size as usize).unwrap_or(rest), machine }
    };
    (0..symbols.len()).map(function).collect()
}

impl<'o> Function<'o> {
    pub fn machine(&self) -> Option<Machine> {
        self.machine
    }

    /// Each with its address and its bytes. What does not decode is passed a word at a time, and padding is left out.
    pub fn instructions(&self) -> impl Iterator<Item = (u64, &'o [u8], Result<Instruction, DecodeError>)> {
        let mut offset = 0;
        std::iter::from_fn(move || {
            while self.bytes[offset..].starts_with(&[0; 4]) {
                offset += 4;
            }
            let rest = Some(&self.bytes[offset..]).filter(|rest| !rest.is_empty())?;
            let address = self.address + offset as u64;
            let decoded = decode(self.machine?, rest);
            let size = decoded.as_ref().map_or(4, |instruction| instruction.size).min(rest.len());
            offset += size;
            Some((address, &rest[..size], decoded))
        })
    }
}
