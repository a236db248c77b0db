//! One call's use of a handle.

use super::context;
use crate::{Queue, Status, at_least};
use rukh_runtime::Handle;
use std::ffi::c_int;

pub struct Call {
    pub queue: Queue,
    /// Whether factors and results are in device memory.
    pub uses_device_pointers: bool,
    /// How many members each batch has.
    pub count: usize,
}

impl Call {
    pub fn new(handle: Handle, count: c_int) -> Status<Self> {
        let context = context::find(handle)?;
        let queue = Queue::new(context.stream)?;
        let count = at_least("batch_count", count, 0)?;
        Ok(Self { queue, uses_device_pointers: context.uses_device_pointers, count })
    }
}
