//! What MIOpen calls a handle, and one call's use of it.

use crate::arguments::try_each;
use crate::status::Face;
use crate::tensor::{Descriptor, Given};
use parking_lot::Mutex;
use rukh_ffi::{Out, enumeration, export};
use rukh_math::Team;
use rukh_operand::{Operand, Queue, Status, decode, handles, lookup, put};
use rukh_runtime::{Address, Handle, Handles};
use std::ffi::{c_int, c_void};
use std::sync::Arc;
use std::time::Instant;

/// That of ROCm 7.2, whose functions these are.
const VERSION: [usize; 3] = [3, 5, 1];

enumeration! {
    /// `miopenTuningPolicy_t`: whether Find searches exhaustively. The other values are of databases, which rukh lacks.
    TuningPolicy: bool { 1 => false, 2 => false, 3 => true, 4 => true, 5 => false }
}

struct Context {
    stream: Handle,
    is_profiling: bool,
    /// Of the last call that was profiled.
    milliseconds: f32,
    tuning_policy: TuningPolicy,
}

static CONTEXTS: Handles<Mutex<Context>> = Handles::new();

/// A tensor as the program gives it: its name, its descriptor and its address.
pub type TensorArgument = (&'static str, Handle, Address);

/// Arithmetic whose operands have been found.
#[derive(Clone)]
pub struct Work {
    /// A rough guess at what one core would need.
    cycles: f64,
    body: Arc<dyn Fn(&Team) + Send + Sync>,
}

impl Work {
    pub fn new(cycles: f64, body: impl Fn(&Team) + Send + Sync + 'static) -> Self {
        Self { cycles, body: Arc::new(body) }
    }
}

pub struct Call {
    context: Arc<Mutex<Context>>,
    pub queue: Queue,
}

impl Call {
    pub fn new(handle: Handle) -> Status<Self> {
        let context = lookup(&CONTEXTS, "handle", handle)?;
        let stream = context.lock().stream;
        Ok(Self { context, queue: Queue::new(stream)? })
    }

    pub fn operand(&self, name: &str, descriptor: &Descriptor, address: Address) -> Status<Operand> {
        self.queue.operand(name, address, descriptor.ty, &descriptor.lens, &descriptor.strides)
    }

    /// A tensor that has these lengths, but for axes of length 1.
    pub fn shaped(&self, tensor: TensorArgument, lens: &[usize]) -> Status<Operand> {
        Given::new(tensor)?.reshaped(lens)?.operand(self)
    }

    /// Tensors of floats that must all have the same lengths.
    pub fn alike<const N: usize>(&self, tensors: [TensorArgument; N]) -> Status<[Operand; N]> {
        self.all_alike(try_each(tensors, Given::new)?)
    }

    pub fn all_alike<const N: usize>(&self, tensors: [Given; N]) -> Status<[Operand; N]> {
        let lens = tensors[0].descriptor.lens.clone();
        try_each(tensors, |given| {
            given.descriptor.check_floats(given.name)?;
            given.with_lens(&lens)?.operand(self)
        })
    }

    pub fn needs_no_workspace(&self, size: &Out<usize>) -> Status {
        put("the workspace's size", size, 0)
    }

    pub fn searches_exhaustively(&self) -> bool {
        self.context.lock().tuning_policy.get() == Some(true)
    }

    pub fn run(&self, cycles: f64, body: impl Fn(&Team) + Send + Sync + 'static) -> Status {
        self.submit(Work::new(cycles, body))
    }

    /// As [`Queue::run`] does. While profiling is on it also waits, as MIOpen does.
    pub fn submit(&self, work: Work) -> Status {
        if !self.context.lock().is_profiling {
            return self.queue.run(work.cycles, move |team| (work.body)(team));
        }
        let milliseconds = self.time(work)?;
        self.context.lock().milliseconds = milliseconds;
        Ok(())
    }

    /// In milliseconds.
    pub fn time(&self, Work { cycles, body }: Work) -> Status<f32> {
        let milliseconds = Arc::new(Mutex::new(0.0));
        let result = milliseconds.clone();
        self.queue.run_and_wait(cycles, move |team| {
            let start = Instant::now();
            body(team);
            *result.lock() = start.elapsed().as_secs_f32() * 1e3;
            Ok(())
        })?;
        Ok(*milliseconds.lock())
    }
}

fn create(handle: &Out<Handle>, stream: Handle) -> Status {
    Queue::new(stream)?;
    let context = Context { stream, is_profiling: false, milliseconds: 0.0, tuning_policy: TuningPolicy(1) };
    handles::create(&CONTEXTS, "handle", handle, Mutex::new(context))
}

export!(
    fn miopenGetVersion(major: Out<usize>, minor: Out<usize>, patch: Out<usize>) -> Status {
        [&major, &minor, &patch].into_iter().zip(VERSION).for_each(|(to, part)| to.offer(part));
        Ok(())
    }

    fn miopenCreate(handle: Out<Handle>) -> Status {
        create(&handle, Handle::NULL)
    }

    fn miopenCreateWithStream(handle: Out<Handle>, stream: Handle) -> Status {
        create(&handle, stream)
    }

    fn miopenDestroy(handle: Handle) -> Status {
        handles::destroy(&CONTEXTS, "handle", handle)
    }

    fn miopenSetStream(handle: Handle, stream: Handle) -> Status {
        lookup(&CONTEXTS, "handle", handle)?.lock().stream = Queue::new(stream)?.handle();
        Ok(())
    }

    fn miopenGetStream(handle: Handle, stream: Out<Handle>) -> Status {
        put("streamID", &stream, lookup(&CONTEXTS, "handle", handle)?.lock().stream)
    }

    /// No call allocates device memory, so the functions are never needed.
    fn miopenSetAllocator(
        handle: Handle,
        _allocate: *const c_void,
        _free: *const c_void,
        _data: *const c_void,
    ) -> Status {
        lookup(&CONTEXTS, "handle", handle).map(drop)
    }

    fn miopenEnableProfiling(handle: Handle, enable: u8) -> Status {
        lookup(&CONTEXTS, "handle", handle)?.lock().is_profiling = enable != 0;
        Ok(())
    }

    fn miopenSetTuningPolicy(handle: Handle, policy: TuningPolicy) -> Status {
        decode!("newValue", policy)?;
        lookup(&CONTEXTS, "handle", handle)?.lock().tuning_policy = policy;
        Ok(())
    }

    fn miopenGetTuningPolicy(handle: Handle, policy: Out<c_int>) -> Status {
        put("value", &policy, lookup(&CONTEXTS, "handle", handle)?.lock().tuning_policy.0)
    }

    fn miopenGetKernelTime(handle: Handle, time: Out<f32>) -> Status {
        put("time", &time, lookup(&CONTEXTS, "handle", handle)?.lock().milliseconds)
    }
);
