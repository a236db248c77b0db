//! What all copies come down to. Where memory is comes from its address, so a direction is only checked to be one.

use super::error::{Error, Status};
use super::graph::Restricted;
use super::memory::{record_of, resolve};
use super::operation::Operation;
use super::{array, graph, platform, require, stream, version};
use crate::handles::Handle;
use rukh_device::{Block, Extent, Stream, Transfer, Work};
use rukh_settings::HipVersion;
use std::ffi::c_int;
use std::sync::Arc;

/// Up to this size, an asynchronous copy to a device takes the program's bytes at once, and need not wait for its stream.
const MOST_STAGED_BYTES: usize = 1 << 20;
/// Earlier releases wait for every copy of the program's own memory, and so for all that is before it in its stream.
const STAGES_SINCE: HipVersion = (6, 4);
pub const TO_DEVICE: c_int = 1;
pub const TO_HOST: c_int = 2;
pub const ON_DEVICE: c_int = 3;
pub const ANY_DIRECTION: c_int = 4;
/// Between devices, without their compute units.
const BY_ENGINE: c_int = 1024;

/// The stream of a call, and whether the call returns before its work is done.
#[derive(Clone, Copy)]
pub enum When {
    /// In the null stream.
    Now,
    NowIn(Handle),
    Later(Handle),
    /// The source is read before the call returns, whatever memory it is.
    LaterFromSnapshot(Handle),
}

pub const NOW: When = When::Now;

impl When {
    /// The stream, and whether the work goes into that stream's capture.
    pub fn stream(self) -> Result<(Arc<Stream>, bool), Error> {
        let handle = match self {
            Self::Now => {
                Restricted::SynchronousTransfer.check()?;
                return Ok((stream::find(Handle::NULL)?, false));
            }
            Self::NowIn(handle) if version::major() >= 7 => return Ok((stream::find_uncaptured(handle)?, false)),
            Self::LaterFromSnapshot(handle) => return Ok((stream::find_uncaptured(handle)?, false)),
            Self::NowIn(handle) | Self::Later(handle) => handle,
        };
        let stream = stream::find(handle)?;
        let is_captured = graph::is_capturing(&stream)?;
        Ok((stream, is_captured))
    }

    pub fn is_asynchronous(self) -> bool {
        matches!(self, Self::Later(_) | Self::LaterFromSnapshot(_))
    }
}

/// `hipPitchedPtr`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Pitched {
    pub address: u64,
    pub pitch: usize,
    pub width: usize,
    /// The rows of a layer.
    pub height: usize,
}

shown_as!(Pitched: |it| format!("[{:#x}, {}]", it.address, it.pitch));

impl Pitched {
    /// A pitch or a height of 0 is as little as the extent needs.
    pub fn block(self, position: [usize; 3], extent: Extent) -> Result<Block, Error> {
        let [right, bottom] = [0, 1].map(|axis| position[axis].saturating_add(extent[axis]));
        let (pitch, height) =
            (if self.pitch == 0 { right } else { self.pitch }, if self.height == 0 { bottom } else { self.height });
        (pitch >= extent[0]).then_some(()).ok_or(Error::InvalidPitchValue)?;
        let has_layers = position[2] > 0 || extent[2] > 1;
        require(right <= pitch && (bottom <= height || !has_layers))?;
        let pitches = [pitch, if has_layers { pitch.checked_mul(height).ok_or(Error::InvalidValue)? } else { 0 }];
        let (offset, reach) =
            Block::offset(pitches, position).zip(Block::reach(pitches, extent)).ok_or(Error::InvalidValue)?;
        require(self.address != 0)?;
        let bytes = resolve(self.address.saturating_add(offset as u64), reach)?;
        // An offset must not lead into another allocation.
        if offset > 0 {
            resolve(self.address, offset.saturating_add(reach))?;
        }
        Ok(Block { bytes, pitch, layer_pitch: pitches[1] })
    }
}

/// One side of `hipMemcpy3DParms`: an array or else a pointer.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Side {
    pub array: u64,
    /// Its first number counts an array's elements, and a pointer's bytes.
    pub position: [usize; 3],
    pub pointer: Pitched,
}

impl Side {
    pub fn at(address: u64) -> Self {
        Self::rows(address, 0)
    }

    pub fn rows(address: u64, pitch: usize) -> Self {
        Self { pointer: Pitched { address, pitch, width: pitch, height: 0 }, ..Self::default() }
    }

    fn element_bytes(self) -> Result<Option<usize>, Error> {
        require((self.array == 0) != (self.pointer.address == 0))?;
        (self.array != 0).then(|| Ok(array::find(self.array)?.element_bytes)).transpose()
    }

