//! Which calls a capture forbids. That changed from one release of HIP to the next, and programs rely on their own.

use super::capture::{Capture, CaptureMode, is_any_open, is_capturing, this_thread, thread_mode};
use super::with_graphs;
use crate::{CaptureError, Result, release};
use rukh_device::Stream;
use rukh_settings::HipVersion;

/// From this release on, a call that is refused also fails the captures that forbid it.
const INVALIDATES_SINCE: HipVersion = (6, 2);

/// A call that a graph would seem to repeat, and would not.
#[derive(Clone, Copy)]
pub enum Restricted<'s> {
    /// Allocating, registering or freeing memory.
    Allocation,
    /// One that version 7 added to those, such as `hipMallocManaged`.
    SinceVersion7,
    /// A copy or a fill that has no stream.
    SynchronousTransfer,
    DeviceWait,
    /// Waiting for a stream, or asking whether it is idle.
    StreamWait(&'s Stream),
    /// Waiting for an event that was recorded in this stream.
    EventWait(&'s Stream),
}

impl Restricted<'_> {
    fn since(self) -> HipVersion {
        match self {
            Self::Allocation | Self::SynchronousTransfer => (5, 0),
            Self::StreamWait(_) => (5, 5),
            Self::EventWait(_) => (5, 7),
            Self::DeviceWait => (6, 2),
            Self::SinceVersion7 => (7, 0),
        }
    }

    fn is_forbidden_by(self, capture: &Capture, release: HipVersion) -> bool {
        match self {
            Self::Allocation | Self::SinceVersion7 => binds_this_thread(capture),
            Self::SynchronousTransfer => release >= (6, 2) || capture.mode == CaptureMode::Global,
            Self::DeviceWait => true,
            Self::StreamWait(stream) | Self::EventWait(stream) => {
                capture.holds(stream) || !stream.is_null() && binds_this_thread(capture)
            }
        }
    }

    fn error(self) -> CaptureError {
        match self {
            Self::SynchronousTransfer => CaptureError::Implicit,
            _ => CaptureError::Unsupported,
        }
    }

    /// Refuses the call if a capture forbids it.
    #[inline]
    pub fn check(self) -> Result {
        if is_any_open() { self.check_open() } else { Ok(()) }
    }

    fn check_open(self) -> Result {
        let release = release::current();
        if release < self.since() {
            return Ok(());
        }
        if let Self::StreamWait(stream) = self
            && stream.is_null()
        {
            is_capturing(stream)?;
        }
        with_graphs(|all| {
            let mut status = Ok(());
            for capture in all.captures.iter_mut().filter(|capture| self.is_forbidden_by(capture, release)) {
                capture.has_failed |= release >= INVALIDATES_SINCE;
                status = Err(self.error().into());
            }
            status
        })
    }
}

/// By the modes of both: a relaxed one forbids nothing, and only global ones reach across threads.
fn binds_this_thread(capture: &Capture) -> bool {
    let modes = [capture.mode, thread_mode()];
    !modes.contains(&CaptureMode::Relaxed) && (capture.thread == this_thread() || modes == [CaptureMode::Global; 2])
}
