//! The program's side: looks in the cache, and talks to the helper.

use crate::{Job, Llvm, cache, protocol};
use std::io::{self, ErrorKind::BrokenPipe, ErrorKind::ConnectionReset, ErrorKind::UnexpectedEof};
use std::os::unix::fs::MetadataExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The JIT's IR comes well optimised and already vectorised, so LLVM's long pipelines would cost time and find little.
const PASSES: &str = "function(mem2reg,early-cse<memssa>,instcombine,simplifycfg,loop-mssa(licm),instcombine),\
    always-inline,function(simplifycfg,loop-mssa(licm))";
const TRIPLE: &str = "x86_64-unknown-linux-gnu";

pub struct Compiler {
    llvm: Llvm,
    helper: PathBuf,
    cache: Option<PathBuf>,
    connection: Option<UnixStream>,
}

impl Compiler {
    /// Starts nothing yet.
    pub fn new(llvm: Llvm, helper: PathBuf, cache: Option<PathBuf>) -> Self {
        Self { llvm, helper, cache: cache.and_then(|cache| std::path::absolute(cache).ok()), connection: None }
    }

    fn entry(&self, cpu: &str, ir: &str) -> Option<PathBuf> {
        let library = self.llvm.path().metadata().ok()?;
        let maker = format!("{:?} {} {} {cpu} {}\n", self.llvm.path(), library.len(), library.mtime(), PASSES);
        let key = blake3::Hasher::new().update(maker.as_bytes()).update(ir.as_bytes()).finalize();
        Some(self.cache.as_ref()?.join(cache::entry_name(&key)))
    }

    /// The object file for textual IR, if it has been compiled before.
    pub fn cached(&self, cpu: &str, ir: &str) -> Option<Vec<u8>> {
        cache::load(&self.entry(cpu, ir)?)
    }

    pub fn compile(&mut self, cpu: &str, ir: &str) -> Result<Vec<u8>, String> {
        let entry = self.entry(cpu, ir).unwrap_or_default();
        self.send(&Job { triple: TRIPLE, cpu, features: "", passes: PASSES, bitcode: None, ir }, &entry)
    }

    /// For any target, and without the cache.
    pub fn run(&mut self, job: &Job) -> Result<Vec<u8>, String> {
        self.send(job, Path::new(""))
    }

    fn send(&mut self, job: &Job, entry: &Path) -> Result<Vec<u8>, String> {
        let request = job.request(entry);
        // A helper that was killed while idle deserves a successor; one that died of this request does not.
        let was_idle = self.connection.is_some();
        let reply = self.ask(&request).or_else(|error| if was_idle { self.ask(&request) } else { Err(error) });
        match reply {
            Ok([error, object]) if error.is_empty() => Ok(object),
            Ok([error, _]) => Err(String::from_utf8_lossy(&error).into_owned()),
            Err(error) if matches!(error.kind(), UnexpectedEof | ConnectionReset | BrokenPipe) => {
                Err("LLVM's process died".to_owned())
            }
            Err(error) => Err(format!("cannot run {}: {error}", self.helper.display())),
        }
    }

    /// Lets the helper end, and its memory go. The next compile starts another.
    pub fn rest(&mut self) {
        self.connection = None;
    }

    fn ask(&mut self, request: &[&[u8]]) -> io::Result<[Vec<u8>; 2]> {
        let mut connection = self.connection.take().map_or_else(|| self.start(), Ok)?;
        protocol::send(&mut connection, request)?;
        let reply = protocol::receive(&mut connection)?;
        self.connection = Some(connection);
        Ok(reply)
    }

    fn start(&self) -> io::Result<UnixStream> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = Command::new(&self.helper);
        command.args(&self.llvm.0).env_remove("LD_PRELOAD").env_remove("LD_AUDIT");
        // Whoever reads the program's output must not have to wait for the helper.
        command.stdin(std::os::fd::OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        // The helper detaches at once. The program may collect its exit status first, which does no harm.
        let _ = command.spawn()?.wait();
        Ok(ours)
    }
}
