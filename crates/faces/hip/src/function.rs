//! What a program can ask of a kernel, and the hints that it can attach to launches.

use crate::error::{Error, Face, Status, require};
use parking_lot::Mutex;
use rukh_device::Kernel;
use rukh_ffi::{In, Out, Value, export};
use rukh_runtime::code::{self, module};
use rukh_runtime::process::current_device;
use rukh_runtime::{Address, Handle, release, stream};
use std::collections::BTreeSet;
use std::ffi::{CString, c_char, c_int, c_uint};
use std::sync::Arc;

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

/// Of `hipLaunchAttributeID`, which names an attribute of a stream, of a launch or of a kernel's node.
pub const COOPERATIVE: c_int = 2;
pub const PRIORITY: c_int = 8;

/// How many words an attribute's value has.
fn attribute_length(attribute: c_int) -> Result<usize, Error> {
    const ACCESS_WINDOW: c_int = 1;
    match attribute {
        ACCESS_WINDOW => Ok(8),
        2 | 3 | 8..=10 => Ok(1),
        _ => Err(Error::InvalidValue),
    }
}

pub fn get_attribute(all: &stream::Attributes, attribute: c_int, value: &Out<AttributeValue>) -> Status {
    let length = attribute_length(attribute)?;
    Ok(value.set_all(all.0.get(&attribute).cloned().unwrap_or_else(|| vec![0; length]))?)
}

pub fn set_attribute(all: &mut stream::Attributes, attribute: c_int, value: In<AttributeValue>) -> Status {
    all.0.insert(attribute, value.to_vec(attribute_length(attribute)?)?);
    Ok(())
}

/// The text lasts as long as the process. It is null if there is no such kernel.
fn name_of(kernel: rukh_runtime::Result<Arc<Kernel>>) -> Value<*const c_char> {
    static NAMES: Mutex<BTreeSet<CString>> = Mutex::new(BTreeSet::new());
    let keep = || {
        let name = CString::new(kernel.ok()?.info.name.clone()).ok()?;
        let mut names = NAMES.lock();
        names.insert(name.clone());
        names.get(&name).map(|kept| kept.as_ptr())
    };
    Value(keep().unwrap_or_default())
}

export!(
    fn hipKernelNameRef(function: Handle) -> Value<*const c_char> {
        name_of(module::function(function))
    }

    fn hipKernelGetName(name: Out<*const c_char>, kernel: Handle) -> Status {
        require(!name.is_null() && kernel != Handle::NULL)?;
        Ok(name.set(name_of(Ok(module::function(kernel)?)).0)?)
    }

    fn hipKernelGetParamInfo(kernel: Handle, index: usize, offset: Out<usize>, size: Out<usize>) -> Status {
        require(!offset.is_null() && kernel != Handle::NULL)?;
        let kernel = module::function(kernel)?;
        let mut arguments = kernel.info.arguments.iter().filter(|argument| argument.hidden().is_none());
        let bytes = arguments.nth(index).ok_or(Error::InvalidValue)?.range();
        size.offer(bytes.len());
        Ok(offset.set(bytes.start)?)
    }

    fn hipKernelNameRefByPtr(stub: Address, stream: Handle) -> Value<*const c_char> {
        name_of(stream::find(stream).and_then(|stream| code::kernel(stub, &stream.device)))
    }

    fn hipFuncGetAttributes(attributes: Out<Attributes>, stub: Address) -> Status {
        attributes.require()?;
        Ok(attributes.set(Attributes::of(&*code::kernel(stub, current_device()?)?))?)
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
    fn hipFuncSetAttribute(stub: Address, attribute: c_int, value: c_int) -> Status {
        const MAX_DYNAMIC_LDS: c_int = 8;
        const CARVEOUT: c_int = 9;
        // Earlier releases take it as a hint, and code from CUDA asks them for more than a device has.
        if release::current() < (6, 4) {
            return Ok(());
        }
        let most = Attributes::of(&*code::kernel(stub, current_device()?)?).max_dynamic_lds_bytes;
        require(
            attribute == MAX_DYNAMIC_LDS && (0..=most).contains(&value)
                || attribute == CARVEOUT && (-1..=100).contains(&value),
        )
    }

    /// No AMD GPU acts on this hint, or on the next.
    fn hipFuncSetCacheConfig(stub: Address, config: c_uint) -> Status {
        code::kernel(stub, current_device()?)?;
        require(config < 4)
    }

    fn hipFuncSetSharedMemConfig(stub: Address, config: c_uint) -> Status {
        code::kernel(stub, current_device()?)?;
        require(config < 3)
    }
);
