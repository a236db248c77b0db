//! The optimiser of the wave IR. Private to rukh.
//!
//! Each pass reads one function and builds a new one, so the builder's folding runs again on every value. A pass's
//! module says what it needs, why it is sound and what it gives up on. Its tests are in `filetests`.
#![forbid(unsafe_code)]

mod addresses;
mod aperture;
mod bdd;
mod demand;
mod flushes;
mod forward;
mod fuse_atomic;
mod fuse_division;
mod induction;
mod lane_phis;
mod lanewise;
mod masks;
mod pair_phis;
mod pair_waves;
mod patterns;
mod pipeline;
mod prefetch;
mod promote;
mod rebuild;
mod simplify;
mod skips;
mod stack;

pub use forward::forward;
pub use pipeline::{Pass, Pipeline, optimize};
pub use promote::promote;
pub use rebuild::{Rebuild, rebuild};
