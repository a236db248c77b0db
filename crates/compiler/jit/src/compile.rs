//! The steps from a region to its loaded code: a look in the cache, the optimiser and the emitter, and LLVM.

use crate::debugging::Debugging;
use crate::emit::llvm_text;
use crate::loader::Loaded;
use crate::x86;
use rukh_ir::{Entry, Extent, Fingerprint, Source};
use rukh_llvm::cache::{self, Cache};
use rukh_llvm::{Compiler, Effort, Failure, Llvm, Module, Reply};
use rukh_plan::{Aim, Plan, Simd};
use std::error::Error;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Instant;

/// More code than this is compiled in parts.
const LARGEST_REGION: usize = 32 << 10;

/// A region of a kernel, and what has come of compiling it.
pub(crate) struct Region {
    pub source: Arc<dyn Source>,
    pub entry: Entry,
    pub fingerprint: Arc<Fingerprint>,
    aim: Aim,
    /// How long it has run without this code, in the interpreter's steps.
    pub steps: AtomicU64,
    /// When it was first wanted.
    pub submitted: OnceLock<Instant>,
    /// Once that is settled: `None` if it cannot be compiled.
    pub outcome: OnceLock<Option<Loaded>>,
}

impl Region {
    pub fn new(source: Arc<dyn Source>, entry: Entry, aim: Aim) -> Self {
        let fingerprint = Arc::new(source.fingerprint(entry));
        Self::with_fingerprint(source, entry, fingerprint, aim)
    }

    /// The same code, to be compiled again for speed.
    pub fn for_best_code(&self) -> Self {
        Self::with_fingerprint(self.source.clone(), self.entry, self.fingerprint.clone(), Aim::Best)
    }

    fn with_fingerprint(source: Arc<dyn Source>, entry: Entry, fingerprint: Arc<Fingerprint>, aim: Aim) -> Self {
        let steps = AtomicU64::new(0);
        Self { source, entry, fingerprint, aim, steps, submitted: OnceLock::new(), outcome: OnceLock::new() }
    }

    #[inline]
    pub fn code(&self) -> Option<&Loaded> {
        self.outcome.get()?.as_ref()
    }

    /// About how many of the interpreter's steps take as long as compiling it.
    pub fn compile_steps(&self) -> u64 {
        const FOR_ANY_REGION: u64 = 5_000_000;
        const PER_BYTE: u64 = 3_000;
        FOR_ANY_REGION + PER_BYTE * self.fingerprint.code.len().min(LARGEST_REGION) as u64
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.outcome.get(), Some(None))
    }

    /// Leaves it to the interpreter. Only the first reason is told.
    pub fn give_up(&self, reason: &str) {
        static IS_SAID: AtomicBool = AtomicBool::new(false);
        if !IS_SAID.swap(true, Relaxed) {
            rukh_report::note(&format!("kernels stay on the interpreter, which is far slower: {reason}"));
        }
        let _ = self.outcome.set(None);
    }

    /// Gives up if the step fails.
    fn attempt<T>(&self, step: impl FnOnce() -> Result<T, Box<dyn Error>>) -> Option<T> {
        let result = catch_unwind(AssertUnwindSafe(step)).unwrap_or_else(|_| Err("a fault in rukh's compiler".into()));
        result.inspect_err(|error| self.give_up(&format!("compiling `{}` failed: {error}", self.source.name()))).ok()
    }

    fn load(&self, object: &[u8]) -> Result<(), Box<dyn Error>> {
        #[allow(unsafe_code, reason = "only here is it known where the code comes from")]
        // SAFETY: LLVM has compiled the emitter's text for this region, now or when it went into the cache. The cache's
        // key is the region's fingerprint and the build of rukh.
        let loaded = unsafe { Loaded::new(object, self.source.header(), self.source.name()) }?;
        let _ = self.outcome.set(Some(loaded));
        Ok(())
    }
}

/// Only the first time.
fn say_plain(kernel: &str, failure: &Failure) {
    static IS_SAID: AtomicBool = AtomicBool::new(false);
    if !IS_SAID.swap(true, Relaxed) {
        rukh_report::note(&format!("`{kernel}` is compiled in a plainer form, which is slower: {failure}"));
    }
}

