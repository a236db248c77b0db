//! What the library needs to know of, and do to, the process that it is in.
#![allow(unsafe_code, reason = "it calls the loader and the system")]

use object::read::elf::ElfFile64;
use object::{Object, ObjectSection, ReadCache};
use rukh_memory::{Intent, host_mappings};
use std::ffi::{CStr, CString, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// The path and the base address of the loaded object that holds an address.
pub fn object_at(address: u64) -> Option<(PathBuf, u64)> {
    // SAFETY: the structure is plain data, and dladdr fills it with a name that lives as long as the object.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(address as *const c_void, &mut info) != 0).then_some(())?;
        Some((OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes()).into(), info.dli_fbase as u64))
    }
}

/// The directory that this library was loaded from.
pub fn own_directory() -> Option<PathBuf> {
    /// Found as the library loads, since asking later takes the loader's lock.
    static DIRECTORY: OnceLock<Option<PathBuf>> = OnceLock::new();
    DIRECTORY.get_or_init(|| object_at(own_directory as *const c_void as u64)?.0.parent().map(Path::to_owned)).clone()
}

/// Like `get_or_init`, for a value that takes the loader's lock to make. A library that is loading holds that lock, and
/// may ask for the value too, so no one waits for another to make it.
pub fn settle<T: Copy>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> T {
    cell.get().copied().unwrap_or_else(|| {
        let made = make();
        *cell.get_or_init(|| made)
    })
}

/// The path and the base address of the program and of each of its libraries, in the order of their loading.
pub fn loaded_objects() -> Vec<(PathBuf, u64)> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, objects: *mut c_void) -> c_int {
        // SAFETY: the loader describes a loaded object, and `objects` is the list below.
        unsafe {
            let path = OsStr::from_bytes(CStr::from_ptr((*info).dlpi_name).to_bytes());
            (*objects.cast::<Vec<(PathBuf, u64)>>()).push((path.into(), (*info).dlpi_addr));
        }
        0
    }
    let mut objects = Vec::new();
    // SAFETY: `visit` keeps to the loader's contract.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut objects).cast()) };
    objects
}

/// A library that stays loaded.
#[derive(Clone, Copy)]
pub struct Library(usize);

impl Library {
    /// Without `may_load`, only one that the process has already.
    pub fn open(path: &Path, may_load: bool) -> Option<Self> {
        let path = CString::new(path.as_os_str().as_bytes()).ok()?;
        // SAFETY: the libraries that are opened are rukh's, ROCm's and the C library.
        let handle =
            unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | if may_load { 0 } else { libc::RTLD_NOLOAD }) };
        found(handle).map(Self)
    }

    pub fn symbol(self, name: &str) -> Option<usize> {
        let name = CString::new(name).ok()?;
        // SAFETY: the library is never closed.
        found(unsafe { libc::dlsym(self.0 as *mut c_void, name.as_ptr()) })
    }
}

/// The program must not find the loader's complaint, which it did not cause.
fn found(result: *mut c_void) -> Option<usize> {
    if result.is_null() {
        // SAFETY: the call only clears this thread's message.
        unsafe { libc::dlerror() };
    }
    (!result.is_null()).then_some(result as usize)
}

/// One of the shims that lie beside this library.
pub fn own_library(name: &str, may_load: bool) -> Option<Library> {
    Library::open(&own_directory()?.join(name), may_load)
}

/// A section of the file that `address` was loaded from, or else of the main program.
pub fn file_section(address: Option<u64>, name: &str) -> Option<Vec<u8>> {
    // The main program goes by the name that it was started with, which need not be a path.
    let path = address.and_then(object_at).map(|object| object.0).filter(|path| path.is_absolute());
    let file = ReadCache::new(std::fs::File::open(path.as_deref().unwrap_or(Path::new("/proc/self/exe"))).ok()?);
    Some(ElfFile64::<object::Endianness, _>::parse(&file).ok()?.section_by_name(name)?.data().ok()?.to_vec())
}

const IEEE_MODES: u32 = if cfg!(target_arch = "x86_64") { 0x1f80 } else { 0 };

