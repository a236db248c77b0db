//! hipFFT. No plan needs a work area.
#![allow(non_snake_case, reason = "exports keep their C names")]
#![allow(clippy::too_many_arguments, reason = "exports keep their C signatures")]

use crate::handles::{Handle, Handles};
use crate::library::{self, Fault, Operand, Queue, Status, choose, ensure, get, lookup, put, refuse};
use crate::pointers::{In, Out};
use parking_lot::Mutex;
use rukh_math::Type;
use rukh_math::fourier::{self, Fourier, Kind};
use std::ffi::{c_char, c_int};
use std::sync::{Arc, OnceLock};

macro_rules! export {
    ($($functions:tt)*) => { library::export_as!("rukh_hipfft_", code; $($functions)*); };
}

/// That of ROCm 6.0.
const VERSION: [c_int; 3] = [1, 0, 12];

/// The values of `hipfftType`.
const C2C: c_int = 0x29;
const R2C: c_int = 0x2a;
const C2R: c_int = 0x2c;
const DOUBLE: c_int = 0x40;

fn code(fault: Fault) -> c_int {
    match fault {
        Fault::Handle => 1,
        Fault::Pointer | Fault::Value => 4,
        Fault::Device => 6,
        Fault::Size => 8,
        Fault::Unsupported => 16,
    }
}

/// What is to be transformed.
struct Problem {
    ty: c_int,
    batch: usize,
    lens: Vec<usize>,
    /// Of the input and the output, in elements, the batch's first. By default there are no gaps.
    strides: Option<[Vec<usize>; 2]>,
    /// Forward and inverse. Each is made when it first runs.
    single: [OnceLock<Fourier<f32>>; 2],
    double: [OnceLock<Fourier<f64>>; 2],
}

#[derive(Clone)]
struct Plan {
    problem: Option<Arc<Problem>>,
    stream: Handle,
    scale: f64,
    /// As in hipFFT, a factor counts only from when the plan is next made.
    next_scale: f64,
}

static PLANS: Handles<Mutex<Plan>> = Handles::new();

fn positive(name: &str, value: impl Into<i64>) -> Status<usize> {
    let value = value.into();
    ensure!(value > 0, Size, "{name} is {value}, and must be at least 1");
    Ok(value as usize)
}

/// The lengths that an array is stored with, and the distances between its elements and between the batch's members.
type Layout<I> = (In<I>, I, I);

impl Problem {
    fn new(lens: &[impl Into<i64> + Copy], ty: c_int, batch: impl Into<i64>) -> Status<Self> {
        ensure!([C2C, R2C, C2R].contains(&(ty & !DOUBLE)), Value, "type is {ty:#x}, which is none of its values");
        let lens = lens.iter().map(|&len| positive("a length", len)).collect::<Status<_>>()?;
        let (batch, single, double) = (positive("batch", batch)?, <_>::default(), <_>::default());
        Ok(Self { ty, batch, lens, strides: None, single, double })
    }

    fn many<I: Into<i64> + Copy>(
        rank: c_int,
        lens: In<I>,
        layouts: [Layout<I>; 2],
        ty: c_int,
        batch: I,
    ) -> Status<Self> {
        let [has_input, has_output] = layouts.map(|(stored, ..)| !stored.is_null());
        ensure!(has_input == has_output, Value, "only one of inembed and onembed is null");
        let is_negative = |&(_, stride, distance): &Layout<I>| stride.into() < 0 || distance.into() < 0;
        ensure!(rank >= 0 && !layouts.iter().any(is_negative), Value, "the rank, a stride or a distance is negative");
        ensure!((1..=3).contains(&rank), Size, "rank is {rank}, and must be 1, 2 or 3");
        let lens = (0..rank as usize).map(|axis| get("n", lens, axis)).collect::<Status<Vec<_>>>()?;
        ensure!(lens.iter().all(|&len| len.into() >= 0), Value, "a length is negative");
        let mut problem = Self::new(&lens, ty, batch)?;
        let strides = |(stored, stride, distance): Layout<I>| {
            let mut strides = vec![positive("a stride", stride)?];
            for axis in (1..lens.len()).rev() {
                strides.insert(0, strides[0].saturating_mul(positive("a stored length", get("embed", stored, axis)?)?));
            }
            strides.insert(0, if problem.batch > 1 { positive("a distance", distance)? } else { 0 });
            Ok(strides)
        };
        if has_input {
            problem.strides = Some([strides(layouts[0])?, strides(layouts[1])?]);
        }
        Ok(problem)
    }

