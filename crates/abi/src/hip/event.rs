//! Events.

use super::error::{Error, Status};
use super::{platform, require, stream};
use crate::handles::{Handle, Handles};
use crate::pointers::Out;
use std::ffi::c_uint;
use std::sync::Arc;

const BLOCKING_SYNC: c_uint = 1;
const DISABLE_TIMING: c_uint = 2;
const INTERPROCESS: c_uint = 4;
/// How far a release reaches. rukh's always reaches everything.
const RELEASE_SCOPES: c_uint = 0xc000_0000;

pub struct Event {
    pub inner: rukh_device::Event,
    has_timing: bool,
}

static EVENTS: Handles<Event> = Handles::new();

pub fn find(handle: Handle) -> Result<Arc<Event>, Error> {
    EVENTS.get(handle).ok_or(Error::InvalidHandle)
}

fn create(event: &Out<Handle>, flags: c_uint) -> Status {
    platform()?;
    event.require()?;
    require(flags & !(BLOCKING_SYNC | DISABLE_TIMING | INTERPROCESS | RELEASE_SCOPES) == 0)?;
    require(flags & (INTERPROCESS | DISABLE_TIMING) != INTERPROCESS)?;
    Ok(event.set(
        EVENTS.add(Arc::new(Event { inner: rukh_device::Event::default(), has_timing: flags & DISABLE_TIMING == 0 })),
    )?)
}

/// An event that was never recorded counts as reached.
fn query(event: &Event) -> Status {
    let Some(point) = event.inner.point() else { return Ok(()) };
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

    fn hipEventRecord(event: Handle, stream: Handle) -> Status {
        Ok(find(event)?.inner.record(platform()?, &stream::find(stream)?)?)
    }

    fn hipEventQuery(event: Handle) -> Status {
        query(&*find(event)?)
    }

    fn hipEventSynchronize(event: Handle) -> Status {
        find(event)?.inner.point().map_or(Ok(()), |point| Ok(platform()?.wait(&point)?))
    }

    fn hipEventElapsedTime(milliseconds: Out<f32>, start: Handle, stop: Handle) -> Status {
        milliseconds.require()?;
        let time = |handle| {
            let event = find(handle).ok().filter(|event| event.has_timing).ok_or(Error::InvalidHandle)?;
            query(&event)?;
            event.inner.time().ok_or(Error::InvalidHandle)
        };
        let (start, stop) = (time(start)?, time(stop)?);
        let seconds = stop.duration_since(start).as_secs_f64() - start.duration_since(stop).as_secs_f64();
        Ok(milliseconds.set((seconds * 1000.0) as f32)?)
    }
);
