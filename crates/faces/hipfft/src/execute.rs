//! Runs a plan.

use crate::plan::{self, Plan};
use crate::problem::{Form, Problem, Side, Transform};
use crate::status::Face;
use rukh_ffi::{enumeration, export};
use rukh_math::Type;
use rukh_math::fourier::{self, Fourier, TransformKind};
use rukh_operand::{Queue, Status, ensure, refuse};
use rukh_runtime::{Address, Handle};

enumeration! {
    /// Whether the transform is the inverse.
    pub Direction: bool { -1 => false, 1 => true }
}

pub const FORWARD: Direction = Direction(-1);
pub const BACKWARD: Direction = Direction(1);

/// Without a `transform`, it is the plan's own.
pub fn execute(plan: &Plan, transform: Option<Transform>, buffers: [Address; 2], direction: Direction) -> Status {
    let problem = plan.problem()?;
    ensure!(transform.is_none_or(|it| it == problem.transform), Handle, "plan was made for another type of transform");
    // For these two hipFFT says only that the execution failed.
    let kind = match (problem.transform.form, direction.get()) {
        (Form::FromReal, _) => TransformKind::FromReal,
        (Form::ToReal, _) => TransformKind::ToReal,
        (Form::Complex, Some(true)) => TransformKind::Inverse,
        (Form::Complex, Some(false)) => TransformKind::Forward,
        (Form::Complex, None) => return Err(refuse!(Device, "direction is {}, and neither -1 nor 1", direction.0)),
    };
    ensure!(!buffers.contains(&Address::NULL), Device, "idata or odata is null");
    let queue = Queue::new(plan.stream)?;
    let is_in_place = buffers[0] == buffers[1];
    let stage =
        |side: Side| plan.callbacks.stage(&queue, side, buffers[side as usize], problem.layout(side, is_in_place));
    let input = stage(Side::Input)?;
    let output = stage(Side::Output)?;
    let from = input.layout.operand(&queue, "idata", input.address)?;
    let to = output.layout.operand(&queue, "odata", output.address)?;
    let overlap = input.address == output.address && input.layout != output.layout;
    let way = usize::from(kind == TransformKind::Inverse);
    let scale = plan.scale;

    input.call_back(plan.stream)?;
    queue.run(5.0 * to.count(), move |team| {
        let Problem { transform, lens, single, double, .. } = &*problem;
        let from = from.tensor();
        let to = to.tensor();
        if transform.ty == Type::F64 {
            double[way].get_or_init(|| Fourier::new(kind, lens, fourier::double)).run(team, from, to, scale, overlap);
        } else {
            single[way].get_or_init(|| Fourier::new(kind, lens, fourier::single)).run(team, from, to, scale, overlap);
        }
    })?;
    output.call_back(plan.stream)
}

export!(
    fn hipfftExecC2C(plan: Handle, from: Address, to: Address, direction: Direction) -> Status {
        execute(&plan::find(plan)?, Some(Transform::C2C), [from, to], direction)
    }

    fn hipfftExecR2C(plan: Handle, from: Address, to: Address) -> Status {
        execute(&plan::find(plan)?, Some(Transform::R2C), [from, to], FORWARD)
    }

    fn hipfftExecC2R(plan: Handle, from: Address, to: Address) -> Status {
        execute(&plan::find(plan)?, Some(Transform::C2R), [from, to], BACKWARD)
    }

    fn hipfftExecZ2Z(plan: Handle, from: Address, to: Address, direction: Direction) -> Status {
        execute(&plan::find(plan)?, Some(Transform::Z2Z), [from, to], direction)
    }

    fn hipfftExecD2Z(plan: Handle, from: Address, to: Address) -> Status {
        execute(&plan::find(plan)?, Some(Transform::D2Z), [from, to], FORWARD)
    }

    fn hipfftExecZ2D(plan: Handle, from: Address, to: Address) -> Status {
        execute(&plan::find(plan)?, Some(Transform::Z2D), [from, to], BACKWARD)
    }

    fn hipfftXtExec(plan: Handle, from: Address, to: Address, direction: Direction) -> Status {
        execute(&plan::find(plan)?, None, [from, to], direction)
    }
);
