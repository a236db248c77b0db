//! Follows a workgroup instruction by instruction, for checks and counters.

use crate::{Shared, WaveState};
use rukh_ir::{Access, Reg};

/// An access of one wave. An instruction may make several.
pub struct Touch<'a> {
    pub access: &'a Access,
    /// Never 0. A scalar instruction has lane 0 alone.
    pub mask: u64,
    /// By lane. A flat one still has its aperture.
    pub addresses: &'a [u64],
    /// Gives a lane's data, by the number of the operand and the lane.
    pub operand: &'a dyn Fn(usize, usize) -> u64,
    /// Compiled code makes it, so the wave's registers are not known.
    pub is_compiled: bool,
}

/// What compiled code may leave untold in the present workgroup. It reads these by their offsets.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Spared {
    /// Plain loads from what every observer [takes as an input](Observer::takes_as_input).
    pub inputs: bool,
    /// Accesses of LDS, if [every workgroup makes the same](rukh_ir::lds_use_repeats).
    pub repeated_lds: bool,
}

/// It serves one workgroup of a launch after another, and is dropped before the launch counts as done. Only code that
/// was lifted for observers calls them, so other launches pay nothing.
#[allow(unused_variables)]
pub trait Observer: Send {
    /// A workgroup starts. Its id and size are among the inputs.
    fn start(&mut self, shared: &mut Shared) {}

    /// Asked after `start`. Otherwise the workgroup may run compiled, until [`Shared::needs_interpreter`] is set.
    fn needs_every_instruction(&self) -> bool {
        true
    }

    /// In place of `instruction`, where compiled code comes to a barrier, a fence or its end. Of the wave's registers,
    /// only the exec mask is known.
    fn notice(&mut self, pc: u32, wave: &WaveState, shared: &mut Shared) {}

    /// The wave is about to run the instruction at `pc`. Its registers are up to date, and its own pc is not.
    fn instruction(&mut self, pc: u32, wave: &WaveState, shared: &mut Shared) {}

    /// That instruction is about to make an access, which may fault.
    fn access(&mut self, touch: &Touch<'_>, wave: &WaveState, shared: &mut Shared) {}

    /// Whether it can do without the plain loads from the allocation at this address.
    fn takes_as_input(&mut self, address: u64, shared: &mut Shared) -> bool {
        false
    }

    /// The access is over, also if it faulted.
    fn accessed(&mut self) {}
}

impl Shared {
    /// For compiled code, which keeps a wave's state to itself. The observers see a stand-in.
    #[inline]
    pub fn tell_observers(
        &mut self,
        wave: u32,
        active: u64,
        mut tell: impl FnMut(&mut dyn Observer, &WaveState, &mut Self),
    ) {
        let mut stand_in = self.stand_in.take().unwrap_or_else(WaveState::without_vectors);
        stand_in.index = wave;
        stand_in.set_scalar(Reg::Exec, active);
        let mut observers = std::mem::take(&mut self.observers);
        observers.iter_mut().for_each(|observer| tell(&mut **observer, &stand_in, self));
        // What takes their place meanwhile is empty, and to drop it would cost two calls.
        std::mem::forget(std::mem::replace(&mut self.observers, observers));
        std::mem::forget(self.stand_in.replace(stand_in));
    }

    /// Gives the stand-in the calls of the wave that compiled code is about to run.
    pub fn note_calls(&mut self, calls: &[u32]) {
        calls.clone_into(&mut self.stand_in.get_or_insert_with(WaveState::without_vectors).calls);
    }
}
