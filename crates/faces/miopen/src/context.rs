//! What MIOpen calls a handle, and one call's use of it.

use crate::status::Face;
use crate::tensor::{self, Descriptor};
use parking_lot::Mutex;
use rukh_ffi::{Out, export};
use rukh_math::Team;
use rukh_operand::{Operand, Queue, Status, ensure, handles, lookup, put};
use rukh_runtime::{Address, Handle, Handles};
use std::ffi::c_void;
use std::sync::Arc;
use std::time::Instant;

/// That of ROCm 6.2, whose functions these are.
const VERSION: [usize; 3] = [3, 2, 0];

struct Context {
    stream: Handle,
    is_profiling: bool,
    /// Of the last call that was profiled.
    milliseconds: f32,
}

static CONTEXTS: Handles<Mutex<Context>> = Handles::new();

/// A tensor as the program gives it: its name, its descriptor and its address.
pub type TensorArgument<'a> = (&'a str, Handle, Address);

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

    /// Tensors of floats that must all have the same lengths.
    pub fn alike<const N: usize>(&self, tensors: [TensorArgument<'_>; N]) -> Status<[Operand; N]> {
        let (first_name, first_descriptor, _) = tensors[0];
        let first = tensor::floats(first_name, first_descriptor)?.lens;
        let operands = tensors.iter().map(|&(name, descriptor, address)| {
            let descriptor = tensor::floats(name, descriptor)?;
            ensure!(
                descriptor.lens == first,
                Size,
                "{name}Desc is {:?}, and {first_name}Desc is {first:?}",
                descriptor.lens
            );
            self.operand(name, &descriptor, address)
        });
        let operands = operands.collect::<Status<Vec<_>>>()?;
        Ok(std::array::from_fn(|at| operands[at].clone()))
    }

    /// As [`Queue::run`] does. While profiling is on it also waits, as MIOpen does.
    pub fn run(&self, cycles: f64, body: impl Fn(&Team) + Send + Sync + 'static) -> Status {
        if !self.context.lock().is_profiling {
            return self.queue.run(cycles, body);
        }
        let milliseconds = self.time(cycles, body)?;
        self.context.lock().milliseconds = milliseconds;
        Ok(())
    }

    /// In milliseconds.
    pub fn time(&self, cycles: f64, body: impl Fn(&Team) + Send + Sync + 'static) -> Status<f32> {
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
    handles::create(&CONTEXTS, "handle", handle, Mutex::new(Context { stream, is_profiling: false, milliseconds: 0.0 }))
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

    fn miopenGetKernelTime(handle: Handle, time: Out<f32>) -> Status {
        put("time", &time, lookup(&CONTEXTS, "handle", handle)?.lock().milliseconds)
    }
);
