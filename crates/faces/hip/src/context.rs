//! Contexts. As in AMD's runtime, a device has just one, so they only choose the current device.

use crate::access::device_at;
use crate::device::set_peer_access;
use crate::error::{Error, Face, Status, require};
use rukh_device::Device;
use rukh_ffi::{Out, export};
use rukh_runtime::process::{self, current_device, platform, set_current_device};
use rukh_runtime::{Handle, device};
use std::cell::RefCell;
use std::ffi::{c_int, c_uint};
use std::mem::ManuallyDrop;
use std::sync::Arc;

const FIRST_HANDLE: usize = 0x1000;

thread_local! {
    /// The device that was current before each push. Static destructors use it too, so it is never dropped.
    static STACK: RefCell<ManuallyDrop<Vec<usize>>> = const { RefCell::new(ManuallyDrop::new(Vec::new())) };
}

pub fn handle_of(device: usize) -> Handle {
    Handle(FIRST_HANDLE + 16 * device)
}

pub fn find(context: Handle) -> Result<&'static Arc<Device>, Error> {
    platform()?.devices.iter().find(|device| handle_of(device.index) == context).ok_or(Error::InvalidContext)
}

fn push(device: &Device) {
    STACK.with_borrow_mut(|stack| stack.push(set_current_device(device)));
}

/// Gives the device that was current.
fn pop() -> Option<usize> {
    STACK
        .with_borrow_mut(|stack| stack.pop())
        .and_then(|before| process::device_at(before).ok())
        .map(|before| set_current_device(before))
}

export!(
    fn hipCtxCreate(context: Out<Handle>, _flags: c_uint, device: c_int) -> Status {
        platform()?;
        let device = device_at(device).map_err(|_| Error::InvalidValue)?;
        context.set(handle_of(device.index))?;
        push(device);
        Ok(())
    }

    fn hipCtxDestroy(context: Handle) -> Status {
        if find(context).map_err(|_| Error::InvalidValue)?.index == current_device()?.index {
            pop();
        }
        Ok(())
    }

    fn hipCtxPushCurrent(context: Handle) -> Status {
        find(context).map(|device| push(device))
    }

    fn hipCtxPopCurrent(context: Out<Handle>) -> Status {
        pop().map(|device| context.offer(handle_of(device))).ok_or(Error::InvalidContext)
    }

    fn hipCtxSetCurrent(context: Handle) -> Status {
        let device = (context != Handle::NULL).then(|| find(context)).transpose()?;
        pop();
        device.inspect(|device| push(device));
        Ok(())
    }

    fn hipCtxGetCurrent(context: Out<Handle>) -> Status {
        Ok(context.set(handle_of(current_device()?.index))?)
    }

    fn hipCtxGetApiVersion(context: Handle, version: Out<c_uint>) -> Status {
        /// What the header says that it gives.
        const VERSION: c_uint = 4;
        find(context)?;
        Ok(version.set(VERSION)?)
    }

    fn hipCtxEnablePeerAccess(peer: Handle, flags: c_uint) -> Status {
        require(flags == 0)?;
        set_peer_access(find(peer)?, true).map(drop)
    }

    fn hipCtxDisablePeerAccess(peer: Handle) -> Status {
        set_peer_access(find(peer)?, false).map(drop)
    }

    fn hipDevicePrimaryCtxRetain(context: Out<Handle>, device: c_int) -> Status {
        Ok(context.set(handle_of(device_at(device)?.index))?)
    }

    /// It lasts as long as the process, so neither this nor a reset frees anything, as in AMD's runtime.
    #[alias(hipDevicePrimaryCtxReset)]
    fn hipDevicePrimaryCtxRelease(device: c_int) -> Status {
        device_at(device).map(drop)
    }

    fn hipDevicePrimaryCtxGetState(device: c_int, flags: Out<c_uint>, is_active: Out<c_int>) -> Status {
        let device = device_at(device)?;
        flags.offer(device::flags(device));
        is_active.offer((device.memory.available() < device.memory.total).into());
        Ok(())
    }

    /// AMD's runtime always refuses too.
    fn hipDevicePrimaryCtxSetFlags(device: c_int) -> Status {
        device_at(device).and(Err(Error::ContextAlreadyInUse))
    }
);
