//! Follows a workgroup instruction by instruction, for checks and counters.

use crate::{Shared, WaveState};
use rukh_ir::Access;

/// An access of one wave. An instruction may make several.
pub struct Touch<'a> {
    pub access: &'a Access,
    /// Never 0. A scalar instruction has lane 0 alone.
    pub mask: u64,
    /// By lane. A flat one still has its aperture.
    pub addresses: &'a [u64],
    /// Gives a lane's data, by the number of the operand and the lane.
    pub operand: &'a dyn Fn(usize, usize) -> u64,
}

/// It serves one workgroup of a launch after another, and is dropped before the launch counts as done. Only an engine
/// that is made for observers calls them, so the others pay nothing.
#[allow(unused_variables)]
pub trait Observer: Send {
    /// A workgroup starts. Its id and size are among the inputs.
    fn start(&mut self, shared: &mut Shared) {}

    /// The wave is about to run the instruction at `pc`. Its registers are up to date, and its own pc is not.
    fn instruction(&mut self, pc: u32, wave: &WaveState, shared: &mut Shared) {}

    /// That instruction is about to make an access, which may fault.
    fn access(&mut self, touch: &Touch<'_>, wave: &WaveState, shared: &mut Shared) {}

    /// The access is over, also if it faulted.
    fn accessed(&mut self) {}
}
