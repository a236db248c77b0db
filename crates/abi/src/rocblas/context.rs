//! What rocBLAS calls a handle, and one call's use of it.

use crate::handles::{Handle, Handles};
use crate::library::{self, Queue, Status, at_least, choose, ensure, lookup, put, refuse};
use crate::pointers::Out;
use crate::startup::SPACE;
use parking_lot::Mutex;
use std::ffi::{c_char, c_int};

/// That of ROCm 6.0, whose functions these are.
const VERSION: &str = "4.0.0.rukh";
const SIZE_UNCHANGED: c_int = 10;

#[derive(Clone, Copy)]
struct Context {
    stream: Handle,
    /// Whether factors and results are in device memory.
    uses_device_pointers: bool,
    /// Routines only say how much workspace they would need, which is none.
    is_asked_for_size: bool,
    /// These are kept, and change nothing.
    atomics_mode: c_int,
    math_mode: c_int,
    performance_metric: c_int,
    workspace_size: usize,
}

static CONTEXTS: Handles<Mutex<Context>> = Handles::new();

pub struct Call {
    pub queue: Queue,
    pub uses_device_pointers: bool,
    /// Of the batch.
    pub count: usize,
}

impl Call {
    pub fn make(function: &'static str, handle: Handle, count: c_int, body: &dyn Fn(&Self) -> Status) -> c_int {
        if is_asked_for_size(handle) {
            return SIZE_UNCHANGED;
        }
        library::guard(function, super::code, &mut || body(&Self::new(handle, count)?))
    }

    pub fn new(handle: Handle, count: c_int) -> Status<Self> {
        let Context { stream, uses_device_pointers, .. } = context(handle)?;
        Ok(Self { queue: Queue::new(stream)?, uses_device_pointers, count: at_least("batch_count", count, 0)? })
    }
}

pub fn create(handle: &Out<Handle>) -> Status {
    handle.require().map_err(|_| refuse!(Handle, "handle is null"))?;
    let stream = Queue::new(Handle::NULL)?.handle();
    let (uses_device_pointers, is_asked_for_size, math_mode, performance_metric, workspace_size) = Default::default();
    let context = Context {
        stream,
        uses_device_pointers,
        is_asked_for_size,
        atomics_mode: 1,
        math_mode,
        performance_metric,
        workspace_size,
    };
    library::create(&CONTEXTS, "handle", handle, Mutex::new(context))
}

pub fn destroy(handle: Handle) -> Status {
    library::destroy(&CONTEXTS, "handle", handle)
}

pub fn set_stream(handle: Handle, stream: Handle) -> Status {
    change(handle, |context| Queue::new(stream).map(|_| context.stream = stream))
}

fn context(handle: Handle) -> Status<Context> {
    Ok(*lookup(&CONTEXTS, "handle", handle)?.lock())
}

fn change(handle: Handle, change: impl FnOnce(&mut Context) -> Status) -> Status {
    change(&mut lookup(&CONTEXTS, "handle", handle)?.lock())
}

#[unsafe(export_name = "rukh_rocblas_rocblas_is_device_memory_size_query")]
extern "C" fn is_asked_for_size(handle: Handle) -> bool {
    context(handle).is_ok_and(|context| context.is_asked_for_size)
}

#[unsafe(export_name = "rukh_rocblas_rocblas_is_managing_device_memory")]
extern "C" fn is_managing_memory(handle: Handle) -> bool {
    context(handle).is_ok_and(|context| context.workspace_size == 0)
}

#[unsafe(export_name = "rukh_rocblas_rocblas_is_user_managing_device_memory")]
extern "C" fn is_user_managing_memory(handle: Handle) -> bool {
    context(handle).is_ok_and(|context| context.workspace_size != 0)
}

#[unsafe(export_name = "rukh_rocblas_rocblas_pointer_to_mode")]
extern "C" fn pointer_to_mode(address: u64) -> c_int {
    SPACE.find(address).is_some_and(|allocation| allocation.record.is_on_device()).into()
}

