//! Compiles the wave IR to native vector code, and decides when that is worth it. Private to rukh.
//!
//! A *region* is all the code that an entry reaches without a call or a return. Each becomes one native function, in
//! which a varying value is one LLVM vector as wide as the wave. `rukh_plan` chooses how, `emit` writes that for LLVM,
//! `loader` maps the result, and `tiers` decides which engine runs a wave.

mod background;
mod calls;
mod compile;
mod debugging;
mod emit;
mod loader;
mod state;
mod tiers;
mod x86;

pub use compile::Tools;
pub use emit::llvm_text;
pub use rukh_plan::Simd;
pub use tiers::{Jit, Policy};
