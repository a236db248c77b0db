//! Memory instructions. Each family works out an address; `transfer` does the rest for all of them.

mod buffer;
mod flat;
mod formats;
mod image;
mod lds;
mod scalar;
mod transfer;
pub(crate) mod wave_sync;

use crate::operands::Context;
use rukh_ir::Kind;
use rukh_isa::{Field, Format};

pub(crate) fn lift(cx: &Context<'_, '_>) -> Option<()> {
    let is_gfx12_cache = cx.instruction.opcode.format == Format::Global;
    match (cx.instruction.opcode.format, cx.name) {
        // The cache of one workgroup, whose waves all run on one thread.
        (_, "gl0_inv") => {}
        (_, "inv" | "wb" | "wbinv") if is_gfx12_cache && cx.instruction.field(Field::Scope) < 2 => {}
        (_, "inv" | "wb" | "wbinv" | "gl1_inv" | "invl2" | "wbl2" | "wbinvl1" | "wbinvl1_vol") => {
            cx.b.effect(Kind::Fence, &[])
        }
        (Format::Smem, name) if name.starts_with("dcache") => cx.b.effect(Kind::Fence, &[]),
        (Format::Smem, name) if name.contains("prefetch") || name.starts_with("atc_probe") => {}
        (Format::Smem, _) => scalar::lift(cx)?,
        (Format::Ds, _) => lds::lift(cx)?,
        (Format::Mubuf | Format::Mtbuf, _) => buffer::lift(cx)?,
        (Format::Image | Format::Sample, _) => image::lift(cx)?,
        _ => flat::lift(cx)?,
    }
    Some(())
}
