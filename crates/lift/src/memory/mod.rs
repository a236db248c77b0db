//! Memory instructions. Each family works out an address; `transfer` does the rest for all of them.

mod buffer;
mod flat;
mod lds;
mod scalar;
mod transfer;
pub(crate) mod wave_sync;

use crate::operands::Context;
use rukh_ir::Kind;
use rukh_isa::Format;

pub(crate) fn lift(cx: &Context<'_, '_>) -> Option<()> {
    match (cx.instruction.opcode.format, cx.name) {
        // The cache of one workgroup, whose waves all run on one thread.
        (Format::Mubuf, "gl0_inv") => Some(()),
        (Format::Mubuf | Format::Smem, "gl1_inv" | "invl2" | "wbl2" | "wbinvl1" | "wbinvl1_vol")
        | (Format::Smem, "dcache_inv" | "dcache_inv_vol" | "dcache_wb" | "dcache_wb_vol") => {
            cx.b.effect(Kind::Fence, &[]);
            Some(())
        }
        (Format::Smem, _) => scalar::lift(cx),
        (Format::Ds, _) => lds::lift(cx),
        (Format::Mubuf, _) => buffer::lift(cx),
        _ => flat::lift(cx),
    }
}