/// There is nothing to load ahead.
#[unsafe(export_name = "rukh_rocblas_rocblas_initialize")]
extern "C" fn initialize() {}

export!(
    fn rocblas_create_handle(handle: Out<Handle>) -> Status {
        create(&handle)
    }

    fn rocblas_destroy_handle(handle: Handle) -> Status {
        destroy(handle)
    }

    fn rocblas_set_stream(handle: Handle, stream: Handle) -> Status {
        set_stream(handle, stream)
    }

    fn rocblas_get_stream(handle: Handle, stream: Out<Handle>) -> Status {
        put("stream", &stream, context(handle)?.stream)
    }

    fn rocblas_set_pointer_mode(handle: Handle, mode: c_int) -> Status {
        change(handle, |context| {
            choose("pointer_mode", mode, 0, &[false, true]).map(|mode| context.uses_device_pointers = mode)
        })
    }

    fn rocblas_get_pointer_mode(handle: Handle, mode: Out<c_int>) -> Status {
        put("pointer_mode", &mode, context(handle)?.uses_device_pointers.into())
    }

    fn rocblas_set_atomics_mode(handle: Handle, mode: c_int) -> Status {
        change(handle, |context| choose("atomics_mode", mode, 0, &[0, 1]).map(|mode| context.atomics_mode = mode))
    }

    fn rocblas_get_atomics_mode(handle: Handle, mode: Out<c_int>) -> Status {
        put("atomics_mode", &mode, context(handle)?.atomics_mode)
    }

    fn rocblas_set_math_mode(handle: Handle, mode: c_int) -> Status {
        change(handle, |context| choose("math_mode", mode, 0, &[0, 1]).map(|mode| context.math_mode = mode))
    }

    fn rocblas_get_math_mode(handle: Handle, mode: Out<c_int>) -> Status {
        put("math_mode", &mode, context(handle)?.math_mode)
    }

    fn rocblas_set_performance_metric(handle: Handle, metric: c_int) -> Status {
        change(handle, |context| {
            choose("metric", metric, 0, &[0, 1, 2]).map(|metric| context.performance_metric = metric)
        })
    }

    fn rocblas_get_performance_metric(handle: Handle, metric: Out<c_int>) -> Status {
        put("metric", &metric, context(handle)?.performance_metric)
    }

    fn rocblas_get_version_string_size(size: Out<usize>) -> Status {
        put("len", &size, VERSION.len() + 1)
    }

    fn rocblas_get_version_string(text: Out<c_char>, room: usize) -> Status {
        ensure!(room > VERSION.len(), Size, "len is {room}, and {} are needed", VERSION.len() + 1);
        text.set_text(VERSION, room).map_err(|_| refuse!(Pointer, "buf is null"))
    }

    fn rocblas_start_device_memory_size_query(handle: Handle) -> Status {
        lookup(&CONTEXTS, "handle", handle).map(|context| context.lock().is_asked_for_size = true)
    }

    fn rocblas_stop_device_memory_size_query(handle: Handle, size: Out<usize>) -> Status {
        change(handle, |context| put("size", &size, 0).map(|()| context.is_asked_for_size = false))
    }

    fn rocblas_get_device_memory_size(handle: Handle, size: Out<usize>) -> Status {
        put("size", &size, context(handle)?.workspace_size)
    }

    fn rocblas_set_device_memory_size(handle: Handle, size: usize) -> Status {
        lookup(&CONTEXTS, "handle", handle).map(|context| context.lock().workspace_size = size)
    }

    fn rocblas_set_workspace(handle: Handle, address: u64, size: usize) -> Status {
        lookup(&CONTEXTS, "handle", handle)
            .map(|context| context.lock().workspace_size = if address == 0 { 0 } else { size })
    }
);
