//! Ranges that a copy or a fill works on.

use crate::{Allocation, HostUse, Intent, MemoryKind, Written, is_accessible};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

#[derive(Clone)]
enum Owner {
    /// With what keeps it at home, once that has been asked for.
    Allocation(Arc<Allocation>, OnceLock<Option<HostUse>>),
    Itself(#[allow(dead_code, reason = "it keeps the bytes alive")] Arc<Vec<u8>>),
    Program,
}

/// A range of memory that stays valid while this is held.
#[derive(Clone)]
pub struct Bytes {
    start: u64,
    length: usize,
    owner: Owner,
}

impl Bytes {
    /// `None` unless the whole range lies within the allocation.
    pub fn within(allocation: Arc<Allocation>, start: u64, length: usize) -> Option<Self> {
        let fits = start >= allocation.record.start && start.checked_add(length as u64)? <= allocation.record.end();
        fits.then_some(Self { start, length, owner: Owner::Allocation(allocation, OnceLock::new()) })
    }

    /// # Safety
    /// The program's memory must stay valid, for what is done with it, until this and its clones are dropped.
    pub unsafe fn of_program(start: u64, length: usize) -> Self {
        Self { start, length, owner: Owner::Program }
    }

    pub fn owned(mut bytes: Vec<u8>) -> Self {
        Self { start: bytes.as_mut_ptr() as u64, length: bytes.len(), owner: Owner::Itself(Arc::new(bytes)) }
    }

    pub fn range(&self) -> Range<u64> {
        self.start..self.start + self.length as u64
    }

    pub fn length(&self) -> usize {
        self.length
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.start < other.start + other.length as u64 && other.start < self.start + self.length as u64
    }

    /// `None` for memory that no device knows.
    pub fn allocation(&self) -> Option<&Allocation> {
        if let Owner::Allocation(allocation, _) = &self.owner { Some(allocation) } else { None }
    }

    /// For a user that goes by its addresses. The other methods also work while it is on a real GPU.
    #[inline]
    pub fn keep_on_host(&self) {
        if let Owner::Allocation(allocation, host_use) = &self.owner {
            host_use.get_or_init(|| allocation.use_on_host());
        }
    }

    /// While the result is held, it does not leave the host.
    fn hold_still(&self) -> Option<HostUse> {
        if let Owner::Allocation(allocation, _) = &self.owner { HostUse::without_homecoming(allocation) } else { None }
    }

    /// False for registered memory that the program has unmapped since.
    pub fn is_still_mapped(&self, intent: Intent) -> bool {
        let is_registered =
            self.allocation().is_some_and(|allocation| allocation.record.kind == MemoryKind::Registered);
        !is_registered || is_accessible(self.start, self.length as u64, intent)
    }

    /// False if the host, or every device, may only read some of it.
    pub fn is_writable(&self) -> bool {
        let range = self.range();
        match self.allocation().filter(|allocation| allocation.record.kind != MemoryKind::Registered) {
            Some(allocation) => allocation.writable_around(self.start, range.clone(), u64::MAX) == Some(range),
            None => is_accessible(self.start, self.length as u64, Intent::Write),
        }
    }

    /// A copy of the bytes as they are now, to be read later.
    pub fn snapshot(&self) -> Self {
        let mut bytes = Vec::with_capacity(self.length);
        // SAFETY: the owner keeps the range valid, and the copy fills the vector.
        unsafe {
            copy(bytes.as_mut_ptr(), self.pointer(0, self.length), self.length, &[self]);
            bytes.set_len(self.length);
        }
        Self::owned(bytes)
    }

    fn pointer(&self, offset: usize, length: usize) -> *mut u8 {
        assert!(offset <= self.length && length <= self.length - offset, "a transfer leaves its range");
        (self.start + offset as u64) as *mut u8
    }

    /// The record of written bytes that covers it, and where its byte `offset` lies there.
    fn written(&self, offset: usize) -> Option<(&Written, u64)> {
        let allocation = self.allocation()?;
        Some((allocation.written()?, self.start - allocation.record.start + offset as u64))
    }

    fn note_written(&self, offset: usize, length: usize) {
        self.written(offset).inspect(|&(written, start)| written.set(start..start + length as u64, true));
    }

    pub fn read(&self, offset: usize, bytes: &mut [u8]) {
        // SAFETY: the range was checked, and the owner keeps it valid.
        unsafe { copy(bytes.as_mut_ptr(), self.pointer(offset, bytes.len()), bytes.len(), &[self]) };
    }

    pub fn write(&self, offset: usize, bytes: &[u8]) {
        self.note_written(offset, bytes.len());
        // SAFETY: the range was checked, and the owner keeps it valid.
        unsafe { copy(self.pointer(offset, bytes.len()), bytes.as_ptr(), bytes.len(), &[self]) };
    }

    /// The two ranges may overlap. A copy of a byte that was never written does not count as written either.
    pub fn copy_from(&self, offset: usize, source: &Self, source_offset: usize, length: usize) {
        if let (Some((to, start)), Some((from, first))) = (self.written(offset), source.written(source_offset)) {
            let gaps = from.gaps(first..first + length as u64);
            self.note_written(offset, length);
            gaps.into_iter().for_each(|gap| to.set(gap.start - first + start..gap.end - first + start, false));
        } else {
            self.note_written(offset, length);
        }
        let to = self.pointer(offset, length);
        let from = source.pointer(source_offset, length);
        if to.addr().abs_diff(from.addr()) < length {
            self.keep_on_host();
        }
        // SAFETY: both ranges were checked, and their owners keep them valid.
        unsafe { copy(to, from, length, &[self, source]) };
    }

    /// Repeats the four bytes of `pattern`.
    pub fn fill(&self, offset: usize, length: usize, pattern: [u8; 4]) {
        self.note_written(offset, length);
        let still = self.hold_still();
        let custodian = still.as_ref().and_then(HostUse::custodian);
        if custodian.is_some_and(|custodian| custodian.fill(self.pointer(offset, length) as u64, length, pattern)) {
            return;
        }
        if pattern == [pattern[0]; 4] {
            // SAFETY: the range was checked, and the owner keeps it valid.
            return unsafe { self.pointer(offset, length).write_bytes(pattern[0], length) };
        }
        let block: [u8; 4096] = std::array::from_fn(|at| pattern[at % 4]);
        (0..length).step_by(block.len()).for_each(|at| self.write(offset + at, &block[..block.len().min(length - at)]));
    }
}

/// # Safety
/// Each range is valid on the host, or lies within one of `owners`. They overlap only if they are at home.
unsafe fn copy<const N: usize>(to: *mut u8, from: *const u8, length: usize, owners: &[&Bytes; N]) {
    let still = owners.map(Bytes::hold_still);
    // SAFETY: as the caller promises, and what is at home stays there.
    unsafe {
        match still.iter().flatten().find_map(HostUse::custodian) {
            Some(custodian) => custodian.copy(to as u64, from as u64, length),
            None => to.copy_from(from, length),
        }
    }
}
