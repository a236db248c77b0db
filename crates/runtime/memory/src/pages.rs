//! Pages from the operating system.

use crate::SharedFile;
use std::fs;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::path::Path;

/// The unit in which a device's access is granted.
pub const PAGE: u64 = 4096;
const HUGE_PAGE: u64 = 2 << 20;
/// Larger allocations are often pools that a program touches sparsely, where huge pages would commit too much.
const MOST_FOR_HUGE_PAGES: u64 = 256 << 20;

/// Zeroed pages that are committed when touched. Unused pages lie on either side, so that a near miss hits nothing.
pub(crate) struct Pages {
    mapping: u64,
    length: u64,
    pub start: u64,
}

impl Pages {
    /// The allocator that kernels carry finds a block's slab by rounding its address down to a huge page.
    pub fn new(size: u64, margin: u64) -> Option<Self> {
        let pages = Self::aligned(size, if size >= HUGE_PAGE { HUGE_PAGE } else { PAGE }, margin)?;
        if (2 * HUGE_PAGE..=MOST_FOR_HUGE_PAGES).contains(&size) {
            pages.advise(libc::MADV_HUGEPAGE);
        }
        Some(pages)
    }

    /// `alignment` is a power of two, and at least a page. `margin` is whole pages.
    pub fn aligned(size: u64, alignment: u64, margin: u64) -> Option<Self> {
        let length = size.checked_next_multiple_of(PAGE)?.checked_add(alignment - PAGE + 2 * margin)?;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a new anonymous mapping touches nothing that exists.
        let mapping = unsafe {
            libc::mmap(std::ptr::null_mut(), length as usize, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0)
        };
        let start = || (mapping as u64 + margin).next_multiple_of(alignment);
        (mapping != libc::MAP_FAILED).then(|| Self { mapping: mapping as u64, length, start: start() })
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// Gives the memory back and keeps the addresses.
    pub fn discard(&self) {
        self.advise(libc::MADV_DONTNEED);
    }

    /// Puts a file in the place of the pages from `start` on.
    pub fn cover(&self, start: u64, shared: &SharedFile) -> io::Result<()> {
        self.replace(start, shared.size, libc::MAP_SHARED, shared.file.as_raw_fd())
    }

    /// Puts zeros of the process's own there again.
    pub fn uncover(&self, start: u64, size: u64) {
        // If that fails, the pages only stay shared.
        let _ = self.replace(start, size, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE, -1);
    }

    /// Lets `take` read some of the pages while nobody can write them. If it succeeds, nobody can touch them any more.
    pub fn hand_over(&self, range: Range<u64>, take: impl FnOnce(&[u8]) -> bool) -> bool {
        // SAFETY: the pages are this value's own, and cannot change while the slice lives.
        let bytes = || unsafe { std::slice::from_raw_parts(range.start as *const u8, range.clone().count()) };
        let is_taken = self.protect(&range, libc::PROT_READ) && take(bytes()) && self.protect(&range, libc::PROT_NONE);
        if is_taken {
            self.discard();
        } else {
            self.protect(&range, libc::PROT_READ | libc::PROT_WRITE);
        }
        is_taken
    }

    /// Puts new pages there in one step, so that no thread sees them half filled.
    pub fn renew(&self, range: Range<u64>, fill: impl FnOnce(&mut [u8])) -> io::Result<()> {
        self.assert_own(&range);
        let size = range.clone().count();
        let new = Self::aligned(size as u64, PAGE, 0).ok_or(io::ErrorKind::OutOfMemory)?;
        // SAFETY: nothing else knows the new pages, and the old ones are this value's own.
        let moved = unsafe {
            fill(std::slice::from_raw_parts_mut(new.start as *mut u8, size));
            let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
            libc::mremap(new.start as *mut _, size, size, flags, range.start as *mut libc::c_void)
        };
        if moved == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        // Its addresses may be another's by now.
        std::mem::forget(new);
        Ok(())
    }

    fn protect(&self, range: &Range<u64>, protection: libc::c_int) -> bool {
        self.assert_own(range);
        // SAFETY: the pages are this value's own.
        unsafe { libc::mprotect(range.start as *mut _, range.clone().count(), protection) == 0 }
    }

    fn assert_own(&self, range: &Range<u64>) {
        assert!(range.start >= self.mapping && range.end <= self.mapping + self.length, "the pages are not its own");
    }

    fn replace(&self, start: u64, size: u64, flags: libc::c_int, descriptor: libc::c_int) -> io::Result<()> {
        self.assert_own(&(start..start + size));
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the range lies in this value's mapping, and stays readable and writable.
        let mapped =
            unsafe { libc::mmap(start as *mut _, size as usize, protection, flags | libc::MAP_FIXED, descriptor, 0) };
        if mapped == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(()) }
    }

    fn advise(&self, advice: libc::c_int) {
        // SAFETY: the mapping is this value's own, and stays readable and writable.
        unsafe { libc::madvise(self.mapping as *mut _, self.length as usize, advice) };
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the mapping is this value's own, and every user of it held the value.
        unsafe { libc::munmap(self.mapping as *mut _, self.length as usize) };
    }
}

/// How much address space the process may have, as `ulimit -v` and `ulimit -d` set it.
pub(crate) fn address_limit() -> u64 {
    let limit_of = |resource| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: 0 };
        // SAFETY: the call only fills in the structure.
        unsafe { libc::getrlimit(resource, &mut limit) };
        limit.rlim_cur
    };
    limit_of(libc::RLIMIT_AS).min(limit_of(libc::RLIMIT_DATA))
}

/// The memory of the host, or the limit of this process or its control group where that is less.
pub fn host_memory() -> u64 {
    // SAFETY: sysconf only reads.
    let physical = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) as u64 * libc::sysconf(libc::_SC_PAGESIZE) as u64 };
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits = groups.lines().filter_map(|line| match line.split_once(':')?.1.split_once(':')? {
        ("", path) => Some((Path::new("/sys/fs/cgroup"), path, "memory.max")),
        ("memory", path) => Some((Path::new("/sys/fs/cgroup/memory"), path, "memory.limit_in_bytes")),
        _ => None,
    });
    let files = limits.flat_map(|(root, path, name)| {
        Path::new(path.trim_start_matches('/')).ancestors().map(move |group| root.join(group).join(name))
    });
    files
        .filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok())
        .fold(physical.min(address_limit()), u64::min)
}
