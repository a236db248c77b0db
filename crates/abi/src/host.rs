//! What the library needs to know of, and do to, the process that it is in.

use object::read::elf::ElfFile64;
use object::{Object, ObjectSection, ReadCache};
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// The directory that this library was loaded from.
pub fn own_directory() -> Option<PathBuf> {
    // SAFETY: the structure is plain data, and dladdr fills it with a name that lives as long as this library.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        (libc::dladdr(own_directory as *const c_void, &mut info) != 0).then_some(())?;
        Path::new(OsStr::from_bytes(CStr::from_ptr(info.dli_fname).to_bytes())).parent().map(Path::to_owned)
    }
}

/// A thread inherits the program's float modes and signal mask. rukh's must round as IEEE says and take no signals.
pub fn prepare_thread() {
    // SAFETY: both calls change only this thread's own state.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("ldmxcsr [{}]", in(reg) &0x1f80u32, options(nostack, readonly));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("msr fpcr, xzr", options(nostack, nomem));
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
    match end_of_segment(address).or_else(|| end_of_mappings(address, "r")) {
        // SAFETY: the range is mapped for reading.
        Some(end) => unsafe { std::slice::from_raw_parts(address as *const u8, (end - address) as usize) },
        None => &[],
    }
}

/// A section of the main program, as it is in memory.
pub fn program_section(name: &str) -> Option<&'static [u8]> {
    let file = ReadCache::new(std::fs::File::open("/proc/self/exe").ok()?);
    let program = ElfFile64::<object::Endianness, _>::parse(&file).ok()?;
    let section = program.section_by_name(name)?;
    // SAFETY: getauxval only reads. The entry point shows how far the program was moved, and it is never unloaded.
    unsafe {
        readable_from(libc::getauxval(libc::AT_ENTRY).wrapping_sub(program.entry()).wrapping_add(section.address()))
    }
    .get(..section.size() as usize)
}

/// For an address within the program or one of its libraries.
fn end_of_segment(address: u64) -> Option<u64> {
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
    end_of_mappings(address, "rw").is_some_and(|end| size <= end - address)
}

/// How far from `address` the mappings go on without a gap, with at least these permissions.
fn end_of_mappings(address: u64, permissions: &str) -> Option<u64> {
    let maps = std::fs::read("/proc/self/maps").ok()?;
    let maps = String::from_utf8_lossy(&maps);
    let ranges = maps.lines().filter_map(|line| {
        let (start, end) = line.split_once(' ').filter(|(_, rest)| rest.starts_with(permissions))?.0.split_once('-')?;
        Some(u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?)
    });
    Some(ranges.fold(address, |end, range| if range.contains(&end) { range.end } else { end }))
        .filter(|&end| end > address)
}
