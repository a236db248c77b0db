//! Passes. Each reads one function and builds a new one, so the builder's folding runs again on every value.

mod addresses;
mod bdd;
mod demand;
mod fuse_division;
mod induction;
mod masks;
mod pair_phis;
mod prefetch;
mod promote;
mod rebuild;
mod simplify;

use crate::Function;
pub use promote::promote;

/// A round that changes nothing ends them sooner. Each finds what the one before has laid bare.
const ROUNDS: usize = 6;

/// Turns a lifted region into what the JIT compiles.
pub fn optimize(lifted: &Function) -> Function {
    let mut function = simplify::simplify(promote(lifted));
    for _ in 0..ROUNDS {
        let before = function.insts.len();
        for pass in [pair_phis::pair_phis, demand::narrow, induction::split_phis] {
            if let Some(changed) = pass(&function) {
                function = simplify::simplify(changed);
            }
        }
        if function.insts.len() == before {
            break;
        }
    }
    prefetch::add_hints(&addresses::analyze(&simplify::simplify(fuse_division::fuse(&function))))
}