    /// Side 0 is the input. A real line that is transformed in place is padded to the size of its transform.
    fn operand(&self, queue: &Queue, side: usize, address: u64, is_in_place: bool) -> Status<(Operand, Vec<usize>)> {
        let (form, last) = (self.ty & !DOUBLE, self.lens.len());
        let parts = if form == [R2C, C2R][side] { 1 } else { 2 };
        let (mut lens, half) = ([&[self.batch], &self.lens[..], &[parts]].concat(), self.lens[last - 1] / 2 + 1);
        if form != C2C && parts == 2 {
            lens[last] = half;
        }
        let line = if parts == 1 && is_in_place { 2 * half } else { lens[last] };
        let packed = |axis| lens[axis + 1..last].iter().fold(line, |stride: usize, &len| stride.saturating_mul(len));
        let given = self.strides.as_ref().map(|strides| strides[side].clone());
        let strides = given.unwrap_or_else(|| (0..last).map(packed).chain([1]).collect());
        let strides: Vec<_> = strides.into_iter().map(|stride| stride.saturating_mul(parts)).chain([1]).collect();
        let ty = if self.ty & DOUBLE == 0 { Type::F32 } else { Type::F64 };
        Ok((queue.operand(["idata", "odata"][side], address, ty, &lens, &strides)?, strides))
    }
}

fn execute(handle: Handle, ty: c_int, from: u64, to: u64, direction: c_int) -> Status {
    let Plan { problem, stream, scale, .. } = lookup(&PLANS, "plan", handle)?.lock().clone();
    let problem = problem.ok_or_else(|| refuse!(Handle, "plan has been created, but not made"))?;
    ensure!(problem.ty == ty, Handle, "plan was made for another type of transform");
    // For these two hipFFT says only that the execution failed.
    ensure!(direction == -1 || direction == 1, Device, "direction is {direction}, and neither -1 nor 1");
    ensure!(from != 0 && to != 0, Device, "idata or odata is null");
    let queue = Queue::new(stream)?;
    let is_in_place = from == to;
    let way = usize::from(direction == 1);
    let kind = match ty & !DOUBLE {
        R2C => Kind::FromReal,
        C2R => Kind::ToReal,
        _ => [Kind::Forward, Kind::Inverse][way],
    };
    let (from, from_strides) = problem.operand(&queue, 0, from, is_in_place)?;
    let (to, to_strides) = problem.operand(&queue, 1, to, is_in_place)?;
    let overlap = is_in_place && from_strides != to_strides;
    queue.run(5.0 * to.count(), move |team| {
        let (Problem { lens, single, double, .. }, from, to) = (&*problem, from.tensor(), to.tensor());
        if ty & DOUBLE == 0 {
            single[way].get_or_init(|| Fourier::new(kind, lens, fourier::single)).run(team, from, to, scale, overlap);
        } else {
            double[way].get_or_init(|| Fourier::new(kind, lens, fourier::double)).run(team, from, to, scale, overlap);
        }
    })
}

fn create(plan: &Out<Handle>, problem: Option<Problem>) -> Status {
    let new = Plan { problem: problem.map(Arc::new), stream: Handle::NULL, scale: 1.0, next_scale: 1.0 };
    library::create(&PLANS, "plan", plan, Mutex::new(new))
}

