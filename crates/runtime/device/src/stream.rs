//! Streams, and points in them.

use crate::Device;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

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
