//! How an instruction bears on the counters of accesses that are under way: it adds to them, waits for them, or
//! neither.

use crate::registers::Uses;
use rukh_ir::{Access, Action};
use rukh_isa::{Field, Format, Generation, Instruction};

/// Before gfx12, the last two are one counter.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Queue {
    Vector,
    Lds,
    /// Its results come in any order, so only a count of 0 says that one has come.
    Scalar,
}

#[derive(Clone, Copy, Default)]
pub(crate) enum Timing {
    #[default]
    Immediate,
    Issue {
        /// Whether it counts in each queue. Its result comes by the first of those.
        queues: [bool; 3],
        /// Whether its registers have to wait as a whole.
        fills: bool,
    },
    /// For each queue, how many accesses may still be under way afterwards.
    Wait([u32; 3]),
}

const ANY: u32 = u32::MAX;

impl Timing {
    pub fn of(instruction: &Instruction, access: Option<Access>, uses: &Uses) -> Self {
        let name = instruction.opcode.name;
        let generation = instruction.generation();
        let count = instruction.field(Field::Immediate);
        // From gfx10 on, an access without a result has a counter of its own.
        let has_result = !uses.writes.is_empty() || access.is_none_or(|access| access.action == Action::Load);
        let is_counted = has_result || generation < Generation::Gfx10;
        // From gfx11 on, the other half of the register may be used meanwhile.
        let issue = |queues| Self::Issue { queues, fills: generation < Generation::Gfx11 || !name.contains("d16") };
        match (instruction.opcode.format, name) {
            (_, "s_waitcnt") => {
                let [(vector, _), _, (rest, _)] = instruction.wait_counts();
                Self::Wait([vector, rest, rest])
            }
            (_, "s_waitcnt_vmcnt" | "s_wait_loadcnt") => Self::Wait([count & 63, ANY, ANY]),
            (_, "s_waitcnt_lgkmcnt") => Self::Wait([ANY, count & 63, count & 63]),
            (_, "s_wait_dscnt" | "s_wait_storecnt_dscnt") => Self::Wait([ANY, count & 63, ANY]),
            (_, "s_wait_loadcnt_dscnt") => Self::Wait([count >> 8 & 63, count & 63, ANY]),
            (_, "s_wait_kmcnt") => Self::Wait([ANY, ANY, count & 31]),
            (_, "s_wait_idle") => Self::Wait([0; 3]),
            (_, "s_waitcnt_vscnt" | "s_wait_storecnt") => Self::Wait([ANY; 3]),
            (Format::Smem, _) | (_, "s_sendmsg_rtn_b32" | "s_sendmsg_rtn_b64") => issue([false, false, true]),
            (Format::Ds, _) => issue([false, true, false]),
            (Format::Flat, _) => issue([is_counted, true, false]),
            (Format::Image, _) => issue([!uses.writes.is_empty() || generation < Generation::Gfx10, false, false]),
            (Format::Global | Format::Scratch | Format::Mubuf | Format::Mtbuf, _) => issue([is_counted, false, false]),
            _ => Self::Immediate,
        }
    }
}
