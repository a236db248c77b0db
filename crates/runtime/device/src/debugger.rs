//! How a debugger takes part in a launch.

use crate::Kernel;
use rukh_exec::{Fault, Outcome, Program, Progress, Workgroup};
use rukh_lift::Shape;
use std::sync::Arc;

/// A launch, as a debugger sees it.
pub struct Debuggee {
    pub kernel: Arc<Kernel>,
    pub shape: Shape,
    /// How many workgroups there are along each axis.
    pub groups: [u32; 3],
    /// No other launch has it.
    pub serial: u64,
}

pub trait Debugger: Sync {
    /// Whether it takes the launch's workgroups instruction by instruction. They then run on one thread, in order.
    fn steps(&self, launch: &Debuggee) -> bool;

    /// Gives the workgroup a turn, on `program` or by itself.
    fn run(&self, launch: &Debuggee, program: &dyn Program, group: &mut Workgroup) -> Outcome<Progress>;

    /// `explain` reports the fault. The program learns of it only when this returns.
    fn stop_at_fault(&self, launch: &Debuggee, group: &mut Workgroup, fault: &Fault, explain: &dyn Fn(&Workgroup));
}
