//! Filling memory with a value.

use super::copy::Pitched;
use crate::error::require;
use crate::{Address, Error, Result};
use rukh_device::{Extent, Transfer};

#[derive(Clone, Copy)]
pub struct Fill {
    pub address: Address,
    pub pitch: usize,
    /// The rows from one layer to the next.
    pub layer_height: usize,
    /// Its width counts elements.
    pub extent: Extent,
    pub element_bytes: u32,
    pub value: u32,
}

impl Fill {
    /// Only the memory of an allocation can be filled.
    pub(crate) fn transfer(&self) -> Result<Transfer> {
        let [width, height, depth] = self.extent;
        let element_bytes = self.element_bytes as usize;
        let extent = [width.checked_mul(element_bytes).ok_or(Error::InvalidValue)?, height, depth];
        let is_row = [height, depth] == [1, 1];
        require(matches!(element_bytes, 1 | 2 | 4) && !extent.contains(&0) && (is_row || self.pitch >= extent[0]))?;
        let pitch = if is_row { 0 } else { self.pitch };
        let block = Pitched { address: self.address, pitch, width, height: self.layer_height }.block([0; 3], extent)?;
        require(block.bytes.allocation().is_some() && block.bytes.is_writable())?;
        let element = self.value.to_le_bytes();
        Ok(Transfer::fill(block, std::array::from_fn(|at| element[at % element_bytes]), extent))
    }

    pub fn checked(self) -> Result<Self> {
        self.transfer().map(|_| self)
    }
}
