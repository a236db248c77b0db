//! Copies in two and three dimensions, in each of the forms that HIP has for them.

use crate::copy::{ANY_DIRECTION, CopyKind, CopyParameters, SideParameters, start};
use crate::copy_linear::{batch, copy_between};
use crate::error::{Error, Face, Status, require, require_or};
use crate::memory_type::MemoryType;
use rukh_device::Extent;
use rukh_ffi::{In, Out, export};
use rukh_runtime::memory::array;
use rukh_runtime::queueing::transfer::When;
use rukh_runtime::work::{Direction, MemoryCopy, Pitched, Side};
use rukh_runtime::{Address, Handle, release};
use std::ffi::c_int;

/// The destination comes first in each pair.
fn rows(addresses: [Address; 2], pitches: [usize; 2], size: [usize; 2], kind: CopyKind) -> Result<MemoryCopy, Error> {
    let [width, height] = size;
    let width = if height == 0 { 0 } else { width };
    let [to, from] = [0, 1].map(|side| Side::rows(addresses[side], pitches[side], width));
    Ok(MemoryCopy { to: to?, from: from?, extent: [width, height, 1], direction: kind.get() })
}

/// The pointers are checked even where there is nothing to copy.
fn whole(copy: In<CopyParameters>) -> Result<MemoryCopy, Error> {
    let copy = copy.get()?.copy();
    let has_pitch = |side: Side| side.array.is_some() || side.pointer.pitch != 0 || copy.extent[1..] == [1, 1];
    copy.extent_in_bytes()?;
    require_or(has_pitch(copy.to) && has_pitch(copy.from) || copy.extent.contains(&0), Error::InvalidPitchValue)?;
    Ok(copy)
}

/// Where the memory of one side is, in the driver's forms.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Operand {
    kind: c_int,
    host: Address,
    device: Address,
    array: Handle,
}

impl Operand {
    /// A position counts bytes, also in an array.
    fn side(self, position: [usize; 3], [pitch, height]: [usize; 2], extent: Extent) -> Result<Side, Error> {
        let address = match MemoryType::from_code(self.kind).ok_or(Error::InvalidValue)? {
            MemoryType::Array => return Ok(Side::within_array(self.array, position, extent)?),
            MemoryType::Host | MemoryType::Unregistered => self.host,
            _ => self.device,
        };
        require(!address.is_null() && (pitch == 0 || pitch >= extent[0]))?;
        Ok(Side { array: None, position, pointer: Pitched { address, pitch, width: pitch, height } })
    }
}

/// `hip_Memcpy2D`: for the source and then the destination, a position, an operand and a pitch.
#[derive(Clone, Copy)]
#[repr(C)]
struct Driver2D {
    sides: [Driver2DSide; 2],
    size: [usize; 2],
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Driver2DSide {
    position: [usize; 2],
    operand: Operand,
    pitch: usize,
}

impl Driver2D {
    fn copy(self) -> Result<MemoryCopy, Error> {
        let extent = [self.size[0], self.size[1], 1];
        let [from, to] = self
            .sides
            .map(|Driver2DSide { position: [x, y], operand, pitch }| operand.side([x, y, 0], [pitch, 0], extent));
        Ok(MemoryCopy { from: from?, to: to?, extent, direction: ANY_DIRECTION })
    }
}

/// `HIP_MEMCPY3D`, whose numbers were 32 bits wide before version 6.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Driver3D<N> {
    sides: [Driver3DSide<N>; 2],
    extent: [N; 3],
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Driver3DSide<N> {
    position: [N; 3],
    level: N,
    operand: Operand,
    pitch_and_height: [N; 2],
}

impl<N: Copy + Into<u64>> Driver3D<N> {
    fn copy(self) -> Result<MemoryCopy, Error> {
        let wide = |number: N| number.into() as usize;
        let extent = self.extent.map(wide);
        let [from, to] =
            self.sides.map(|side| side.operand.side(side.position.map(wide), side.pitch_and_height.map(wide), extent));
        Ok(MemoryCopy { from: from?, to: to?, extent, direction: ANY_DIRECTION })
    }
}

impl Driver3D<u64> {
    pub fn read(given: In<Self>) -> Result<MemoryCopy, Error> {
        if release::major() >= 6 {
            return given.get()?.copy();
        }
        // SAFETY: the caller was built with the older header.
        unsafe { given.cast::<Driver3D<u32>>() }.get()?.copy()
    }

