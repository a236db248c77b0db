//! Events, by their handles.

use super::shared_event::{Occurrence, SharedEvent};
use crate::process::{current_device, platform};
use crate::{Error, Handle, Handles, Result};
use parking_lot::Mutex;
use rukh_device::{Stream, Work};
use rukh_memory::SharedName;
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
    /// If other processes may have it too. It is then recorded only there.
    shared: Option<SharedEvent>,
}

static EVENTS: Handles<Event> = Handles::new();

impl Event {
    pub(super) fn record(&self, stream: &Arc<Stream>) -> Result {
        *self.captured.lock() = None;
        match &self.shared {
            Some(shared) => shared.record(stream),
            None => Ok(self.recorded.record(platform()?, stream)?),
        }
    }

    /// For a shared event, its latest record if that is not reached.
    pub(crate) fn pending_occurrence(&self) -> Option<Occurrence> {
        self.shared.as_ref()?.pending()
    }

    /// `None` unless it was made to be shared.
    pub fn shared_name(&self) -> Option<SharedName> {
        self.shared.as_ref()?.name()
    }

    /// Nothing waits for an event that was never recorded.
    pub(super) fn make_wait(&self, stream: &Arc<Stream>) -> Result {
        if let Some(point) = self.recorded.point() {
            platform()?.submit(stream, Work::wait(point))?;
        }
        if let Some(occurrence) = self.pending_occurrence() {
            let device = stream.device.clone();
            platform()?.submit(stream, Work::callback(move |_| occurrence.wait(&device)))?;
        }
        Ok(())
    }
}

/// On the current device.
pub fn create(has_timing: bool) -> Result<Handle> {
    let device = current_device()?.index;
    Ok(EVENTS.add(Arc::new(Event { device, has_timing, ..Event::default() })))
}

/// One that other processes can have too: a new one, or theirs.
pub fn create_shared(name: Option<SharedName>) -> Result<Handle> {
    let device = current_device()?.index;
    let shared = name.map_or_else(SharedEvent::create, SharedEvent::open)?;
    Ok(EVENTS.add(Arc::new(Event { device, shared: Some(shared), ..Event::default() })))
}

pub fn find(handle: Handle) -> Result<Arc<Event>> {
    EVENTS.get(handle).ok_or(Error::InvalidHandle)
}

pub fn destroy(handle: Handle) -> Result {
    EVENTS.remove(handle).map(drop).ok_or(Error::InvalidHandle)
}
