//! From a request for a region to its loaded code: optimises it, looks in the cache, and asks LLVM.

use crate::debugging::Debugging;
use crate::emit::llvm_text;
use crate::loader::Loaded;
use crate::plan::Plan;
use crate::x86::Simd;
use rukh_ir::{Entry, Extent, Function, Source};
use rukh_llvm::{Compiler, Effort, Failure, Llvm, Module};
use std::error::Error;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

/// A region's code once that is settled: `None` if it cannot be compiled.
pub(crate) type Promise = Arc<OnceLock<Option<Loaded>>>;

pub(crate) struct Request {
    pub source: Arc<dyn Source>,
    pub entry: Entry,
    /// Otherwise only the cache is asked, and a miss leaves the promise open.
    pub may_compile: bool,
    pub promise: Promise,
}

impl Request {
    pub fn serve(self, backend: &mut Result<Backend, String>) {
        if self.promise.get().is_some() {
            return;
        }
        let result = match backend {
            Ok(backend) => catch_unwind(AssertUnwindSafe(|| backend.obtain(&self)))
                .unwrap_or_else(|_| Err("a fault in rukh's compiler".into()))
                .map_err(|error| format!("compiling `{}` failed: {error}", self.source.name())),
            Err(reason) => Err(reason.clone()),
        };
        match result {
            Ok(Some(code)) => _ = self.promise.set(Some(code)),
            Err(reason) if self.may_compile => {
                say_interpreted(&reason);
                self.give_up();
            }
            Ok(None) | Err(_) => {}
        }
    }

    /// Leaves the region to the interpreter.
    pub fn give_up(self) {
        let _ = self.promise.set(None);
    }
}

/// Only the first time.
pub(crate) fn say_interpreted(reason: &str) {
    static IS_SAID: AtomicBool = AtomicBool::new(false);
    if !IS_SAID.swap(true, Relaxed) {
        rukh_report::note(&format!("kernels stay on the interpreter, which is far slower: {reason}"));
    }
}

/// Only the first time.
fn say_plain(kernel: &str, failure: &Failure) {
    static IS_SAID: AtomicBool = AtomicBool::new(false);
    if !IS_SAID.swap(true, Relaxed) {
        rukh_report::note(&format!("`{kernel}` is compiled in a plainer form, which is slower: {failure}"));
    }
}

/// What a [`Backend`] is made from.
#[derive(Clone)]
pub(crate) struct Tools {
    pub simd: Result<Simd, &'static str>,
    pub helper: PathBuf,
    pub cache: Option<PathBuf>,
}

impl Tools {
    /// The error says why this machine has none.
    pub fn find_backend(self) -> Result<Backend, String> {
        let simd = self.simd?;
        let llvm = Llvm::find().map_err(|error| error.to_string())?;
        Ok(Backend { simd, compiler: Compiler::new(llvm, self.helper, self.cache) })
    }
}

pub(crate) struct Backend {
    simd: Simd,
    compiler: Compiler,
}

/// `None` if the cache lacks the code, and it may not be compiled yet.
type Obtained = Result<Option<Loaded>, Box<dyn Error>>;

impl Backend {
    pub fn rest(&mut self) {
        self.compiler.rest();
    }

    /// The plain form shares little with the first: it has no masks of AVX-512, and LLVM does not optimise it.
    fn obtain(&mut self, request: &Request) -> Obtained {
        let lifted = request.source.lift(request.entry, Extent::Region);
        let first = self.obtain_in_form(request, &lifted, self.simd, Effort::Full);
        let failure = first.as_ref().err().and_then(|error| error.downcast_ref::<Failure>());
        let Some(failure) = failure.filter(|failure| failure.depends_on_form()) else { return first };
        let plain = self.obtain_in_form(request, &lifted, Simd::Avx2, Effort::Plain)?;
        Ok(plain.inspect(|_| say_plain(request.source.name(), failure)))
    }

    fn obtain_in_form(&mut self, request: &Request, lifted: &Function, simd: Simd, effort: Effort) -> Obtained {
        let debugging = Debugging::from_environment(format!("{} {:?}", request.source.name(), request.entry))?;
        let function = debugging.optimize(lifted, (request.entry == Entry::Launch).then(|| simd.paired_words()))?;
        let waves = function.header.lanes / lifted.header.lanes;
        rukh_ir::verify(&function)?;
        let plan = Plan::new(&function, simd);
        let text = llvm_text(&plan, waves);
        debugging.dump_result(&plan, &text)?;
        let module = Module { ir: &text, cpu: simd.cpu(), effort };
        let object = match self.compiler.cached(&module) {
            Some(reply) => reply?,
            None if request.may_compile => self.compiler.compile(&module)?,
            None => return Ok(None),
        };
        #[allow(unsafe_code, reason = "only here is it known where the code comes from")]
        // SAFETY: LLVM has compiled the text above, now or when it went into the cache under that text's hash.
        let loaded = unsafe { Loaded::new(&object, lifted.header, waves as usize) }?;
        Ok(Some(loaded))
    }
}
