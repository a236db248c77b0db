//! What an address and a length that a program gives stand for.

use crate::process::{SPACE, platform};
use crate::{Error, Result};
use rukh_memory::{Bytes, Intent, MemoryKind, PAGE, Record, is_accessible};
use rukh_settings::Checks;
use std::fmt::Display;

/// The most that a pointer of the program can be.
const ADDRESS_LIMIT: u64 = 1 << 56;

/// A pointer that a program gives, to the memory of a device or of the host. Nothing is known of it yet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Address(pub u64);

impl Address {
    pub const NULL: Self = Self(0);

    pub fn is_null(self) -> bool {
        self == Self::NULL
    }

    /// An offset that is too large leads to an address that nothing has.
    pub fn plus(self, bytes: usize) -> Self {
        Self(self.0.saturating_add(bytes as u64))
    }

    /// The allocation that the program knows it to lie in.
    pub fn record(self) -> Result<Record> {
        platform()?;
        let record = SPACE.find(self.0).map(|allocation| allocation.record_at(self.0));
        record.filter(|record| record.holds(self.0, 1) && record.kind != MemoryKind::Runtime).ok_or(Error::InvalidValue)
    }

    /// A range of an allocation, or else of the program's own memory. One that leaves its allocation is refused.
    pub fn resolve(self, length: usize) -> Result<Bytes> {
        let bytes = find(self.0, length);
        if bytes.is_none() {
            report("a copy or fill", self.0, length);
        }
        bytes.ok_or(Error::InvalidValue)
    }
}

/// With `--check memory`, a range that is refused is a finding too, if an allocation explains why.
pub fn report(purpose: impl Display, address: u64, length: usize) {
    if Checks::chosen().memory {
        rukh_check::explain::bad_range(&SPACE, &purpose, address, length as u64);
    }
}

#[allow(unsafe_code, reason = "the program's own memory is raw memory")]
fn find(address: u64, length: usize) -> Option<Bytes> {
    (address >= PAGE && address.saturating_add(length as u64) < ADDRESS_LIMIT).then_some(())?;
    let is_readable = || is_accessible(address, length as u64, Intent::Read);
    // SAFETY: the program vouches for its own memory until the work that it gave it to is done.
    let of_program = || unsafe { Bytes::of_program(address, length) };
    match SPACE.find(address) {
        Some(allocation) if allocation.record.kind != MemoryKind::Registered => {
            Bytes::within(allocation, address, length)
        }
        Some(registered) => {
            is_readable().then(|| Bytes::within(registered, address, length).unwrap_or_else(of_program))
        }
        None if SPACE.is_freed(address) || SPACE.is_reserved(address) => None,
        None => is_readable().then(of_program),
    }
}
