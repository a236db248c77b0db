//! Chooses the long runs of arithmetic that become a loop over slices of the wave.
//!
//! Each value of a whole wave takes several registers, so a few of them fill the CPU and the rest go through memory.
//! The values of a slice fit, and there is less to compile.

use crate::run::Run;
use crate::{Form, Simd};
use rukh_ir::{Function, Value};

/// How many registers a slice may want, for each hundred that there are.
const OVERBOOKING: u32 = 250;
/// With so many steps that do not wait for each other, a slice needs no more than fit.
const STEPS_IN_FLIGHT: usize = 8;
/// A run must have so many operations for each vector that goes into its loop or comes out.
const OPERATIONS_PER_VECTOR: usize = 4;

/// In the compact form, a run that is no longer needs no loop.
const MOST_UNLOOPED: usize = 2;
/// The CPU overlaps the slices of a run that is no longer, so those of a single register do.
const MOST_OVERLAPPED: usize = 32;

pub struct Sliced {
    pub run: Run,
    /// How many lanes a slice has.
    pub lanes: u32,
    pub inputs: Vec<Value>,
    pub outputs: Vec<Value>,
}

/// What the choice depends on, beside the run.
pub(crate) struct Slicer<'f> {
    pub function: &'f Function,
    pub simd: Simd,
    pub form: Form,
    pub comes_from_memory: &'f [bool],
    pub use_counts: &'f [usize],
}

impl Slicer<'_> {
    /// `None` if the whole wave at once is quicker.
    pub fn slice(&self, run: Run) -> Option<Sliced> {
        let function = self.function;
        if self.form == Form::Compact {
            let lanes = self.compact_lanes(&run).min(run.row_lanes).min(function.header.lanes);
            let inputs = run.inputs(function);
            let outputs = run.outputs(function, self.use_counts);
            return (!run.members.is_empty()).then_some(Sliced { run, lanes, inputs, outputs });
        }
        let lanes = self.slice_lanes(&run);
        // Much of the arithmetic on thread numbers is the same for all waves. In a loop, LLVM could not hoist it.
        let on_data = run.members.iter().filter(|value| self.comes_from_memory[value.index()]).count();
        if lanes >= function.header.lanes || lanes > run.row_lanes || 2 * on_data < run.members.len() {
            return None;
        }
        let inputs = run.inputs(function);
        let outputs = run.outputs(function, self.use_counts);
        let vectors = inputs.iter().chain(&outputs).filter(|&&value| function[value].varying).count();
        (run.members.len() >= OPERATIONS_PER_VECTOR * vectors).then_some(Sliced { run, lanes, inputs, outputs })
    }

    fn compact_lanes(&self, run: &Run) -> u32 {
        match run.members.len() {
            ..=MOST_UNLOOPED => u32::MAX,
            length if length <= MOST_OVERLAPPED || run.parallelism(self.function) >= STEPS_IN_FLIGHT / 2 => {
                self.simd.words()
            }
            _ => self.slice_lanes(run).min(2 * self.simd.words()),
        }
    }

    /// The widest slice whose values come near to fitting. Some spills cost less than steps that wait for each other.
    fn slice_lanes(&self, run: &Run) -> u32 {
        let percent = if run.parallelism(self.function) < STEPS_IN_FLIGHT { OVERBOOKING } else { 100 };
        let registers = self.simd.registers() * percent / 100;
        let per_value = (registers / run.pressure(self.function).max(1)).max(1);
        self.simd.words() << per_value.ilog2()
    }
}
