//! Sends work to a stream, or to the graph that the stream is capturing, and waits for it.

pub mod event;
pub mod launch;
pub mod transfer;

use crate::error::require;
use crate::graph::Restricted;
use crate::graph::capture::{self, is_capturing};
use crate::memory::graph_memory::{self, GraphMemory};
use crate::memory::{self, pool};
use crate::process::{device_at, platform};
use crate::work::Operation;
use crate::{Address, Handle, Result, release, stream};
use rukh_device::{Failure, Point, Stream, Work};
use rukh_memory::MemoryKind;
use std::sync::Arc;

/// Adds the operation to the stream's capture if there is one, and else to the stream.
pub fn enqueue(operation: Operation, stream: &Arc<Stream>) -> Result {
    if is_capturing(stream)? { capture::add(stream, operation) } else { operation.submit(stream) }
}

/// For a library's call. If the stream is capturing, the work is made anew for each launch of the graph.
pub fn enqueue_library_call(stream: &Arc<Stream>, make: impl Fn() -> Work + Send + Sync + 'static) -> Result {
    enqueue(Operation::Library(Arc::new(make)), stream)
}

/// The callback runs even if the device has failed, and is told so. It cannot be part of a graph.
pub fn add_callback(
    stream: &Arc<Stream>,
    callback: impl FnOnce(std::result::Result<(), Failure>) + Send + 'static,
) -> Result {
    // Before version 7, a capture takes no notice of it.
    if release::major() >= 7 {
        capture::refuse(stream)?;
    }
    platform()?.submit(stream, Work::callback(callback))?;
    Ok(())
}

pub fn is_idle(stream: &Arc<Stream>) -> Result<bool> {
    Restricted::StreamWait(stream).check()?;
    Ok(platform()?.is_idle(stream)?)
}

pub fn synchronize(stream: &Arc<Stream>) -> Result {
    Restricted::StreamWait(stream).check()?;
    platform()?.synchronize_stream(stream)?;
    pool::release_spare();
    Ok(())
}

/// As in AMD's runtime, it returns when the stream's work is done. The stream goes even if that work failed.
pub fn destroy_stream(handle: Handle) -> Result {
    let stream = stream::remove(handle)?;
    capture::abandon(&stream);
    platform()?.wait_quietly(&Point::end_of(&stream));
    Ok(())
}

/// Allocates in the stream's order. Without a pool, it takes the current one of the stream's device.
pub fn allocate(size: u64, pool: Option<Handle>, stream: &Arc<Stream>) -> Result<Address> {
    let pool = pool.unwrap_or_else(|| pool::of_device(&stream.device).current);
    let (device, readers) = pool::reach(pool)?;
    if size == 0 {
        return Ok(Address::NULL);
    }
    if !is_capturing(stream)? {
        return pool::allocate(pool, size, stream);
    }
    let memory = GraphMemory::new(size, device_at(device)?, readers)?;
    let start = Address(memory.record.start);
    capture::add(stream, Operation::Allocate(memory))?;
    Ok(start)
}

/// Frees in the stream's order. A capture can free only what a graph has allocated.
pub fn free(address: Address, stream: &Arc<Stream>) -> Result {
    if let Some(memory) = graph_memory::at(address) {
        return enqueue(Operation::Free(memory), stream);
    }
    let record = memory::record_to_free(address)?;
    require(record.kind == MemoryKind::Device && !is_capturing(stream)?)?;
    pool::free(record, stream)
}
