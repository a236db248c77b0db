//! Writes a whole kernel's IR as a compute shader for Vulkan 1.3. Private to rukh.
//!
//! A wave is a subgroup. Where that is narrower, each invocation holds several lanes, and a varying value has a *part*
//! for each: part `p` of invocation `i` is lane `p × subgroup size + i`. Where it is wider, the rest of it idles.
//!
//! Addresses stay the host's, and each access translates its own. One that leads nowhere is left out and reported, so
//! a wild pointer cannot harm the card.
//!
//! | module | its job |
//! |---|---|
//! | `interface` | what a shader and the host share |
//! | `writer` | SPIR-V's types, constants and structured control |
//! | `recipes` | operations that SPIR-V lacks, made of those that it has |
//! | `emit` | the shader: its control, values, lanes and accesses |
//! | `fitness` | says why a kernel cannot run on a card |
#![forbid(unsafe_code)]

mod emit;
mod fitness;
pub mod interface;
mod recipes;
mod writer;

use interface::{Event, Root};
use rukh_ir::Function;

/// Why a kernel has to run on the CPU, as in "it makes calls".
pub type Refusal = &'static str;

/// What a card can do.
#[derive(Clone, Copy, Debug)]
pub struct Target {
    pub subgroup_size: u32,
    pub most_invocations: u32,
    pub most_lds_bytes: u32,
    pub has_wide_atomics: bool,
    /// For singles and for doubles.
    pub floats: [Floats; 2],
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Floats {
    /// A shader may ask for these two.
    pub can_keep_denormals: bool,
    pub can_keep_specials: bool,
    /// Its `Fma` rounds once. Vulkan does not promise that.
    pub fuses: bool,
}

pub struct Shader {
    pub words: Vec<u32>,
    /// What each of the launch's windows is to be opened on.
    pub roots: Vec<Root>,
    /// A report gives the number of one, counting from 1.
    pub events: Vec<Event>,
}

/// `function` is optimised, and starts at the launch.
pub fn translate(function: &Function, target: &Target) -> Result<Shader, Refusal> {
    fitness::check(function, target)?;
    Ok(emit::shader(function, target))
}
