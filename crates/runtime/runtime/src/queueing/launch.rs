//! Starting kernels: one, or one on each of several devices.

use super::{enqueue, event};
use crate::error::require_or;
use crate::graph::capture;
use crate::process::{SPACE, platform};
use crate::work::{self, KernelCall, Operation};
use crate::{Error, Handle, Result};
use rukh_device::{Cooperation, Stream, Work};
use std::sync::Arc;

/// The events to record before and after a kernel.
#[derive(Clone, Copy, Default)]
pub struct Events {
    pub before: Option<Handle>,
    pub after: Option<Handle>,
}

pub fn start(call: KernelCall, stream: &Arc<Stream>, events: Events) -> Result {
    require_or(call.device().index == stream.device.index, Error::InvalidHandle)?;
    let record = |handle: Option<Handle>| handle.map_or(Ok(()), |handle| event::record(handle, stream, false));
    events.after.map(work::event::find).transpose()?;
    record(events.before)?;
    enqueue(Operation::Kernel(call), stream)?;
    record(events.after)
}

/// How the kernels of a launch on several devices go together.
#[derive(Clone, Copy)]
pub struct Together {
    /// Their grids can wait for each other.
    pub is_cooperative: bool,
    /// Each stream first waits for all that the others hold.
    pub aligns_before: bool,
    pub aligns_after: bool,
}

/// Checks that a stream can take part in such a launch, beside those that already do.
pub fn check_partner(stream: &Stream, others: &[Arc<Stream>]) -> Result {
    capture::refuse(stream)?;
    require_or(!stream.is_null(), Error::InvalidHandle)?;
    require_or(others.iter().all(|other| other.device.index != stream.device.index), Error::InvalidDevice)
}

/// Each stream waits for all that the others hold.
fn align(streams: &[Arc<Stream>]) -> Result {
    let platform = platform()?;
    let mut ends = Vec::new();
    for stream in streams {
        ends.push(platform.submit(stream, Work::instant(|| ()))?);
    }
    for stream in streams {
        ends.iter().for_each(|end| drop(platform.submit_anyway(stream, Work::wait(end.clone()))));
    }
    Ok(())
}

/// The word at which grids meet. It goes when the last of its users has ended.
struct GridBarrier(u64);

impl Drop for GridBarrier {
    fn drop(&mut self) {
        SPACE.free(self.0, |_| true);
    }
}

/// Each call goes to the stream at the same place.
pub fn start_on_each(mut calls: Vec<KernelCall>, streams: &[Arc<Stream>], together: Together) -> Result {
    let barrier = Arc::new(GridBarrier(SPACE.allocate_for_runtime(8)?.record.start));
    let sizes: Vec<u64> = calls.iter().map(|call| call.launch.thread_count()).collect();
    let sum = |sizes: &[u64]| sizes.iter().copied().fold(0, u64::wrapping_add);
    for (number, call) in calls.iter_mut().enumerate().filter(|_| together.is_cooperative) {
        call.cooperate(Cooperation {
            barrier: barrier.0,
            number: number as u32,
            other_grids: sizes.len() as u32 - 1,
            threads_before: sum(&sizes[..number]),
            threads_after: sum(&sizes[number + 1..]),
        })?;
    }
    if together.aligns_before {
        align(streams)?;
    }
    for (call, stream) in calls.into_iter().zip(streams) {
        start(call, stream, Events::default())?;
        let barrier = barrier.clone();
        platform()?.submit_anyway(stream, Work::instant(move || drop(barrier)));
    }
    if together.aligns_after { align(streams) } else { Ok(()) }
}
