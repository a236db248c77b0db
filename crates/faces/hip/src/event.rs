//! Events.

use crate::error::{Face, Status, require};
use rukh_ffi::{Out, export};
use rukh_runtime::queueing::event;
use rukh_runtime::{Handle, process, stream, work};
use std::ffi::c_uint;

const BLOCKING_SYNC: c_uint = 1;
const DISABLE_TIMING: c_uint = 2;
const INTERPROCESS: c_uint = 4;
/// How far a release reaches. rukh's always reaches everything.
const RELEASE_SCOPES: c_uint = 0xe000_0000;
/// In a capture, the call becomes a node, and does not shape the graph.
const EXTERNAL: c_uint = 1;

fn create(event: &Out<Handle>, flags: c_uint) -> Status {
    process::current_device()?;
    event.require()?;
    require(flags & !(BLOCKING_SYNC | DISABLE_TIMING | INTERPROCESS | RELEASE_SCOPES) == 0)?;
    require(flags & (INTERPROCESS | DISABLE_TIMING) != INTERPROCESS)?;
    let created = match flags & INTERPROCESS {
        0 => work::event::create(flags & DISABLE_TIMING == 0),
        _ => work::event::create_shared(None),
    };
    Ok(event.set(created?)?)
}

export!(
    fn hipEventCreate(event: Out<Handle>) -> Status {
        create(&event, 0)
    }

    fn hipEventCreateWithFlags(event: Out<Handle>, flags: c_uint) -> Status {
        create(&event, flags)
    }

    fn hipEventDestroy(event: Handle) -> Status {
        Ok(work::event::destroy(event)?)
    }

    #[per_thread]
    fn hipEventRecord(event: Handle, stream: Handle) -> Status {
        Ok(event::record(event, &stream::find(stream)?, false)?)
    }

    fn hipEventRecordWithFlags(event: Handle, stream: Handle, flags: c_uint) -> Status {
        let stream = stream::find(stream)?;
        work::event::find(event)?;
        require(flags <= EXTERNAL)?;
        Ok(event::record(event, &stream, flags == EXTERNAL)?)
    }

    #[per_thread]
    fn hipStreamWaitEvent(stream: Handle, event: Handle, flags: c_uint) -> Status {
        let stream = stream::find(stream)?;
        work::event::find(event)?;
        require(flags <= EXTERNAL)?;
        Ok(event::make_wait(event, &stream, flags == EXTERNAL)?)
    }

    fn hipEventQuery(event: Handle) -> Status {
        Ok(event::query(event)?)
    }

    fn hipEventSynchronize(event: Handle) -> Status {
        Ok(event::synchronize(event)?)
    }

    fn hipEventElapsedTime(milliseconds: Out<f32>, start: Handle, stop: Handle) -> Status {
        milliseconds.require()?;
        Ok(milliseconds.set((event::seconds_between(start, stop)? * 1000.0) as f32)?)
    }
);
