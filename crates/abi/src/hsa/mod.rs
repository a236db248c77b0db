//! HSA, as `libhsa-runtime64.so.1` has it. It shows the same devices and memory as HIP.
#![allow(clippy::too_many_arguments, reason = "exports keep their C signatures")]

/// The body of a function that gives a status, with its name and its arguments.
macro_rules! guarded {
    ($name:expr, $arguments:tt, $body:expr) => {
        shown!($name, $arguments, $crate::hsa::status::guard($name, $body))
    };
}

/// Exports each function under its private name. It needs `hsa_init` to have been called, and a panic is an error.
macro_rules! export {
    ($($(#[$attribute:meta])* fn $name:ident($($argument:ident: $ty:ty),* $(,)?) -> Status $body:block)*) => {
        $(
            $(#[$attribute])*
            #[unsafe(export_name = concat!("rukh_hsa_", stringify!($name)))]
            extern "C" fn $name($($argument: $ty),*) -> $crate::hsa::status::Code {
                guarded!(stringify!($name), ($($argument),*), || -> Status {
                    $crate::hsa::system::platform()?;
                    $body
                })
            }
        )*
    };
}

mod agent;
mod copy;
mod executable;
mod isa;
mod loader;
mod memory;
mod packets;
mod pool;
mod queue;
mod rocminfo;
mod signal;
mod signal_exports;
mod status;
mod system;
mod virtual_memory;
mod watcher;

use crate::pointers::Out;
use status::{Code, Status};

fn require(holds: bool) -> Status {
    if holds { Ok(()) } else { Err(Code::INVALID_ARGUMENT) }
}

/// Where a query's answer goes. Its type depends on the attribute.
type Answer = Out<u8>;

fn answer<T>(room: Answer, value: T) -> Status {
    Ok(room.cast().set(value)?)
}

/// A text in a field of a fixed size, filled up with zeros.
fn answer_text(room: Answer, text: &str, size: usize) -> Status {
    Ok(room.set_all(text.bytes().take(size - 1).chain(std::iter::repeat(0)).take(size))?)
}

/// A function that a program gives to be called for each of some things.
type Visitor<T> = Option<extern "C" fn(T, usize) -> Code>;

/// It stops at the first result that is not success, and returns that.
fn visit<T>(all: impl IntoIterator<Item = T>, visitor: Visitor<T>, data: usize) -> Status {
    let visitor = visitor.ok_or(Code::INVALID_ARGUMENT)?;
    all.into_iter().try_for_each(|one| visitor(one, data).into_status())
}
