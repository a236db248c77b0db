//! How HSA's functions give their results: into untyped room, or to a function of the program.

use crate::status::{Code, Status};
use rukh_ffi::Out;

/// Where a query's answer goes. Its type depends on the attribute.
pub type Answer = Out<u8>;

/// `value` must have the type that HSA's header gives the attribute.
#[allow(unsafe_code, reason = "C's `void*` has no type")]
pub fn answer<T>(room: Answer, value: T) -> Status {
    // SAFETY: the caller gives room for the attribute that it asked for, and each query answers with that type.
    Ok(unsafe { room.cast() }.set(value)?)
}

/// A text in a field of a fixed size, filled up with zeros.
pub fn answer_text(room: Answer, text: &str, size: usize) -> Status {
    Ok(room.set_all(text.bytes().take(size - 1).chain(std::iter::repeat(0)).take(size))?)
}

/// A function that a program gives to be called for each of some things.
pub type Visitor<T> = Option<extern "C" fn(T, usize) -> Code>;

/// It stops at the first result that is not success, and returns that.
pub fn visit<T>(all: impl IntoIterator<Item = T>, visitor: Visitor<T>, data: usize) -> Status {
    let visitor = visitor.ok_or(Code::INVALID_ARGUMENT)?;
    all.into_iter().try_for_each(|one| visitor(one, data).into_status())
}
