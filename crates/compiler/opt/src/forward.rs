//! Hands what an instruction writes to the next that reads it, and keeps the registers up to date all the same.
//!
//! **Needs** a lifted function of one block.
//!
//! **Sound because** every write stays, and only a write changes a register. An indexed write may change any, so all
//! that is known is forgotten there.
//!
//! **Gives up on** indexed reads.

use crate::rebuild::rebuild;
use rukh_ir::{Flow, Function, Kind};
use std::collections::BTreeMap;

/// For a single block. Markers stay, and at each the registers hold what the instructions before it left there.
pub fn forward(lifted: &Function) -> Function {
    rebuild(lifted, |rebuild| {
        let mut known = BTreeMap::new();
        rebuild.run(&Flow::new(lifted), |rebuild, value| {
            match lifted[value].kind {
                Kind::Read(reg) => return Some(*known.entry(reg).or_insert_with(|| rebuild.builder.read(reg))),
                Kind::Write(reg) => drop(known.insert(reg, rebuild.get(lifted[value].args[0]))),
                Kind::WriteIndexed(_) => known.clear(),
                _ => {}
            }
            None
        });
    })
}
