//! The instructions that a fence between workgroups is made of.

use crate::{Field, Format, Generation, Instruction};

impl Instruction {
    /// Whether all of the wave's stores have reached memory afterwards. A fence that releases has such a wait.
    pub fn waits_for_stores(&self) -> bool {
        let count = self.field(Field::Immediate);
        match self.opcode.name {
            "s_waitcnt" if self.generation() < Generation::Gfx10 => matches!(self.wait_counts(), [(0, _), ..]),
            "s_waitcnt_vscnt" | "s_wait_storecnt" => count & 63 == 0,
            "s_wait_storecnt_dscnt" => count >> 8 & 63 == 0,
            name => name == "s_wait_idle",
        }
    }

    /// Whether it empties the caches that the compute unit does not share with all others, as a fence that acquires
    /// does.
    pub fn invalidates_cache(&self) -> bool {
        const DEVICE_SCOPE: u32 = 2;
        match (self.opcode.format, self.opcode.mnemonic) {
            (Format::Global, "global_inv" | "global_wbinv") => self.field(Field::Scope) >= DEVICE_SCOPE,
            (Format::Mubuf, mnemonic) => mnemonic.contains("inv") && !mnemonic.contains("gl0"),
            _ => false,
        }
    }
}
