//! Recording events and waiting for them. In a capture, an event shapes the graph and adds no node.

use super::enqueue;
use crate::error::require_or;
use crate::graph::Restricted;
use crate::graph::capture::is_capturing;
use crate::memory::pool;
use crate::process::{device_at, platform};
use crate::work::event::{self, CaptureMark};
use crate::work::{Event, Operation};
use crate::{CaptureError, Error, Handle, Result};
use rukh_device::{Point, Stream};
use std::sync::Arc;

/// Only while that capture goes on.
fn open_mark(event: &Event) -> Option<CaptureMark> {
    let mark = event.captured.lock().clone();
    mark.filter(CaptureMark::is_open)
}

/// `None` if it was never recorded.
fn point(event: &Event) -> Result<Option<Point>> {
    require_or(open_mark(event).is_none(), CaptureError::CapturedEvent)?;
    Ok(event.recorded.point())
}

/// An event that was never recorded counts as reached.
fn require_reached(event: &Event) -> Result {
    if let Some(occurrence) = event.pending_occurrence() {
        let device = device_at(event.device)?;
        occurrence.check_recorder(device);
        device.status()?;
        return Err(Error::NotReady);
    }
    let Some(point) = point(event)? else { return Ok(()) };
    let is_reached = point.is_reached();
    point.device().status()?;
    require_or(is_reached, Error::NotReady)?;
    platform()?.note_awaited(&[point]);
    Ok(())
}

/// An external record becomes a node of a capture, so that each launch of the graph records the event.
pub fn record(handle: Handle, stream: &Arc<Stream>, is_external: bool) -> Result {
    let event = event::find(handle)?;
    require_or(event.device == stream.device.index, Error::InvalidHandle)?;
    if is_external || !is_capturing(stream)? {
        return enqueue(Operation::Record(handle, event), stream);
    }
    let mark = CaptureMark::of(stream);
    *event.captured.lock() = mark;
    Ok(())
}

pub fn make_wait(handle: Handle, stream: &Arc<Stream>, is_external: bool) -> Result {
    let event = event::find(handle)?;
    match open_mark(&event) {
        Some(mark) if !is_external => mark.join(stream),
        // A graph need not wait for what was over before it was made.
        None if !is_external && is_capturing(stream)? && require_reached(&event).is_ok() => Ok(()),
        _ => enqueue(Operation::Wait(handle, event), stream),
    }
}

/// Gives [`Error::NotReady`] until the event is reached.
pub fn query(handle: Handle) -> Result {
    let event = event::find(handle)?;
    if point(&event)?.is_some_and(|point| !point.stream().is_null()) {
        Restricted::SinceVersion7.check()?;
    }
    require_reached(&event)
}

pub fn synchronize(handle: Handle) -> Result {
    let event = event::find(handle)?;
    if let Some(occurrence) = event.pending_occurrence() {
        let device = device_at(event.device)?;
        occurrence.wait(device);
        device.status()?;
    }
    if let Some(point) = point(&event)? {
        Restricted::EventWait(point.stream()).check()?;
        platform()?.wait(&point)?;
    }
    pool::release_spare();
    Ok(())
}

/// It is negative if `stop` was reached first.
pub fn seconds_between(start: Handle, stop: Handle) -> Result<f64> {
    let start = event::find(start)?;
    let stop = event::find(stop)?;
    for event in [&start, &stop] {
        require_or(point(event)?.is_some() && event.has_timing && start.device == stop.device, Error::InvalidHandle)?;
    }
    let time = |event: &Event| require_reached(event).and_then(|()| event.recorded.time().ok_or(Error::NotReady));
    let start = time(&start)?;
    let stop = time(&stop)?;
    Ok(stop.duration_since(start).as_secs_f64() - start.duration_since(stop).as_secs_f64())
}
