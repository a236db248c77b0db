//! What the faces of the maths libraries share: refusing a call, finding its operands, and queueing its work.

mod operand;
mod queue;

pub use operand::Operand;
pub use queue::Queue;

use crate::handles::{Handle, Handles};
use crate::pointers::{In, Out};
use rukh_math::blas::Field;
use rukh_math::{Tensor, Type};
use std::cell::Cell;
use std::ffi::c_int;
use std::sync::Arc;

/// Each library has its own status for these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Handle,
    Pointer,
    Size,
    Value,
    Unsupported,
    /// There is no device, or it has failed.
    Device,
}

/// Why a call does nothing. The message names the argument, since a status cannot.
pub struct Refusal {
    pub fault: Fault,
    pub message: String,
}

pub type Status<T = ()> = Result<T, Refusal>;

/// `refuse!(Size, "m is {m}")`
macro_rules! refuse {
    ($fault:ident, $($message:tt)*) => {
        $crate::library::Refusal { fault: $crate::library::Fault::$fault, message: format!($($message)*) }
    };
}

/// `ensure!(m >= 0, Size, "m is {m}")`
macro_rules! ensure {
    ($holds:expr, $($refusal:tt)*) => {{
        let holds: bool = $holds;
        if !holds {
            return Err($crate::library::refuse!($($refusal)*));
        }
    }};
}

/// Exports each function under its private name. `$code` turns a [`Fault`] into the library's status.
macro_rules! export_as {
    ($prefix:literal, $code:path; $($(#[$attribute:meta])* fn $name:ident($($argument:ident: $ty:ty),* $(,)?) -> Status $body:block)*) => {
        $(
            $(#[$attribute])*
            #[unsafe(export_name = concat!($prefix, stringify!($name)))]
            extern "C" fn $name($($argument: $ty),*) -> std::ffi::c_int {
                let name = stringify!($name);
                shown!(name, ($($argument),*), $crate::library::guard(name, $code, &mut || -> Status { $body }))
            }
        )*
    };
}
pub(crate) use {ensure, export_as, refuse};

thread_local! {
    /// The last that the thread has called, whose name its work gets.
    static FUNCTION: Cell<&'static str> = const { Cell::new("") };
}

/// Success is 0 in all of them.
pub fn guard(function: &'static str, code: fn(Fault) -> c_int, body: &mut dyn FnMut() -> Status) -> c_int {
    FUNCTION.set(function);
    match crate::gate::pass(function, body).unwrap_or_else(|_| Err(refuse!(Device, "the call could not be made"))) {
        Ok(()) => 0,
        Err(Refusal { fault, message }) => {
            rukh_report::error(&format!("{function}: {message}"));
            code(fault)
        }
    }
}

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

pub fn put<T>(name: &str, to: &Out<T>, value: T) -> Status {
    to.set(value).map_err(|_| refuse!(Pointer, "{name} is null"))
}

pub fn put_all<T>(name: &str, to: &Out<T>, values: impl IntoIterator<Item = T>) -> Status {
    to.set_all(values).map_err(|_| refuse!(Pointer, "{name} is null"))
}

pub fn get<T: Copy>(name: &str, from: In<T>, index: usize) -> Status<T> {
    from.at(index).map_err(|_| refuse!(Pointer, "{name} is null"))
}

/// `count` numbers in the program's own memory, whose type depends on another argument.
pub fn host_values(name: &str, address: u64, ty: Type, count: usize) -> Status<Vec<f64>> {
    ensure!(address != 0, Pointer, "{name} is null");
    // SAFETY: the program vouches for such values there.
    let values = unsafe { Tensor::from_raw(address as *mut u8, ty, &[count], &[1]) };
    Ok(f64::load(Queue::simd(), &values))
}

/// An integer that must be at least `least`.
pub fn at_least(name: &str, value: c_int, least: c_int) -> Status<usize> {
    ensure!(value >= least, Size, "{name} is {value}, and must be at least {least}");
    Ok(value as usize)
}

/// The meaning of an enumeration's value, from a list of them that starts at `first`.
pub fn choose<T: Copy>(name: &str, value: c_int, first: c_int, meanings: &[T]) -> Status<T> {
    let meaning = meanings.get(value.wrapping_sub(first) as usize);
    meaning.copied().ok_or_else(|| refuse!(Value, "{name} is {value}, which is none of its values"))
}
