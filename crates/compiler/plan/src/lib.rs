//! Chooses how each access, loop and run of arithmetic is compiled, and where each value lives. The result is data,
//! which the JIT writes out. Private to rukh.
#![forbid(unsafe_code)]

pub mod access;
mod copy;
mod form;
pub mod lane_loop;
pub mod prefix;
mod print;
pub mod run;
mod shape;
mod simd;
pub mod slices;
pub mod slots;
pub mod storage;
pub mod walk;

use access::{Chooser, Strategy};
pub use copy::CopyLayout;
pub use form::{Aim, Form};
use rukh_ir::{BlockId, Function, Kind, Loops, Schedule, Value};
use run::Run;
use rustc_hash::FxHashMap;
pub use simd::Simd;
use slices::{Sliced, Slicer};
use slots::Slots;
use storage::{Home, Storage};

/// How a function is to be compiled. It prints as a line for each choice.
pub struct Plan<'f> {
    pub function: &'f Function,
    pub simd: Simd,
    pub form: Form,
    pub schedule: Schedule,
    pub storage: Storage,
    pub slots: Slots,
    pub accesses: FxHashMap<Value, Strategy>,
    /// What each reachable block computes, in order.
    pub steps: Steps,
    pub may_wait: bool,
    /// It is observed, and one workgroup shows how all use their LDS.
    pub lds_use_repeats: bool,
    /// Whether [`Aim::Best`] would give another plan.
    pub may_improve: bool,
}

type Steps = FxHashMap<BlockId, Vec<Step>>;

pub enum Step {
    /// One value, for the whole wave at once.
    Whole(Value),
    Sliced(Sliced),
}

impl<'f> Plan<'f> {
    /// For a function as the optimiser leaves it.
    pub fn new(function: &'f Function, simd: Simd, aim: Aim) -> Self {
        let schedule = Schedule::new(function);
        let [first, best] = Form::choose(function, &schedule, simd.as_written());
        let may_improve = aim == Aim::First && first != best;
        let form = match aim {
            Aim::First => first,
            Aim::Best => best,
            Aim::Fixed(form) => form,
        };
        let mut storage = Storage::new(function, &schedule, form);
        let comes_from_memory = &shape::data_dependence(function);
        let chooser = Chooser {
            function,
            loops: Loops::new(function, &schedule.flow),
            simd: simd.as_written(),
            form,
            comes_from_memory,
            is_same_in_rows: shape::sameness_in_rows(function),
        };
        let use_counts = &storage.use_counts;
        let slicer = Slicer { function, simd: simd.as_written(), form, comes_from_memory, use_counts };

        let mut accesses = FxHashMap::default();
        let mut steps = FxHashMap::default();
        for &block in &schedule.flow.order {
            let mut needed = schedule.body(block).to_vec();
            needed.retain(|value| storage.homes[value.index()] != Home::Nowhere);
            for &value in &needed {
                if let Kind::Access(access) = function[value].kind {
                    accesses.insert(value, chooser.choose(value, &access));
                }
            }
            steps.insert(block, steps_of(&needed, &slicer));
        }
        let slots = Slots::assign(function, &schedule, &storage, &steps, form);
        storage.lay_out(function, &slots);
        let may_wait = rukh_ir::may_wait(function);
        let lds_use_repeats = function.header.is_observed && rukh_ir::lds_use_repeats(function);
        Self { function, simd, form, schedule, storage, slots, accesses, steps, may_wait, lds_use_repeats, may_improve }
    }
}

fn steps_of(mut body: &[Value], slicer: &Slicer<'_>) -> Vec<Step> {
    let mut steps = Vec::new();
    let whole = |values: &[Value]| Vec::from_iter(values.iter().copied().map(Step::Whole));
    while !body.is_empty() {
        let run = Run::find(slicer.function, body, slicer.simd, slicer.form);
        let (now, later) = body.split_at(run.length().max(1));
        let before = whole(&run.before);
        let after = whole(&run.after);
        match slicer.slice(run) {
            Some(sliced) => steps.extend(before.into_iter().chain([Step::Sliced(sliced)]).chain(after)),
            None => steps.extend(whole(now)),
        }
        body = later;
    }
    steps
}
