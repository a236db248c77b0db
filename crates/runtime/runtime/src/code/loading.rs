//! What must be done to a code object after it is loaded and before it is unloaded.

use super::Variable;
use crate::process::{SPACE, platform};
use crate::{Address, Error, Result, services};
use rukh_device::{Device, Launch, LoadError, Module, Point, Stream};
use rukh_memory::{Budget, MemoryKind, Record};
use rukh_object::Role;
use std::sync::Arc;

/// Tells the user what the error cannot.
pub fn explain(error: &LoadError, device: &Device, kernel: Option<&str>) -> Error {
    error.report(device, kernel);
    match error {
        LoadError::Damaged(_) => Error::InvalidImage,
        LoadError::NoBinary { .. } => Error::NoBinary,
        LoadError::OutOfMemory(_) => Error::OutOfMemory,
    }
}

pub fn variable(module: &Module, name: &str) -> Option<Variable> {
    module.variable(name).map(|(address, size)| Variable { address: Address(address), size })
}

/// A `__managed__` variable, which starts as a copy of `initial`. No device's reset frees it.
pub fn allocate_managed(initial: Variable) -> Result<Variable> {
    let length = initial.size as usize;
    let bytes = initial.address.resolve(length)?;
    let unlimited = Budget::new(u64::MAX);
    let allocation = SPACE.allocate(initial.size.max(1), MemoryKind::Managed, Record::NO_DEVICE, 0, &unlimited)?;
    let address = Address(allocation.record.start);
    address.resolve(length)?.copy_from(0, &bytes, 0, length);
    Ok(Variable { address, ..initial })
}

pub fn free_managed(managed: Variable) {
    SPACE.free(managed.address.0, |_| true);
}

/// On the device, a managed variable is a pointer to it.
pub fn bind_managed(module: &Module, name: &str, managed: Variable) -> Result {
    if let Some(pointer) = variable(module, name) {
        pointer.address.resolve(size_of::<u64>())?.write(0, &managed.address.0.to_le_bytes());
    }
    Ok(())
}

/// Queues the module's kernels of one role, each with a single thread. Tells whether there were any.
fn submit_all(module: &Module, role: Role, stream: &Arc<Stream>) -> Result<bool> {
    let mut names: Vec<_> = module.object().kernels().filter(|info| info.role == role).map(|info| &info.name).collect();
    names.sort();
    for name in &names {
        let kernel = module.kernel(name).map_err(|error| explain(&error, &module.device, None))?;
        let launch = Launch::new(kernel.ok_or(Error::InvalidImage)?, [1; 3], [1; 3], 0)?;
        services::submit(launch, stream)?;
    }
    Ok(!names.is_empty())
}

/// Runs the constructors of its `__device__` objects. They wait for no work of the program, which may be waiting for
/// this thread.
pub fn construct(module: &Module) -> Result {
    let stream = Stream::new(module.device.clone(), false, 0);
    if submit_all(module, Role::Constructor, &stream)? {
        platform()?.wait(&Point::end_of(&stream))?;
    }
    Ok(())
}

/// Runs their destructors, after the device's queued work, which may still use the objects.
pub fn destruct(module: &Module) -> Result {
    let has_destructors = module.object().kernels().any(|info| info.role == Role::Destructor);
    if has_destructors && !module.device.is_halted() && services::drain(&module.device)? {
        submit_all(module, Role::Destructor, &Stream::new(module.device.clone(), false, 0))?;
        services::drain(&module.device)?;
    }
    Ok(())
}
