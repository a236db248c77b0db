//! Brings memory home when the program itself touches it.
//!
//! Programs read device memory on the host where a card maps all of it there. The pages of memory that is away allow
//! nothing, so such a touch is a fault. Its handler asks a thread to bring the memory home, and then lets the access be
//! tried again. Any other fault goes to the handler that was there before.
#![allow(unsafe_code, reason = "it handles a signal")]

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::SeqCst};

/// The cause of a fault on a page that is mapped.
const SEGV_ACCERR: libc::c_int = 2;

/// With the id of the process that has the thread at its other end.
static LINE: OnceLock<(UnixStream, u32)> = OnceLock::new();
static IS_ASKING: AtomicBool = AtomicBool::new(false);
/// It is taken when it is used, since the two handlers might each pass a fault to the other.
static EARLIER: AtomicPtr<libc::sigaction> = AtomicPtr::new(std::ptr::null_mut());

/// `bring_home` tells whether the host can touch an address now.
pub(crate) fn serve(bring_home: impl Fn(u64) -> bool + Send + 'static) -> io::Result<()> {
    let (near, mut far) = UnixStream::pair()?;
    let answer = move || {
        let mut address = [0; 8];
        while far.read_exact(&mut address).is_ok() {
            let _ = far.write_all(&[bring_home(u64::from_ne_bytes(address)).into()]);
        }
    };
    std::thread::Builder::new().name("rukh-touches".to_owned()).spawn(answer)?;
    LINE.set((near, std::process::id())).map_err(|_| io::ErrorKind::AlreadyExists.into())
}

/// For each time that memory leaves, since the program may have set a handler of its own meanwhile.
pub(crate) fn watch() {
    // SAFETY: both structures are plain data, and the handler does only what a handler may.
    unsafe {
        let mut own: libc::sigaction = std::mem::zeroed();
        let mut earlier = std::mem::zeroed();
        own.sa_sigaction = on_fault as *const () as usize;
        own.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        if libc::sigaction(libc::SIGSEGV, &own, &mut earlier) == 0 && earlier.sa_sigaction != own.sa_sigaction {
            EARLIER.store(Box::into_raw(Box::new(earlier)), SeqCst);
        }
    }
}

fn ask(address: u64) -> bool {
    let Some((line, _)) = LINE.get().filter(|(_, process)| *process == std::process::id()) else { return false };
    while IS_ASKING.swap(true, SeqCst) {
        std::thread::yield_now();
    }
    let mut answer = [0];
    let mut line = line;
    let _ = line.write_all(&address.to_ne_bytes()).and_then(|()| line.read_exact(&mut answer));
    IS_ASKING.store(false, SeqCst);
    answer != [0]
}

extern "C" fn on_fault(signal: libc::c_int, facts: *mut libc::siginfo_t, _: *mut libc::c_void) {
    // SAFETY: the kernel has filled in the facts, and a handler may make each of these calls.
    unsafe {
        let cause = (*facts).si_code;
        if cause == SEGV_ACCERR && ask((*facts).si_addr() as u64) {
            return;
        }
        let default = std::mem::zeroed();
        let earlier = EARLIER.swap(std::ptr::null_mut(), SeqCst);
        libc::sigaction(signal, earlier.as_ref().unwrap_or(&default), std::ptr::null_mut());
        // A true fault comes again by itself.
        if cause <= 0 {
            libc::raise(signal);
        }
    }
}
