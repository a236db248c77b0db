//! The kinds of memory that HIP tells apart.

use rukh_runtime::{Address, release};
use std::ffi::c_int;

/// `hipMemoryType`, which was numbered anew in version 6.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum MemoryType {
    Unregistered,
    Host,
    Device,
    Managed,
    Array,
    Unified,
}

impl MemoryType {
    fn codes() -> [(Self, c_int); 6] {
        let codes = if release::major() < 6 { [-1, 0, 1, 4, 2, 3] } else { [0, 1, 2, 3, 10, 11] };
        let all = [Self::Unregistered, Self::Host, Self::Device, Self::Managed, Self::Array, Self::Unified];
        std::array::from_fn(|at| (all[at], codes[at]))
    }

    pub fn code(self) -> c_int {
        Self::codes()[self as usize].1
    }

    pub fn from_code(code: c_int) -> Option<Self> {
        Self::codes().into_iter().find(|known| known.1 == code && code >= 0).map(|known| known.0)
    }

    /// Managed memory counts as the host's.
    pub fn at(address: Address) -> Self {
        address
            .record()
            .map_or(Self::Unregistered, |record| if record.is_on_device() { Self::Device } else { Self::Host })
    }
}
