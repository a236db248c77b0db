//! The types of C++'s standard library that some of AMD's functions take, as libstdc++ lays them out.

use crate::{In, Null, Out};
use std::ffi::{CStr, c_int, c_void};
use std::fs::File;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::os::fd::FromRawFd;

/// A function of the C++ library that the calling program has loaded.
///
/// # Safety
/// `F` must be the type of a pointer to that function.
unsafe fn function<F: Copy>(name: &CStr) -> F {
    // SAFETY: the names are C strings, and the caller vouches for the type.
    unsafe {
        // A program may have its own `operator new`. Python's extensions keep their libraries to themselves.
        let mut address = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        if address.is_null() {
            address = libc::dlsym(libc::dlopen(c"libstdc++.so.6".as_ptr(), libc::RTLD_LAZY), name.as_ptr());
        }
        assert!(!address.is_null(), "libstdc++ has no {name:?}");
        std::mem::transmute_copy(&address)
    }
}

fn operator_new(size: usize) -> *mut u8 {
    // SAFETY: that is the type of `operator new(size_t)`.
    unsafe { function::<extern "C" fn(usize) -> *mut u8>(c"_Znwm")(size) }
}

/// # Safety
/// The memory must be from `operator new`, or null.
pub unsafe fn operator_delete(memory: *mut c_void) {
    // SAFETY: that is the type of `operator delete(void*)`.
    unsafe { function::<extern "C" fn(*mut c_void)>(c"_ZdlPv")(memory) }
}

/// `std::vector<T>`
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Vector<T> {
    begin: In<T>,
    end: usize,
    end_of_storage: usize,
}

impl<T: Copy> In<Vector<T>> {
    pub fn elements(self) -> Result<Vec<T>, Null> {
        let Vector { begin, end, .. } = self.get()?;
        begin.to_vec(end.wrapping_sub(begin.address() as usize) / size_of::<T>())
    }
}

impl<T: Copy> Out<Vector<T>> {
    /// Makes a vector in memory that holds none yet.
    pub fn construct(&self, elements: &[T]) -> Result<(), Null> {
        self.require()?;
        let begin = operator_new(size_of_val(elements)).cast::<T>();
        let end = begin.addr() + size_of_val(elements);
        // SAFETY: the memory is new, and large enough.
        unsafe {
            begin.copy_from_nonoverlapping(elements.as_ptr(), elements.len());
            self.set(Vector { begin: In::new(begin), end, end_of_storage: end })
        }
    }

    /// Replaces the elements, which must have no destructor.
    pub fn assign(&self, elements: &[T]) -> Result<(), Null> {
        // SAFETY: C++ vouches for the vector, whose memory is its own.
        unsafe { operator_delete(self.get()?.begin.address() as *mut c_void) };
        self.construct(elements)
    }
}

/// `std::string`, in the ABI of C++11.
#[repr(C)]
pub struct Text {
    characters: *const u8,
    length: usize,
    /// Unless the characters lie here.
    capacity: [usize; 2],
}

impl Out<Text> {
    /// Makes a string in memory that holds none yet.
    pub fn construct(&self, text: &str) -> Result<(), Null> {
        self.require()?;
        let length = text.len();
        let characters = operator_new(length + 1);
        // SAFETY: the memory is new, and large enough.
        unsafe {
            characters.copy_from_nonoverlapping(text.as_ptr(), length);
            characters.add(length).write(0);
        }
        self.set(Text { characters, length, capacity: [length, 0] })
    }
}

/// `rocblas_internal_ostream`, and hipBLASLt's copy of it. It is private to those libraries, but their test programs
/// print through it. Code from the header writes to the buffer, and the library sends that to a file.
#[repr(C)]
pub struct LogStream {
    virtual_functions: *const extern "C" fn(Out<Self>),
    buffer: StringStream,
    /// In place of a `shared_ptr` to the file's thread: one more than its descriptor, and no owner.
    file: [usize; 2],
    formats: [bool; 2],
}

/// `std::ostringstream`
#[repr(C)]
struct StringStream {
    before: [usize; 5],
    written: [*const u8; 2],
    after: [usize; 40],
}

