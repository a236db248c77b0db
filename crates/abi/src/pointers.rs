//! Pointer arguments. Only C can make one of these, and it vouches that the pointer is null or good for its type.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};

/// A pointer that had to be there was null.
pub struct Null;

/// Where a result goes.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Out<T> {
    pub fn require(&self) -> Result<(), Null> {
        if self.0.is_null() { Err(Null) } else { Ok(()) }
    }

    pub fn set(&self, value: T) -> Result<(), Null> {
        // SAFETY: see the module's comment.
        self.require().map(|()| unsafe { self.0.write_unaligned(value) })
    }

    /// For one of several results in a row.
    pub fn at(&self, index: usize) -> Self {
        Self(if self.0.is_null() { self.0 } else { self.0.wrapping_add(index) })
    }

    /// For a result that the caller may decline.
    pub fn offer(&self, value: T) {
        let _ = self.set(value);
    }
}

impl Out<c_char> {
    /// Cuts the text to fit a buffer of `room` bytes, which must be at least 1.
    pub fn set_text(&self, text: &str, room: usize) -> Result<(), Null> {
        let bytes = text.bytes().take(room - 1).chain([0]);
        self.require()?;
        bytes.enumerate().try_for_each(|(at, byte)| Self(self.0.wrapping_add(at)).set(byte as c_char))
    }
}

/// The first of as many values as the function's contract says.
#[repr(transparent)]
pub struct In<T>(*const T);

impl<T> Clone for In<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for In<T> {}

impl<T: Copy> In<T> {
    pub fn address(self) -> u64 {
        self.0 as u64
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    pub fn cast<U>(self) -> In<U> {
        In(self.0.cast())
    }

    pub fn at(self, index: usize) -> Result<T, Null> {
        // SAFETY: see the module's comment.
        if self.is_null() { Err(Null) } else { Ok(unsafe { self.0.add(index).read_unaligned() }) }
    }

    pub fn copy_to(self, values: &mut [T]) -> Result<(), Null> {
        values.iter_mut().enumerate().try_for_each(|(index, value)| self.at(index).map(|read| *value = read))
    }
}

impl In<c_char> {
    pub fn bytes(&self) -> Result<&[u8], Null> {
        // SAFETY: see the module's comment.
        if self.is_null() { Err(Null) } else { Ok(unsafe { CStr::from_ptr(self.0) }.to_bytes()) }
    }

    pub fn text(&self) -> Result<Cow<'_, str>, Null> {
        self.bytes().map(String::from_utf8_lossy)
    }
}
