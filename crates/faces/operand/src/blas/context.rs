//! What rocBLAS calls a handle. One of hipBLAS is the same thing.

use crate::{Queue, Refusal, Status, put, refuse};
use parking_lot::Mutex;
use rukh_ffi::Out;
use rukh_runtime::Handle;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::atomic::AtomicU64;

/// Whose the workspace is. No routine uses it.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Workspace {
    #[default]
    Managed,
    /// The program chose its size.
    Sized(usize),
    /// The program gave memory of this size.
    Given(usize),
}

#[derive(Clone, Copy, Default)]
pub struct Context {
    pub stream: Handle,
    /// Whether factors and results are in device memory.
    pub uses_device_pointers: bool,
    /// Routines only say how much workspace they would need, which is none.
    pub is_asked_for_size: bool,
    /// The most that the program itself has said that it needs, since it began to ask.
    pub needed_size: usize,
    /// They are recorded before and after each general matrix product, unless they are null.
    pub events: [Handle; 2],
    /// This and the rest are kept for the program to read back, and change nothing.
    pub forbids_atomics: bool,
    pub allows_xf32: bool,
    pub performance_metric: c_int,
    pub int8_layout: c_int,
    /// A bit for each of rocSOLVER's routines that may use the CPU too.
    pub hybrid_solvers: u8,
    pub workspace: Workspace,
}

/// Programs that are built with rocBLAS's private headers read and write a handle's fields. So a handle is the address
/// of more zeros than AMD's structure has bytes. rukh only looks that address up, and never reads the memory.
type Fields = [AtomicU64; 512];

static CONTEXTS: Mutex<BTreeMap<Handle, (Context, Box<Fields>)>> = Mutex::new(BTreeMap::new());

pub fn create(handle: &Out<Handle>) -> Status {
    create_with(handle, Context::default())
}

pub fn create_with(to: &Out<Handle>, context: Context) -> Status {
    to.require().map_err(|_| refuse!(Handle, "handle is null"))?;
    let stream = Queue::new(Handle::NULL)?.handle();
    let fields: Box<Fields> = Box::new([const { AtomicU64::new(0) }; _]);
    let handle = Handle(fields.as_ptr().expose_provenance());
    CONTEXTS.lock().insert(handle, (Context { stream, ..context }, fields));
    put("handle", to, handle)
}

fn unknown() -> Refusal {
    refuse!(Handle, "handle was never created, or has been destroyed")
}

pub fn destroy(handle: Handle) -> Status {
    CONTEXTS.lock().remove(&handle).map(drop).ok_or_else(unknown)
}

pub fn set_stream(handle: Handle, stream: Handle) -> Status {
    let queue = Queue::new(stream);
    change(handle, |context| queue.map(|_| context.stream = stream))
}

pub fn find(handle: Handle) -> Status<Context> {
    change(handle, |context| Ok(*context))
}

pub fn change<T>(handle: Handle, change: impl FnOnce(&mut Context) -> Status<T>) -> Status<T> {
    change(&mut CONTEXTS.lock().get_mut(&handle).ok_or_else(unknown)?.0)
}
