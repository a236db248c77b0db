//! Events.

use super::error::{Error, Status};
use super::graph::Restricted;
use super::operation::Operation;
use super::{current_device, graph, platform, pool, require, stream};
use crate::handles::{Handle, Handles};
use crate::pointers::Out;
use parking_lot::Mutex;
use rukh_device::{Point, Stream, Work};
use std::ffi::c_uint;
use std::sync::Arc;

const BLOCKING_SYNC: c_uint = 1;
const DISABLE_TIMING: c_uint = 2;
const INTERPROCESS: c_uint = 4;
/// How far a release reaches. rukh's always reaches everything.
const RELEASE_SCOPES: c_uint = 0xe000_0000;
/// In a capture, the call becomes a node, and does not shape the graph.
const EXTERNAL: c_uint = 1;

#[derive(Default)]
pub struct Event {
    inner: rukh_device::Event,
    device: usize,
    has_timing: bool,
    /// Where it was last recorded, if that was in a capture.
    captured: Mutex<Option<graph::Mark>>,
}

impl Event {
    pub fn record(&self, stream: &Arc<Stream>) -> Status {
        *self.captured.lock() = None;
        Ok(self.inner.record(platform()?, stream)?)
    }

    pub fn make_wait(&self, stream: &Arc<Stream>) -> Status {
        self.inner.point().map_or(Ok(()), |point| Ok(platform()?.submit(stream, Work::wait(point)).map(drop)?))
    }

    /// Only while that capture goes on.
    fn mark(&self) -> Option<graph::Mark> {
        let mark = self.captured.lock().clone();
        mark.filter(graph::Mark::is_open)
    }

    /// `None` if it was never recorded.
    fn point(&self) -> Result<Option<Point>, Error> {
        self.mark().map_or_else(|| Ok(self.inner.point()), |_| Err(Error::CapturedEvent))
    }
}

static EVENTS: Handles<Event> = Handles::new();

pub fn find(handle: Handle) -> Result<Arc<Event>, Error> {
    EVENTS.get(handle).ok_or(Error::InvalidHandle)
}

fn create(event: &Out<Handle>, flags: c_uint) -> Status {
    let device = current_device()?.index;
    event.require()?;
    require(flags & !(BLOCKING_SYNC | DISABLE_TIMING | INTERPROCESS | RELEASE_SCOPES) == 0)?;
    require(flags & (INTERPROCESS | DISABLE_TIMING) != INTERPROCESS)?;
    Ok(event.set(EVENTS.add(Arc::new(Event {
        device,
        has_timing: flags & DISABLE_TIMING == 0,
        ..Event::default()
    })))?)
}

pub fn record(handle: Handle, stream: &Arc<Stream>, flags: c_uint) -> Status {
    let event = find(handle).ok().filter(|event| event.device == stream.device.index).ok_or(Error::InvalidHandle)?;
    require(flags <= EXTERNAL)?;
    if flags == EXTERNAL || !graph::is_capturing(stream)? {
        return Operation::Record(handle, event).enqueue(stream);
    }
    let mark = graph::Mark::of(stream);
    *event.captured.lock() = mark;
    Ok(())
}

/// An event that was never recorded counts as reached.
fn query(event: &Event) -> Status {
    let Some(point) = event.point()? else { return Ok(()) };
    let is_reached = point.is_reached();
    point.device().status()?;
    is_reached.then_some(()).ok_or(Error::NotReady)
}

export!(
    fn hipEventCreate(event: Out<Handle>) -> Status {
        create(&event, 0)
    }

    fn hipEventCreateWithFlags(event: Out<Handle>, flags: c_uint) -> Status {
        create(&event, flags)
    }

    fn hipEventDestroy(event: Handle) -> Status {
        EVENTS.remove(event).map(drop).ok_or(Error::InvalidHandle)
    }

    #[per_thread]
    fn hipEventRecord(event: Handle, stream: Handle) -> Status {
        record(event, &stream::find(stream)?, 0)
    }

    fn hipEventRecordWithFlags(event: Handle, stream: Handle, flags: c_uint) -> Status {
        record(event, &stream::find(stream)?, flags)
    }

    #[per_thread]
    fn hipStreamWaitEvent(stream: Handle, handle: Handle, flags: c_uint) -> Status {
        let (stream, event) = (stream::find(stream)?, find(handle)?);
        require(flags <= EXTERNAL)?;
        match event.mark() {
            Some(mark) if flags != EXTERNAL => mark.join(&stream),
            // A graph need not wait for what was over before it was made.
            None if flags != EXTERNAL && graph::is_capturing(&stream)? && query(&event).is_ok() => Ok(()),
            _ => Operation::Wait(handle, event).enqueue(&stream),
        }
    }

    fn hipEventQuery(event: Handle) -> Status {
        let event = find(event)?;
        if event.point()?.is_some_and(|point| !point.stream().is_null()) {
            Restricted::SinceVersion7.check()?;
        }
        query(&event)
    }

    fn hipEventSynchronize(event: Handle) -> Status {
        if let Some(point) = find(event)?.point()? {
            Restricted::EventWait(point.stream()).check()?;
            platform()?.wait(&point)?;
        }
        pool::release_spare();
        Ok(())
    }

    fn hipEventElapsedTime(milliseconds: Out<f32>, start: Handle, stop: Handle) -> Status {
        milliseconds.require()?;
        let (start, stop) = (find(start)?, find(stop)?);
        for event in [&start, &stop] {
            event.point()?.filter(|_| event.has_timing && start.device == stop.device).ok_or(Error::InvalidHandle)?;
        }
        let time = |event: &Event| query(event).and_then(|()| event.inner.time().ok_or(Error::NotReady));
        let (start, stop) = (time(&start)?, time(&stop)?);
        let seconds = stop.duration_since(start).as_secs_f64() - start.duration_since(stop).as_secs_f64();
        Ok(milliseconds.set((seconds * 1000.0) as f32)?)
    }
);
