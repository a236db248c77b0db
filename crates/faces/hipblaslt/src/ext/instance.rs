//! `GemmInstance`, and with it `Gemm` and `GroupedGemm`, which add no data: a list of problems that can be run.
//!
//! Its destructor is in the header, so the program itself lets go of the `shared_ptr` in it. rukh keeps its state
//! behind that pointer, and learns from the owner's virtual functions when the object is gone.
#![allow(unsafe_code, reason = "it lays out a C++ object")]

use super::algorithms::suggest;
use super::values::problem_type;
use crate::algorithm::{Algorithm, Suggestion};
use crate::context::Face;
use crate::fields::Fields;
use crate::problem::Problem;
use crate::work::Work;
use parking_lot::Mutex;
use rukh_ffi::cxx::{Vector, operator_delete};
use rukh_ffi::{In, Out, Value, export};
use rukh_operand::{Queue, Status, ensure, get, lookup, put, refuse};
use rukh_runtime::queueing::event;
use rukh_runtime::{Handle, Handles, stream};
use std::ffi::{c_int, c_void};
use std::sync::Arc;

/// The values of `GemmType`.
pub const SINGLE: c_int = 1;
pub const GROUPED: c_int = 2;

#[derive(Clone, Default)]
pub struct State {
    pub problem_type: Fields,
    pub problems: Vec<Problem>,
}

static STATES: Handles<Mutex<State>> = Handles::new();

/// The control block of a `shared_ptr`. No function copies that, so it has one owner.
#[repr(C)]
struct Owner {
    /// Two destructors, `_M_dispose` and `_M_destroy`. C++ calls only the last two.
    virtual_functions: &'static [unsafe extern "C" fn(*mut Owner); 4],
    references: [c_int; 2],
    state: Handle,
}

extern "C" fn ignore(_: *mut Owner) {}

