//! The functions of libc that it stands in for.

use crate::{MOST_BYTES, in_view, is_overlaid, is_replaced, set_errno};
use core::ffi::{CStr, c_char, c_int, c_void};
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};

const NEXT_LIBRARY: isize = -1;
const READ_ONLY_FILE_SYSTEM: c_int = 30;
const NO_SUCH_FUNCTION: c_int = 38;
/// `O_WRONLY`, `O_RDWR`, `O_CREAT` and `O_TRUNC`.
const WRITING_FLAGS: usize = 0o1103;
const FAILED: usize = usize::MAX;
const NULL: usize = 0;

/// None of them has more arguments, and all are integers or pointers. A C function ignores further ones.
type Arguments = [usize; 5];
type Original = unsafe extern "C" fn(usize, usize, usize, usize, usize) -> usize;

#[link(name = "dl")]
unsafe extern "C" {
    fn dlsym(library: isize, name: *const c_char) -> *mut c_void;
    fn dlvsym(library: isize, name: *const c_char, version: *const c_char) -> *mut c_void;
    fn dlerror() -> *const c_char;
}

/// What the argument after the path is.
#[derive(Clone, Copy)]
enum Next {
    Flags,
    Mode,
    Other,
}

struct Function {
    /// With a 0 at its end.
    name: &'static str,
    /// Which argument is the path.
    path: usize,
    next: Next,
    failure: usize,
    original: AtomicPtr<c_void>,
}

impl Function {
    fn original(&self) -> Option<Original> {
        let mut address = self.original.load(Relaxed);
        if address.is_null() {
            address = self.look_up();
            self.original.store(address, Relaxed);
        }
        // SAFETY: it is null or libc's function of this name.
        unsafe { core::mem::transmute::<*mut c_void, Option<Original>>(address) }
    }

    /// glibc keeps `__xstat` and its kin only under old versions, which `dlsym` may pass over.
    #[cold]
    fn look_up(&self) -> *mut c_void {
        let name = self.name.as_ptr().cast();
        // SAFETY: all are C strings. The program must not find the loader's complaint, which it did not cause.
        unsafe {
            let mut address = dlsym(NEXT_LIBRARY, name);
            for version in [c"GLIBC_2.2.5", c"GLIBC_2.4", c"GLIBC_2.17"] {
                if address.is_null() {
                    address = dlvsym(NEXT_LIBRARY, name, version.as_ptr());
                }
            }
            if address.is_null() {
                dlerror();
            }
            address
        }
    }

    fn fail(&self, reason: c_int) -> usize {
        set_errno(reason);
        self.failure
    }

    /// # Safety
    /// For this and the next two, the arguments must be what libc's function takes.
    unsafe fn pass_on(&self, [a, b, c, d, e]: Arguments) -> usize {
        // SAFETY: see above.
        self.original().map_or_else(|| self.fail(NO_SUCH_FUNCTION), |original| unsafe { original(a, b, c, d, e) })
    }

    unsafe fn call(&self, arguments: Arguments) -> usize {
        let path = arguments.get(self.path).map_or(core::ptr::null(), |&path| path as *const c_char);
        // SAFETY: see above.
        unsafe {
            match path.as_ref().map(|_| CStr::from_ptr(path).to_bytes()) {
                Some(path) if is_replaced(path) || is_overlaid(path) => self.redirect(path, arguments),
                _ => self.pass_on(arguments),
            }
        }
    }

    /// Apart, since other calls should not pay for its stack.
    #[inline(never)]
    unsafe fn redirect(&self, path: &[u8], mut arguments: Arguments) -> usize {
        let other = in_view(path);
        if let Some(other) = &other
            && let Some([own, next, ..]) = arguments.get_mut(self.path..)
        {
            let writes = match self.next {
                Next::Flags => *next & WRITING_FLAGS != 0,
                // SAFETY: a mode is a C string.
                Next::Mode => unsafe { CStr::from_ptr(*next as _) }.to_bytes().iter().any(|it| b"wa+".contains(it)),
                Next::Other => false,
            };
            if writes && path.starts_with(b"/sys") {
                return self.fail(READ_ONLY_FILE_SYSTEM);
            }
            *own = other.as_ptr() as usize;
        }
        // SAFETY: see above. The new path lasts for the call.
        unsafe { self.pass_on(arguments) }
    }
}

pub fn exists(path: &[u8; MOST_BYTES]) -> bool {
    // SAFETY: the path ends with a 0, and the mode asks for no permission.
    unsafe { access::FUNCTION.pass_on([path.as_ptr() as usize, 0, 0, 0, 0]) as c_int == 0 }
}

/// A row has which argument is the path, what follows that, the result of a failure, and the functions.
macro_rules! functions {
    ($($path:literal $next:ident $failure:ident: $($name:ident)+;)*) => {
        $($(mod $name {
            use super::*;

            pub(super) static FUNCTION: Function = Function {
                name: concat!(stringify!($name), "\0"),
                path: $path,
                next: Next::$next,
                failure: $failure,
                original: AtomicPtr::new(core::ptr::null_mut()),
            };

            #[unsafe(export_name = stringify!($name))]
            unsafe extern "C" fn entry(a: usize, b: usize, c: usize, d: usize, e: usize) -> usize {
                // SAFETY: the caller takes it for libc's.
                unsafe { FUNCTION.call([a, b, c, d, e]) }
            }
        })+)*

        static ALL: &[&Function] = &[$($(&$name::FUNCTION,)+)*];
    };
}

functions! {
    0 Flags FAILED: open open64 __open_2 __open64_2;
    1 Flags FAILED: openat openat64 __openat_2 __openat64_2;
    0 Mode  NULL:   fopen fopen64;
    0 Other NULL:   opendir realpath __realpath_chk;
    0 Other FAILED: stat stat64 lstat lstat64 access eaccess euidaccess readlink __readlink_chk chdir;
    0 Other FAILED: scandir scandir64 getxattr lgetxattr listxattr llistxattr;
    1 Other FAILED: fstatat fstatat64 statx faccessat readlinkat __xstat __xstat64 __lxstat __lxstat64;
    2 Other FAILED: __fxstatat __fxstatat64;
}

/// A look-up takes the loader's lock, which a later call could not afford: it may come from a signal handler, or from a
/// thread that a loading library waits for.
#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = {
    extern "C" fn look_up_all() {
        ALL.iter().for_each(|function| _ = function.original());
    }
    look_up_all
};
