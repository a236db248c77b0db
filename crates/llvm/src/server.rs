//! The helper's side.

use crate::library::Library;
use crate::{Job, cache, protocol};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::path::Path;

/// LLVM recurses deeply on long blocks.
const STACK_BYTES: usize = 256 << 20;

/// The whole of the helper's `main`. Its arguments are the libraries to try, and its standard input is a socket.
pub fn serve() -> io::Result<()> {
    detach();
    let stream = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    let server = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(|| answer_all(stream))?;
    server.join().unwrap_or(Ok(()))
}

/// Leaves the program's children, session and open files, so that it never waits for the helper or hears of it.
#[allow(unsafe_code, reason = "std cannot fork")]
fn detach() {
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

fn answer_all(mut stream: UnixStream) -> io::Result<()> {
    let mut library = Err("no library was named".to_owned());
    for path in std::env::args_os().skip(1) {
        library = library.or_else(|_| Library::load(Path::new(&path)));
    }
    while let Ok(request) = protocol::receive(&mut stream) {
        let (job, entry) = Job::of_request(&request);
        let (error, object) = match library.as_ref().map_err(Clone::clone).and_then(|library| library.compile(&job)) {
            Ok(object) => (String::new(), object),
            Err(error) => (error, Vec::new()),
        };
        // A cache that cannot be written only costs time.
        if let Some(entry) = entry.filter(|_| error.is_empty()) {
            let _ = cache::store(entry, &object);
        }
        protocol::send(&mut stream, &[error.as_bytes(), &object])?;
    }
    Ok(())
}
