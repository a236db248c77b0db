//! The state of one wave between runs.

use crate::{AlignedBytes, Shared};
use rukh_ir::{Entry, Header, Place, Reg};

/// How a run of a wave ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Finished,
    Barrier,
    /// It has used up its budget.
    Yield,
    /// A call or a return. The wave may go on at once, in either engine.
    Jump,
}

/// Where a register starts among [`WaveState::registers`], in words.
#[inline]
pub fn register_offset(reg: Reg, lanes: u32) -> usize {
    const SCALARS: usize = Reg::SCALARS as usize;
    match reg {
        Reg::Scalar(number) => number.into(),
        Reg::Exec => SCALARS,
        Reg::Scc => SCALARS + 2,
        Reg::Mode => SCALARS + 3,
        Reg::Vector(number) => SCALARS + 16 + usize::from(number) * lanes as usize,
    }
}

#[derive(Default)]
pub struct WaveState {
    pub index: u32,
    /// `None` before the first instruction.
    pub pc: Option<u64>,
    pub registers: Vec<u32>,
    /// The number that the JIT has for the region that the wave is in, whether or not that is compiled.
    pub region: u32,
    /// The workgroup's `work` when the wave came to that region.
    pub work_at_entry: u64,
    /// Unless 0, where compiled code was suspended. The wave's values are then in `frame`, in that code's own layout,
    /// and the pc and the registers are out of date.
    pub resume_point: u32,
    pub frame: AlignedBytes,
    /// The interpreter's guess at its block for the pc.
    pub block_hint: u32,
    /// How the last run ended, unless the wave can go on.
    pub blocked: Option<Stop>,
    /// The return address of each call that the wave is in, from the outermost on.
    pub calls: Vec<u32>,
}

impl WaveState {
    pub(crate) fn fit(&mut self, header: &Header, index: u32) {
        let words = register_offset(Reg::Vector(header.vector_registers), header.lanes);
        if self.registers.len() < words {
            self.registers = vec![0; words];
        }
        self.index = index;
        self.calls.clear();
    }

    #[inline]
    pub(crate) fn restart(&mut self) {
        (self.pc, self.blocked, self.region, self.work_at_entry, self.resume_point) = (None, None, 0, 0, 0);
    }

    /// Takes a [`Stop::Jump`] to an offset from the code base, and keeps track of calls and returns.
    #[inline]
    pub fn jump(&mut self, offset: u64, shared: &mut Shared) {
        /// No stack has room for more. Code that calls and never returns must not fill memory.
        const DEEPEST: usize = 1 << 16;
        let pc = shared.code.pc_of(shared.inputs.code_base.wrapping_add(offset));
        self.pc = Some(pc);
        match std::mem::take(&mut self.registers[register_offset(Reg::LINK, 0)]) {
            0 => drop(self.calls.pop_if(|link| u64::from(*link) == pc)),
            link => self.calls.extend((self.calls.len() < DEEPEST).then_some(link)),
        }
    }

    /// The mask of its active lanes.
    #[inline]
    pub fn active(&self, header: &Header) -> u64 {
        self.scalar(Reg::Exec) & header.mask_type().all_ones()
    }

    #[inline]
    pub fn entry(&self) -> Entry {
        self.pc.map_or(Entry::Launch, |pc| Entry::At(Place { pc, mode: self.scalar(Reg::Mode) as u32 }))
    }

    /// Any register but a vector one.
    #[inline]
    pub fn scalar(&self, reg: Reg) -> u64 {
        let at = register_offset(reg, 0);
        u64::from(self.registers[at]) | if reg == Reg::Exec { u64::from(self.registers[at + 1]) << 32 } else { 0 }
    }

    #[inline]
    pub fn set_scalar(&mut self, reg: Reg, value: u64) {
        let at = register_offset(reg, 0);
        self.registers[at] = value as u32;
        if reg == Reg::Exec {
            self.registers[at + 1] = (value >> 32) as u32;
        }
    }
}
