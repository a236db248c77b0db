//! Events, by their handles.

use crate::process::{current_device, platform};
use crate::{Error, Handle, Handles, Result};
use parking_lot::Mutex;
use rukh_device::{Stream, Work};
use std::sync::Arc;

/// Where an event was recorded in a capture.
#[derive(Clone)]
pub(crate) struct CaptureMark {
    pub capture: u64,
    /// The nodes that it stands after.
    pub tails: Vec<Handle>,
}

#[derive(Default)]
pub struct Event {
    pub(crate) recorded: rukh_device::Event,
    pub(crate) device: usize,
    pub(crate) has_timing: bool,
    /// Set if it was last recorded in a capture.
    pub(crate) captured: Mutex<Option<CaptureMark>>,
}

static EVENTS: Handles<Event> = Handles::new();

impl Event {
    pub(super) fn record(&self, stream: &Arc<Stream>) -> Result {
        *self.captured.lock() = None;
        Ok(self.recorded.record(platform()?, stream)?)
    }

    /// Nothing waits for an event that was never recorded.
    pub(super) fn make_wait(&self, stream: &Arc<Stream>) -> Result {
        if let Some(point) = self.recorded.point() {
            platform()?.submit(stream, Work::wait(point))?;
        }
        Ok(())
    }
}

/// On the current device.
pub fn create(has_timing: bool) -> Result<Handle> {
    let device = current_device()?.index;
    Ok(EVENTS.add(Arc::new(Event { device, has_timing, ..Event::default() })))
}

pub fn find(handle: Handle) -> Result<Arc<Event>> {
    EVENTS.get(handle).ok_or(Error::InvalidHandle)
}

pub fn destroy(handle: Handle) -> Result {
    EVENTS.remove(handle).map(drop).ok_or(Error::InvalidHandle)
}