    fn block(self, extent: Extent) -> Result<Block, Error> {
        let Some(element) = self.element_bytes()? else { return self.pointer.block(self.position, extent) };
        let [x, y, z] = self.position;
        array::side(self.array, [x.saturating_mul(element), y, z], extent)?.block(extent)
    }
}

/// `hipMemcpy3DParms`, which can say what any copy does.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Copy {
    pub from: Side,
    pub to: Side,
    /// Its width counts elements if a side is an array.
    pub extent: Extent,
    pub direction: c_int,
}

impl Copy {
    pub fn linear(to: u64, from: u64, size: usize, direction: c_int) -> Self {
        Self { from: Side::at(from), to: Side::at(to), extent: [size, 1, 1], direction }
    }

    pub fn extent_in_bytes(&self) -> Result<Extent, Error> {
        let (to, from) = (self.to.element_bytes()?, self.from.element_bytes()?);
        require(to.zip(from).is_none_or(|(to, from)| to == from))?;
        let [width, height, depth] = self.extent;
        Ok([width.checked_mul(to.or(from).unwrap_or(1)).ok_or(Error::InvalidValue)?, height, depth])
    }

    /// `None` if there is nothing to copy.
    fn blocks(&self) -> Result<Option<(Block, Block, Extent)>, Error> {
        if self.extent.contains(&0) {
            return Ok(None);
        }
        let extent = self.extent_in_bytes()?;
        let to = self.to.block(extent)?;
        let from = self.from.block(extent)?;
        require(to.bytes.is_writable())?;
        matches!(self.direction, 0..=ANY_DIRECTION | BY_ENGINE)
            .then_some(Some((to, from, extent)))
            .ok_or(Error::InvalidMemcpyDirection)
    }

    pub fn transfer(&self) -> Result<Option<Transfer>, Error> {
        Ok(self.blocks()?.map(|(to, from, extent)| Transfer::copy(to, from, extent)))
    }

    /// Whether a side is memory that no device knows.
    pub fn is_pageable(&self) -> bool {
        [self.to, self.from].iter().any(|side| side.array == 0 && record_of(side.pointer.address).is_err())
    }

    /// For a graph, which has no use for a copy of nothing.
    pub fn checked(self) -> Result<Operation, Error> {
        self.blocks()?.map(|_| Operation::Copy(self)).ok_or(Error::InvalidValue)
    }

    pub fn start(self, when: When) -> Status {
        let (stream, is_captured) = when.stream()?;
        let Some((to, mut from, extent)) = self.blocks()? else { return Ok(()) };
        if is_captured {
            return graph::capture(&stream, Operation::Copy(self));
        }
        let wants_snapshot = matches!(when, When::LaterFromSnapshot(_));
        let can_stage = || from.bytes.length() <= MOST_STAGED_BYTES && version::current() >= STAGES_SINCE;
        let is_deferred = when.is_asynchronous()
            && match (Home::of(&from), Home::of(&to)) {
                // The program may use or free its own memory as soon as the call returns.
                (_, Home::Program) => false,
                (Home::Program, Home::Device) => wants_snapshot || can_stage(),
                // AMD's runtime waits for a copy within the host's memory, and programs read the result at once.
                (Home::Program | Home::Pinned, Home::Pinned) => false,
                (Home::Pinned, Home::Device) | (Home::Device, _) => true,
            };
        if is_deferred && (wants_snapshot || Home::of(&from) == Home::Program) {
            from.bytes = from.bytes.snapshot();
        }
        run(Transfer::copy(to, from, extent), &stream, is_deferred)
    }
}

/// Where one side of a copy lies.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Home {
    /// Pageable memory, which no device knows.
    Program,
    /// The host's memory that devices reach: pinned, registered or managed.
    Pinned,
    Device,
}

impl Home {
    fn of(side: &Block) -> Self {
        match side.bytes.allocation() {
            None => Self::Program,
            Some(allocation) if allocation.record.is_on_device() => Self::Device,
            Some(_) => Self::Pinned,
        }
    }
}

pub fn run(transfer: Transfer, stream: &Arc<Stream>, is_deferred: bool) -> Status {
    let platform = platform()?;
    if is_deferred {
        return Ok(platform.submit(stream, Work::transfer(transfer)).map(drop)?);
    }
    // Nothing may be left queued that uses the program's memory, so the wait that can be refused comes first.
    platform.synchronize_stream(stream)?;
    if transfer.is_large() {
        let own = Stream::new(stream.device.clone(), false, stream.priority);
        return Ok(platform.wait(&platform.submit(&own, Work::transfer(transfer))?)?);
    }
    transfer.run();
    Ok(())
}
