//! Pointer arguments. Only C can make one of these, and it vouches that the pointer is null or good for its type.

use std::borrow::Cow;
use std::ffi::{CStr, c_char};

/// A pointer that had to be there was null.
pub struct Null;

/// Where a result goes.
#[repr(transparent)]
pub struct Out<T>(*mut T);

impl<T> Clone for Out<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Out<T> {}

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

    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    /// For a result whose type depends on another argument.
    pub fn cast<U>(&self) -> Out<U> {
        Out(self.0.cast())
    }

    pub fn address(&self) -> u64 {
        self.0 as u64
    }

    pub fn read_only<U>(&self) -> In<U> {
        In(self.0.cast())
    }

    /// For an argument that is read before it is written.
    pub fn get(&self) -> Result<T, Null>
    where
        T: Copy,
    {
        In(self.0.cast_const()).at(0)
    }

    pub fn set_all(&self, values: impl IntoIterator<Item = T>) -> Result<(), Null> {
        self.require()?;
        values.into_iter().enumerate().try_for_each(|(at, value)| Self(self.0.wrapping_add(at)).set(value))
    }

    /// For a result that the caller may decline.
    pub fn offer(&self, value: T) {
        let _ = self.set(value);
    }
}

impl Out<c_char> {
    /// Cuts the text to fit a buffer of `room` bytes, which must be at least 1.
    pub fn set_text(&self, text: &str, room: usize) -> Result<(), Null> {
        self.cast().set_all(text.bytes().take(room - 1).chain([0]))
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
    pub const NULL: Self = Self(std::ptr::null());

    /// # Safety
    /// As for one that C makes.
    pub unsafe fn new(pointer: *const T) -> Self {
        Self(pointer)
    }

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
        if !values.is_empty() {
            self.at(0)?;
            // SAFETY: see the module's comment. Bytes need no alignment.
            unsafe { self.0.cast::<u8>().copy_to(values.as_mut_ptr().cast(), size_of_val(values)) };
        }
        Ok(())
    }

    /// A count that no list could have is refused like a null pointer, before anything is read.
    pub fn to_vec(self, count: usize) -> Result<Vec<T>, Null> {
        const LONGEST_LIST: usize = 1 << 26;
        let is_plausible = count < 64
            || count < LONGEST_LIST && rukh_memory::is_mapped(self.address(), (count * size_of::<T>()) as u64);
        if is_plausible { (0..count).map(|index| self.at(index)).collect() } else { Err(Null) }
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

impl In<In<c_char>> {
    /// Of the arguments of C's `main`.
    pub fn after_program_name(self, count: std::ffi::c_int) -> Vec<std::ffi::OsString> {
        let argument =
            |index| Some(std::os::unix::ffi::OsStringExt::from_vec(self.at(index).ok()?.bytes().ok()?.to_vec()));
        (1..count as usize).filter_map(argument).collect()
    }
}
