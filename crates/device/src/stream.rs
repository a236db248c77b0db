//! Streams, points in them, and events.

use crate::{Device, Failure, Platform, Work};
use parking_lot::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Order {
    Null,
    /// It waits for its device's null stream, and that for it.
    Blocking,
    Independent,
}

/// Its queue is the scheduler's, for as long as it has one.
pub struct Stream {
    pub device: Arc<Device>,
    /// No other stream has it.
    pub id: u64,
    /// The lower number comes first.
    pub priority: i32,
    order: Order,
    pub(crate) submitted: AtomicU64,
    pub(crate) completed: AtomicU64,
    /// The least count that a sleeping thread waits for.
    pub(crate) awaited: AtomicU64,
}

impl Stream {
    pub fn new(device: Arc<Device>, is_blocking: bool, priority: i32) -> Arc<Self> {
        Self::with_order(device, if is_blocking { Order::Blocking } else { Order::Independent }, priority)
    }

    pub(crate) fn null(device: Arc<Device>) -> Arc<Self> {
        Self::with_order(device, Order::Null, 0)
    }

    fn with_order(device: Arc<Device>, order: Order, priority: i32) -> Arc<Self> {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        let id = NEXT.fetch_add(1, Ordering::Relaxed);
        let [submitted, completed, awaited] = [0, 0, u64::MAX].map(AtomicU64::new);
        Arc::new(Self { device, id, priority, order, submitted, completed, awaited })
    }

    pub fn is_blocking(&self) -> bool {
        self.order != Order::Independent
    }

    pub fn is_null(&self) -> bool {
        self.order == Order::Null
    }

    /// Whether new work in either stream waits for what is already in the other.
    pub fn is_ordered_with(&self, other: &Self) -> bool {
        let is_pair =
            matches!((self.order, other.order), (Order::Null, Order::Blocking) | (Order::Blocking, Order::Null));
        is_pair && self.device.index == other.device.index
    }
}

/// The moment when a stream has done so many commands.
#[derive(Clone)]
pub struct Point {
    pub(crate) stream: Arc<Stream>,
    pub(crate) count: u64,
}

impl Point {
    pub fn end_of(stream: &Arc<Stream>) -> Self {
        Self { stream: stream.clone(), count: stream.submitted.load(Ordering::Relaxed) }
    }

    pub fn is_reached(&self) -> bool {
        self.stream.completed.load(Ordering::Acquire) >= self.count
    }

    pub(crate) fn commands_left(&self) -> u64 {
        self.count.saturating_sub(self.stream.completed.load(Ordering::Acquire))
    }

    pub fn stream(&self) -> &Arc<Stream> {
        &self.stream
    }

    pub fn is_in(&self, stream: &Stream) -> bool {
        self.stream.id == stream.id
    }

    pub fn device(&self) -> &Device {
        &self.stream.device
    }
}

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
