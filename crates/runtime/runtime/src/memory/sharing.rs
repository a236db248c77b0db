//! Allocations that other processes can map.

use crate::error::require;
use crate::process::{SPACE, platform};
use crate::{Address, Error, Result};
use parking_lot::{Mutex, RwLock};
use rukh_device::Device;
use rukh_memory::{Allocation, Budget, MemoryKind, SharedFile, SharedName};
use std::collections::BTreeSet;
use std::sync::Arc;

/// What one process gives another. It fits each library's handle.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Exported {
    pub name: SharedName,
    /// Of the whole allocation.
    pub size: u64,
    /// Of the exported address within that.
    pub offset: u64,
}

/// Held to move an allocation's pages, and shared by those who write to memory outside the scheduler's jobs.
static MOVING: RwLock<()> = RwLock::new(());
/// The serial numbers of the allocations that are other processes'.
static ATTACHED: Mutex<BTreeSet<u64>> = Mutex::new(BTreeSet::new());

/// For a write to a device's memory by a thread that is no worker.
pub fn in_place<T>(write: impl FnOnce() -> T) -> T {
    let _stays = MOVING.read();
    write()
}

pub fn refused(what: &str, error: std::io::Error) -> Error {
    rukh_report::error(&format!("cannot share {what} with other processes: {error}"));
    Error::OutOfMemory
}

/// The error of each kind of handle that is not good.
pub fn open(name: SharedName) -> Result<SharedFile> {
    SharedFile::open(name).map_err(|error| {
        if name != SharedName::default() {
            rukh_report::error(&format!(
                "cannot open a handle of process {}: {error}; \
                 it must be the same user's, and still hold what it shared",
                name.process
            ));
        }
        Error::InvalidHandle
    })
}

pub fn export(address: Address) -> Result<Exported> {
    let allocation = SPACE.find(address.0).ok_or(Error::InvalidValue)?;
    let record = allocation.record;
    require(record.holds(address.0, 1) && matches!(record.kind, MemoryKind::Device | MemoryKind::Pinned))?;
    let name = match allocation.shared_name() {
        Some(name) => name,
        None => {
            let _moves = MOVING.write();
            platform()?.while_paused(|| allocation.share()).map_err(|error| refused("memory", error))?
        }
    };
    Ok(Exported { name, size: record.size, offset: address.0 - record.start })
}

/// Maps shared memory as an allocation. It counts against the memory of its maker alone.
pub(crate) fn map(shared: SharedFile, size: u64, kind: MemoryKind, device: usize) -> Result<Arc<Allocation>> {
    require(size > 0 && size <= shared.size)?;
    let allocation = SPACE.allocate(size, kind, device, 0, &Budget::new(u64::MAX))?;
    if allocation.adopt(shared).is_err() {
        SPACE.free(allocation.record.start, |_| true);
        return Err(Error::InvalidValue);
    }
    Ok(allocation)
}

/// The memory lasts until it is detached, whatever becomes of its maker.
pub fn attach(exported: Exported, device: &Device) -> Result<Address> {
    require(exported.offset < exported.size)?;
    let allocation = map(open(exported.name)?, exported.size, MemoryKind::Device, device.index)?;
    allocation.note_made(rukh_memory::Trace::here());
    ATTACHED.lock().insert(allocation.record.serial);
    Ok(Address(allocation.record.start + exported.offset))
}

/// `address` is any of the allocation's. No queued work may use it any more.
pub fn detach(address: Address) -> Result {
    let record = SPACE.find(address.0).ok_or(Error::InvalidValue)?.record;
    require(ATTACHED.lock().remove(&record.serial) && SPACE.free(record.start, |found| *found == record))
}