fn change(plan: Handle, change: impl FnOnce(&mut Plan)) -> Status {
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
    (@made $make:ident $size:ident ($($argument:ident: $ty:ty),*) => $problem:expr) => {
        export!(
            fn $make(plan: Handle, $($argument: $ty,)* size: Out<usize>) -> Status {
                let problem = Arc::new($problem?);
                change(plan, |plan| {
                    plan.problem = Some(problem);
                    plan.scale = plan.next_scale;
                    size.offer(0);
                })
            }

            fn $size(_plan: Handle, $($argument: $ty,)* size: Out<usize>) -> Status {
                $problem.and_then(|_| put("workSize", &size, 0))
            }
        );
    };
}

forms! {
    hipfftPlan1d hipfftMakePlan1d hipfftGetSize1d hipfftEstimate1d
        (x: c_int, ty: c_int, batch: c_int) => Problem::new(&[x], ty, batch);
    hipfftPlan2d hipfftMakePlan2d hipfftGetSize2d hipfftEstimate2d
        (x: c_int, y: c_int, ty: c_int) => Problem::new(&[x, y], ty, 1);
    hipfftPlan3d hipfftMakePlan3d hipfftGetSize3d hipfftEstimate3d
        (x: c_int, y: c_int, z: c_int, ty: c_int) => Problem::new(&[x, y, z], ty, 1);
    hipfftPlanMany hipfftMakePlanMany hipfftGetSizeMany hipfftEstimateMany
        (rank: c_int, n: In<c_int>, inembed: In<c_int>, istride: c_int, idist: c_int,
            onembed: In<c_int>, ostride: c_int, odist: c_int, ty: c_int, batch: c_int)
        => Problem::many(rank, n, [(inembed, istride, idist), (onembed, ostride, odist)], ty, batch);
}

forms!(@made hipfftMakePlanMany64 hipfftGetSizeMany64
    (rank: c_int, n: In<i64>, inembed: In<i64>, istride: i64, idist: i64,
        onembed: In<i64>, ostride: i64, odist: i64, ty: c_int, batch: i64)
    => Problem::many(rank, n, [(inembed, istride, idist), (onembed, ostride, odist)], ty, batch));

#[unsafe(export_name = "rukh_hipfft_missing")]
extern "C" fn missing(name: In<c_char>) -> c_int {
    crate::unsupported::refuse(name);
    code(Fault::Unsupported)
}

export!(
    fn hipfftCreate(plan: Out<Handle>) -> Status {
        create(&plan, None)
    }

    fn hipfftDestroy(plan: Handle) -> Status {
        if plan == Handle::NULL { Ok(()) } else { library::destroy(&PLANS, "plan", plan) }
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

    fn hipfftSetWorkArea(plan: Handle, _area: u64) -> Status {
        lookup(&PLANS, "plan", plan).map(drop)
    }

    fn hipfftGetVersion(version: Out<c_int>) -> Status {
        put("version", &version, VERSION.into_iter().fold(0, |version, part| 100 * version + part))
    }

    fn hipfftGetProperty(which: c_int, value: Out<c_int>) -> Status {
        put("value", &value, choose("type", which, 0, &VERSION)?)
    }

    fn hipfftExecC2C(plan: Handle, from: u64, to: u64, direction: c_int) -> Status {
        execute(plan, C2C, from, to, direction)
    }

    fn hipfftExecR2C(plan: Handle, from: u64, to: u64) -> Status {
        execute(plan, R2C, from, to, -1)
    }

    fn hipfftExecC2R(plan: Handle, from: u64, to: u64) -> Status {
        execute(plan, C2R, from, to, 1)
    }

    fn hipfftExecZ2Z(plan: Handle, from: u64, to: u64, direction: c_int) -> Status {
        execute(plan, DOUBLE | C2C, from, to, direction)
    }

    fn hipfftExecD2Z(plan: Handle, from: u64, to: u64) -> Status {
        execute(plan, DOUBLE | R2C, from, to, -1)
    }

    fn hipfftExecZ2D(plan: Handle, from: u64, to: u64) -> Status {
        execute(plan, DOUBLE | C2R, from, to, 1)
    }
);
