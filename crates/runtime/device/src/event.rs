//! An event: a point in a stream that can be recorded again, and the time at which it was reached.

use crate::{Failure, Platform, Point, Stream, Work};
use parking_lot::Mutex;
use std::sync::{Arc, OnceLock};
use std::time::Instant;

/// Where it was last recorded, and when that was reached.
#[derive(Default)]
pub struct Event(Mutex<Option<(Point, Arc<OnceLock<Instant>>)>>);

impl Event {
    pub fn record(&self, platform: &Platform, stream: &Arc<Stream>) -> Result<(), Failure> {
        let time = Arc::new(OnceLock::new());
        let stamp = time.clone();
        let point = platform.submit(stream, Work::instant(move || _ = stamp.set(Instant::now())))?;
        *self.0.lock() = Some((point, time));
        Ok(())
    }

    /// `None` if it was never recorded.
    pub fn point(&self) -> Option<Point> {
        self.0.lock().as_ref().map(|(point, _)| point.clone())
    }

    /// `None` until it is reached.
    pub fn time(&self) -> Option<Instant> {
        self.0.lock().as_ref().and_then(|(_, time)| time.get().copied())
    }
}
