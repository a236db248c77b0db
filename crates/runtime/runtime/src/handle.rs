//! Handles are numbers that are looked up, so a stale or invented one is an error and no crash.

use parking_lot::RwLock;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A program sees it as a pointer to an opaque type.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(transparent)]
pub struct Handle(pub usize);

impl Handle {
    pub const NULL: Self = Self(0);

    pub fn non_null(self) -> Option<Self> {
        (self != Self::NULL).then_some(self)
    }

    /// No handle is given twice, of any kind. They rise, and lie where programs have no code.
    pub fn unique() -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(1 << 40);
        Self(NEXT.fetch_add(16, Relaxed))
    }
}

pub struct Handles<T>(RwLock<BTreeMap<Handle, Arc<T>>>);

impl<T> Default for Handles<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Handles<T> {
    pub const fn new() -> Self {
        Self(RwLock::new(BTreeMap::new()))
    }

    pub fn add(&self, value: Arc<T>) -> Handle {
        let handle = Handle::unique();
        self.0.write().insert(handle, value);
        handle
    }

    pub fn get(&self, handle: Handle) -> Option<Arc<T>> {
        self.0.read().get(&handle).cloned()
    }

    pub fn remove(&self, handle: Handle) -> Option<Arc<T>> {
        self.0.write().remove(&handle)
    }

    pub fn remove_all(&self, is_chosen: impl Fn(&T) -> bool) {
        self.0.write().retain(|_, value| !is_chosen(value));
    }

    pub fn handles(&self) -> Vec<Handle> {
        self.0.read().keys().copied().collect()
    }

    /// In the order of their making.
    pub fn all(&self) -> Vec<Arc<T>> {
        self.0.read().values().cloned().collect()
    }
}
