//! The program's side: asks the helper.

use crate::connection::Connection;
use crate::protocol::{Reply, Request};
use crate::{Effort, Job, Llvm};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;

/// The JIT's IR comes well optimised and already vectorised, so LLVM's long pipelines would cost time and find little.
const PASSES: &str = "function(mem2reg,early-cse<memssa>,instcombine,simplifycfg,loop-mssa(licm),instcombine),\
    always-inline,function(simplifycfg,loop-mssa(licm))";
const PLAIN_PASSES: &str = "always-inline";
const TRIPLE: &str = "x86_64-unknown-linux-gnu";

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// With LLVM's message.
    #[error("{0}")]
    Rejected(String),
    /// It would be so again, so the cache keeps it.
    #[error("LLVM took {0}")]
    OverLimit(String),
    /// A lack of memory can be the cause, so the cache does not keep it.
    #[error("LLVM's process died")]
    Crashed,
    #[error("LLVM's process was killed")]
    Killed,
    #[error("LLVM's process does not answer")]
    Stalled,
    #[error("cannot run {0}: {1}")]
    CannotRun(String, String),
}

impl Failure {
    /// Whether LLVM may do better on another form of the module.
    pub fn depends_on_form(&self) -> bool {
        matches!(self, Self::OverLimit(_) | Self::Crashed)
    }
}

/// A module of the JIT, and how to compile it.
pub struct Module {
    pub ir: String,
    pub cpu: &'static str,
    pub effort: Effort,
    /// Where the result is kept.
    pub cache_entry: Option<PathBuf>,
}

impl Module {
    pub(crate) fn request(&self) -> Request {
        let passes = if self.effort == Effort::Full { PASSES } else { PLAIN_PASSES };
        let job = Job { triple: TRIPLE, cpu: self.cpu, features: "", passes, bitcode: None, ir: &self.ir };
        Request::new(&job, self.effort, self.cache_entry.as_deref())
    }
}

pub struct Compiler {
    llvm: Llvm,
    helper: PathBuf,
    connection: Option<Arc<Connection>>,
}

impl Compiler {
    /// Starts nothing yet. Its helper ends when it is dropped.
    pub fn new(llvm: Llvm, helper: PathBuf) -> Self {
        Self { llvm, helper, connection: None }
    }

    pub fn compile(&mut self, module: &Module) -> Reply {
        self.send(&module.request())
    }

    /// For any target, and without the cache.
    pub fn run(&mut self, job: &Job) -> Result<Vec<u8>, String> {
        self.send(&Request::new(job, Effort::Full, None)).map_err(|failure| failure.to_string())
    }

    fn send(&mut self, request: &Request) -> Reply {
        let was_running = self.connection.is_some();
        let reply = match self.ask(request) {
            // These say that the request was never read, so the helper was killed while it was idle.
            Err(error) if was_running && matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) => {
                self.ask(request)
            }
            reply => reply,
        };
        reply.map_err(|error| self.explain(&error))?
    }

    fn ask(&mut self, request: &Request) -> io::Result<Reply> {
        let connection = self.connection.take().map_or_else(|| Connection::open(&self.helper, &self.llvm), Ok)?;
        let reply = connection.ask(request)?;
        // A helper survives no other failure.
        if matches!(reply, Ok(_) | Err(Failure::Rejected(_))) {
            self.connection = Some(connection);
        }
        Ok(reply)
    }

    fn explain(&self, error: &io::Error) -> Failure {
        match error.kind() {
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => Failure::Killed,
            ErrorKind::WouldBlock | ErrorKind::TimedOut => Failure::Stalled,
            _ => Failure::CannotRun(self.helper.display().to_string(), error.to_string()),
        }
    }
}
