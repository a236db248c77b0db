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
    Direction: bool { -1 => false, 1 => true }
}

const FORWARD: Direction = Direction(-1);
const BACKWARD: Direction = Direction(1);

fn execute(handle: Handle, transform: Transform, from: Address, to: Address, direction: Direction) -> Status {
    let Plan { problem, stream, scale, .. } = plan::find(handle)?;
    let problem = problem.ok_or_else(|| refuse!(Handle, "plan has been created, but not made"))?;
    ensure!(problem.transform == transform, Handle, "plan was made for another type of transform");
    // For these two hipFFT says only that the execution failed.
    let is_inverse =
        direction.get().ok_or_else(|| refuse!(Device, "direction is {}, and neither -1 nor 1", direction.0))?;
    ensure!(!from.is_null() && !to.is_null(), Device, "idata or odata is null");
    let queue = Queue::new(stream)?;
    let is_in_place = from == to;
    let kind = match transform.form {
        Form::FromReal => TransformKind::FromReal,
        Form::ToReal => TransformKind::ToReal,
        Form::Complex if is_inverse => TransformKind::Inverse,
        Form::Complex => TransformKind::Forward,
    };
    let way = usize::from(is_inverse);

    let (from, from_strides) = problem.operand(&queue, Side::Input, from, is_in_place)?;
    let (to, to_strides) = problem.operand(&queue, Side::Output, to, is_in_place)?;
    let overlap = is_in_place && from_strides != to_strides;
    queue.run(5.0 * to.count(), move |team| {
        let Problem { lens, single, double, .. } = &*problem;
        let from = from.tensor();
        let to = to.tensor();
        if transform.ty == Type::F32 {
            single[way].get_or_init(|| Fourier::new(kind, lens, fourier::single)).run(team, from, to, scale, overlap);
        } else {
            double[way].get_or_init(|| Fourier::new(kind, lens, fourier::double)).run(team, from, to, scale, overlap);
        }
    })
}

export!(
    fn hipfftExecC2C(plan: Handle, from: Address, to: Address, direction: Direction) -> Status {
        execute(plan, Transform::C2C, from, to, direction)
    }

    fn hipfftExecR2C(plan: Handle, from: Address, to: Address) -> Status {
        execute(plan, Transform::R2C, from, to, FORWARD)
    }

    fn hipfftExecC2R(plan: Handle, from: Address, to: Address) -> Status {
        execute(plan, Transform::C2R, from, to, BACKWARD)
    }

    fn hipfftExecZ2Z(plan: Handle, from: Address, to: Address, direction: Direction) -> Status {
        execute(plan, Transform::Z2Z, from, to, direction)
    }

    fn hipfftExecD2Z(plan: Handle, from: Address, to: Address) -> Status {
        execute(plan, Transform::D2Z, from, to, FORWARD)
    }

    fn hipfftExecZ2D(plan: Handle, from: Address, to: Address) -> Status {
        execute(plan, Transform::Z2D, from, to, BACKWARD)
    }
);
