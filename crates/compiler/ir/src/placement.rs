//! Where on a device a workgroup runs, from which the lifter makes the hardware ids.

use crate::{Builder, Input, Term};

/// `T` is a number, or a term that computes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Placement<T = u32> {
    /// A compute unit, or from gfx10 on a pair of them.
    pub multiprocessor: T,
    /// The workgroup's number among those on that multiprocessor. Below 256.
    pub group: T,
    /// The slot of its first wave there. The others follow it. Below 256.
    pub first_slot: T,
}

impl Placement {
    /// The value of [`Input::Placement`].
    pub fn bits(self) -> u32 {
        self.multiprocessor << 16 | self.group << 8 | self.first_slot
    }
}

impl<'b> Placement<Term<'b>> {
    pub fn read(builder: &'b Builder) -> Self {
        let bits = builder.input(Input::Placement);
        Self { multiprocessor: bits >> 16, group: bits >> 8 & 255, first_slot: bits & 255 }
    }
}
