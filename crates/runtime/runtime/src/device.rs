//! What concerns a whole device: its preferences, waiting for it, and its reset.

use crate::code::{binary, module};
use crate::error::require;
use crate::graph::{Restricted, capture};
use crate::memory::{advice, array, descriptor, graph_memory, pool};
use crate::process::{SPACE, platform};
use crate::{Result, services, stream};
use parking_lot::Mutex;
use rukh_device::{Device, MAX_PRIVATE_BYTES};
use rukh_memory::MemoryKind;
use rukh_settings::MOST_DEVICES;
use std::sync::atomic::Ordering::Relaxed;

/// Only the first changes anything here. The other two grow as they must.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Stack,
    PrintBuffer,
    Heap,
}

/// What a program can set and read back.
#[derive(Clone, Copy)]
struct Preferences {
    flags: u32,
    /// By [`Limit`]. `None` is all of the device's memory.
    limits: [Option<u64>; 3],
}

const UNSET: Preferences = Preferences { flags: 0, limits: [Some(1024), Some(1 << 20), None] };
static PREFERENCES: Mutex<[Preferences; MOST_DEVICES]> = Mutex::new([UNSET; MOST_DEVICES]);

/// As the program set them. They have no effect.
pub fn flags(device: &Device) -> u32 {
    PREFERENCES.lock()[device.index].flags
}

pub fn set_flags(device: &Device, flags: u32) {
    PREFERENCES.lock()[device.index].flags = flags;
}

pub fn limit(device: &Device, limit: Limit) -> u64 {
    PREFERENCES.lock()[device.index].limits[limit as usize].unwrap_or(device.memory.total)
}

pub fn set_limit(device: &Device, limit: Limit, bytes: u64) -> Result {
    require(bytes <= if limit == Limit::Stack { MAX_PRIVATE_BYTES.into() } else { device.memory.total })?;
    if limit == Limit::Stack {
        device.stack_bytes.store(bytes as u32, Relaxed);
    }
    PREFERENCES.lock()[device.index].limits[limit as usize] = Some(bytes);
    Ok(())
}

pub fn synchronize(device: &Device) -> Result {
    Restricted::DeviceWait.check()?;
    platform()?.synchronize(device)?;
    pool::release_spare();
    Ok(())
}

/// Frees all that the device has, and forgets its failure.
pub fn reset(device: &Device) -> Result {
    // AMD's runtime lets queued work finish, and programs end with this call to see what their kernels print.
    services::drain(device)?;
    platform()?.reset(device);
    stream::remove_all(device).iter().for_each(|stream| capture::abandon(stream));
    module::unload_all(device);
    binary::unload_all(device);
    array::forget_all(device);
    descriptor::withdraw_all(|descriptor| descriptor.device.index == device.index);
    pool::reset(device);
    graph_memory::reset(device);
    services::reset(device);
    SPACE.free_all(|record| {
        record.device == device.index && !matches!(record.kind, MemoryKind::Image | MemoryKind::Mapped)
    });
    advice::forget_freed();
    PREFERENCES.lock()[device.index] = UNSET;
    Ok(())
}