/// # Safety
/// The owner must be from [`Instance::new`], or null, and may not be used again.
unsafe extern "C" fn release(owner: *mut Owner) {
    if !owner.is_null() {
        // SAFETY: the caller vouches for it.
        let state = unsafe { Box::from_raw(owner) }.state;
        let _ = rukh_ffi::gate::pass("__release", || STATES.remove(state));
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Instance {
    virtual_functions: &'static [extern "C" fn(Out<Instance>); 2],
    kind: c_int,
    unused_count: usize,
    /// An empty vector.
    unused_problem_types: [usize; 3],
    pub handle: Handle,
    state: Handle,
    owner: *mut Owner,
    workspace_size: usize,
}

extern "C" fn destroy(this: Out<Instance>) {
    if let Some(instance) = Instance::take(&this) {
        // SAFETY: the owner has just been taken out of its object.
        unsafe { release(instance.owner) };
    }
}

extern "C" fn delete(this: Out<Instance>) {
    destroy(this);
    // SAFETY: C++ calls this destructor for an object that `new` made.
    unsafe { operator_delete(this.address() as *mut c_void) };
}

impl Instance {
    pub fn new(handle: Handle, kind: c_int, problem_type: Fields) -> Self {
        let state = STATES.add(Arc::new(Mutex::new(State { problem_type, problems: Vec::new() })));
        let owner = Owner { virtual_functions: &[ignore, ignore, ignore, release], references: [1, 1], state };
        Self {
            virtual_functions: &[destroy, delete],
            kind,
            unused_count: 0,
            unused_problem_types: [0; 3],
            handle,
            state,
            owner: Box::into_raw(Box::new(owner)),
            workspace_size: 0,
        }
    }

    /// Leaves the object as one that has been moved from.
    fn take(this: &Out<Self>) -> Option<Self> {
        let instance = this.get().ok()?;
        this.offer(Self { state: Handle::NULL, owner: std::ptr::null_mut(), ..instance });
        Some(instance)
    }

    pub fn state(this: In<Self>) -> Status<Arc<Mutex<State>>> {
        lookup(&STATES, "this", get("this", this, 0)?.state)
    }

    pub fn problems(this: In<Self>) -> Status<Vec<Problem>> {
        let problems = Self::state(this)?.lock().problems.clone();
        ensure!(!problems.is_empty(), Value, "no problem has been set");
        Ok(problems)
    }
}

fn record(event: Handle, stream: Handle) -> Status {
    let Some(event) = event.non_null() else { return Ok(()) };
    let recorded = stream::find(stream).and_then(|stream| event::record(event, &stream, false));
    recorded.map_err(|_| refuse!(Value, "an event cannot be recorded in the stream"))
}

macro_rules! constructor {
    ($name:ident, $kind:expr) => {
        export!(
            fn $name(
                this: Out<Instance>,
                handle: Handle,
                on_a: c_int,
                on_b: c_int,
                a_type: c_int,
                b_type: c_int,
                c_type: c_int,
                d_type: c_int,
                compute_type: c_int,
            ) -> Status {
                let problem_type = problem_type([on_a, on_b, a_type, b_type, c_type, d_type, compute_type]);
                put("this", &this, Instance::new(handle, $kind, problem_type))
            }
        );
    };
}
constructor!(gemm_new, SINGLE);
constructor!(grouped_new, GROUPED);

export!(
    fn instance_new(this: Out<Instance>, handle: Handle, kind: c_int) -> Status {
        put("this", &this, Instance::new(handle, kind, Fields::default()))
    }

    fn instance_move(this: Out<Instance>, other: Out<Instance>) -> Value<u64> {
        Instance::take(&other).inspect(|&instance| this.offer(instance));
        Value(this.address())
    }

    fn instance_assign_move(this: Out<Instance>, other: Out<Instance>) -> Value<u64> {
        if let Some(instance) = Instance::take(&other) {
            destroy(this);
            this.offer(instance);
        }
        Value(this.address())
    }

    fn instance_kind(this: In<Instance>) -> Value<c_int> {
        Value(this.get().map_or(0, |instance| instance.kind))
    }

    fn instance_count(this: In<Instance>) -> Value<usize> {
        Value(Instance::problems(this).map_or(0, |problems| problems.len()))
    }

    fn instance_set_workspace(this: Out<Instance>, workspace_size: usize) -> Status {
        put("this", &this, Instance { workspace_size, ..get("this", this.read_only(), 0)? })
    }

    fn instance_workspace(this: In<Instance>) -> Value<usize> {
        Value(this.get().map_or(0, |instance| instance.workspace_size))
    }

    fn instance_suggest(
        this: In<Instance>,
        room: c_int,
        _preference: In<Handle>,
        suggestions: Out<Vector<Suggestion>>,
    ) -> Status {
        Instance::problems(this)?;
        ensure!(room >= 1, Value, "requestedAlgoCount is {room}, and must be at least 1");
        suggest(&suggestions, &[0])
    }

    fn instance_supports(this: In<Instance>, _algorithm: In<Algorithm>, workspace_size: Out<usize>) -> Status {
        Instance::problems(this)?;
        put("workspaceSizeInBytes", &workspace_size, 0)
    }

    fn instance_supports_tuned(
        this: In<Instance>,
        _algorithm: In<Algorithm>,
        _tuning: In<Handle>,
        workspace_size: Out<usize>,
    ) -> Status {
        Instance::problems(this)?;
        put("workspaceSizeInBytes", &workspace_size, 0)
    }

    /// The arguments choose an algorithm and its workspace.
    fn instance_initialize(this: In<Instance>) -> Status {
        Instance::problems(this).map(drop)
    }

    fn instance_run(this: In<Instance>, stream: Handle, start: Handle, stop: Handle) -> Status {
        let problems = Instance::problems(this)?;
        let queue = Queue::new(stream)?;
        record(start, stream)?;
        Work::submit(&queue, &problems)?;
        record(stop, stream)
    }
);

#[cfg(target_arch = "x86_64")]
export!(
    fn gemm_problem_type(result: Out<Handle>, this: In<Instance>) -> Value<u64> {
        let fields = Instance::state(this).map(|state| state.lock().problem_type).unwrap_or_default();
        result.offer(super::values::OBJECTS.add(fields));
        Value(result.address())
    }

    fn grouped_problem_types(result: Out<Vector<Handle>>, this: In<Instance>) -> Value<u64> {
        let fields = Instance::state(this).map(|state| state.lock().problem_type).unwrap_or_default();
        Value(result.construct(&[super::values::OBJECTS.add(fields)]).map_or(0, |()| result.address()))
    }
);
