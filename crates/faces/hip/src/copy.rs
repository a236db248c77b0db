//! The structures that describe a copy to HIP.

use crate::error::Status;
use rukh_device::Extent;
use rukh_ffi::{enumeration, shown_as};
use rukh_runtime::queueing::transfer::{self, When};
use rukh_runtime::work::{Direction, MemoryCopy, Pitched, Side};
use rukh_runtime::{Address, Handle};

pub const ANY_DIRECTION: Option<Direction> = Some(Direction::Any);

enumeration! {
    /// `hipMemcpyKind`.
    pub CopyKind: Direction {
        0 => Direction::WithinHost,
        1 => Direction::ToDevice,
        2 => Direction::ToHost,
        3 => Direction::OnDevice,
        4 => Direction::Any,
        1024 => Direction::ByEngine,
    }
}

pub fn start(copy: MemoryCopy, when: When) -> Status {
    Ok(transfer::copy(copy, when)?)
}

/// C passes a `hipExtent` as a structure.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Size3D(pub Extent);

shown_as!(Size3D: |size| format!("{:?}", size.0));

/// `hipPitchedPtr`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct PitchedPointer {
    pub address: Address,
    pub pitch: usize,
    pub width: usize,
    /// The rows of a layer.
    pub height: usize,
}

shown_as!(PitchedPointer: |it| format!("[{:#x}, {}]", it.address.0, it.pitch));

/// One side of `hipMemcpy3DParms`: an array or else a pointer.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct SideParameters {
    array: Handle,
    position: [usize; 3],
    pointer: PitchedPointer,
}

impl SideParameters {
    pub fn side(self) -> Side {
        let PitchedPointer { address, pitch, width, height } = self.pointer;
        let pointer = Pitched { address, pitch, width, height };
        Side { array: self.array.non_null(), position: self.position, pointer }
    }

    fn of(side: Side) -> Self {
        let Pitched { address, pitch, width, height } = side.pointer;
        let pointer = PitchedPointer { address, pitch, width, height };
        Self { array: side.array.unwrap_or_default(), position: side.position, pointer }
    }
}

/// `hipMemcpy3DParms`, which can say what any copy does.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct CopyParameters {
    from: SideParameters,
    to: SideParameters,
    extent: Extent,
    direction: CopyKind,
}

impl CopyParameters {
    pub fn copy(self) -> MemoryCopy {
        MemoryCopy { from: self.from.side(), to: self.to.side(), extent: self.extent, direction: self.direction.get() }
    }

    pub fn of(copy: MemoryCopy) -> Self {
        let direction = copy.direction.and_then(CopyKind::of).unwrap_or_default();
        Self { from: SideParameters::of(copy.from), to: SideParameters::of(copy.to), extent: copy.extent, direction }
    }
}
