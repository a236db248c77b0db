//! Copies in two and three dimensions, in each of the forms that HIP has for them.

use super::copy::{ANY_DIRECTION, Copy, NOW, ON_DEVICE, Pitched, Side, When};
use super::copy_linear::copy_between;
use super::error::{Error, Status};
use super::pointer::MemoryType;
use super::{array, require, version};
use crate::handles::Handle;
use crate::pointers::{In, Out};
use rukh_device::Extent;
use std::ffi::c_int;

pub fn rows(address: u64, pitch: usize, width: usize) -> Result<Side, Error> {
    if pitch < width { Err(Error::InvalidPitchValue) } else { Ok(Side::rows(address, pitch)) }
}

fn copy_rows(
    to: (u64, usize),
    from: (u64, usize),
    [width, height]: [usize; 2],
    direction: c_int,
    when: When,
) -> Status {
    let width = if height == 0 { 0 } else { width };
    Copy { to: rows(to.0, to.1, width)?, from: rows(from.0, from.1, width)?, extent: [width, height, 1], direction }
        .start(when)
}

/// The pointers are checked even where there is nothing to copy.
fn whole(copy: In<Copy>) -> Result<Copy, Error> {
    let copy = copy.at(0)?;
    let has_pitch = |side: Side| side.array != 0 || side.pointer.pitch != 0 || copy.extent[1..] == [1, 1];
    copy.extent_in_bytes()?;
    (has_pitch(copy.to) && has_pitch(copy.from) || copy.extent.contains(&0))
        .then_some(copy)
        .ok_or(Error::InvalidPitchValue)
}

/// Where the memory of one side is, in the driver's forms.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Operand {
    kind: c_int,
    host: u64,
    device: u64,
    array: u64,
}

