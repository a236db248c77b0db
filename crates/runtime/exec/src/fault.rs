//! Why a kernel had to stop.

use rukh_ir::{Action, Space, Trap};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The device cannot reach the address, or it is past the end of LDS or of a lane's private memory.
    Outside {
        /// Never `Flat`.
        space: Space,
        action: Action,
        address: u64,
        bytes: u64,
    },
    Trap(Trap),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    pub cause: Cause,
    pub pc: u32,
    pub wave: u32,
    /// Where one lane is to blame.
    pub lane: Option<u32>,
}

impl Fault {
    pub fn trap(trap: Trap, pc: u32, wave: u32) -> Box<Self> {
        Box::new(Self { cause: Cause::Trap(trap), pc, wave, lane: None })
    }
}
