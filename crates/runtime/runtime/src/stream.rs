//! The streams of a process, by their handles. HIP and the libraries that stand on it share them.

use crate::process::{current_device, platform};
use crate::{Error, Handle, Handles, Result};
use parking_lot::Mutex;
use rukh_device::{Device, Stream};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;

/// The null stream, even in a call where the null handle means the thread's own.
pub const LEGACY: Handle = Handle(1);
pub const PER_THREAD: Handle = Handle(2);

/// Attributes that a program can set and read back, by their numbers. None of them changes how work runs here.
#[derive(Clone, Default)]
pub struct Attributes(pub BTreeMap<i32, Vec<u32>>);

/// What a program has said of a stream, which is only kept.
#[derive(Clone, Default)]
pub struct Hints {
    /// A bit for each multiprocessor that it may use. With none set, it may use all.
    pub units: Vec<u32>,
    /// `None` until one is set.
    pub attributes: Option<Attributes>,
}

static STREAMS: Handles<Stream> = Handles::new();
/// By the stream's id.
static HINTS: Mutex<BTreeMap<u64, Hints>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// By device.
    static OWN_STREAMS: RefCell<BTreeMap<usize, Arc<Stream>>> = const { RefCell::new(BTreeMap::new()) };
    static IS_PER_THREAD_CALL: Cell<bool> = const { Cell::new(false) };
}

/// Runs a call in which the null handle means the thread's own stream.
pub fn with_own_default<T>(call: impl FnOnce() -> T) -> T {
    let outer = IS_PER_THREAD_CALL.replace(true);
    let result = call();
    IS_PER_THREAD_CALL.set(outer);
    result
}

pub fn has_own_default() -> bool {
    IS_PER_THREAD_CALL.get()
}

pub fn find(handle: Handle) -> Result<Arc<Stream>> {
    let platform = platform()?;
    let device = current_device()?;
    let null_stream = || platform.null_stream(device).clone();
    let own = |streams: &RefCell<BTreeMap<_, _>>| {
        Arc::clone(streams.borrow_mut().entry(device.index).or_insert_with(|| Stream::new(device.clone(), true, 0)))
    };
    match handle {
        Handle::NULL if !has_own_default() => Ok(null_stream()),
        LEGACY => Ok(null_stream()),
        // A thread that is ending has lost its own.
        Handle::NULL | PER_THREAD => Ok(OWN_STREAMS.try_with(own).unwrap_or_else(|_| null_stream())),
        _ => STREAMS.get(handle).ok_or(Error::NoSuchStream),
    }
}

/// On the current device.
pub fn create(is_blocking: bool, priority: i32) -> Result<Handle> {
    Ok(STREAMS.add(Stream::new(current_device()?.clone(), is_blocking, priority)))
}

pub(crate) fn remove(handle: Handle) -> Result<Arc<Stream>> {
    let error = if handle <= PER_THREAD { Error::InvalidHandle } else { Error::NoSuchStream };
    let stream = STREAMS.remove(handle).ok_or(error)?;
    HINTS.lock().remove(&stream.id);
    Ok(stream)
}

pub(crate) fn remove_all(device: &Device) -> Vec<Arc<Stream>> {
    let is_own = |&handle: &Handle| STREAMS.get(handle).is_some_and(|stream| stream.device.index == device.index);
    STREAMS.handles().into_iter().filter(is_own).filter_map(|handle| remove(handle).ok()).collect()
}

pub fn hints(stream: &Stream) -> Hints {
    HINTS.lock().get(&stream.id).cloned().unwrap_or_default()
}

pub fn set_hints(stream: &Stream, hints: Hints) {
    HINTS.lock().insert(stream.id, hints);
}
