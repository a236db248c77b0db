//! How many waves of a kernel one SIMD of the real card holds, as the compiler reckons it.

use rukh_isa::{Generation, InstructionSet};
use rukh_object::{Descriptor, KernelInfo, Target};
use rukh_settings::{MODELS, Model};
use serde::Serialize;

const SIMDS: u32 = 4;

#[derive(Serialize)]
pub struct Occupancy {
    pub waves_per_simd: u32,
    pub most_waves_per_simd: u32,
    /// `None` if nothing keeps it below the most.
    pub limited_by: Option<&'static str>,
}

/// For workgroups of the largest size that the kernel allows, with no dynamic LDS.
pub fn of(target: &Target, kernel: &KernelInfo, descriptor: &Descriptor) -> Option<Occupancy> {
    let set = InstructionSet::of(&target.processor)?;
    // Generic code must fit the smallest register file that it may meet.
    let covered = MODELS.iter().filter(|model| target.runs_on(&Target::plain(model.processor)));
    let model = covered.min_by_key(|model| model.waves_by_registers(64, 1 << 7)).or_else(|| Model::find(set.name()))?;
    let lanes = if descriptor.wave32 { 32 } else { 64 };
    let most = model.waves_per_simd();

    let by_scalars = match set.generation() {
        Generation::Gfx7 => 512 / kernel.scalar_registers.clamp(1, 512).next_multiple_of(8),
        Generation::Gfx8 | Generation::Gfx9 => 800 / kernel.scalar_registers.clamp(1, 800),
        _ => most,
    };
    // From gfx10 on, four SIMDs are a pair of compute units, which share twice the LDS.
    let lds = model.lds_bytes() * if set.generation() >= Generation::Gfx10 { 2 } else { 1 };
    let waves_of_group = kernel.max_threads.clamp(1, 1024).div_ceil(lanes);
    let by_lds = lds.checked_div(descriptor.lds_bytes).map_or(most, |groups| (groups * waves_of_group).div_ceil(SIMDS));
    let limits =
        [(model.waves_by_registers(lanes, kernel.vector_registers), "VGPRs"), (by_scalars, "SGPRs"), (by_lds, "LDS")];
    let limit = limits.into_iter().min_by_key(|limit| limit.0).filter(|limit| limit.0 < most);
    Some(Occupancy {
        waves_per_simd: limit.map_or(most, |limit| limit.0),
        most_waves_per_simd: most,
        limited_by: limit.map(|limit| limit.1),
    })
}