impl Out<LogStream> {
    fn buffer(&self) -> *mut StringStream {
        (self.address() as usize + std::mem::offset_of!(LogStream, buffer)) as *mut StringStream
    }

    /// Makes a stream in memory that holds none yet.
    pub fn construct(&self, descriptor: c_int) -> Result<(), Null> {
        const CONSTRUCTOR: &CStr = c"_ZNSt7__cxx1119basic_ostringstreamIcSt11char_traitsIcESaIcEEC1Ev";
        static DESTRUCTORS: [extern "C" fn(Out<LogStream>); 2] = [destroy, delete];
        extern "C" fn destroy(stream: Out<LogStream>) {
            // SAFETY: C++ calls a destructor once.
            unsafe { stream.destroy() };
        }
        extern "C" fn delete(stream: Out<LogStream>) {
            destroy(stream);
            // SAFETY: C++ calls this destructor for a stream that `new` made.
            unsafe { operator_delete(stream.address() as *mut c_void) };
        }

        let buffer = StringStream { before: [0; _], written: [std::ptr::null(); _], after: [0; _] };
        let file = [(descriptor as usize).wrapping_add(1), 0];
        self.set(LogStream { virtual_functions: DESTRUCTORS.as_ptr(), buffer, file, formats: [false; _] })?;
        // SAFETY: that is the constructor's type, and the memory is the stream's.
        unsafe { function::<extern "C" fn(*mut StringStream)>(CONSTRUCTOR)(self.buffer()) };
        Ok(())
    }

    /// A stream that has no file keeps its text.
    pub fn flush(&self) {
        const SET_TEXT: &CStr =
            c"_ZNSt7__cxx1119basic_ostringstreamIcSt11char_traitsIcESaIcEE3strERKNS_12basic_stringIcS2_S3_EE";
        // SAFETY: C++ vouches for the stream, and so for its buffer and its descriptor.
        unsafe {
            let Some(stream) = (self.address() as *const LogStream).as_ref().filter(|it| it.file[0] != 0) else {
                return;
            };
            let [start, end] = stream.buffer.written;
            if start != end {
                let mut file = ManuallyDrop::new(File::from_raw_fd(stream.file[0] as c_int - 1));
                let _ = file.write_all(std::slice::from_raw_parts(start, end.addr() - start.addr()));
                let empty = Text { characters: c"".as_ptr().cast(), length: 0, capacity: [0; 2] };
                function::<extern "C" fn(*mut StringStream, &Text)>(SET_TEXT)(self.buffer(), &empty);
            }
        }
    }

    /// # Safety
    /// The stream may not be used again.
    pub unsafe fn destroy(&self) {
        const DESTRUCTOR: &CStr = c"_ZNSt7__cxx1119basic_ostringstreamIcSt11char_traitsIcESaIcEED1Ev";
        self.flush();
        // SAFETY: that is the destructor's type, and C++ vouches for the stream.
        unsafe { function::<extern "C" fn(*mut StringStream)>(DESTRUCTOR)(self.buffer()) };
    }
}

/// Exports the members of [`LogStream`] from a face, for its list of symbols to give them their C++ names.
#[macro_export]
macro_rules! export_log_stream {
    () => {
        $crate::export!(
            fn log_stream_new(
                stream: $crate::Out<$crate::cxx::LogStream>,
                file: std::ffi::c_int,
            ) -> $crate::Constant<()> {
                $crate::Constant(stream.construct(file).unwrap_or_default())
            }

            fn log_stream_flush(stream: $crate::Out<$crate::cxx::LogStream>) -> $crate::Constant<()> {
                stream.flush();
                $crate::Constant(())
            }

            fn log_stream_destroy(stream: $crate::Out<$crate::cxx::LogStream>) -> $crate::Constant<()> {
                #[allow(unsafe_code, reason = "it is a C++ destructor")]
                // SAFETY: C++ calls a destructor once.
                unsafe {
                    stream.destroy()
                };
                $crate::Constant(())
            }
        );
    };
}