fn swap_float_modes(modes: u32) -> u32 {
    let mut old = 0u32;
    // SAFETY: it changes only this thread's own state.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut old, in(reg) &modes, options(nostack));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mrs {:x}, fpcr", "msr fpcr, {:x}", inout(reg) old, in(reg) u64::from(modes), options(nostack));
    }
    old
}

/// Runs a kernel's work on a thread of the program, unless that is short of stack.
pub fn borrow_thread(work: &mut dyn FnMut()) {
    const NEEDED_BYTES: usize = 4 << 20;
    thread_local!(static STACK: std::ops::Range<usize> = own_stack());
    // The program may have switched to a stack of its own.
    let here = (&raw const work).addr();
    if STACK.with(|stack| stack.contains(&here) && here - stack.start >= NEEDED_BYTES) {
        with_ieee_modes(work);
    }
}

/// The program may have set other float modes on its thread.
pub fn with_ieee_modes<T>(work: impl FnOnce() -> T) -> T {
    let modes = swap_float_modes(IEEE_MODES);
    let result = work();
    swap_float_modes(modes);
    result
}

fn own_stack() -> std::ops::Range<usize> {
    let mut lowest = std::ptr::null_mut();
    let mut size = 0;
    // SAFETY: the attributes are read only if they were filled in, and are given back.
    unsafe {
        let mut attributes = std::mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) == 0 {
            libc::pthread_attr_getstack(&attributes, &mut lowest, &mut size);
            libc::pthread_attr_destroy(&mut attributes);
        }
    }
    lowest.addr()..lowest.addr() + size
}

/// A thread inherits the program's float modes and signal mask. rukh's must round as IEEE says and take no signals.
pub fn prepare_thread() {
    swap_float_modes(IEEE_MODES);
    // SAFETY: the calls change only this thread's own state.
    unsafe {
        let mut signals = std::mem::zeroed();
        libc::sigfillset(&mut signals);
        // A callback that crashes should still reach the program's handler.
        [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE]
            .into_iter()
            .for_each(|signal| _ = libc::sigdelset(&mut signals, signal));
        libc::pthread_sigmask(libc::SIG_SETMASK, &signals, std::ptr::null_mut());
    }
}

/// All that can be read from `address` on. Programs give images without a length, and a damaged one may claim any.
///
/// # Safety
/// The slice may be used only while the program keeps the image, and only as far as the image says it reaches.
pub unsafe fn readable_from(address: u64) -> &'static [u8] {
    match end_of_segment(address).or_else(|| end_of_mappings(address, Intent::Read)) {
        // SAFETY: the range is mapped for reading.
        Some(end) => unsafe { std::slice::from_raw_parts(address as *const u8, (end - address) as usize) },
        None => &[],
    }
}

/// For an address within the program or one of its libraries.
pub fn end_of_segment(address: u64) -> Option<u64> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, search: *mut c_void) -> c_int {
        // SAFETY: the loader describes a loaded object, and `search` is the number below.
        let (info, search) = unsafe { (&*info, &mut *search.cast::<u64>()) };
        // SAFETY: as above.
        let headers = unsafe { std::slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into()) };
        let readable =
            headers.iter().filter(|header| header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_R != 0);
        let mut ranges =
            readable.map(|header| info.dlpi_addr + header.p_vaddr..info.dlpi_addr + header.p_vaddr + header.p_memsz);
        ranges.find(|range| range.contains(search)).map(|range| *search = range.end).is_some().into()
    }
    let mut search = address;
    // SAFETY: `visit` keeps to the loader's contract.
    (unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut search).cast()) } != 0).then_some(search)
}

pub fn is_writable(address: u64, size: u64) -> bool {
    end_of_mappings(address, Intent::Write).is_some_and(|end| size <= end - address)
}

/// How far from `address` the mappings go on without a gap, and allow this.
fn end_of_mappings(address: u64, intent: Intent) -> Option<u64> {
    let allowed = host_mappings().into_iter().filter(|mapping| intent == Intent::Read || mapping.is_writable);
    let end = allowed.fold(address, |end, mapping| if mapping.range.contains(&end) { mapping.range.end } else { end });
    (end > address).then_some(end)
}