impl Operand {
    /// A position counts bytes, also in an array.
    fn side(self, position: [usize; 3], [pitch, height]: [usize; 2], extent: Extent) -> Result<Side, Error> {
        let address = match MemoryType::from_code(self.kind).ok_or(Error::InvalidValue)? {
            MemoryType::Array => return array::side(self.array, position, extent),
            MemoryType::Host | MemoryType::Unregistered => self.host,
            _ => self.device,
        };
        require(address != 0 && (pitch == 0 || pitch >= extent[0]))?;
        Ok(Side { array: 0, position, pointer: Pitched { address, pitch, width: pitch, height } })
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
    fn copy(self) -> Result<Copy, Error> {
        let extent = [self.size[0], self.size[1], 1];
        let [from, to] = self
            .sides
            .map(|Driver2DSide { position: [x, y], operand, pitch }| operand.side([x, y, 0], [pitch, 0], extent));
        Ok(Copy { from: from?, to: to?, extent, direction: ANY_DIRECTION })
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

impl<N: std::marker::Copy + Into<u64>> Driver3D<N> {
    fn copy(self) -> Result<Copy, Error> {
        let wide = |number: N| number.into() as usize;
        let extent = self.extent.map(wide);
        let [from, to] =
            self.sides.map(|side| side.operand.side(side.position.map(wide), side.pitch_and_height.map(wide), extent));
        Ok(Copy { from: from?, to: to?, extent, direction: ANY_DIRECTION })
    }
}

impl Driver3D<u64> {
    pub fn read(given: In<Self>) -> Result<Copy, Error> {
        if version::major() < 6 { given.cast::<Driver3D<u32>>().at(0)?.copy() } else { given.at(0)?.copy() }
    }

    pub fn of(copy: Copy) -> Result<Self, Error> {
        let extent = copy.extent_in_bytes()?;
        let describe = |Side { array, position: [x, y, z], pointer }: Side| {
            let kind = if array == 0 { MemoryType::at(pointer.address) } else { MemoryType::Array };
            let (x, mut operand) = (
                x * if array == 0 { 1 } else { extent[0] / copy.extent[0].max(1) },
                Operand { array, ..Operand::default() },
            );
            match kind {
                MemoryType::Host | MemoryType::Unregistered => {
                    (operand.kind, operand.host) = (MemoryType::Host.code(), pointer.address)
                }
                _ => (operand.kind, operand.device) = (kind.code(), pointer.address),
            }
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
    from: Side,
    from_device: c_int,
    to: Side,
    to_device: c_int,
    extent: Extent,
}

impl Peers {
    fn start(self, when: When) -> Status {
        let Self { from, from_device, to, to_device, extent } = self;
        copy_between([to_device, from_device], Copy { from, to, extent, direction: ON_DEVICE }, when)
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
    fn copy(self) -> Result<Copy, Error> {
        const POINTER: u32 = 1;
        const ARRAY: u32 = 2;
        let array = self.operands.iter().find(|operand| operand[0] as u32 == ARRAY);
        let element = array.map_or(Ok(1), |operand| array::find(operand[1] as u64).map(|array| array.element_bytes))?;
        let [from, to] = self.operands.map(|[kind, address, a, b, c]| match kind as u32 {
            POINTER => {
                let pointer =
                    Pitched { address: address as u64, pitch: a.saturating_mul(element), width: 0, height: b };
                Ok(Side { pointer, ..Side::default() })
            }
            ARRAY => Ok(Side { array: address as u64, position: [a, b, c], ..Side::default() }),
            _ => Err(Error::InvalidValue),
        });
        Ok(Copy { from: from?, to: to?, extent: self.extent, direction: ANY_DIRECTION })
    }
}

pub fn batch(copies: impl Iterator<Item = Result<(Copy, u32), Error>>, failed: &Out<usize>, stream: Handle) -> Status {
    /// Of `hipMemcpySrcAccessOrder`, which comes with each copy. The stream's order suits its other values.
    const DURING_THE_CALL: u32 = 2;
    let start = |(copy, source_order): (Copy, u32)| {
        copy.start(if source_order == DURING_THE_CALL { When::LaterFromSnapshot(stream) } else { When::Later(stream) })
    };
    failed.offer(usize::MAX);
    copies.enumerate().try_for_each(|(at, copy)| copy.and_then(start).inspect_err(|_| failed.offer(at)))
}

export!(
    #[per_thread]
    fn hipMemcpy2D(
        to: u64,
        to_pitch: usize,
        from: u64,
        from_pitch: usize,
        width: usize,
        height: usize,
        direction: c_int,
    ) -> Status {
        copy_rows((to, to_pitch), (from, from_pitch), [width, height], direction, NOW)
    }

    #[per_thread]
    fn hipMemcpy2DAsync(
        to: u64,
        to_pitch: usize,
        from: u64,
        from_pitch: usize,
        width: usize,
        height: usize,
        direction: c_int,
        stream: Handle,
    ) -> Status {
        copy_rows((to, to_pitch), (from, from_pitch), [width, height], direction, When::Later(stream))
    }

    #[by_version]
    #[alias(hipDrvMemcpy2DUnaligned)]
    fn hipMemcpyParam2D(copy: In<Driver2D>) -> Status {
        copy.at(0)?.copy()?.start(NOW)
    }

    #[by_version]
    fn hipMemcpyParam2DAsync(copy: In<Driver2D>, stream: Handle) -> Status {
        copy.at(0)?.copy()?.start(When::Later(stream))
    }

    #[per_thread]
    fn hipMemcpy3D(copy: In<Copy>) -> Status {
        whole(copy)?.start(NOW)
    }

    #[per_thread]
    fn hipMemcpy3DAsync(copy: In<Copy>, stream: Handle) -> Status {
        whole(copy)?.start(When::Later(stream))
    }

    #[by_version]
    fn hipDrvMemcpy3D(copy: In<Driver3D<u64>>) -> Status {
        Driver3D::read(copy)?.start(NOW)
    }

    #[by_version]
    fn hipDrvMemcpy3DAsync(copy: In<Driver3D<u64>>, stream: Handle) -> Status {
        Driver3D::read(copy)?.start(When::Later(stream))
    }

    fn hipMemcpy3DPeer(copy: In<Peers>) -> Status {
        copy.at(0)?.start(NOW)
    }

    fn hipMemcpy3DPeerAsync(copy: In<Peers>, stream: Handle) -> Status {
        copy.at(0)?.start(When::Later(stream))
    }

    fn hipMemcpy3DBatchAsync(count: usize, all: In<Batched>, failed: Out<usize>, flags: u64, stream: Handle) -> Status {
        require(count > 0 && flags == 0)?;
        let copies = all.to_vec(count)?.into_iter().map(|one| Ok((one.copy()?, one.source_order)));
        batch(copies, &failed, stream)
    }
);
