//! Passes. Each reads one function and builds a new one, so the builder's folding runs again on every value.

mod addresses;
mod aperture;
mod bdd;
mod demand;
mod forward;
mod fuse_atomic;
mod fuse_division;
mod induction;
mod lanewise;
mod masks;
mod pair_phis;
mod pair_waves;
mod patterns;
mod prefetch;
mod promote;
mod rebuild;
mod simplify;

use crate::{Flow, Function, Kind};
pub use forward::forward;
pub use promote::promote;

/// A round that changes nothing ends them sooner. Each finds what the one before has laid bare.
const ROUNDS: usize = 6;

/// Turns a lifted region into what the JIT compiles. With `paired_words`, the result may run two waves as one, and then
/// has twice the lanes. No loop without a barrier then carries more than so many words for each lane.
pub fn optimize(lifted: &Function, paired_words: Option<u32>) -> Function {
    let mut single = settle(promote(lifted));
    for pass in [aperture::resolve, fuse_atomic::fuse] {
        single = pass(&single).map_or(single, settle);
    }
    let paired = paired_words.and_then(|words| pair_waves::pair(&single, words));
    let function = paired.map_or_else(|| without_active(&single), settle);
    prefetch::add_hints(&addresses::analyze(&simplify::simplify(function)))
}

fn settle(function: Function) -> Function {
    let mut function = simplify::simplify(function);
    for _ in 0..ROUNDS {
        let before = function.insts.len();
        for pass in [demand::narrow, pair_phis::pair_phis, induction::split_phis] {
            if let Some(changed) = pass(&function) {
                function = simplify::simplify(changed);
            }
        }
        if function.insts.len() == before {
            break;
        }
    }
    fuse_division::fuse(&function)
}

fn without_active(function: &Function) -> Function {
    rebuild::rebuild(function, |rebuild| {
        rebuild.run(&Flow::new(function), |rebuild, value| {
            (function[value].kind == Kind::Active).then(|| rebuild.builder.word(0))
        });
    })
}
