//! What MIOpen calls a handle, and one call's use of it.

use super::tensor::{self, Descriptor};
use crate::handles::{Handle, Handles};
use crate::library::{self, Operand, Queue, Status, ensure, lookup, put};
use crate::pointers::Out;
use parking_lot::Mutex;
use rukh_math::Team;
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

    pub fn operand(&self, name: &str, descriptor: &Descriptor, address: u64) -> Status<Operand> {
        self.queue.operand(name, address, descriptor.ty, &descriptor.lens, &descriptor.strides)
    }

    /// Tensors of floats that must all have the same lengths. Each is a name, a descriptor and an address.
    pub fn alike<const N: usize>(&self, tensors: [(&str, Handle, u64); N]) -> Status<[Operand; N]> {
        let first = tensor::floats(tensors[0].0, tensors[0].1)?.lens;
        let operands = tensors.iter().map(|&(name, descriptor, address)| {
            let descriptor = tensor::floats(name, descriptor)?;
            ensure!(
                descriptor.lens == first,
                Size,
                "{name}Desc is {:?}, and {}Desc is {first:?}",
                descriptor.lens,
                tensors[0].0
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
    library::create(&CONTEXTS, "handle", handle, Mutex::new(Context { stream, is_profiling: false, milliseconds: 0.0 }))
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
        library::destroy(&CONTEXTS, "handle", handle)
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
