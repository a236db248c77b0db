//! What this library would otherwise take from libc.

use crate::path::{MOST_BYTES, Path};
use core::arch::asm;
use core::ffi::{CStr, c_char};

const CURRENT_DIRECTORY: isize = -100;
const INTERRUPTED: isize = -4;
/// `CLONE_VM | CLONE_VFORK | SIGCHLD`. A copy of the address space would cost a large process much time.
const AS_VFORK: usize = 0x4111;

/// The numbers of the system calls.
mod number {
    const fn pick(x86_64: isize, aarch64: isize) -> isize {
        if cfg!(target_arch = "x86_64") { x86_64 } else { aarch64 }
    }

    pub const CLONE: isize = pick(56, 220);
    pub const CLOSE: isize = pick(3, 57);
    pub const EXECVE: isize = pick(59, 221);
    pub const EXIT: isize = pick(60, 93);
    pub const FACCESSAT: isize = pick(269, 48);
    pub const MEMFD_CREATE: isize = pick(319, 279);
    pub const OPENAT: isize = pick(257, 56);
    pub const PREAD: isize = pick(17, 67);
    pub const WAIT4: isize = pick(61, 260);
}

/// # Safety
/// `text` must be a C string that outlives the result.
pub unsafe fn bytes<'a>(text: *const c_char) -> &'a [u8] {
    let mut length = 0;
    // SAFETY: the string ends with a 0. A volatile read keeps the loop from becoming a call of `strlen`.
    unsafe {
        while text.add(length).read_volatile() != 0 {
            length += 1;
        }
        core::slice::from_raw_parts(text.cast(), length)
    }
}

/// A negative result is an error.
///
/// # Safety
/// The arguments must be what the call takes.
unsafe fn call(number: isize, [a, b, c, d]: [isize; 4]) -> isize {
    let result;
    // SAFETY: see above.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!("syscall", inlateout("rax") number => result, in("rdi") a, in("rsi") b, in("rdx") c, in("r10") d,
            lateout("rcx") _, lateout("r11") _, options(nostack));
        #[cfg(target_arch = "aarch64")]
        asm!("svc 0", in("x8") number, inlateout("x0") a => result, in("x1") b, in("x2") c, in("x3") d,
            options(nostack));
    }
    result
}

pub fn exists(path: *const c_char) -> bool {
    // SAFETY: the call only reads the path, and fails on a bad address.
    unsafe { call(number::FACCESSAT, [CURRENT_DIRECTORY, path as isize, 0, 0]) == 0 }
}

/// An open file, which a child inherits.
pub struct File(isize);

impl File {
    fn new(descriptor: isize) -> Option<Self> {
        if descriptor < 0 { None } else { Some(Self(descriptor)) }
    }

    pub fn open(path: &CStr) -> Option<Self> {
        // SAFETY: the call only reads the path.
        Self::new(unsafe { call(number::OPENAT, [CURRENT_DIRECTORY, path.as_ptr() as isize, 0, 0]) })
    }

    pub fn in_memory(name: &CStr) -> Option<Self> {
        // SAFETY: the call only reads the name.
        Self::new(unsafe { call(number::MEMFD_CREATE, [name.as_ptr() as isize, 0, 0, 0]) })
    }

    /// Its descriptor, as a C string in decimal.
    pub fn number(&self) -> [u8; 8] {
        let mut text = [0; 8];
        let mut left = self.0;
        for digit in text.iter_mut().rev().skip(1) {
            *digit = b'0' + (left % 10) as u8;
            left /= 10;
        }
        text
    }

    /// Reads from the file's start, and tells whether there was anything.
    pub fn read_into(&self, path: &Path) -> bool {
        // SAFETY: the path has that much room, in atomics.
        unsafe { call(number::PREAD, [self.0, path.as_ptr() as isize, MOST_BYTES as isize, 0]) > 0 }
    }
}

impl Drop for File {
    fn drop(&mut self) {
        // SAFETY: the descriptor is this value's own.
        unsafe { call(number::CLOSE, [self.0, 0, 0, 0]) };
    }
}

/// Runs a program with an empty environment, and waits for its end.
///
/// # Safety
/// `arguments` must be C strings and then a null pointer.
pub unsafe fn run(program: &Path, arguments: &[*const c_char]) {
    let environment = [core::ptr::null::<c_char>()];
    let child: isize;
    // SAFETY: the child shares this stack, so all that it does is within one block that writes no memory.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        asm!(
            "syscall",
            "test rax, rax",
            "jnz 2f",
            "mov rdi, r12",
            "mov rsi, r13",
            "mov eax, {execve}",
            "syscall",
            "mov eax, {exit}",
            "syscall",
            "2:",
            execve = const number::EXECVE, exit = const number::EXIT,
            inlateout("rax") number::CLONE => child, in("rdi") AS_VFORK, in("rsi") 0, in("rdx") environment.as_ptr(),
            in("r12") program.as_ptr(), in("r13") arguments.as_ptr(), lateout("rcx") _, lateout("r11") _,
        );
        #[cfg(target_arch = "aarch64")]
        asm!(
            "svc 0",
            "cbnz x0, 2f",
            "mov x0, x9",
            "mov x1, x10",
            "mov x8, {execve}",
            "svc 0",
            "mov x8, {exit}",
            "svc 0",
            "2:",
            execve = const number::EXECVE, exit = const number::EXIT,
            in("x8") number::CLONE, inlateout("x0") AS_VFORK => child, in("x1") 0, in("x2") environment.as_ptr(),
            in("x9") program.as_ptr(), in("x10") arguments.as_ptr(),
        );
    }
    // Any other failure means that the child has ended, and that the program has collected or ignored it.
    // SAFETY: the call is given no pointer.
    while child > 0 && unsafe { call(number::WAIT4, [child, 0, 0, 0]) } == INTERRUPTED {}
}
