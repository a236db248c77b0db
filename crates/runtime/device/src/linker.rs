//! The code objects that are loaded on a device, for kernels that call from one into another.

use parking_lot::Mutex;
use rukh_exec::{CodeRange, Linker};
use rukh_object::{Callees, CodeObject};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Each object, by the device address of its image.
#[derive(Default)]
pub(crate) struct Images(Mutex<BTreeMap<u64, Arc<CodeObject>>>);

impl Images {
    pub fn list(self: &Arc<Self>, start: u64, object: Arc<CodeObject>) -> Listing {
        self.0.lock().insert(start, object);
        Listing { images: self.clone(), start }
    }
}

/// Keeps an object among the [`Images`].
pub(crate) struct Listing {
    images: Arc<Images>,
    start: u64,
}

impl Drop for Listing {
    fn drop(&mut self) {
        self.images.0.lock().remove(&self.start);
    }
}

/// Admits objects to one kernel's callees.
pub(crate) struct KernelLinker {
    pub images: Arc<Images>,
    pub callees: Arc<Callees>,
}

impl Linker for KernelLinker {
    fn code_at(&self, address: u64) -> Option<CodeRange> {
        let images = self.images.0.lock();
        let (&start, object) = images.range(..=address).next_back()?;
        if !object.code.addresses().contains(&(address - start)) {
            return None;
        }
        let pcs = self.callees.admit(object)?;
        Some(CodeRange { base: (start + object.code.address).wrapping_sub(pcs.start), pcs })
    }
}
