//! The state of one wave between runs.

use crate::{Attachments, Shared};
use rukh_ir::{Entry, Header, Place, Reg};

/// How a run of a wave ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Finished,
    Barrier,
    /// It has used up its fuel.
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
        Reg::Link(depth) => SCALARS + 4 + usize::from(depth),
        Reg::Vector(number) => SCALARS + 4 + Reg::LINKS as usize + usize::from(number) * lanes as usize,
    }
}

#[derive(Default)]
pub struct WaveState {
    pub index: u32,
    /// `None` before the first instruction.
    pub pc: Option<u64>,
    pub registers: Vec<u32>,
    /// An engine has stopped the wave with its values in a form of its own, so the pc and the registers are out of
    /// date.
    pub is_suspended: bool,
    /// They stay when the wave starts again, also for another kernel.
    pub attachments: Attachments,
    /// How the last run ended, unless the wave can go on.
    pub blocked: Option<Stop>,
    /// The return address of each call that the wave is in, from the outermost on.
    pub calls: Vec<u32>,
}

impl WaveState {
    pub(crate) fn without_vectors() -> Box<Self> {
        Box::new(Self { registers: vec![0; register_offset(Reg::Vector(0), 0)], ..Self::default() })
    }

    pub(crate) fn fit(&mut self, header: &Header, index: u32) {
        let words = register_offset(Reg::Vector(header.vector_registers), header.lanes);
        if self.registers.len() < words {
            self.registers = vec![0; words];
        }
        self.index = index;
        self.calls.clear();
        self.links_mut().fill(0);
    }

    #[inline]
    fn links_mut(&mut self) -> &mut [u32] {
        &mut self.registers[register_offset(Reg::Link(0), 0)..][..Reg::LINKS.into()]
    }

    /// As [`Self::calls`], with those that compiled code has inlined.
    pub fn all_calls(&self) -> Vec<u32> {
        let links = (0..Reg::LINKS).map(|depth| self.scalar(Reg::Link(depth)) as u32);
        self.calls.iter().copied().chain(links.take_while(|&link| link != 0)).collect()
    }

    #[inline]
    pub(crate) fn restart(&mut self) {
        self.pc = None;
        self.blocked = None;
        self.is_suspended = false;
    }

    /// Takes a [`Stop::Jump`] to an offset from the code base, and keeps track of calls and returns.
    #[inline]
    pub fn jump(&mut self, offset: u64, shared: &mut Shared) {
        /// No stack has room for more. Code that calls and never returns must not fill memory.
        const DEEPEST: usize = 1 << 16;
        let pc = shared.code.pc_of(shared.inputs.code_base.wrapping_add(offset));
        self.pc = Some(pc);
        if self.links_mut()[0] != 0 {
            self.calls = self.all_calls();
            self.links_mut().fill(0);
        }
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
