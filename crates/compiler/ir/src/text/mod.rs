//! The text form of a function, for dumps and tests. `Display` prints it and `FromStr` reads it back.
//!
//! ```text
//! function lanes=32 waves=2 launch=640
//! b0():
//!   %lane:vi32 = table lane
//!   %address:vi32 = shl %lane, 0x2
//!   %load = load.lds 1x4 0xffffffff, 0x0_i64, %address
//!   %word:vi32 = extract(0) %load
//!   write(vector(0)) %word
//!   leave jump 0x100_i64
//! ```
//!
//! - A block's label lists its predecessors, in the order of its phis' operands.
//! - A `v` before a type marks a varying value. A value without a type is an effect, and needs no name.
//! - A constant is `true`, `false`, a word, or a number with the suffix `_i64`.
//! - An access has its action and space, then `count`x`size`, and then the operands that [`Access::split`] names.
//! - `;` starts a comment.
//!
//! [`Access::split`]: crate::Access::split

mod parse;
mod print;

use crate::{Action, Kind, Space};
use std::fmt::Debug;

/// The spelling of a variant: its `Debug` form in lower case, as one word.
fn word(variant: impl Debug) -> String {
    format!("{variant:?}").to_lowercase().replace(' ', "")
}

fn access_word(action: Action, space: Space) -> String {
    format!("{}.{}", word(action), word(space))
}

/// For any kind but a constant, a table or an access.
fn kind_word(kind: Kind) -> String {
    match kind {
        Kind::Op(op) => word(op),
        Kind::Phi { is_exec: true } => "phi.exec".to_owned(),
        Kind::Phi { is_exec: false } => "phi".to_owned(),
        Kind::Product(product) => {
            let arithmetic = word(product.arithmetic);
            format!("product({arithmetic},{},{},{},{})", product.size, product.blocks, product.depth, product.height)
        }
        _ => word(kind),
    }
}
