//! Streams and their callbacks.

use super::error::{Error, Status};
use super::{current_device, event, platform, require};
use crate::handles::{Handle, Handles};
use crate::pointers::Out;
use rukh_device::{Device, Stream, Work};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{c_int, c_uint};
use std::sync::Arc;

const PER_THREAD: Handle = Handle(2);
const NON_BLOCKING: c_uint = 1;
/// The lower number comes first.
const PRIORITIES: (c_int, c_int) = (-1, 1);

static STREAMS: Handles<Stream> = Handles::new();

thread_local!(static OWN_STREAMS: RefCell<BTreeMap<usize, Arc<Stream>>> = const { RefCell::new(BTreeMap::new()) });

pub fn find(handle: Handle) -> Result<Arc<Stream>, Error> {
    let (platform, device) = (platform()?, current_device()?);
    let own = |streams: &RefCell<BTreeMap<_, _>>| {
        Arc::clone(streams.borrow_mut().entry(device.index).or_insert_with(|| Stream::new(device.clone(), true, 0)))
    };
    match handle {
        Handle::NULL => Ok(platform.null_stream(device).clone()),
        // A thread that is ending has lost its own.
        PER_THREAD => Ok(OWN_STREAMS.try_with(own).unwrap_or_else(|_| platform.null_stream(device).clone())),
        _ => STREAMS.get(handle).ok_or(Error::InvalidHandle),
    }
}

pub fn enqueue(handle: Handle, work: impl Fn() -> Work + Send + Sync + 'static) -> Status {
    Ok(platform()?.submit(&find(handle)?, work()).map(drop)?)
}

pub fn destroy_all(device: &Device) {
    STREAMS.remove_all(|stream| stream.device.index == device.index);
}

fn create(stream: &Out<Handle>, flags: c_uint, priority: c_int) -> Status {
    stream.require()?;
    require(flags <= NON_BLOCKING)?;
    let created =
        Stream::new(current_device()?.clone(), flags != NON_BLOCKING, priority.clamp(PRIORITIES.0, PRIORITIES.1));
    Ok(stream.set(STREAMS.add(created))?)
}

/// -1 for a handle that is no stream's.
#[unsafe(export_name = "rukh_hip_hipGetStreamDeviceId")]
extern "C" fn hipGetStreamDeviceId(stream: Handle) -> c_int {
    find(stream).map_or(-1, |stream| stream.device.index as c_int)
}

export!(
    fn hipStreamCreate(stream: Out<Handle>) -> Status {
        create(&stream, 0, 0)
    }

    fn hipStreamCreateWithFlags(stream: Out<Handle>, flags: c_uint) -> Status {
        create(&stream, flags, 0)
    }

    fn hipStreamCreateWithPriority(stream: Out<Handle>, flags: c_uint, priority: c_int) -> Status {
        create(&stream, flags, priority)
    }

    fn hipDeviceGetStreamPriorityRange(least: Out<c_int>, greatest: Out<c_int>) -> Status {
        least.offer(PRIORITIES.1);
        greatest.offer(PRIORITIES.0);
        Ok(())
    }

    /// What is queued still runs.
    fn hipStreamDestroy(stream: Handle) -> Status {
        STREAMS.remove(stream).map(drop).ok_or(Error::InvalidHandle)
    }

    fn hipStreamGetFlags(stream: Handle, flags: Out<c_uint>) -> Status {
        Ok(flags.set(if find(stream)?.is_blocking() { 0 } else { NON_BLOCKING })?)
    }

    fn hipStreamGetPriority(stream: Handle, priority: Out<c_int>) -> Status {
        Ok(priority.set(find(stream)?.priority)?)
    }

    fn hipStreamQuery(stream: Handle) -> Status {
        platform()?.is_idle(&find(stream)?)?.then_some(()).ok_or(Error::NotReady)
    }

    fn hipStreamSynchronize(stream: Handle) -> Status {
        Ok(platform()?.synchronize_stream(&find(stream)?)?)
    }

    fn hipStreamWaitEvent(stream: Handle, event: Handle, flags: c_uint) -> Status {
        let (stream, event) = (find(stream)?, event::find(event)?);
        require(flags == 0)?;
        if let Some(point) = event.inner.point() {
            platform()?.submit(&stream, Work::wait(point))?;
        }
        Ok(())
    }

    fn hipStreamAddCallback(
        stream: Handle,
        callback: Option<extern "C" fn(Handle, Error, usize)>,
        data: usize,
        flags: c_uint,
    ) -> Status {
        let callback = callback.filter(|_| flags == 0).ok_or(Error::InvalidValue)?;
        let work =
            Work::callback(move |status| callback(stream, status.map_or_else(Error::from, |()| Error::Success), data));
        platform()?.submit(&find(stream)?, work)?;
        Ok(())
    }

    /// No stream can begin a capture yet.
    fn hipStreamIsCapturing(stream: Handle, status: Out<c_int>) -> Status {
        find(stream)?;
        Ok(status.set(0)?)
    }
);
