//! What all copies come down to. Where memory is comes from its address, so a direction is only checked to be one.

use crate::error::{require, require_or};
use crate::memory::array;
use crate::{Address, Error, Handle, Result};
use rukh_device::{Block, Extent, Transfer};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    WithinHost,
    ToDevice,
    ToHost,
    OnDevice,
    Any,
    /// Between devices, without their compute units.
    ByEngine,
}

/// Rows that start `pitch` bytes apart.
#[derive(Clone, Copy, Default)]
pub struct Pitched {
    pub address: Address,
    pub pitch: usize,
    /// It is only kept, for the program to read back.
    pub width: usize,
    /// The rows of a layer.
    pub height: usize,
}

impl Pitched {
    /// A pitch or a height of 0 is as little as the extent needs.
    pub(super) fn block(self, position: [usize; 3], extent: Extent) -> Result<Block> {
        let [right, bottom] = [0, 1].map(|axis| position[axis].saturating_add(extent[axis]));
        let pitch = if self.pitch == 0 { right } else { self.pitch };
        let height = if self.height == 0 { bottom } else { self.height };
        require_or(pitch >= extent[0], Error::InvalidPitch)?;
        let has_layers = position[2] > 0 || extent[2] > 1;
        require(right <= pitch && (bottom <= height || !has_layers))?;
        let layer_pitch = if has_layers { pitch.checked_mul(height).ok_or(Error::InvalidValue)? } else { 0 };
        let offset = Block::offset([pitch, layer_pitch], position).ok_or(Error::InvalidValue)?;
        let reach = Block::reach([pitch, layer_pitch], extent).ok_or(Error::InvalidValue)?;
        require(!self.address.is_null())?;
        let bytes = self.address.plus(offset).resolve(reach)?;
        // An offset must not lead into another allocation.
        if offset > 0 {
            self.address.resolve(offset.saturating_add(reach))?;
        }
        Ok(Block { bytes, pitch, layer_pitch })
    }
}

/// The source or the destination of a copy. Just one of the array and the pointer must be set.
#[derive(Clone, Copy, Default)]
pub struct Side {
    pub array: Option<Handle>,
    /// Its first number counts an array's elements, and a pointer's bytes.
    pub position: [usize; 3],
    pub pointer: Pitched,
}

impl Side {
    pub fn at(address: Address) -> Self {
        Self { pointer: Pitched { address, ..Pitched::default() }, ..Self::default() }
    }

    /// For rows of `width` bytes.
    pub fn rows(address: Address, pitch: usize, width: usize) -> Result<Self> {
        require_or(pitch >= width, Error::InvalidPitch)?;
        Ok(Self { pointer: Pitched { address, pitch, width: pitch, height: 0 }, ..Self::default() })
    }

    /// A part of an array as plain memory. The position and the extent count bytes.
    pub fn within_array(handle: Handle, position: [usize; 3], extent: Extent) -> Result<Self> {
        let array = array::find(handle)?;
        let [pitch, height, _] = array.extent;
        require((0..3).all(|axis| position[axis].saturating_add(extent[axis]) <= array.extent[axis]))?;
        Ok(Self { array: None, position, pointer: Pitched { address: array.data, pitch, width: pitch, height } })
    }

    /// `None` for a pointer.
    fn element_bytes(self) -> Result<Option<usize>> {
        require(self.array.is_some() == self.pointer.address.is_null())?;
        self.array.map(|handle| Ok(array::find(handle)?.element_bytes)).transpose()
    }

    fn block(self, extent: Extent) -> Result<Block> {
        let Some((handle, element_bytes)) = self.array.zip(self.element_bytes()?) else {
            return self.pointer.block(self.position, extent);
        };
        let [x, y, z] = self.position;
        Self::within_array(handle, [x.saturating_mul(element_bytes), y, z], extent)?.block(extent)
    }
}

#[derive(Clone, Copy)]
pub struct MemoryCopy {
    pub from: Side,
    pub to: Side,
    /// Its width counts elements if a side is an array.
    pub extent: Extent,
    /// `None` if the program gave none of them. That matters only if there is something to copy.
    pub direction: Option<Direction>,
}

/// The memory of a copy that has been checked.
pub(crate) struct Blocks {
    pub to: Block,
    pub from: Block,
    extent: Extent,
}

impl Blocks {
    pub fn into_transfer(self) -> Transfer {
        Transfer::copy(self.to, self.from, self.extent)
    }
}

impl MemoryCopy {
    pub fn linear(to: Address, from: Address, size: usize, direction: Option<Direction>) -> Self {
        Self { from: Side::at(from), to: Side::at(to), extent: [size, 1, 1], direction }
    }

    pub fn extent_in_bytes(&self) -> Result<Extent> {
        let to = self.to.element_bytes()?;
        let from = self.from.element_bytes()?;
        require(to.zip(from).is_none_or(|(to, from)| to == from))?;
        let [width, height, depth] = self.extent;
        Ok([width.checked_mul(to.or(from).unwrap_or(1)).ok_or(Error::InvalidValue)?, height, depth])
    }

    /// `None` if there is nothing to copy.
    pub(crate) fn blocks(&self) -> Result<Option<Blocks>> {
        if self.extent.contains(&0) {
            return Ok(None);
        }
        let extent = self.extent_in_bytes()?;
        let to = self.to.block(extent)?;
        let from = self.from.block(extent)?;
        require(to.bytes.is_writable())?;
        require_or(self.direction.is_some(), Error::InvalidDirection)?;
        Ok(Some(Blocks { to, from, extent }))
    }

    /// Whether a side is memory that no device knows.
    pub fn is_pageable(&self) -> bool {
        [self.to, self.from].iter().any(|side| side.array.is_none() && side.pointer.address.record().is_err())
    }

    /// For a graph, which has no use for a copy of nothing.
    pub fn checked(self) -> Result<Self> {
        self.blocks()?.map(|_| self).ok_or(Error::InvalidValue)
    }
}
