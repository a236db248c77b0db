//! Pointer arguments. Safe code cannot make one, or change its type.
//!
//! The C caller vouches that a pointer is null or points to a value of its type, and to a list of them where the
//! function takes a list. The length of a list comes from another argument, which may be wrong. So a value that lies
//! beyond the page of the first is used only once the host has said that it can be. Such a pointer then gives an error,
//! and no fault.

use rukh_memory::{Intent, PAGE, is_accessible};
use std::borrow::Cow;
use std::ffi::{CStr, c_char};

/// A pointer that had to be there was null, or its list ended too soon.
#[derive(Debug)]
pub struct Null;

impl From<Null> for rukh_runtime::Error {
    fn from(_: Null) -> Self {
        Self::InvalidValue
    }
}

/// Checks the bytes from `offset` to `end` of what `first` points to.
#[inline]
fn check(first: u64, offset: usize, end: usize, intent: Intent) -> Result<(), Null> {
    let end = first.checked_add(end as u64).filter(|_| first != 0).ok_or(Null)?;
    let start = first + offset as u64;
    let is_in_first_page = end <= first / PAGE * PAGE + PAGE;
    if is_in_first_page || is_accessible(start, end - start, intent) { Ok(()) } else { Err(Null) }
}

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
    pub fn is_null(&self) -> bool {
        self.0.is_null()
    }

    pub fn require(&self) -> Result<(), Null> {
        if self.is_null() { Err(Null) } else { Ok(()) }
    }

    pub fn address(&self) -> u64 {
        self.0 as u64
    }

    pub fn set(&self, value: T) -> Result<(), Null> {
        self.require()?;
        // SAFETY: the caller vouches for a pointer that is not null.
        unsafe { self.0.write_unaligned(value) };
        Ok(())
    }

    /// For a result that the caller may decline.
    pub fn offer(&self, value: T) {
        let _ = self.set(value);
    }

    /// For a list of results.
    pub fn set_all(&self, values: impl IntoIterator<Item = T>) -> Result<(), Null> {
        let values: Vec<T> = values.into_iter().collect();
        check(self.address(), 0, size_of_val(&values[..]), Intent::Write)?;
        values.into_iter().enumerate().try_for_each(|(at, value)| Self(self.0.wrapping_add(at)).set(value))
    }

    /// For an argument that is read before it is written.
    pub fn get(&self) -> Result<T, Null>
    where
        T: Copy,
    {
        self.read_only().get()
    }

    pub fn read_only(&self) -> In<T> {
        In(self.0.cast_const())
    }

    /// For a result whose type depends on another argument, and that lies so many bytes on.
    ///
    /// # Safety
    /// The function's contract must say that a `U` lies there.
    pub unsafe fn cast_at<U>(&self, offset: usize) -> Out<U> {
        Out(if self.is_null() { self.0 } else { self.0.wrapping_byte_add(offset) }.cast())
    }

    /// # Safety
    /// As for [`Self::cast_at`].
    pub unsafe fn cast<U>(&self) -> Out<U> {
        Out(self.0.cast())
    }
}

impl Out<c_char> {
    /// Cuts the text to fit a buffer of `room` bytes, which must be at least 1.
    pub fn set_text(&self, text: &str, room: usize) -> Result<(), Null> {
        self.set_all(text.bytes().take(room - 1).chain([0]).map(|byte| byte as c_char))
    }
}

/// A value, or the first of a list.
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

    /// For an argument whose type depends on another.
    ///
    /// # Safety
    /// The function's contract must say that a `U` lies there.
    pub unsafe fn cast<U>(self) -> In<U> {
        In(self.0.cast())
    }

    pub fn get(self) -> Result<T, Null> {
        // SAFETY: the caller vouches for a pointer that is not null.
        if self.is_null() { Err(Null) } else { Ok(unsafe { self.0.read_unaligned() }) }
    }

    /// One value of a list.
    #[inline]
    pub fn at(self, index: usize) -> Result<T, Null> {
        let offset = index.checked_mul(size_of::<T>()).ok_or(Null)?;
        check(self.address(), offset, offset.saturating_add(size_of::<T>()), Intent::Read)?;
        Self(self.0.wrapping_add(index)).get()
    }

    pub fn copy_to(self, values: &mut [T]) -> Result<(), Null> {
        if !values.is_empty() {
            check(self.address(), 0, size_of_val(values), Intent::Read)?;
            // SAFETY: the range can be read, and bytes need no alignment.
            unsafe { self.0.cast::<u8>().copy_to(values.as_mut_ptr().cast(), size_of_val(values)) };
        }
        Ok(())
    }

    /// A count that no list could have is refused like a null pointer, before anything is read.
    pub fn to_vec(self, count: usize) -> Result<Vec<T>, Null> {
        const LONGEST_LIST: usize = 1 << 26;
        if count >= LONGEST_LIST {
            return Err(Null);
        }
        if count > 0 {
            check(self.address(), 0, count * size_of::<T>(), Intent::Read)?;
        }
        (0..count).map(|index| Self(self.0.wrapping_add(index)).get()).collect()
    }
}

impl In<c_char> {
    pub fn bytes(&self) -> Result<&[u8], Null> {
        // SAFETY: the caller vouches for a string that is not null.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_that_ends_too_soon_is_refused() {
        const WORDS: usize = PAGE as usize / 4;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: the pages are new, and the second is only made inaccessible.
        let last_word = unsafe {
            let pages = libc::mmap(std::ptr::null_mut(), 8 * WORDS, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0);
            libc::mprotect(pages.byte_add(4 * WORDS), 4 * WORDS, libc::PROT_NONE);
            Out(pages.cast::<u32>().add(WORDS - 1))
        };
        assert!(last_word.set_all([7]).is_ok() && last_word.set_all([8, 9]).is_err());
        let list = last_word.read_only();
        assert_eq!([0, 1, usize::MAX].map(|index| list.at(index).ok()), [Some(7), None, None]);
        assert_eq!([1, 2].map(|count| list.to_vec(count).ok()), [Some(vec![7]), None]);
        assert!(list.copy_to(&mut [0; 2]).is_err());
    }
}
