//! The queue of regions that wait for their code, and the threads that serve it.
//!
//! One thread compiles at a time, which leaves the other cores to the kernels. When a compile is slow, its thread is
//! relieved: another takes over the queue, so that no kernel waits long behind one that LLVM finds hard.

use crate::compile::{Request, Tools, say_interpreted};
use parking_lot::Mutex;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::Duration;

/// Folding follows long chains of values by recursion.
const STACK_BYTES: usize = 256 << 20;
/// LLVM's process is let go after so long without work.
const PATIENCE: Duration = Duration::from_secs(3);
/// The next request waits so long for the compile before it.
const SLOW: Duration = Duration::from_secs(2);
/// Each may take much memory, so no more slow compiles than this run beside the current one.
const MOST_RELIEVED: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// Interpret first, and compile in the background what proves hot.
    WhenHot,
    /// Compile every region before it first runs.
    Always,
}

pub(crate) struct Background {
    tools: Tools,
    /// With the process that has the threads, since a forked child needs its own.
    requests: Mutex<Option<(u32, Sender<Request>)>>,
}

impl Background {
    pub fn new(tools: Tools) -> Self {
        Self { tools, requests: Mutex::new(None) }
    }

    pub fn submit(&self, request: Request) {
        let mut requests = self.requests.lock();
        std::mem::forget(requests.take_if(|(process, _)| *process != std::process::id()));
        let (_, sender) = requests.get_or_insert_with(|| (std::process::id(), self.start()));
        if let Err(refused) = sender.send(request) {
            refused.0.give_up();
        }
    }

    /// If a thread cannot be started, the sender refuses all requests.
    fn start(&self) -> Sender<Request> {
        let (sender, requests) = mpsc::channel();
        let tools = self.tools.clone();
        let started = Worker::start(&tools).and_then(|worker| {
            let thread = std::thread::Builder::new().name("rukh-queue".to_owned());
            thread.spawn(move || hand_out(&requests, worker, &tools))
        });
        if let Err(error) = started {
            say_interpreted(&format!("cannot start a thread: {error}"));
        }
        sender
    }
}

fn hand_out(requests: &Receiver<Request>, mut worker: Worker, tools: &Tools) {
    let mut relieved: Vec<Receiver<()>> = Vec::new();
    for request in requests {
        while worker.ready.recv_timeout(SLOW) == Err(RecvTimeoutError::Timeout) {
            relieved.retain(|ready| ready.try_recv() == Err(mpsc::TryRecvError::Empty));
            if relieved.len() < MOST_RELIEVED
                && let Ok(fresh) = Worker::start(tools)
            {
                relieved.push(std::mem::replace(&mut worker, fresh).ready);
            }
        }
        if let Err(refused) = worker.requests.send(request) {
            refused.0.give_up();
        }
    }
}

/// A thread that compiles. Once this is dropped, it finishes its request and ends.
struct Worker {
    requests: Sender<Request>,
    /// Gets a message each time that the thread can take a request.
    ready: Receiver<()>,
}

impl Worker {
    fn start(tools: &Tools) -> std::io::Result<Self> {
        let (requests, its_requests) = mpsc::channel();
        let (its_ready, ready) = mpsc::channel();
        let tools = tools.clone();
        let thread = std::thread::Builder::new().name("rukh-compile".to_owned()).stack_size(STACK_BYTES);
        thread.spawn(move || work(&its_requests, &its_ready, tools))?;
        Ok(Self { requests, ready })
    }
}

fn work(requests: &Receiver<Request>, ready: &Sender<()>, tools: Tools) {
    let mut backend = tools.find_backend();
    while ready.send(()).is_ok() {
        let request = requests.recv_timeout(PATIENCE).or_else(|_| {
            backend.iter_mut().for_each(|backend| backend.rest());
            requests.recv()
        });
        let Ok(request) = request else { return };
        request.serve(&mut backend);
    }
}
