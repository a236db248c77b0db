//! MIOpen.
#![allow(non_snake_case, reason = "exports keep their C names")]
#![allow(clippy::too_many_arguments, reason = "exports keep their C signatures")]

macro_rules! export {
    ($($functions:tt)*) => { $crate::library::export_as!("rukh_miopen_", $crate::miopen::code; $($functions)*); };
}

mod activation;
mod batch_norm;
mod context;
mod convolution;
mod ctc;
mod local_response;
mod pooling;
mod recurrent;
mod softmax;
mod tensor;
mod tensor_operations;

use crate::handles::{Handle, Handles};
use crate::library::{self, Fault, Status, get, refuse};
use crate::pointers::{In, Out};
use parking_lot::Mutex;
use rukh_math::Blend;
use std::ffi::{CStr, c_char, c_int};

fn code(fault: Fault) -> c_int {
    const BAD_PARM: c_int = 3;
    const INTERNAL_ERROR: c_int = 5;
    const NOT_IMPLEMENTED: c_int = 6;
    match fault {
        Fault::Handle | Fault::Pointer | Fault::Size | Fault::Value => BAD_PARM,
        Fault::Unsupported => NOT_IMPLEMENTED,
        Fault::Device => INTERNAL_ERROR,
    }
}

/// All descriptors of one kind. Each is created empty, and set later.
struct Descriptors<T>(Handles<Mutex<Option<T>>>);

impl<T: Clone> Descriptors<T> {
    const fn new() -> Self {
        Self(Handles::new())
    }

    fn create(&self, name: &str, to: &Out<Handle>, value: Option<T>) -> Status {
        library::create(&self.0, name, to, Mutex::new(value))
    }

    fn destroy(&self, name: &str, handle: Handle) -> Status {
        // As with `delete`, which is what MIOpen does.
        if handle == Handle::NULL { Ok(()) } else { library::destroy(&self.0, name, handle) }
    }

    fn get(&self, name: &str, handle: Handle) -> Status<T> {
        library::lookup(&self.0, name, handle)?.lock().clone().ok_or_else(|| refuse!(Value, "{name} has not been set"))
    }

    fn set(&self, name: &str, handle: Handle, value: T) -> Status {
        library::lookup(&self.0, name, handle).map(|descriptor| *descriptor.lock() = Some(value))
    }

    fn change(&self, name: &str, handle: Handle, change: impl FnOnce(&mut T) -> Status) -> Status {
        let mut value = self.get(name, handle)?;
        change(&mut value)?;
        self.set(name, handle, value)
    }
}

/// A layer's factors are floats on the host, whatever the tensors hold.
fn blend(alpha: In<f32>, beta: In<f32>) -> Status<Blend> {
    Ok(Blend { alpha: get("alpha", alpha, 0)?.into(), beta: get("beta", beta, 0)?.into() })
}

/// `count` integers, each at least `least`.
fn list(name: &str, from: In<c_int>, count: usize, least: c_int) -> Status<Vec<usize>> {
    (0..count).map(|at| library::at_least(&format!("{name}[{at}]"), get(name, from, at)?, least)).collect()
}

/// For a result that C takes as an `int`.
fn ints(name: &str, values: &[usize]) -> Status<Vec<c_int>> {
    values
        .iter()
        .map(|&value| value.try_into().map_err(|_| refuse!(Size, "{name} would be {value}, more than an int holds")))
        .collect()
}

/// For results that each have an argument of their own.
fn put_each(name: &str, to: &[&Out<c_int>], values: &[usize]) -> Status {
    library::ensure!(
        to.len() == values.len(),
        Value,
        "{name} has another number of dimensions than this function is for"
    );
    to.iter().zip(ints(name, values)?).try_for_each(|(to, value)| library::put("a result's pointer", to, value))
}

#[unsafe(export_name = "rukh_miopen_miopenGetErrorString")]
extern "C" fn miopenGetErrorString(status: c_int) -> *const c_char {
    const NAMES: [&CStr; 11] = [
        c"miopenStatusSuccess",
        c"miopenStatusNotInitialized",
        c"miopenStatusInvalidValue",
        c"miopenStatusBadParm",
        c"miopenStatusAllocFailed",
        c"miopenStatusInternalError",
        c"miopenStatusNotImplemented",
        c"miopenStatusUnknownError",
        c"miopenStatusUnsupportedOp",
        c"miopenStatusGpuOperationsSkipped",
        c"miopenStatusVersionMismatch",
    ];
    NAMES.get(status as usize).unwrap_or(&c"Unknown error status").as_ptr()
}

#[unsafe(export_name = "rukh_miopen_missing")]
extern "C" fn missing(name: In<c_char>) -> c_int {
    crate::unsupported::refuse(name);
    code(Fault::Unsupported)
}

#[unsafe(no_mangle)]
extern "C" fn rukh_miopendriver_main(count: c_int, arguments: In<In<c_char>>) -> c_int {
    rukh_driver::main(&crate::host::own_directory().unwrap_or_default(), &arguments.after_program_name(count))
}
