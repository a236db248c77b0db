//! What rocBLAS calls a handle.

use crate::{Queue, Status, handles, lookup, refuse};
use parking_lot::Mutex;
use rukh_ffi::Out;
use rukh_runtime::{Handle, Handles};
use std::ffi::c_int;

#[derive(Clone, Copy, Default)]
pub struct Context {
    pub stream: Handle,
    /// Whether factors and results are in device memory.
    pub uses_device_pointers: bool,
    /// Routines only say how much workspace they would need, which is none.
    pub is_asked_for_size: bool,
    /// This and the rest are kept for the program to read back, and change nothing.
    pub forbids_atomics: bool,
    pub allows_xf32: bool,
    pub performance_metric: c_int,
    pub workspace_size: usize,
}

static CONTEXTS: Handles<Mutex<Context>> = Handles::new();

pub fn create(handle: &Out<Handle>) -> Status {
    handle.require().map_err(|_| refuse!(Handle, "handle is null"))?;
    let stream = Queue::new(Handle::NULL)?.handle();
    handles::create(&CONTEXTS, "handle", handle, Mutex::new(Context { stream, ..Context::default() }))
}

pub fn destroy(handle: Handle) -> Status {
    handles::destroy(&CONTEXTS, "handle", handle)
}

pub fn set_stream(handle: Handle, stream: Handle) -> Status {
    change(handle, |context| Queue::new(stream).map(|_| context.stream = stream))
}

pub fn find(handle: Handle) -> Status<Context> {
    Ok(*lookup(&CONTEXTS, "handle", handle)?.lock())
}

pub fn change(handle: Handle, change: impl FnOnce(&mut Context) -> Status) -> Status {
    change(&mut lookup(&CONTEXTS, "handle", handle)?.lock())
}
