//! Arrays. They are plain device memory that copies and textures can name.

use crate::error::require;
use crate::{Address, Error, Handle, Result};
use parking_lot::RwLock;
use rukh_device::{Device, Extent};
use std::any::Any;
use std::collections::BTreeMap;
use std::sync::Arc;

pub struct Array {
    pub data: Address,
    pub element_bytes: usize,
    /// Its width counts bytes.
    pub extent: Extent,
    pub device: usize,
    /// What the face that made it wants to keep with it.
    pub description: Box<dyn Any + Send + Sync>,
}

static ARRAYS: RwLock<BTreeMap<Handle, Arc<Array>>> = RwLock::new(BTreeMap::new());

impl Array {
    /// The address of a stretch that may go on from one row into the next.
    pub fn stretch(&self, [x, y]: [usize; 2], size: usize) -> Result<Address> {
        let [pitch, height, depth] = self.extent;
        let offset = y.saturating_mul(pitch).saturating_add(x);
        require(offset.saturating_add(size) <= pitch * height * depth)?;
        Ok(self.data.plus(offset))
    }
}

/// The face chooses the handle, since old programs read the fields behind it.
pub fn add(handle: Handle, array: Array) {
    ARRAYS.write().insert(handle, Arc::new(array));
}

pub fn find(handle: Handle) -> Result<Arc<Array>> {
    ARRAYS.read().get(&handle).cloned().ok_or(Error::InvalidHandle)
}

/// Its memory is the caller's to free.
pub fn remove(handle: Handle) -> Option<Arc<Array>> {
    ARRAYS.write().remove(&handle)
}

pub(crate) fn forget_all(device: &Device) {
    ARRAYS.write().retain(|_, array| array.device != device.index);
}
