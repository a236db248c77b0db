//! The reservations and the unmapped memory of a process, which HIP and HSA both work on.

use super::sharing;
use crate::error::require;
use crate::process::SPACE;
use crate::{Address, Error, Handle};
use parking_lot::Mutex;
use rukh_memory::{Budget, Mapping, OutOfMemory, PAGE, Physical, Reservation, SharedFile};
use std::collections::BTreeMap;
use std::os::fd::{IntoRawFd, RawFd};
use std::sync::{Arc, Weak};

/// Memory lasts while a handle to it is held or it is mapped.
struct Held {
    memory: Weak<Physical>,
    holders: Vec<Arc<Physical>>,
}

pub struct VirtualMemory {
    reservations: BTreeMap<u64, Reservation>,
    held: BTreeMap<Handle, Held>,
}

pub static VIRTUAL_MEMORY: Mutex<VirtualMemory> =
    Mutex::new(VirtualMemory { reservations: BTreeMap::new(), held: BTreeMap::new() });

pub fn is_whole_pages(size: u64) -> bool {
    size > 0 && size.is_multiple_of(PAGE)
}

impl VirtualMemory {
    pub fn reserve(&mut self, size: u64, alignment: u64) -> Result<Address, OutOfMemory> {
        let reservation = Reservation::new(SPACE.clone(), size, alignment)?;
        let start = reservation.range.start;
        self.reservations.insert(start, reservation);
        Ok(Address(start))
    }

    /// Refuses anything but a whole reservation with nothing mapped.
    pub fn unreserve(&mut self, Address(start): Address, size: u64) -> bool {
        let is_free =
            self.reservations.get(&start).is_some_and(|known| known.range.end - start == size && known.is_empty());
        is_free && self.reservations.remove(&start).is_some()
    }

    pub fn reservation_at(&mut self, Address(address): Address) -> Option<&mut Reservation> {
        let before = self.reservations.range_mut(..=address).next_back();
        before.map(|(_, reservation)| reservation).filter(|reservation| reservation.range.contains(&address))
    }

    pub fn mapping_at(&mut self, address: Address) -> Option<&Mapping> {
        self.reservation_at(address)?.mapping_at(address.0)
    }

    /// Memory that can be exported takes a file descriptor.
    pub fn create(
        &mut self,
        size: u64,
        device: usize,
        budget: &Arc<Budget>,
        can_export: bool,
    ) -> crate::Result<Handle> {
        let shared = can_export.then(|| SharedFile::create(size)).transpose();
        let shared = shared.map_err(|error| sharing::refused("memory", error))?;
        Ok(self.add(Physical::new(size, device, budget, shared)?))
    }

    fn add(&mut self, memory: Arc<Physical>) -> Handle {
        let handle = Handle::unique();
        self.held.insert(handle, Held { memory: Arc::downgrade(&memory), holders: vec![memory] });
        handle
    }

    /// Gives a descriptor that is the program's to close.
    pub fn export(&self, handle: Handle) -> crate::Result<RawFd> {
        let memory = self.memory(handle).ok_or(Error::InvalidValue)?;
        let exported = memory.shared.as_ref().ok_or(Error::InvalidValue)?.export();
        Ok(exported.map_err(|error| sharing::refused("memory", error))?.into_raw_fd())
    }

    /// It counts against the memory of its maker alone.
    pub fn import(&mut self, descriptor: RawFd, device: usize) -> crate::Result<Handle> {
        let shared = SharedFile::import(descriptor).map_err(|_| Error::InvalidValue)?;
        require(is_whole_pages(shared.size))?;
        Ok(self.add(Physical::new(shared.size, device, &Budget::new(u64::MAX), Some(shared))?))
    }

    pub fn memory(&self, handle: Handle) -> Option<Arc<Physical>> {
        self.held.get(&handle)?.holders.last().cloned()
    }

    pub fn retain_at(&mut self, address: Address) -> Option<Handle> {
        let memory = self.mapping_at(address)?.physical.clone();
        let (&handle, held) = self.held.iter_mut().find(|(_, held)| held.memory.as_ptr() == Arc::as_ptr(&memory))?;
        held.holders.push(memory);
        Some(handle)
    }

    pub fn release(&mut self, handle: Handle) -> bool {
        let was_held = self.held.get_mut(&handle).and_then(|held| held.holders.pop()).is_some();
        self.forget_unused();
        was_held
    }

    pub fn map(&mut self, start: Address, size: u64, offset: u64, handle: Handle) -> bool {
        let memory = self.memory(handle);
        memory
            .zip(self.reservation_at(start))
            .is_some_and(|(memory, reservation)| reservation.map(start.0, size, memory, offset))
    }

    pub fn unmap(&mut self, start: Address, size: u64) -> bool {
        let was_mapped = self.reservation_at(start).is_some_and(|reservation| reservation.unmap(start.0, size));
        self.forget_unused();
        was_mapped
    }

    fn forget_unused(&mut self) {
        self.held.retain(|_, held| held.memory.strong_count() > 0);
    }
}
