//! The kernels that construct and destroy a code object's `__device__` objects. The runtime launches them.

use super::binaries::explain;
use super::error::{Error, Status};
use super::{device, launch, platform};
use rukh_device::{Launch, Module, Point, Stream};
use rukh_object::Role;
use std::sync::Arc;

/// Queues the module's kernels of one role, each with a single thread. Tells whether there were any.
fn submit_all(module: &Module, role: Role, stream: &Arc<Stream>) -> Result<bool, Error> {
    let mut names: Vec<_> = module.object().kernels().filter(|info| info.role == role).map(|info| &info.name).collect();
    names.sort();
    for name in &names {
        let kernel = module.kernel(name).map_err(|error| explain(&error, &module.device, None))?;
        let launch = Launch::new(kernel.ok_or(Error::InvalidImage)?, [1; 3], [1; 3], 0)?;
        launch::submit(launch, stream)?;
    }
    Ok(!names.is_empty())
}

/// Returns when the constructors have run. They wait for no work of the program, which may be waiting for this thread.
pub fn construct(module: &Module) -> Status {
    let stream = Stream::new(module.device.clone(), false, 0);
    if submit_all(module, Role::Constructor, &stream)? {
        platform()?.wait(&Point::end_of(&stream))?;
    }
    Ok(())
}

/// The destructors come after the device's queued work, which may still use the objects.
pub fn destroy(module: &Module) -> Status {
    let has_destructors = module.object().kernels().any(|info| info.role == Role::Destructor);
    if has_destructors && !module.device.is_halted() && device::drain(&module.device)? {
        submit_all(module, Role::Destructor, &Stream::new(module.device.clone(), false, 0))?;
        device::drain(&module.device)?;
    }
    Ok(())
}
