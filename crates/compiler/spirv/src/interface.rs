//! What a shader and the host share. Binding 0 is a [`Launch`], followed by its windows and then by its data. Binding 1
//! is a [`Report`], and the push constants are the id of the dispatch's first workgroup.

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

pub const MOST_WINDOWS: usize = 512;
pub const MOST_DATA_BYTES: usize = 16 << 10;
/// The size of binding 0.
pub const MOST_LAUNCH_BYTES: usize = data_offset(MOST_WINDOWS) + MOST_DATA_BYTES;
/// No accesses that share a translation reach over more. It is the size of the spare page.
pub const MOST_SPAN: u64 = 1 << pages::PAGE_BITS;

/// Where a launch's data starts in binding 0.
pub const fn data_offset(windows: usize) -> usize {
    size_of::<Launch>() + windows * size_of::<Window>()
}

/// A pointer that accesses start from. They most likely stay in its allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Root {
    /// Its pages are not in the tables.
    LaunchData,
    CodeBase,
    /// By its offset in the launch's data.
    Argument(u32),
}

/// What accesses that share a translation touch: so many bytes, from a sum plus an offset on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reach {
    pub root: Root,
    /// The root is a term of their address that the sum leaves out.
    pub adds_root: bool,
    pub offset: u64,
    pub bytes: u64,
    pub writes: bool,
}

/// A stretch of one allocation, as the accesses of a [`Reach`] see it.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Window {
    /// Their sum plus this is their place in the window.
    pub shift: u64,
    /// The card's address of place 0, which can be read even if the window is empty.
    pub base: u64,
    /// They fit at so many places.
    pub places: u32,
    pub unused: [u32; 3],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct Launch {
    /// The card's addresses of the pages' directory, the spare page, and the data.
    pub directory: u64,
    pub spare_page: u64,
    pub data_on_card: u64,
    /// The host's.
    pub data: u64,
    pub code_base: u64,
    /// The card's address of the next launch's `is_cancelled`, which is set if this one has an event or is cancelled.
    pub next: u64,
    /// One that the driver cannot know to be 0.
    pub zero: u64,
    /// In the whole grid, and in a workgroup.
    pub threads: [u32; 3],
    pub block: [u32; 3],
    /// In its batch.
    pub number: u32,
    pub is_cancelled: u32,
    pub data_bytes: u64,
}

/// Why a wave has stopped early.
#[derive(Clone, Debug)]
pub enum Event {
    /// One of these accesses leads nowhere. Each has its distance from the reported address.
    Outside(Vec<(u64, Access)>),
    Trap(Trap, u32),
    /// The driver has ended a loop that was not over. Mesa's software driver does after 65,535 rounds.
    CutShort,
}

/// Of the first wave that had an event.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub struct Report {
    /// 0 if there was none.
    pub event: u32,
    pub wave: u32,
    pub lane: u32,
    pub group: [u32; 3],
    pub address: u64,
    /// The launch's number.
    pub launch: u32,
    pub unused: u32,
}
