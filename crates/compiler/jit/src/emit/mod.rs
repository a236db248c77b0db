//! Writes a [`Plan`] as LLVM's textual IR, in the spelling that versions 15 to 22 all accept.
//!
//! A barrier or a yield returns from the function, and a later call switches to the point after it. The plan says
//! where the values that live across such a point are kept.

mod access;
mod area;
mod atomics;
mod control;
mod deferred;
mod gather;
mod indexed;
mod local;
mod observed;
mod ops;
mod pattern;
mod permute;
mod prefix;
mod product;
mod read_ahead;
mod routines;
mod rows;
mod serial;
mod slices;
mod slots;
mod transpose;
mod values;
mod waves;

use crate::x86::{self, Simd};
use rukh_ir::{BlockId, Function, Schedule, Type, Value};
use rukh_llvm::writer::{Operand, Ty, Writer};
use rukh_plan::Plan;
use rukh_plan::storage::Storage;
use rustc_hash::FxHashMap;

/// The module for a function that runs so many waves as one.
pub fn llvm_text(plan: &Plan<'_>, waves: u32) -> String {
    let mut emitter = Emitter::new(plan);
    plan.schedule.flow.order.iter().for_each(|&block| emitter.block(block));
    x86::finish_module(plan.simd, emitter.module(waves))
}

struct Emitter<'f> {
    plan: &'f Plan<'f>,
    /// These three are the plan's.
    function: &'f Function,
    schedule: &'f Schedule,
    storage: &'f Storage,
    simd: Simd,
    out: Writer,
    /// The values that were computed or fetched on the way to here, within the current block.
    available: FxHashMap<Value, Operand>,
    /// The values that need no storage.
    defined: FxHashMap<Value, Operand>,
    sites: u32,
    site_of: FxHashMap<Value, u32>,
    /// The most room that a product, or a loop over lanes or slices, takes for its vectors.
    stack_bytes: usize,
    deferred: Vec<deferred::Deferred>,
    /// The room for the copies of those loads: what is taken now, and the most that ever is.
    copies_taken: usize,
    copy_bytes: usize,
    /// Each point at which a wave can resume, with its label and its pc.
    points: Vec<(u32, String, u32)>,
    /// The name of each routine, by the rest of its text.
    routines: FxHashMap<String, String>,
}

impl<'f> Emitter<'f> {
    fn new(plan: &'f Plan<'f>) -> Self {
        Self {
            plan,
            function: plan.function,
            schedule: &plan.schedule,
            storage: &plan.storage,
            simd: plan.simd.as_written(),
            out: Writer::new(plan.function.header.lanes),
            available: FxHashMap::default(),
            defined: FxHashMap::default(),
            sites: 0,
            site_of: FxHashMap::default(),
            stack_bytes: 0,
            deferred: Vec::new(),
            copies_taken: 0,
            copy_bytes: 0,
            points: Vec::new(),
            routines: FxHashMap::default(),
        }
    }
}

fn llvm_type(ty: Type) -> Ty {
    Ty::integer(ty.bits())
}

fn label(block: BlockId) -> String {
    block.to_string()
}
