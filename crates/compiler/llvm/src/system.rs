//! What the helper and its client need of the system beyond `std`.
#![allow(unsafe_code, reason = "std cannot fork, poll or handle signals")]

use crate::protocol::CRASH_REPLY;
use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

/// Leaves the program's children, session and open files, so that it never waits for the helper or hears of it.
pub fn detach() {
    // SAFETY: this process has one thread so far, and owns no descriptor above the standard three.
    unsafe {
        libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0);
        if libc::fork() > 0 {
            libc::_exit(0);
        }
        libc::setsid();
        // A cache that has reached a limit on the size of files must fail like a full one.
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        // The thread that started this process blocks all signals.
        libc::sigprocmask(libc::SIG_SETMASK, &std::mem::zeroed(), std::ptr::null_mut());
    }
}

/// Lets the program tell a crash of LLVM, which another form of the module may avoid, from a helper that was killed.
pub fn report_crashes() {
    extern "C" fn on_exit() {
        // SAFETY: both calls are safe in a signal handler, and the standard input is the socket.
        unsafe {
            libc::write(libc::STDIN_FILENO, CRASH_REPLY.as_ptr().cast(), CRASH_REPLY.len());
            libc::_exit(1);
        }
    }
    extern "C" fn on_signal(_: libc::c_int) {
        on_exit();
    }
    for signal in [libc::SIGABRT, libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE, libc::SIGTRAP] {
        // SAFETY: the handler has the type that `signal` wants, and never returns.
        unsafe { libc::signal(signal, on_signal as *const () as libc::sighandler_t) };
    }
    // LLVM calls `exit` for some of its fatal errors.
    at_exit(on_exit);
}

/// Takes the lowest priority, for this thread and those that it starts.
pub fn give_way() {
    // SAFETY: it only changes the priority.
    unsafe { libc::nice(19) };
}

pub fn at_exit(function: extern "C" fn()) {
    // SAFETY: the function takes nothing, and glibc runs it before its library is unloaded.
    unsafe { libc::atexit(function) };
}

/// Runs no destructor, since LLVM may still be at work.
pub fn end_at_once() -> ! {
    // SAFETY: it only ends the process.
    unsafe { libc::_exit(0) }
}

/// A descriptor that becomes readable when the process that made the socket has ended. Linux has them from 5.3 on.
pub fn peer_process(stream: &UnixStream) -> Option<OwnedFd> {
    let mut peer = libc::ucred { pid: 0, uid: 0, gid: 0 };
    let mut length = size_of_val(&peer) as libc::socklen_t;
    // SAFETY: the first call fills `peer`, and the second gives a new descriptor or an error.
    unsafe {
        libc::getsockopt(stream.as_raw_fd(), libc::SOL_SOCKET, libc::SO_PEERCRED, (&raw mut peer).cast(), &mut length);
        let descriptor = libc::syscall(libc::SYS_pidfd_open, peer.pid, 0);
        (descriptor >= 0).then(|| OwnedFd::from_raw_fd(descriptor as i32))
    }
}

/// Which have something to read, or have been closed. With `may_wait`, it returns when one has.
pub fn readable<const N: usize>(descriptors: [Option<BorrowedFd<'_>>; N], may_wait: bool) -> [bool; N] {
    let mut polled = descriptors.map(|descriptor| libc::pollfd {
        fd: descriptor.map_or(-1, |descriptor| descriptor.as_raw_fd()),
        events: libc::POLLIN,
        revents: 0,
    });
    // SAFETY: the array has that many entries.
    unsafe { libc::poll(polled.as_mut_ptr(), N as libc::nfds_t, if may_wait { -1 } else { 0 }) };
    polled.map(|entry| entry.revents != 0)
}

/// It neither waits nor raises `SIGPIPE`.
pub fn try_to_send(stream: &UnixStream, byte: u8) {
    // SAFETY: it reads that one byte.
    unsafe { libc::send(stream.as_raw_fd(), (&raw const byte).cast(), 1, libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL) };
}
