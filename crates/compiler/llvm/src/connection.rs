//! The program's end of the socket to one helper.

use crate::limits::Limits;
use crate::protocol::{self, FAREWELL, Reply, Request};
use crate::{Llvm, system};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, Once, PoisonError, Weak};

/// Those that get a farewell at exit.
static OPEN: Mutex<Vec<Weak<Connection>>> = Mutex::new(Vec::new());

pub(crate) struct Connection {
    stream: UnixStream,
    /// Held while a message is written, so that a farewell never lands inside a request.
    sending: Mutex<()>,
    /// The process that the helper serves. A forked child says no farewell for it.
    owner: u32,
}

impl Connection {
    /// Starts a helper, which ends when the connection is dropped.
    pub fn open(helper: &Path, llvm: &Llvm) -> io::Result<Arc<Self>> {
        let (stream, theirs) = UnixStream::pair()?;
        start_helper(helper, llvm, OwnedFd::from(theirs))?;

        static AT_EXIT: Once = Once::new();
        AT_EXIT.call_once(|| system::at_exit(say_farewell));
        let connection = Arc::new(Self { stream, sending: Mutex::new(()), owner: std::process::id() });
        // In a forked child, the lock may be held by a thread that did not come along. A farewell is not worth a hang.
        if let Ok(mut open) = OPEN.try_lock() {
            open.retain(|other| other.strong_count() > 0);
            open.push(Arc::downgrade(&connection));
        }
        Ok(connection)
    }

    pub fn ask(&self, request: &Request) -> io::Result<Reply> {
        // The helper keeps the limits itself, unless it has been stopped.
        let patience = Some(Limits::of_module(request.job().ir).clock_time());
        self.stream.set_write_timeout(patience)?;
        self.stream.set_read_timeout(patience)?;
        let sending = self.sending.lock().unwrap_or_else(PoisonError::into_inner);
        request.send(&mut &self.stream)?;
        drop(sending);
        protocol::receive_reply(&mut &self.stream)
    }
}

/// `input` is a socket, or a file with a backlog.
pub(crate) fn start_helper(helper: &Path, llvm: &Llvm, input: OwnedFd) -> io::Result<()> {
    let mut command = Command::new(helper);
    command.args(&llvm.0).env_remove("LD_PRELOAD").env_remove("LD_AUDIT");
    // Whoever reads the program's output must not have to wait for the helper.
    command.stdin(input).stdout(Stdio::null()).stderr(Stdio::null());
    // The helper detaches at once. The program may collect its exit status first, which does no harm.
    let _ = command.spawn()?.wait();
    Ok(())
}

/// A helper that hears none takes the program for killed, and drops its work.
extern "C" fn say_farewell() {
    let Ok(open) = OPEN.try_lock() else { return };
    for connection in open.iter().filter_map(Weak::upgrade).filter(|it| it.owner == std::process::id()) {
        if let Ok(_sending) = connection.sending.try_lock() {
            system::try_to_send(&connection.stream, FAREWELL);
        }
    }
}