/// What the JIT works with.
pub struct Tools {
    pub simd: Result<Simd, &'static str>,
    /// An executable that calls `rukh_llvm::serve`.
    pub helper: PathBuf,
    /// The cache's directory, and what tells this build of rukh from every other.
    pub cache: Option<(PathBuf, Vec<u8>)>,
}

pub(crate) struct Backend {
    simd: Simd,
    pub llvm: Llvm,
    pub helper: PathBuf,
    cache: Option<Cache>,
    debugging: Debugging,
}

impl Backend {
    /// The error says why this machine has none.
    pub fn find(tools: &Tools) -> Result<Self, String> {
        let simd = tools.simd?;
        let llvm = Llvm::find().map_err(|error| error.to_string())?;
        let debugging = Debugging::from_environment()?;
        let cache = tools.cache.as_ref().and_then(|(directory, build)| Cache::new(directory, build, &llvm).ok());
        Ok(Self { simd, llvm, helper: tools.helper.clone(), cache, debugging })
    }

    /// The plain form shares little with the full one: it has no masks of AVX-512, and LLVM does not optimise it.
    fn simd(&self, effort: Effort) -> Simd {
        if effort == Effort::Full { self.simd } else { Simd::Avx2 }
    }

    fn cache_entry(&self, region: &Region, effort: Effort) -> Option<PathBuf> {
        let simd = self.simd(effort);
        let form =
            format!("{simd:?} {} {effort:?} {:?} {}", x86::extensions(simd), region.aim, self.debugging.choices());
        let Fingerprint { code, setting, .. } = &*region.fingerprint;
        Some(self.cache.as_ref()?.entry(&[code, setting.as_bytes(), form.as_bytes()]))
    }

    fn cached(&self, region: &Region, effort: Effort) -> Option<Reply> {
        cache::load_reply(&self.cache_entry(region, effort).filter(|_| !self.debugging.dumps())?)
    }

    /// Settles the region if an earlier run has compiled it.
    pub fn recall(&self, region: &Region) {
        if let Some(Ok(object)) = self.cached(region, Effort::Full) {
            region.attempt(|| region.load(&object));
        }
    }

    /// The module for LLVM. `None` if the region is settled.
    pub fn prepare(&self, region: &Region) -> Option<Module> {
        region.attempt(|| self.module(region, Effort::Full))
    }

    fn module(&self, region: &Region, effort: Effort) -> Result<Module, Box<dyn Error>> {
        let simd = self.simd(effort);
        let title = format!("{} {:?}", region.source.name(), region.entry);
        let paired_words = (region.entry == Entry::Launch).then(|| simd.paired_words());
        let mut inlined = None;
        if region.fingerprint.may_inline && effort == Effort::Full {
            let lifted = region.source.lift(region.entry, Extent::Inlined);
            inlined =
                self.debugging.optimize(&title, &lifted, paired_words, |passes| passes.optimize_inlined(&lifted))?;
        }
        let as_it_is = || {
            let lifted = region.source.lift(region.entry, Extent::Region);
            self.debugging.optimize(&title, &lifted, paired_words, |passes| passes.optimize(&lifted))
        };
        let function = inlined.map_or_else(as_it_is, Ok)?;
        rukh_ir::verify(&function)?;
        let plan = Plan::new(&function, simd, self.debugging.form.map_or(region.aim, Aim::Fixed));
        let ir = llvm_text(&plan, function.header.lanes / region.source.header().lanes);
        self.debugging.dump_result(&title, &plan, &ir)?;
        Ok(Module { ir, cpu: simd.cpu(), effort, cache_entry: self.cache_entry(region, effort) })
    }

    /// Settles the region.
    pub fn compile(&self, region: &Region, module: &Module, compiler: &mut Compiler) {
        region.attempt(|| {
            let failure = match self.cached(region, Effort::Full).unwrap_or_else(|| compiler.compile(module)) {
                Err(failure) if failure.depends_on_form() => failure,
                reply => return region.load(&reply?),
            };
            let plain = match self.cached(region, Effort::Plain) {
                Some(reply) => reply,
                None => compiler.compile(&self.module(region, Effort::Plain)?),
            }?;
            say_plain(region.source.name(), &failure);
            region.load(&plain)
        });
    }
}
