//! The wave IR, which both engines run. Private to rukh.
//!
//! # Rules
//!
//! - A value is a [`Type`] of bits. It is *uniform* (one for the wave) or *varying* (one for each lane). Operations
//!   take both kinds, and their result varies if an operand does. Floats are bits that a float operation reads.
//! - A lane mask is a uniform integer as wide as the wave. `LaneBit` and `Ballot` lead to and from lane booleans.
//! - *Pinned* values (phis and everything that touches registers or memory) belong to a block, and run in the order
//!   of their numbers. All other values are pure and total. They exist once for each expression and belong to no
//!   block until a [`Schedule`] places them.
//! - Only a phi may use a value with a higher number than its own.
//! - The lifter reads and writes registers. The pass `promote` turns those into values, and leaves only the first
//!   reads and the writes before control leaves the function.
//! - Code addresses are offsets from `Input::CodeBase`, so a function does not depend on where its code is loaded.
#![forbid(unsafe_code)]

mod access;
mod alikeness;
mod bounds;
mod builder;
mod division;
mod edit;
mod eval;
mod flow;
mod fold;
mod forecast;
mod function;
pub mod image;
mod loops;
mod op;
mod placement;
mod product;
mod rounding;
mod schedule;
mod source;
mod term;
mod text;
mod verify;
mod waiting;

pub use access::{Access, AccessArgs, Action, Atomic, Rows, Space};
pub use alikeness::{lds_use_repeats, waves_meet_alike};
pub use bounds::Bounds;
pub use builder::Builder;
pub use eval::{LAST_PLAIN_EXPONENT, TWO_OVER_PI, eval};
pub use flow::Flow;
pub use forecast::{Forecast, Forecaster};
pub use function::{
    Block, BlockId, EmptyTest, End, Exit, Function, Header, Input, Inst, Kind, LaunchWord, Reg, Trap, Type, Value,
};
pub use loops::Loops;
pub use op::{Op, OpVisitor};
pub use placement::Placement;
pub use product::{Arithmetic, Product};
pub use schedule::Schedule;
pub use source::{Entry, Extent, Fingerprint, Place, Source};
pub use term::{IntoTerm, Term};
pub use verify::verify;
pub use waiting::{any_may_wait, may_wait};
