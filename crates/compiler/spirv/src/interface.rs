//! What a shader and the host share. Binding 0 is a [`Launch`], binding 1 a [`Report`], and the push constants are the
//! id of the dispatch's first workgroup.

use bytemuck::{Pod, Zeroable};
use rukh_ir::{Access, Trap};

/// An access that belongs to no window, or leaves its own, looks its page up in two steps. The directory has the card's
/// address of a table for each stretch of the host's addresses, and a table has an entry for each page.
pub mod pages {
    pub const PAGE_BITS: u32 = 12;
    /// The directory and each table have as many entries as these bits count.
    pub const TABLE_BITS: u32 = 18;
    /// An entry is the card's address of the page less the host's, with these flags in its low bits.
    pub const READABLE: u64 = 1;
    pub const WRITABLE: u64 = 2;
    /// The next page is its neighbour on the card too.
    pub const CONTINUED: u64 = 4;
    pub const FLAGS: u64 = 7;
}

pub const MOST_WINDOWS: usize = 64;
pub const MOST_DATA_BYTES: usize = 16 << 10;

/// A pointer that accesses start from. They most likely stay in its allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Root {
    /// It has the first window, since its pages are not in the tables.
    LaunchData,
    CodeBase,
    /// By its offset in the launch's data.
    Argument(u32),
}

#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Window {
    pub start: u64,
    /// How many bytes from there on may be read, and written.
    pub readable: u64,
    pub writable: u64,
    /// The card's address less the host's.
    pub distance: u64,
}

/// The launch's data follows it.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Launch {
    pub directory: u64,
    pub code_base: u64,
    /// In the whole grid, and in a workgroup.
    pub threads: [u32; 3],
    pub block: [u32; 3],
    /// One that the driver cannot know to be 0.
    pub zero: u64,
    pub windows: [Window; MOST_WINDOWS],
}

/// Why a wave has stopped early.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    Outside(Access),
    Trap(Trap, u32),
    /// The driver has ended a loop that was not over. Mesa's software driver does after 65,535 rounds.
    CutShort,
}

/// Of the first invocation that had an event.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Report {
    /// 0 if there was none.
    pub event: u32,
    pub wave: u32,
    pub lane: u32,
    pub group: [u32; 3],
    pub address: u64,
}
