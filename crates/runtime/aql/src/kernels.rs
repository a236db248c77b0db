//! The kernels that a packet can name, by the address of their descriptors.

use parking_lot::RwLock;
use rukh_device::Kernel;
use std::collections::BTreeMap;
use std::sync::Arc;

static KERNELS: RwLock<BTreeMap<u64, Arc<Kernel>>> = RwLock::new(BTreeMap::new());

pub fn add(descriptor: u64, kernel: Arc<Kernel>) {
    KERNELS.write().insert(descriptor, kernel);
}

pub fn remove(descriptor: u64) {
    KERNELS.write().remove(&descriptor);
}

pub fn find(descriptor: u64) -> Option<Arc<Kernel>> {
    KERNELS.read().get(&descriptor).cloned()
}
