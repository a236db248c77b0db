//! One call's use of a handle.

use super::context::{self, Context};
use crate::{Queue, Status, ensure};
use rukh_runtime::Handle;

pub struct Call {
    pub queue: Queue,
    /// Whether factors and results are in device memory.
    pub uses_device_pointers: bool,
    /// How many members each batch has.
    pub count: usize,
}

impl Call {
    pub fn new(handle: Handle, count: impl Into<i64>) -> Status<Self> {
        Self::of(&context::find(handle)?, count.into())
    }

    pub fn of(context: &Context, count: i64) -> Status<Self> {
        let queue = Queue::new(context.stream)?;
        ensure!(count >= 0, Size, "batch_count is {count}, and must be at least 0");
        Ok(Self { queue, uses_device_pointers: context.uses_device_pointers, count: count as usize })
    }

    /// Waits for the work that is in the stream, if it can: not while the stream is being captured.
    pub fn try_to_wait(&self) -> bool {
        self.queue.run_and_wait(0.0, |_| Ok(())).is_ok()
    }
}
