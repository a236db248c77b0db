//! The registers that an instruction uses, as its IR shows them.

use rukh_ir::{Function, Kind, Reg, Value};

/// Any but the exec mask and the mode, which no load fills.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Register(u16);

impl Register {
    const CONDITION: u16 = Reg::SCALARS;
    const FIRST_VECTOR: u16 = Self::CONDITION + 1;

    pub fn of(reg: Reg) -> Option<Self> {
        match reg {
            Reg::Scalar(number) => Some(Self(number)),
            Reg::Scc => Some(Self(Self::CONDITION)),
            Reg::Vector(number) => Some(Self(Self::FIRST_VECTOR + number)),
            Reg::Exec | Reg::Mode | Reg::Link(_) => None,
        }
    }

    pub fn is_vector(self) -> bool {
        self.0 >= Self::FIRST_VECTOR
    }

    /// As the assembler has it, in a kernel whose accumulation registers start at this number.
    pub fn name(self, accumulators: u16) -> String {
        match self.0.checked_sub(Self::FIRST_VECTOR) {
            Some(number) if number >= accumulators => format!("a{}", number - accumulators),
            Some(number) => format!("v{number}"),
            None => format!("s{}", self.0),
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct RegisterSet([u64; 16]);

impl RegisterSet {
    #[inline]
    pub fn has(&self, register: Register) -> bool {
        self.0[usize::from(register.0) / 64 % 16] >> (register.0 % 64) & 1 != 0
    }

    #[inline]
    pub fn set(&mut self, register: Register, is_member: bool) {
        let word = &mut self.0[usize::from(register.0) / 64 % 16];
        let bit = register.0 % 64;
        *word = *word & !(1 << bit) | u64::from(is_member) << bit;
    }

    #[inline]
    pub fn has_any(&self, registers: &[Register]) -> bool {
        registers.iter().any(|&register| self.has(register))
    }
}

#[derive(Default)]
pub(crate) struct Uses {
    /// Not a result that is read only to keep its other lanes or bits.
    pub reads: Vec<Register>,
    pub writes: Vec<Register>,
    /// It also names registers by an index.
    pub is_indexed: bool,
}

impl Uses {
    /// `meaning` is that of one instruction in a full wave.
    pub fn of(meaning: &Function) -> Self {
        let is_access = |&value: &Value| matches!(meaning[value].kind, Kind::Access(_));
        let mut needed = vec![false; meaning.values().len()];
        let has_access = meaning.values().any(|value| is_access(&value));
        meaning[rukh_ir::BlockId::ENTRY].end.operand().inspect(|value| needed[value.index()] = true);
        let mut uses = Self::default();
        for value in meaning.values().rev() {
            let kind = meaning[value].kind;
            if needed[value.index()] || is_access(&value) || kind.has_effect() && !has_access {
                meaning[value].args.iter().for_each(|arg| needed[arg.index()] = true);
            }
            match kind {
                Kind::Read(reg) if needed[value.index()] => uses.reads.extend(Register::of(reg)),
                Kind::Write(reg) => uses.writes.extend(Register::of(reg)),
                Kind::ReadIndexed(_) | Kind::WriteIndexed(_) => uses.is_indexed = true,
                _ => {}
            }
        }
        uses.reads.reverse();
        uses
    }
}
