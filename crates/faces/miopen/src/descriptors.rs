//! Descriptors, by their handles.

use parking_lot::Mutex;
use rukh_ffi::Out;
use rukh_operand::{Status, handles, lookup, refuse};
use rukh_runtime::{Handle, Handles};
use std::sync::Arc;

/// All descriptors of one kind. Each is created empty, and set later.
pub struct Descriptors<T>(Handles<Mutex<Option<T>>>);

impl<T: Clone> Descriptors<T> {
    pub const fn new() -> Self {
        Self(Handles::new())
    }

    pub fn create(&self, name: &str, to: &Out<Handle>, value: Option<T>) -> Status {
        handles::create(&self.0, name, to, Mutex::new(value))
    }

    pub fn add(&self, value: T) -> Handle {
        self.0.add(Arc::new(Mutex::new(Some(value))))
    }

    pub fn destroy(&self, name: &str, handle: Handle) -> Status {
        // As with `delete`, which is what MIOpen does.
        if handle == Handle::NULL { Ok(()) } else { handles::destroy(&self.0, name, handle) }
    }

    pub fn get(&self, name: &str, handle: Handle) -> Status<T> {
        lookup(&self.0, name, handle)?.lock().clone().ok_or_else(|| refuse!(Value, "{name} has not been set"))
    }

    pub fn set(&self, name: &str, handle: Handle, value: T) -> Status {
        lookup(&self.0, name, handle).map(|descriptor| *descriptor.lock() = Some(value))
    }

    pub fn change(&self, name: &str, handle: Handle, change: impl FnOnce(&mut T) -> Status) -> Status {
        let mut value = self.get(name, handle)?;
        change(&mut value)?;
        self.set(name, handle, value)
    }
}
