//! Plain arguments and results. `name` is that of the argument, for the message of a refusal.

use crate::{Status, ensure, refuse};
use rukh_ffi::{In, Out};
use std::ffi::c_int;

pub fn put<T>(name: &str, to: &Out<T>, value: T) -> Status {
    to.set(value).map_err(|_| refuse!(Pointer, "{name} is null"))
}

pub fn put_all<T>(name: &str, to: &Out<T>, values: impl IntoIterator<Item = T>) -> Status {
    to.set_all(values).map_err(|_| refuse!(Pointer, "{name} is null"))
}

pub fn get<T: Copy>(name: &str, from: In<T>, index: usize) -> Status<T> {
    from.at(index).map_err(|_| refuse!(Pointer, "{name} is null"))
}

/// An integer that must be at least `least`.
pub fn at_least(name: &str, value: c_int, least: c_int) -> Status<usize> {
    ensure!(value >= least, Size, "{name} is {value}, and must be at least {least}");
    Ok(value as usize)
}
