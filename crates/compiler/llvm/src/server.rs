//! The helper's side. One thread runs LLVM, and the main thread watches over it.
//!
//! LLVM cannot be interrupted, so the process ends when a compile passes its limits or the program is killed.

use crate::library::Library;
use crate::limits::{Limits, Usage};
use crate::protocol::{self, Reply, Request};
use crate::{Failure, backlog, cache, system};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

/// LLVM recurses deeply on long blocks.
const STACK_BYTES: usize = 256 << 20;
/// How often a running compile is looked at.
pub(crate) const WATCH_INTERVAL: Duration = Duration::from_millis(50);

/// The whole of the helper's `main`. Its arguments are the libraries to try. Its standard input is a socket, or a file
/// with a backlog.
pub fn serve() -> io::Result<()> {
    system::detach();
    system::report_crashes();
    let input = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let _ = if input.metadata()?.is_file() { backlog::work_off(input) } else { answer(OwnedFd::from(input).into()) };
    system::end_at_once()
}

fn answer(stream: UnixStream) -> io::Result<()> {
    let mut program = Program { process: system::peer_process(&stream), stream, has_said_farewell: false };
    // If LLVM crashed on loading while a request was unread, the connection would be reset and the news of it lost.
    let mut first = program.next_request();
    let session = Session::start()?;
    while let Some(request) = first.take().or_else(|| program.next_request()) {
        let is_for_cache = request.cache_entry().is_some();
        let is_wanted = || program.is_there() || program.has_said_farewell && is_for_cache;
        let Some(reply) = session.compile(request, is_wanted) else { break };
        protocol::send_reply(&mut program.stream, &reply)?;
        if matches!(reply, Err(Failure::OverLimit(_))) {
            break;
        }
    }
    Ok(())
}

/// The thread that runs LLVM.
pub(crate) struct Session {
    requests: Sender<Arc<Request>>,
    replies: Receiver<Reply>,
}

impl Session {
    pub fn start() -> io::Result<Self> {
        let (requests, their_requests) = mpsc::channel();
        let (their_replies, replies) = mpsc::channel();
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
        thread.spawn(move || compile_all(&their_requests, &their_replies))?;
        Ok(Self { requests, replies })
    }

    /// Also keeps the reply in the cache. After `None` or a passed limit, LLVM is still at work and takes no more.
    pub fn compile(&self, request: Request, is_wanted: impl FnMut() -> bool) -> Option<Reply> {
        let request = Arc::new(request);
        self.requests.send(request.clone()).ok()?;
        let reply = await_reply(&request, &self.replies, is_wanted)?;
        if let Some(entry) = request.cache_entry() {
            // A cache that cannot be written only costs time.
            let _ = cache::store_reply(entry, &reply);
        }
        Some(reply)
    }
}

fn compile_all(requests: &Receiver<Arc<Request>>, replies: &Sender<Reply>) {
    let mut library = Err("no library was named".to_owned());
    for path in std::env::args_os().skip(1) {
        library = library.or_else(|_| Library::load(Path::new(&path)));
    }
    for request in requests {
        let compile = |library: &Library| library.compile(&request.job(), request.effort);
        let _ = replies.send(library.as_ref().map_err(Clone::clone).and_then(compile).map_err(Failure::Rejected));
    }
}

/// `None` if nobody waits for it any more.
fn await_reply(request: &Request, replies: &Receiver<Reply>, mut is_wanted: impl FnMut() -> bool) -> Option<Reply> {
    let limits = Limits::of_module(request.job().ir);
    let start = Instant::now();
    let earlier = Usage::of_this_process();
    loop {
        match replies.recv_timeout(WATCH_INTERVAL) {
            Err(RecvTimeoutError::Timeout) => {}
            done => return done.ok(),
        }
        let usage = Usage::of_this_process();
        if let Some(limit) = limits.passed_by(usage.cpu_time.saturating_sub(earlier.cpu_time), usage.peak_mebibytes) {
            return Some(Err(Failure::OverLimit(limit)));
        }
        if !is_wanted() || start.elapsed() > limits.clock_time() {
            return None;
        }
    }
}

/// The other end of the socket.
struct Program {
    stream: UnixStream,
    /// A forked child holds the socket open too, so only this tells for sure that the program has ended.
    process: Option<OwnedFd>,
    has_said_farewell: bool,
}

impl Program {
    fn next_request(&mut self) -> Option<Request> {
        loop {
            if let Some(request) = self.receive(true).ok()? {
                return Some(request);
            }
        }
    }

    /// For the time of a compile, in which it sends no request.
    fn is_there(&mut self) -> bool {
        self.receive(false).is_ok()
    }

    /// An error once the program is gone.
    fn receive(&mut self, may_wait: bool) -> io::Result<Option<Request>> {
        let [has_message, has_ended] =
            system::readable([Some(self.stream.as_fd()), self.process.as_ref().map(AsFd::as_fd)], may_wait);
        if !has_message {
            return if has_ended { Err(io::ErrorKind::BrokenPipe.into()) } else { Ok(None) };
        }
        let request = Request::receive(&mut self.stream)?;
        self.has_said_farewell |= request.is_none();
        Ok(request)
    }
}
