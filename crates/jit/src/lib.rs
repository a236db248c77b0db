//! Compiles the wave IR to native vector code, and decides when that is worth it. Private to rukh.
//!
//! A *region* is all the code that an entry reaches without a call or a return. Each becomes one native function, in
//! which a varying value is one LLVM vector as wide as the wave.

mod background;
mod calls;
mod compile;
mod emit;
mod loader;
#[cfg(target_arch = "x86_64")]
mod preserving;
mod tiers;

pub use background::Policy;
pub use emit::{Simd, llvm_text};
pub use tiers::Jit;
