//! The registers that tell a wave where it runs.
//!
//! The fields are filled from the lowest up with the number of the multiprocessor, so that HIP's `__smid()`, which
//! joins them again, gives that number.

use crate::Kernel;
use crate::operands::Context;
use rukh_ir::{Input, Placement, Term};
use rukh_isa::{Generation, Instruction, Machine};

const HW_ID: u32 = 4;
/// gfx94x has this where gfx10 has the base of private memory.
const XCC_ID: u32 = 20;
const HW_ID1: u32 = 23;
const HW_ID2: u32 = 24;

fn is_id(machine: Machine, register: u32) -> bool {
    match register {
        HW_ID => true,
        XCC_ID => machine.set.is_cdna3(),
        HW_ID1 | HW_ID2 => machine.set.generation() >= Generation::Gfx10,
        _ => false,
    }
}

/// The whole register, or `None` if it is no id.
pub(crate) fn read<'b>(cx: &Context<'_, 'b>, register: u32) -> Option<Term<'b>> {
    let machine = cx.instruction.machine;
    if !is_id(machine, register) {
        return None;
    }
    let Placement { multiprocessor, group, first_slot } = Placement::read(cx.b);
    let slot = first_slot + cx.b.input(Input::WaveIndex);
    Some(match register {
        XCC_ID => multiprocessor >> 6,
        HW_ID1 => {
            // Each of the two compute units has 32 slots, on two SIMDs. The SIMD's lowest bit names the unit.
            let wave = slot >> 1 & 15;
            let simd = (slot & 1) << 1 | slot >> 5;
            let shader_array = multiprocessor >> 4 & 1;
            let shader_engine = multiprocessor >> 5;
            wave | simd << 8 | (multiprocessor & 15) << 10 | shader_array << 16 | shader_engine << 18
        }
        HW_ID2 => (group & 31) << 16,
        _ => {
            let wave = slot >> 2;
            let simd = slot & 3;
            let shader_engine = multiprocessor >> 4 & if machine.set.is_cdna3() { 3 } else { 7 };
            wave | simd << 4 | (multiprocessor & 15) << 8 | shader_engine << 13 | (group & 15) << 16
        }
    })
}

impl Kernel {
    /// Whether a kernel whose own code has this length may read a hardware id, there or in a function that it calls.
    pub fn may_read_hardware_id(&self, bytes: u64) -> bool {
        let may_read = |instruction: Instruction| match instruction.opcode.name {
            "s_getreg_b32" => is_id(self.machine, instruction.hardware_register().0),
            name => matches!(name, "s_setpc_b64" | "s_swappc_b64" | "s_call_b64"),
        };
        // Those are all one word that starts with these bits, so the rest of the code need not be decoded.
        let is_candidate = |word: &&[u8]| word[3] >> 4 == 0b1011;
        let words = self.code.from(self.descriptor.entry).chunks_exact(4).take((bytes / 4) as usize);
        words.filter(is_candidate).filter_map(|word| rukh_isa::decode(self.machine, word).ok()).any(may_read)
    }
}
