//! Writes a whole kernel's IR as a compute shader for Vulkan 1.3. Private to rukh.
//!
//! A wave is a subgroup. Where that is narrower, each invocation holds several lanes, and a varying value has a *part*
//! for each: part `p` of invocation `i` is lane `p × subgroup size + i`. Where it is wider, the rest of it idles.
//!
//! Addresses stay the host's, and the shader translates them. One that leads nowhere is reported, and goes to a spare
//! page, so a wild pointer cannot harm the card.
//!
//! | module | its job |
//! |---|---|
//! | `target` | what a card can do |
//! | `interface` | what a shader and the host share |
//! | `writer` | SPIR-V's types, constants and structured control |
//! | `recipes` | operations that SPIR-V lacks, made of those that it has |
//! | `plan` | the order of the blocks, the accesses that share a translation, and the values that are needed |
//! | `emit` | the shader: its control, values, lanes and accesses |
//! | `fitness` | says why a kernel cannot run on a card |
#![forbid(unsafe_code)]

mod emit;
mod fitness;
pub mod interface;
mod plan;
mod recipes;
mod target;
mod writer;

use interface::{Event, Reach};
use rukh_ir::Function;
pub use target::{Floats, Natives, Target};

/// Why a kernel has to run on the CPU, as in "it makes calls".
pub type Refusal = &'static str;

pub struct Shader {
    pub words: Vec<u32>,
    /// What each of the launch's windows is for.
    pub reaches: Vec<Reach>,
    /// A report gives the number of one, counting from 1.
    pub events: Vec<Event>,
}

/// `function` is optimised but for its addresses, and starts at the launch.
pub fn translate(function: &Function, target: &Target) -> Result<Shader, Refusal> {
    fitness::check(function, target)?;
    let shader = emit::shader(&plan::Plan::new(function, target), target);
    if shader.words.len() <= target.most_words { Ok(shader) } else { Err(fitness::TOO_LONG) }
}
