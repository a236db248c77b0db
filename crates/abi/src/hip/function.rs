//! What a program can ask of a kernel, and the hints that it can attach to launches.

use super::error::{Error, Status};
use super::{binaries, current_device, module, require, stream, version};
use crate::handles::Handle;
use crate::pointers::{In, Out};
use parking_lot::Mutex;
use rukh_device::{Device, Kernel};
use std::collections::BTreeSet;
use std::ffi::{CString, c_char, c_int, c_uint};
use std::sync::Arc;

/// By the address of its stub, or by a module's handle for it. Most calls take either.
pub fn find(function: u64, device: &Arc<Device>) -> Result<Arc<Kernel>, Error> {
    match binaries::kernel(function, device) {
        Err(Error::InvalidDeviceFunction) => {
            module::function(Handle(function as usize)).map_err(|_| Error::InvalidDeviceFunction)
        }
        found => found,
    }
}

#[repr(C)]
struct Attributes {
    binary_version: c_int,
    cache_mode: c_int,
    constant_bytes: usize,
    private_bytes: usize,
    max_dynamic_lds_bytes: c_int,
    max_threads: c_int,
    registers: c_int,
    preferred_carveout: c_int,
    ptx_version: c_int,
    lds_bytes: usize,
}

impl Attributes {
    fn of(kernel: &Kernel) -> Self {
        let [major, minor, _] = kernel.device.identity().target.version().unwrap_or_default();
        Self {
            binary_version: (10 * major + minor) as c_int,
            cache_mode: 0,
            constant_bytes: 0,
            private_bytes: kernel.private_bytes() as usize,
            max_dynamic_lds_bytes: kernel.most_lds_bytes.saturating_sub(kernel.lds_bytes()) as c_int,
            max_threads: kernel.info.max_threads as c_int,
            registers: kernel.info.vector_registers as c_int,
            preferred_carveout: 0,
            ptx_version: (10 * major + minor) as c_int,
            lds_bytes: kernel.lds_bytes() as usize,
        }
    }
}

/// The start of `hipLaunchAttributeValue`.
pub type AttributeValue = u32;

/// The attributes of a stream or of a kernel's node, by their number. They are only kept.
#[derive(Clone, Default)]
pub struct LaunchAttributes(Vec<(c_int, Vec<u32>)>);

impl LaunchAttributes {
    pub const COOPERATIVE: c_int = 2;
    const PRIORITY: c_int = 8;

    pub fn with_priority(priority: c_int) -> Self {
        Self(vec![(Self::PRIORITY, vec![priority as u32])])
    }

    /// How many words its value has.
    fn length(attribute: c_int) -> Result<usize, Error> {
        const ACCESS_WINDOW: c_int = 1;
        match attribute {
            ACCESS_WINDOW => Ok(8),
            2 | 3 | 8..=10 => Ok(1),
            _ => Err(Error::InvalidValue),
        }
    }

    pub fn get(&self, attribute: c_int, value: &Out<AttributeValue>) -> Status {
        let (known, length) = (self.0.iter().find(|known| known.0 == attribute), Self::length(attribute)?);
        Ok(value.set_all(known.map_or_else(|| vec![0; length], |known| known.1.clone()))?)
    }

    pub fn set(&mut self, attribute: c_int, value: In<AttributeValue>) -> Status {
        let words = value.to_vec(Self::length(attribute)?)?;
        self.0.retain(|known| known.0 != attribute);
        self.0.push((attribute, words));
        Ok(())
    }
}

/// The text lasts as long as the process. It is null if there is no such kernel.
fn name_of(call: &str, find: impl FnOnce() -> Result<Arc<Kernel>, Error>) -> *const c_char {
    static NAMES: Mutex<BTreeSet<CString>> = Mutex::new(BTreeSet::new());
    let keep = || {
        let (name, mut names) = (CString::new(find().ok()?.info.name.clone()).ok()?, NAMES.lock());
        names.insert(name.clone());
        names.get(&name).map(|kept| kept.as_ptr())
    };
    crate::gate::pass(call, keep).ok().flatten().unwrap_or(std::ptr::null())
}

#[unsafe(export_name = "rukh_hip_hipKernelNameRef")]
extern "C" fn hipKernelNameRef(function: Handle) -> *const c_char {
    name_of("hipKernelNameRef", || module::function(function))
}

#[unsafe(export_name = "rukh_hip_hipKernelNameRefByPtr")]
extern "C" fn hipKernelNameRefByPtr(stub: u64, stream: Handle) -> *const c_char {
    name_of("hipKernelNameRefByPtr", || find(stub, &stream::find(stream)?.device))
}

export!(
    fn hipFuncGetAttributes(attributes: Out<Attributes>, stub: u64) -> Status {
        attributes.require()?;
        Ok(attributes.set(Attributes::of(&*find(stub, current_device()?)?))?)
    }

    fn hipFuncGetAttribute(value: Out<c_int>, attribute: c_int, function: Handle) -> Status {
        let all = Attributes::of(&*module::function(function)?);
        let sizes = [all.lds_bytes, all.constant_bytes, all.private_bytes].map(|size| size as c_int);
        let rest = [
            all.registers,
            all.ptx_version,
            all.binary_version,
            all.cache_mode,
            all.max_dynamic_lds_bytes,
            all.preferred_carveout,
        ];
        let in_order = [&[all.max_threads][..], &sizes, &rest].concat();
        Ok(value.set(*in_order.get(attribute as usize).ok_or(Error::InvalidValue)?)?)
    }

    #[by_version]
    fn hipFuncSetAttribute(stub: u64, attribute: c_int, value: c_int) -> Status {
        const MAX_DYNAMIC_LDS: c_int = 8;
        const CARVEOUT: c_int = 9;
        // Earlier releases take it as a hint, and code from CUDA asks them for more than a device has.
        if version::current() < (6, 4) {
            return Ok(());
        }
        let most = Attributes::of(&*find(stub, current_device()?)?).max_dynamic_lds_bytes;
        require(
            attribute == MAX_DYNAMIC_LDS && (0..=most).contains(&value)
                || attribute == CARVEOUT && (-1..=100).contains(&value),
        )
    }

    /// No AMD GPU acts on this hint, or on the next.
    fn hipFuncSetCacheConfig(stub: u64, config: c_uint) -> Status {
        find(stub, current_device()?)?;
        require(config < 4)
    }

    fn hipFuncSetSharedMemConfig(stub: u64, config: c_uint) -> Status {
        find(stub, current_device()?)?;
        require(config < 3)
    }
);
