//! Asks the operating system whether the program's own memory can be touched, where touching it could kill the process.

use crate::PAGE;
use std::ops::Range;

/// What is about to be done to some memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    Read,
    Write,
}

/// Memory that the process can read.
#[derive(Clone)]
pub struct HostMapping {
    pub range: Range<u64>,
    pub is_writable: bool,
}

/// In the order of their addresses.
pub fn host_mappings() -> Vec<HostMapping> {
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    let read_line = |line: &str| {
        let (range, permissions) = line.split_once(' ').filter(|(_, permissions)| permissions.starts_with('r'))?;
        let (start, end) = range.split_once('-')?;
        let range = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
        Some(HostMapping { range, is_writable: permissions.starts_with("rw") })
    };
    String::from_utf8_lossy(&maps).lines().filter_map(read_line).collect()
}

/// Whether the process has some mapping at every address of the range.
pub fn is_mapped(start: u64, length: u64) -> bool {
    let first = start / PAGE * PAGE;
    let length = (start - first).saturating_add(length);
    // SAFETY: with this flag the call only looks at the mappings.
    let result = unsafe { libc::msync(first as *mut _, length as usize, libc::MS_ASYNC) };
    result == 0 || std::io::Error::last_os_error().raw_os_error() != Some(libc::ENOMEM)
}

/// Whether the whole range is mapped, and its first and last pages allow this. To ask for every page would cost more
/// than most copies.
pub fn is_accessible(start: u64, length: u64, intent: Intent) -> bool {
    if length == 0 {
        return true;
    }
    let last = start.saturating_add(length - 1);
    if start / PAGE == last / PAGE {
        return allows(start, intent);
    }
    is_mapped(start, length) && allows(start, intent) && allows(last, intent)
}

/// A futex call has the kernel touch one word, and it reports a fault as an error. No other call does that on every
/// kernel, for reads and for writes, without changing the word.
fn allows(address: u64, intent: Intent) -> bool {
    let word = address & !3;
    let unused = 0u32;
    let (operation, first, second, argument) = match intent {
        Intent::Read => (libc::FUTEX_CMP_REQUEUE, word, &raw const unused as u64, 0),
        Intent::Write => {
            let add_nothing = libc::FUTEX_OP(libc::FUTEX_OP_ADD, 0, libc::FUTEX_OP_CMP_EQ, -1);
            (libc::FUTEX_WAKE_OP, &raw const unused as u64, word, add_nothing)
        }
    };
    let operation = operation | libc::FUTEX_PRIVATE_FLAG;
    // SAFETY: one form compares the word and the other atomically adds 0 to it. Users of a futex expect spurious wakes.
    let result = unsafe { libc::syscall(libc::SYS_futex, first, operation, 0usize, 0usize, second, argument) };
    result >= 0 || std::io::Error::last_os_error().raw_os_error() != Some(libc::EFAULT)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pages::Pages;

    #[test]
    fn each_protection_is_told_apart_and_no_byte_changes() {
        let pages = Pages::new(2 * PAGE, PAGE).expect("two pages");
        let second = pages.start + PAGE;
        let answers = || [Intent::Read, Intent::Write].map(|intent| is_accessible(pages.start, PAGE + 1, intent));
        // SAFETY: the page belongs to this test.
        let protect = |protection| unsafe { libc::mprotect(second as *mut _, PAGE as usize, protection) };

        // SAFETY: as above.
        unsafe { (second as *mut u32).write(77) };
        assert_eq!(answers(), [true, true]);
        protect(libc::PROT_READ);
        assert_eq!(answers(), [true, false]);
        // SAFETY: it can still be read.
        assert_eq!(unsafe { (second as *const u32).read() }, 77);
        protect(libc::PROT_NONE);
        assert_eq!(answers(), [false, false]);
        assert!(is_accessible(pages.start, PAGE, Intent::Write));
    }
}
