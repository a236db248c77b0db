//! A library's handles. `name` is that of the argument, for the message of a refusal.

use crate::{Status, put, refuse};
use rukh_ffi::Out;
use rukh_runtime::{Handle, Handles};
use std::sync::Arc;

pub fn lookup<T>(all: &Handles<T>, name: &str, handle: Handle) -> Status<Arc<T>> {
    all.get(handle).ok_or_else(|| refuse!(Handle, "{name} was never created, or has been destroyed"))
}

pub fn destroy<T>(all: &Handles<T>, name: &str, handle: Handle) -> Status {
    lookup(all, name, handle).map(|_| drop(all.remove(handle)))
}

pub fn create<T>(all: &Handles<T>, name: &str, to: &Out<Handle>, value: T) -> Status {
    to.require().map_err(|_| refuse!(Pointer, "{name} is null"))?;
    put(name, to, all.add(Arc::new(value)))
}
