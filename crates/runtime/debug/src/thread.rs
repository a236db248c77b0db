//! One thread of a workgroup that has stopped: its frames, its registers and the memory that it sees.

use rukh_check::thread_id;
use rukh_device::Kernel;
use rukh_exec::{Intent, Shared, WaveState, locate, register_offset};
use rukh_ir::{Reg, Space};
use rukh_object::UserRegisters;
use rukh_object::debug_info::{DebugInfo, Location, Machine, Piece, Place, Scope, ScopeKind};
use rukh_report::debugging::Id;
use std::cell::RefCell;

/// Of a deep recursion, only the inner calls are shown.
const MOST_CALLS: usize = 200;

pub struct Thread<'t> {
    pub kernel: &'t Kernel,
    pub info: &'t DebugInfo,
    pub wave: &'t WaveState,
    /// For each of the wave's calls, the registers that it had when it made that one. Empty where those are not known.
    pub callers: &'t [Vec<u32>],
    pub lane: u32,
    /// To look up an address changes its caches.
    pub shared: RefCell<&'t mut Shared>,
}

/// A call, inlined or not.
pub struct Frame<'t> {
    pub thread: &'t Thread<'t>,
    pub source: rukh_report::Frame,
    pub pc: u64,
    /// Its own, from the outermost in.
    pub scopes: Vec<&'t Scope>,
    /// The function that it is, or that it was inlined into.
    function: Option<&'t Scope>,
    registers: &'t [u32],
}

/// The flat address of a byte of LDS or private memory.
pub fn flat_address(space: Space, address: u64) -> u64 {
    match locate(space, address) {
        (Space::Lds, offset) => u64::from(Space::LDS_APERTURE) << 32 | offset,
        (Space::Private, offset) => u64::from(Space::PRIVATE_APERTURE) << 32 | offset,
        (_, address) => address,
    }
}

/// `private` is the wave and the lane whose private memory is meant.
pub fn read_memory(shared: &mut Shared, private: [u32; 2], address: u64, length: u64) -> Option<Vec<u8>> {
    let [wave, lane] = private.map(|number| number as usize);
    let byte = |address| match locate(Space::Flat, address) {
        (Space::Lds, offset) => shared.lds.get(offset as usize).copied(),
        (Space::Private, offset) => {
            let word = offset as usize / 4 * shared.header.lanes as usize + lane;
            let at = wave * shared.private_bytes_per_wave() + 4 * word + offset as usize % 4;
            (offset < shared.header.private_bytes.into()).then(|| shared.private[at])
        }
        _ => shared.view.span(address, Intent::Read)?.read(address, 1).map(|byte| byte as u8),
    };
    (address..address.checked_add(length)?).map(byte).collect()
}

impl<'t> Thread<'t> {
    pub fn pc(&self) -> u64 {
        self.wave.pc.unwrap_or(self.kernel.code().descriptor.entry)
    }

    pub fn id(&self) -> Id {
        thread_id(self.wave.index * self.kernel.code().lanes() + self.lane, self.shared.borrow().inputs.group_size)
    }

    pub fn is_active(&self) -> bool {
        self.wave.scalar(Reg::Exec) >> self.lane & 1 != 0
    }

    pub fn read(&self, address: u64, length: u64) -> Option<Vec<u8>> {
        read_memory(&mut self.shared.borrow_mut(), [self.wave.index, self.lane], address, length)
    }

    /// From the innermost out.
    pub fn frames(&'t self) -> impl Iterator<Item = Frame<'t>> {
        let calls = self.wave.calls.iter().enumerate().rev().take(MOST_CALLS);
        // A return address may already belong to the next line.
        let callers = calls.map(|(at, &link)| {
            (u64::from(link).saturating_sub(4), self.callers.get(at).map_or(&[][..], Vec::as_slice))
        });
        [(self.pc(), &self.wave.registers[..])]
            .into_iter()
            .chain(callers)
            .flat_map(|(pc, registers)| self.frames_at(pc, registers))
    }

    /// The innermost that is not in a header of the system.
    pub fn user_frame(&'t self) -> Option<Frame<'t>> {
        self.frames().find(|frame| !frame.source.system).or_else(|| self.frames().next())
    }

    fn frames_at(&'t self, pc: u64, registers: &'t [u32]) -> Vec<Frame<'t>> {
        let scopes = self.info.scopes_at(pc);
        let mut calls = scopes.chunk_by(|_, inner| inner.kind == ScopeKind::Block);
        let frame = |source| {
            let own = calls.next().unwrap_or_default().to_vec();
            Frame { thread: self, source, pc, scopes: own, function: scopes.first().copied(), registers }
        };
        let mut frames: Vec<_> = self.kernel.subject.site(pc as u32, &[]).stack.into_iter().rev().map(frame).collect();
        frames.reverse();
        frames
    }
}

/// By LLVM's numbers for AMD GPUs in DWARF.
fn register_of(number: u16, kernel: &Kernel) -> Option<Reg> {
    Some(match number {
        32..96 => Reg::Scalar(number - 32),
        1088..1130 => Reg::Scalar(number - 1088 + 64),
        1536..1792 | 2560..2816 => Reg::Vector(number % 256),
        2048..2304 | 3072..3328 => Reg::Vector(kernel.code().accumulators().start + number % 256),
        _ => return None,
    })
}

impl Frame<'_> {
    pub fn word(&self, reg: Reg) -> Option<u32> {
        let code = self.thread.kernel.code();
        let lane = match reg {
            Reg::Vector(number) if number >= code.accumulators().end => return None,
            Reg::Vector(_) => self.thread.lane as usize,
            _ => 0,
        };
        self.registers.get(register_offset(reg, code.lanes()) + lane).copied()
    }

    /// A function that has not finished its prologue has no frame yet, and no arguments in it.
    pub fn is_in_prologue(&self) -> bool {
        self.function.is_some_and(|function| self.pc < self.thread.info.after_prologue(function))
    }
}

impl Machine for Frame<'_> {
    fn register(&self, number: u16) -> Option<u64> {
        let reg = register_of(number, self.thread.kernel)?;
        // A location holds for the lanes that run. The others may have anything in that register.
        let active = |half| self.registers.get(register_offset(Reg::Exec, 0) + half).copied();
        let is_active = active(self.thread.lane as usize / 32)? >> (self.thread.lane % 32) & 1 != 0;
        self.word(reg).filter(|_| is_active).map(u64::from)
    }

    fn frame_base(&self) -> Option<u64> {
        let function = self.function.filter(|_| !self.is_in_prologue())?;
        let kernel = self.thread.kernel;
        let offset = match self.thread.info.locate(&function.frame_base, self.pc, self).as_deref() {
            Some([Piece { place: Place::Register(number), .. }]) => self.word(register_of(*number, kernel)?)?,
            None if matches!(function.frame_base, Location::Missing)
                && function.holds(kernel.code().descriptor.entry) =>
            {
                0
            }
            _ => return None,
        };
        // Where a buffer stands for private memory, the pointer counts the bytes of all lanes.
        let counts_all_lanes = kernel.code().descriptor.user_registers.contains(&UserRegisters::PrivateSegmentBuffer);
        Some(flat_address(Space::Private, (offset / if counts_all_lanes { kernel.code().lanes() } else { 1 }).into()))
    }

    fn memory(&self, address: u64, size: u8) -> Option<u64> {
        Some(self.thread.read(address, size.into())?.into_iter().rfold(0, |word, byte| word << 8 | u64::from(byte)))
    }

    fn code_base(&self) -> u64 {
        self.thread.shared.borrow().code.base(None)
    }
}
