//! Plans, and the functions that make and change them.

use crate::callbacks::Callbacks;
use crate::problem::{DataType, Embedding, Problem, RawType, Transform};
use crate::status::Face;
use parking_lot::Mutex;
use rukh_ffi::{In, Out, enumeration, export};
use rukh_operand::{Queue, Status, decode, ensure, handles, lookup, put, refuse};
use rukh_runtime::{Address, Handle, Handles};
use std::ffi::c_int;
use std::sync::Arc;

/// That of ROCm 7.2.
const VERSION: [c_int; 3] = [1, 0, 22];

enumeration! {
    /// `hipfftLibraryPropertyType`: a part of the version.
    Property: c_int { 0 => VERSION[0], 1 => VERSION[1], 2 => VERSION[2] }
}

#[derive(Clone)]
pub struct Plan {
    /// `None` until the plan is made.
    pub problem: Option<Arc<Problem>>,
    pub stream: Handle,
    pub scale: f64,
    /// As in hipFFT, a factor counts only from when the plan is next made.
    next_scale: f64,
    pub callbacks: Callbacks,
    /// The devices among which its data is spread, if it is.
    pub devices: Vec<usize>,
}

impl Plan {
    pub fn problem(&self) -> Status<Arc<Problem>> {
        self.problem.clone().ok_or_else(|| refuse!(Handle, "plan has been created, but not made"))
    }
}

static PLANS: Handles<Mutex<Plan>> = Handles::new();

pub fn find(plan: Handle) -> Status<Plan> {
    Ok(lookup(&PLANS, "plan", plan)?.lock().clone())
}

fn create(plan: &Out<Handle>, problem: Option<Problem>) -> Status {
    let new = Plan {
        problem: problem.map(Arc::new),
        stream: Handle::NULL,
        scale: 1.0,
        next_scale: 1.0,
        callbacks: Callbacks::default(),
        devices: Vec::new(),
    };
    handles::create(&PLANS, "plan", plan, Mutex::new(new))
}

pub fn change(plan: Handle, change: impl FnOnce(&mut Plan)) -> Status {
    lookup(&PLANS, "plan", plan).map(|plan| change(&mut plan.lock()))
}

/// The four functions that take a problem in one form.
macro_rules! forms {
    ($($new:ident $make:ident $size:ident $estimate:ident ($($argument:ident: $ty:ty),*) => $problem:expr;)*) => {$(
        export!(
            fn $new(plan: Out<Handle>, $($argument: $ty),*) -> Status {
                create(&plan, Some($problem?))
            }

            fn $estimate($($argument: $ty,)* size: Out<usize>) -> Status {
                $problem.and_then(|_| put("workSize", &size, 0))
            }
        );
        forms!(@made $make $size ($($argument: $ty),*) => $problem);
    )*};
    (
        @made $make:ident $size:ident ($($argument:ident: $ty:ty),*) $(then $last:ident: $last_ty:ty)?
        => $problem:expr
    ) => {
        export!(
            fn $make(plan: Handle, $($argument: $ty,)* size: Out<usize> $(, $last: $last_ty)?) -> Status {
                let problem = Arc::new($problem?);
                change(plan, |plan| {
                    plan.problem = Some(problem);
                    plan.scale = plan.next_scale;
                    plan.callbacks = Callbacks::default();
                    // There is a size for each device.
                    _ = size.set_all(vec![0; plan.devices.len().max(1)]);
                })
            }

            fn $size(_plan: Handle, $($argument: $ty,)* size: Out<usize> $(, $last: $last_ty)?) -> Status {
                $problem.and_then(|_| put("workSize", &size, 0))
            }
        );
    };
}

forms! {
    hipfftPlan1d hipfftMakePlan1d hipfftGetSize1d hipfftEstimate1d
        (x: c_int, ty: RawType, batch: c_int) => Problem::new(&[x], Transform::of(ty)?, batch);
    hipfftPlan2d hipfftMakePlan2d hipfftGetSize2d hipfftEstimate2d
        (x: c_int, y: c_int, ty: RawType) => Problem::new(&[x, y], Transform::of(ty)?, 1);
    hipfftPlan3d hipfftMakePlan3d hipfftGetSize3d hipfftEstimate3d
        (x: c_int, y: c_int, z: c_int, ty: RawType) => Problem::new(&[x, y, z], Transform::of(ty)?, 1);
    hipfftPlanMany hipfftMakePlanMany hipfftGetSizeMany hipfftEstimateMany
        (rank: c_int, n: In<c_int>, inembed: In<c_int>, istride: c_int, idist: c_int,
            onembed: In<c_int>, ostride: c_int, odist: c_int, ty: RawType, batch: c_int)
        => Problem::many(
            rank, n, Embedding::new(inembed, istride, idist), Embedding::new(onembed, ostride, odist),
            Transform::of(ty)?, batch,
        );
}

forms!(@made hipfftMakePlanMany64 hipfftGetSizeMany64
(rank: c_int, n: In<i64>, inembed: In<i64>, istride: i64, idist: i64,
    onembed: In<i64>, ostride: i64, odist: i64, ty: RawType, batch: i64)
=> Problem::many(
    rank, n, Embedding::new(inembed, istride, idist), Embedding::new(onembed, ostride, odist),
    Transform::of(ty)?, batch,
));

forms!(@made hipfftXtMakePlanMany hipfftXtGetSizeMany
(rank: c_int, n: In<i64>, inembed: In<i64>, istride: i64, idist: i64, input: DataType,
    onembed: In<i64>, ostride: i64, odist: i64, output: DataType, batch: i64) then execution: DataType
=> Problem::many(
    rank, n, Embedding::new(inembed, istride, idist), Embedding::new(onembed, ostride, odist),
    Transform::between(input, output, execution)?, batch,
));

export!(
    fn hipfftCreate(plan: Out<Handle>) -> Status {
        create(&plan, None)
    }

    fn hipfftDestroy(plan: Handle) -> Status {
        if plan == Handle::NULL { Ok(()) } else { handles::destroy(&PLANS, "plan", plan) }
    }

    fn hipfftSetStream(plan: Handle, stream: Handle) -> Status {
        Queue::new(stream).and_then(|_| change(plan, |plan| plan.stream = stream))
    }

    fn hipfftExtPlanScaleFactor(plan: Handle, scale: f64) -> Status {
        ensure!(scale.is_finite(), Value, "scalefactor is {scale}");
        change(plan, |plan| plan.next_scale = scale)
    }

    fn hipfftGetSize(plan: Handle, size: Out<usize>) -> Status {
        lookup(&PLANS, "plan", plan).and_then(|_| put("workSize", &size, 0))
    }

    fn hipfftSetAutoAllocation(plan: Handle, _allocates: c_int) -> Status {
        lookup(&PLANS, "plan", plan).map(drop)
    }

    fn hipfftSetWorkArea(plan: Handle, _area: Address) -> Status {
        lookup(&PLANS, "plan", plan).map(drop)
    }

    fn hipfftGetVersion(version: Out<c_int>) -> Status {
        put("version", &version, VERSION.into_iter().fold(0, |version, part| 100 * version + part))
    }

    fn hipfftGetProperty(which: Property, value: Out<c_int>) -> Status {
        put("value", &value, decode!("type", which)?)
    }
);
