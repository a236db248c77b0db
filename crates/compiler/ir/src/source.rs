//! Where engines get their IR from.

use crate::{Function, Header};

/// A point in the code. Instructions mean different things under different modes, so the mode is part of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub pc: u64,
    pub mode: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Entry {
    /// The start of the kernel: the function sets up the registers itself.
    Launch,
    At(Place),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extent {
    /// One block, which leaves at the first branch or barrier. With `full_wave`, all lanes are active at its start.
    Block { full_wave: bool },
    /// All that the entry reaches without a call or a return, or a part of that if it is very long.
    Region,
    /// A region that goes on into the functions that it calls, where it can foresee them. It has
    /// [`Claim`](crate::Kind::Claim)s.
    Inlined,
    /// Either of those two for a real GPU, and never cut into parts.
    ForCard { inlines: bool },
}

/// Regions with equal fingerprints are lifted to equal functions.
#[derive(Default)]
pub struct Fingerprint {
    /// The machine code.
    pub code: Vec<u8>,
    /// Where that lies, the processor and the shape of the launch.
    pub setting: String,
    /// The region has calls that may be inlined. The code is then all that they could go to.
    pub may_inline: bool,
}

/// One kernel, for one shape of launch.
pub trait Source: Send + Sync {
    fn name(&self) -> &str;

    fn header(&self) -> Header;

    /// Code that cannot be decoded, or has no meaning, becomes a trap.
    fn lift(&self, entry: Entry, extent: Extent) -> Function;

    /// All that the lifted region of an entry depends on. It is far quicker to get than the region.
    fn fingerprint(&self, entry: Entry) -> Fingerprint;
}