    pub fn of(copy: MemoryCopy) -> Result<Self, Error> {
        let extent = copy.extent_in_bytes()?;
        let describe = |Side { array, position: [x, y, z], pointer }: Side| {
            let kind = if array.is_some() { MemoryType::Array } else { MemoryType::at(pointer.address) };
            let x = if array.is_some() { x * (extent[0] / copy.extent[0].max(1)) } else { x };
            let blank = Operand { array: array.unwrap_or_default(), ..Operand::default() };
            let operand = match kind {
                MemoryType::Host | MemoryType::Unregistered => {
                    Operand { kind: MemoryType::Host.code(), host: pointer.address, ..blank }
                }
                _ => Operand { kind: kind.code(), device: pointer.address, ..blank },
            };
            Driver3DSide {
                position: [x, y, z].map(|at| at as u64),
                level: 0,
                operand,
                pitch_and_height: [pointer.pitch as u64, pointer.height as u64],
            }
        };
        Ok(Self { sides: [copy.from, copy.to].map(describe), extent: extent.map(|along| along as u64) })
    }
}

/// `hipMemcpy3DPeerParms`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Peers {
    from: SideParameters,
    from_device: c_int,
    to: SideParameters,
    to_device: c_int,
    extent: Extent,
}

impl Peers {
    fn start(self, when: When) -> Status {
        let Self { from, from_device, to, to_device, extent } = self;
        let copy = MemoryCopy { from: from.side(), to: to.side(), extent, direction: Some(Direction::OnDevice) };
        copy_between([to_device, from_device], copy, when)
    }
}

/// `hipMemcpy3DBatchOp`. An operand is a kind, and a pointer with its row and layer or an array with a position.
#[derive(Clone, Copy)]
#[repr(C)]
struct Batched {
    operands: [[usize; 5]; 2],
    extent: Extent,
    source_order: u32,
    flags: u32,
}

impl Batched {
    fn copy(self) -> Result<MemoryCopy, Error> {
        const POINTER: u32 = 1;
        const ARRAY: u32 = 2;
        let array = self.operands.iter().find(|operand| operand[0] as u32 == ARRAY);
        let element =
            array.map_or(Ok(1), |operand| array::find(Handle(operand[1])).map(|array| array.element_bytes))?;
        let [from, to] = self.operands.map(|[kind, address, a, b, c]| match kind as u32 {
            POINTER => {
                let pointer =
                    Pitched { address: Address(address as u64), pitch: a.saturating_mul(element), width: 0, height: b };
                Ok(Side { pointer, ..Side::default() })
            }
            ARRAY => Ok(Side { array: Handle(address).non_null(), position: [a, b, c], ..Side::default() }),
            _ => Err(Error::InvalidValue),
        });
        Ok(MemoryCopy { from: from?, to: to?, extent: self.extent, direction: ANY_DIRECTION })
    }
}

export!(
    #[per_thread]
    fn hipMemcpy2D(
        to: Address,
        to_pitch: usize,
        from: Address,
        from_pitch: usize,
        width: usize,
        height: usize,
        direction: CopyKind,
    ) -> Status {
        start(rows([to, from], [to_pitch, from_pitch], [width, height], direction)?, When::Now)
    }

    #[per_thread]
    fn hipMemcpy2DAsync(
        to: Address,
        to_pitch: usize,
        from: Address,
        from_pitch: usize,
        width: usize,
        height: usize,
        direction: CopyKind,
        stream: Handle,
    ) -> Status {
        start(rows([to, from], [to_pitch, from_pitch], [width, height], direction)?, When::Later(stream))
    }

    #[by_version]
    #[alias(hipDrvMemcpy2DUnaligned)]
    fn hipMemcpyParam2D(copy: In<Driver2D>) -> Status {
        start(copy.get()?.copy()?, When::Now)
    }

    #[by_version]
    fn hipMemcpyParam2DAsync(copy: In<Driver2D>, stream: Handle) -> Status {
        start(copy.get()?.copy()?, When::Later(stream))
    }

    #[per_thread]
    fn hipMemcpy3D(copy: In<CopyParameters>) -> Status {
        start(whole(copy)?, When::Now)
    }

    #[per_thread]
    fn hipMemcpy3DAsync(copy: In<CopyParameters>, stream: Handle) -> Status {
        start(whole(copy)?, When::Later(stream))
    }

    #[by_version]
    fn hipDrvMemcpy3D(copy: In<Driver3D<u64>>) -> Status {
        start(Driver3D::read(copy)?, When::Now)
    }

    #[by_version]
    fn hipDrvMemcpy3DAsync(copy: In<Driver3D<u64>>, stream: Handle) -> Status {
        start(Driver3D::read(copy)?, When::Later(stream))
    }

    fn hipMemcpy3DPeer(copy: In<Peers>) -> Status {
        copy.get()?.start(When::Now)
    }

    fn hipMemcpy3DPeerAsync(copy: In<Peers>, stream: Handle) -> Status {
        copy.get()?.start(When::Later(stream))
    }

    fn hipMemcpy3DBatchAsync(count: usize, all: In<Batched>, failed: Out<usize>, flags: u64, stream: Handle) -> Status {
        require(count > 0 && flags == 0)?;
        let copies = all.to_vec(count)?.into_iter().map(|one| Ok((one.copy()?, one.source_order)));
        batch(copies, &failed, stream)
    }
);
