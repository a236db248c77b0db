//! What an address and a length that a program gives stand for.

use crate::startup::SPACE;
use rukh_memory::{Bytes, Intent, Kind, PAGE, is_accessible};
use rukh_settings::Checks;
use std::fmt::Display;

/// The most that a pointer of the program can be.
const ADDRESS_LIMIT: u64 = 1 << 56;

/// A range of an allocation, or else of the program's own memory. One that leaves its allocation is refused.
pub fn resolve(address: u64, length: usize) -> Option<Bytes> {
    let bytes = find(address, length);
    if bytes.is_none() {
        report("a copy or fill", address, length);
    }
    bytes
}

/// With `--check memory`, a range that is refused is a finding too, if an allocation explains why.
pub fn report(purpose: impl Display, address: u64, length: usize) {
    if Checks::chosen().memory {
        rukh_check::explain::bad_range(&SPACE, &purpose, address, length as u64);
    }
}

fn find(address: u64, length: usize) -> Option<Bytes> {
    (address >= PAGE && address.saturating_add(length as u64) < ADDRESS_LIMIT).then_some(())?;
    let is_readable = || is_accessible(address, length as u64, Intent::Read);
    // SAFETY: the program vouches for its own memory until the work that it gave it to is done.
    let of_program = || unsafe { Bytes::of_program(address, length) };
    match SPACE.find(address) {
        Some(allocation) if allocation.record.kind != Kind::Registered => Bytes::within(allocation, address, length),
        Some(registered) => {
            is_readable().then(|| Bytes::within(registered, address, length).unwrap_or_else(of_program))
        }
        None if SPACE.is_freed(address) || SPACE.is_reserved(address) => None,
        None => is_readable().then(of_program),
    }
}
