//! The thread that optimises regions, looks for them in the cache, and hands them to LLVM.

use crate::emit::{Simd, llvm_text};
use crate::loader::Loaded;
use parking_lot::Mutex;
use rukh_ir::{Entry, Extent, Source, passes};
use rukh_llvm::{Compiler, Llvm};
use rustc_hash::FxBuildHasher;
use std::error::Error;
use std::hash::BuildHasher;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

/// Folding follows long chains of values by recursion.
const STACK_BYTES: usize = 256 << 20;
/// LLVM's process is let go after so long without work.
const PATIENCE: Duration = Duration::from_secs(3);
/// For work on the JIT: names a directory that gets each region's IR and its text for LLVM.
const DUMP_DIRECTORY: &str = "_RUKH_DUMP";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// Interpret first, and compile in the background what proves hot.
    WhenHot,
    /// Compile every region before it first runs.
    Always,
}

/// A region's code once that is settled: `None` if it cannot be compiled.
pub(crate) type Promise = Arc<OnceLock<Option<Loaded>>>;

pub(crate) struct Request {
    pub source: Arc<dyn Source>,
    pub entry: Entry,
    /// Otherwise only the cache is asked, and a miss leaves the promise open.
    pub may_compile: bool,
    pub promise: Promise,
}

pub(crate) struct Background {
    simd: Result<Simd, &'static str>,
    helper: PathBuf,
    cache: Option<PathBuf>,
    /// With the process that has the thread, since a forked child needs its own.
    requests: Mutex<Option<(u32, Sender<Request>)>>,
}

impl Background {
    pub fn new(simd: Result<Simd, &'static str>, helper: PathBuf, cache: Option<PathBuf>) -> Self {
        Self { simd, helper, cache, requests: Mutex::new(None) }
    }

    pub fn submit(&self, request: Request) {
        let mut requests = self.requests.lock();
        std::mem::forget(requests.take_if(|(process, _)| *process != std::process::id()));
        let (_, sender) = requests.get_or_insert_with(|| {
            let ((sender, receiver), helper, cache) = (mpsc::channel(), self.helper.clone(), self.cache.clone());
            let simd = self.simd;
            let thread = std::thread::Builder::new().name("rukh-compile".to_owned()).stack_size(STACK_BYTES);
            if let Err(error) = thread.spawn(move || serve(&receiver, simd, helper, cache)) {
                say_interpreted(&format!("cannot start a thread: {error}"));
            }
            (std::process::id(), sender)
        });
        if let Err(refused) = sender.send(request) {
            let _ = refused.0.promise.set(None);
        }
    }
}

fn say_interpreted(reason: &str) {
    rukh_report::note(&format!("kernels stay on the interpreter, which is far slower: {reason}"));
}

fn serve(requests: &Receiver<Request>, simd: Result<Simd, &str>, helper: PathBuf, cache: Option<PathBuf>) {
    let llvm = Llvm::find().map_err(|error| error.to_string());
    let mut tools = simd.map_err(str::to_owned).and_then(|simd| Ok((simd, Compiler::new(llvm?, helper, cache))));
    let mut has_failed = false;
    loop {
        let request = match (requests.recv_timeout(PATIENCE), &mut tools) {
            (Ok(request), _) => request,
            (Err(RecvTimeoutError::Timeout), tools) => {
                tools.iter_mut().for_each(|(_, compiler)| compiler.rest());
                let Ok(request) = requests.recv() else { return };
                request
            }
            (Err(RecvTimeoutError::Disconnected), _) => return,
        };
        let result = match &mut tools {
            _ if request.promise.get().is_some() => continue,
            Ok((simd, compiler)) => catch_unwind(AssertUnwindSafe(|| obtain(&request, *simd, compiler)))
                .unwrap_or_else(|_| Err("a fault in rukh's compiler".into()))
                .map_err(|error| format!("compiling `{}` failed: {error}", request.source.name())),
            Err(reason) => Err(reason.clone()),
        };
        match result {
            Ok(Some(code)) => _ = request.promise.set(Some(code)),
            Err(reason) if request.may_compile => {
                if !std::mem::replace(&mut has_failed, true) {
                    say_interpreted(&reason);
                }
                _ = request.promise.set(None);
            }
            Ok(None) | Err(_) => {}
        }
    }
}

fn obtain(request: &Request, simd: Simd, compiler: &mut Compiler) -> Result<Option<Loaded>, Box<dyn Error>> {
    let lifted = request.source.lift(request.entry, Extent::Region);
    let function = passes::optimize(&lifted, (request.entry == Entry::Launch).then(|| simd.paired_words()));
    let waves = function.header.lanes / lifted.header.lanes;
    rukh_ir::verify(&function)?;
    let text = llvm_text(&function, waves, simd);
    if let Some(directory) = std::env::var_os(DUMP_DIRECTORY) {
        let name = PathBuf::from(directory).join(format!("{:x}", FxBuildHasher.hash_one(&text)));
        std::fs::write(
            name.with_extension("ir"),
            format!("{} {:?}\n{function}", request.source.name(), request.entry),
        )?;
        std::fs::write(name.with_extension("ll"), &text)?;
    }
    let object = match compiler.cached(simd.cpu(), &text) {
        Some(object) => object,
        None if request.may_compile => compiler.compile(simd.cpu(), &text)?,
        None => return Ok(None),
    };
    Loaded::new(&object, waves as usize).map(Some)
}
