//! The memory that programs ask for.

pub mod advice;
mod allocate;
pub mod array;
pub mod descriptor;
pub mod graph_memory;
pub mod pool;
pub mod sharing;
pub mod virtual_memory;

pub(crate) use allocate::record_to_free;
pub use allocate::{allocate, free, register, unregister};

/// A number of bytes, and the most that it has been.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Gauge {
    pub now: u64,
    pub most: u64,
}

impl Gauge {
    fn add(&mut self, bytes: u64) {
        self.now += bytes;
        self.most = self.most.max(self.now);
    }
}

/// What a device may do with some memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Permission {
    None,
    Read,
    ReadWrite,
}

impl Permission {
    /// From a bit for each device that may read, and one for each that may write.
    pub fn of(device: usize, [readers, writers]: [u64; 2]) -> Self {
        match [readers, writers].map(|devices| devices >> device & 1 != 0) {
            [_, true] => Self::ReadWrite,
            [true, false] => Self::Read,
            [false, false] => Self::None,
        }
    }

    /// Whether it may read, and whether it may write.
    pub fn allows(self) -> [bool; 2] {
        [self != Self::None, self == Self::ReadWrite]
    }
}
