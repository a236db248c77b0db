//! Starting copies and fills. Each call waits for its work wherever AMD's runtime does, since programs rely on that.

use crate::graph::Restricted;
use crate::graph::capture::{self, is_capturing};
use crate::process::platform;
use crate::work::{Fill, MemoryCopy, Operation};
use crate::{Address, Handle, Result, release, stream};
use rukh_device::{Block, Device, Stream, Transfer, Work};
use rukh_settings::HipVersion;
use std::sync::Arc;

/// Up to this size, an asynchronous copy to a device takes the program's bytes at once, and need not wait.
const MOST_STAGED_BYTES: usize = 1 << 20;
/// Earlier releases wait for every copy of the program's own memory, and so for all that is before it in its stream.
const STAGES_SINCE: HipVersion = (6, 4);

/// The stream of a call, and whether the call may return before its work is done.
#[derive(Clone, Copy)]
pub enum When {
    /// In the null stream.
    Now,
    NowIn(Handle),
    Later(Handle),
    /// The source is read before the call returns, whatever memory it is.
    LaterFromSnapshot(Handle),
}

impl When {
    /// The stream, and whether the work goes into that stream's capture.
    fn stream(self) -> Result<(Arc<Stream>, bool)> {
        let (handle, can_be_captured) = match self {
            Self::Now => {
                Restricted::SynchronousTransfer.check()?;
                return Ok((stream::find(Handle::NULL)?, false));
            }
            Self::NowIn(handle) => (handle, release::major() < 7),
            Self::Later(handle) => (handle, true),
            Self::LaterFromSnapshot(handle) => (handle, false),
        };
        let stream = stream::find(handle)?;
        if !can_be_captured {
            capture::refuse(&stream)?;
        }
        let is_captured = is_capturing(&stream)?;
        Ok((stream, is_captured))
    }

    fn is_asynchronous(self) -> bool {
        matches!(self, Self::Later(_) | Self::LaterFromSnapshot(_))
    }
}

/// Where one side of a copy lies.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Home {
    /// Pageable memory, which no device knows.
    Program,
    /// The host's memory that devices reach: pinned, registered or managed.
    Pinned,
    Device,
}

impl Home {
    fn of(side: &Block) -> Self {
        match side.bytes.allocation() {
            None => Self::Program,
            Some(allocation) if allocation.record.is_on_device() => Self::Device,
            Some(_) => Self::Pinned,
        }
    }
}

pub fn copy(copy: MemoryCopy, when: When) -> Result {
    let (stream, is_captured) = when.stream()?;
    let Some(mut blocks) = copy.blocks()? else { return Ok(()) };
    if is_captured {
        return capture::add(&stream, Operation::Copy(copy));
    }
    let source = Home::of(&blocks.from);
    let wants_snapshot = matches!(when, When::LaterFromSnapshot(_));
    let can_stage = || blocks.from.bytes.length() <= MOST_STAGED_BYTES && release::current() >= STAGES_SINCE;
    let is_deferred = when.is_asynchronous()
        && match (source, Home::of(&blocks.to)) {
            // The program may use or free its own memory as soon as the call returns.
            (_, Home::Program) => false,
            (Home::Program, Home::Device) => wants_snapshot || can_stage(),
            // AMD's runtime waits for a copy within the host's memory, and programs read the result at once.
            (Home::Program | Home::Pinned, Home::Pinned) => false,
            (Home::Pinned, Home::Device) | (Home::Device, _) => true,
        };
    if is_deferred && (wants_snapshot || source == Home::Program) {
        blocks.from.bytes = blocks.from.bytes.snapshot();
    }
    run(blocks.into_transfer(), &stream, is_deferred)
}

/// Unless it is asynchronous, it comes after what both devices' null streams hold.
pub fn copy_between(devices: [&Device; 2], between: MemoryCopy, when: When) -> Result {
    let platform = platform()?;
    if !when.is_asynchronous() {
        devices.into_iter().try_for_each(|device| platform.synchronize_stream(platform.null_stream(device)))?;
    }
    copy(between, when)
}

pub fn fill(fill: Fill, when: When) -> Result {
    let (stream, is_captured) = when.stream()?;
    if fill.extent.contains(&0) {
        return Ok(());
    }
    let transfer = fill.transfer()?;
    if is_captured {
        return capture::add(&stream, Operation::Fill(fill));
    }
    // Behind other work, AMD's runtime does not wait. On an idle stream its fill is over before the program's next
    // call can matter, so here it is done at once.
    let is_deferred =
        when.is_asynchronous() || is_start_of_coarse_memory(fill.address) && !platform()?.is_ready(&stream);
    run(transfer, &stream, is_deferred)
}

/// Only there does a fill with no stream return before it is done.
fn is_start_of_coarse_memory(address: Address) -> bool {
    address.record().is_ok_and(|record| record.is_on_device() && record.flags == 0 && record.start == address.0)
}

fn run(transfer: Transfer, stream: &Arc<Stream>, is_deferred: bool) -> Result {
    let platform = platform()?;
    if is_deferred {
        platform.submit(stream, Work::transfer(transfer))?;
        return Ok(());
    }
    // Nothing may be left queued that uses the program's memory, so the wait that can be refused comes first.
    platform.synchronize_stream(stream)?;
    if transfer.is_large() {
        let own = Stream::new(stream.device.clone(), false, stream.priority);
        return Ok(platform.wait(&platform.submit(&own, Work::transfer(transfer))?)?);
    }
    platform.note_transfer(&transfer);
    crate::memory::sharing::in_place(|| transfer.run());
    Ok(())
}
