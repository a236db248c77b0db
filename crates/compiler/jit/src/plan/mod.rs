//! Chooses how each access, loop and run of arithmetic is compiled. The result is data, which `emit` writes out.

pub(crate) mod access;
pub(crate) mod lane_loop;
pub(crate) mod prefix;
mod print;
pub(crate) mod run;
mod shape;
pub(crate) mod slices;
pub(crate) mod storage;
pub(crate) mod walk;

use crate::x86::Simd;
use access::{Chooser, Strategy};
use rukh_ir::{BlockId, Function, Kind, Loops, Schedule, Value};
use run::Run;
use rustc_hash::FxHashMap;
use slices::{Sliced, Slicer};
use storage::{Home, Storage};

/// How a function is to be compiled. It prints as a line for each choice.
pub struct Plan<'f> {
    pub(crate) function: &'f Function,
    pub(crate) simd: Simd,
    pub(crate) schedule: Schedule,
    pub(crate) storage: Storage,
    pub(crate) accesses: FxHashMap<Value, Strategy>,
    /// What each reachable block computes, in order.
    pub(crate) steps: FxHashMap<BlockId, Vec<Step>>,
    pub(crate) may_wait: bool,
}

pub(crate) enum Step {
    /// One value, for the whole wave at once.
    Whole(Value),
    Sliced(Sliced),
}

impl<'f> Plan<'f> {
    /// For a function as the optimiser leaves it.
    pub fn new(function: &'f Function, simd: Simd) -> Self {
        let schedule = Schedule::new(function);
        let storage = Storage::new(function, &schedule);
        let comes_from_memory = &shape::data_dependence(function);
        let chooser = Chooser {
            function,
            loops: Loops::new(function, &schedule.flow),
            simd: simd.as_written(),
            comes_from_memory,
            is_same_in_rows: shape::sameness_in_rows(function),
        };
        let slicer = Slicer { function, simd: simd.as_written(), comes_from_memory, use_counts: &storage.use_counts };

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
        Self { function, simd, schedule, storage, accesses, steps, may_wait: rukh_ir::may_wait(function) }
    }
}

fn steps_of(mut body: &[Value], slicer: &Slicer<'_>) -> Vec<Step> {
    let mut steps = Vec::new();
    while !body.is_empty() {
        let run = Run::find(slicer.function, body, slicer.simd);
        let (now, later) = body.split_at((run.members.len() + run.uniform_values.len()).max(1));
        match slicer.slice(run) {
            Some(sliced) => steps.push(Step::Sliced(sliced)),
            None => steps.extend(now.iter().copied().map(Step::Whole)),
        }
        body = later;
    }
    steps
}
