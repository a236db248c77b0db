//! The doubts that lie in memory.
//!
//! Global memory has a bit for each byte, kept with its allocation. LDS and private memory also keep where a doubt
//! came from and what has been done with it, since a value often passes through them and is never used.

use super::doubt::{Doubt, Origin};
use crate::moment::Part;
use rukh_exec::Shared;
use rukh_ir::Space;
use rukh_memory::Written;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Some bytes that one thread touches.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub space: Space,
    pub address: u64,
    pub size: u8,
    pub thread: u16,
}

#[derive(Default)]
pub(super) struct Memory {
    lds: Option<Written>,
    /// For each byte that holds a doubt from elsewhere, by its address, and in private memory by its thread.
    in_lds: FxHashMap<u64, Doubt>,
    in_private: FxHashMap<(u16, u64), Doubt>,
}

impl Memory {
    pub fn start(&mut self, lds_bytes: u64) {
        self.lds = self.lds.take().or_else(|| Written::new(lds_bytes));
        self.lds.iter().for_each(|lds| lds.set(0..lds_bytes, false));
        self.in_lds.clear();
        self.in_private.clear();
    }

    #[inline]
    pub fn has_private_doubts(&self) -> bool {
        !self.in_private.is_empty()
    }

    /// The record that covers some bytes of LDS or global memory, and where they lie in it.
    #[inline]
    fn record<'s>(
        &'s self,
        space: Space,
        range: Range<u64>,
        shared: &'s mut Shared,
    ) -> Option<(&'s Written, Range<u64>)> {
        if space == Space::Lds {
            return Some((self.lds.as_ref()?, range));
        }
        let allocation = shared.view.allocation(range.start)?;
        let start = allocation.record.start;
        Some((allocation.written()?, range.start - start..range.end - start))
    }

    #[inline]
    fn has_all(&self, space: Space, range: Range<u64>, shared: &mut Shared) -> bool {
        self.record(space, range, shared).is_none_or(|(written, range)| written.has_all(range))
    }

    /// Whether these lanes read only bytes that are sure.
    #[inline]
    pub fn is_sure(&self, part: Part<'_>, shared: &mut Shared) -> bool {
        part.runs.iter().all(|run| self.has_all(part.space, run.start..run.end, shared))
    }

    /// These lanes write values that are sure.
    #[inline]
    pub fn write_sure(&self, part: Part<'_>, shared: &mut Shared) {
        for run in part.runs {
            let record = self.record(part.space, run.start..run.end, shared);
            record.inspect(|(written, range)| written.set(range.clone(), true));
        }
    }

    /// A doubt that was not carried here starts at this instruction, in this list of calls.
    pub fn read(&self, place: Place, (pc, calls): (u32, u32), shared: &mut Shared) -> Doubt {
        let Place { space, thread, .. } = place;
        let bytes = (0..u64::from(place.size)).map(|at| {
            let address = place.address.wrapping_add(at);
            let origin = Origin { address, pc, calls, thread, is_lds: space == Space::Lds };
            let fresh = Doubt { bits: 0xff, is_computed: false, origin };
            let doubt = match space {
                Space::Private => self.in_private.get(&(thread, address)).copied().unwrap_or_default(),
                _ if self.has_all(space, address..address.saturating_add(1), shared) => Doubt::default(),
                Space::Lds => self.in_lds.get(&address).copied().unwrap_or(fresh),
                _ => fresh,
            };
            doubt.moved(doubt.bits << (8 * at))
        });
        bytes.fold(Doubt::default(), Doubt::or)
    }

    pub fn write(&mut self, place: Place, doubt: Doubt, shared: &mut Shared) {
        for at in 0..u64::from(place.size) {
            let address = place.address.wrapping_add(at);
            let byte = doubt.moved(doubt.bits >> (8 * at) & 0xff);
            match (place.space, byte.is_any()) {
                (Space::Private, true) => drop(self.in_private.insert((place.thread, address), byte)),
                (Space::Private, false) => drop(self.in_private.remove(&(place.thread, address))),
                (Space::Lds, true) => drop(self.in_lds.insert(address, byte)),
                _ => {}
            }
            // Global memory cannot say that only some bits of a byte are sure.
            let is_written = if place.space == Space::Global { byte.bits != 0xff } else { !byte.is_any() };
            if place.space != Space::Private {
                let record = self.record(place.space, address..address.saturating_add(1), shared);
                record.inspect(|(written, range)| written.set(range.clone(), is_written));
            }
        }
    }
}
