//! The regions that wait for their code, and the threads that serve them.
//!
//! A region is first *prepared*: optimised, and written out for LLVM. That is done at once, since it is quick, and
//! since only a prepared region can be left for the cache at exit. It then waits for a compiler. At each step the
//! region goes first that has cost the most time for its size.

use crate::compile::{Backend, Region, Tools};
use parking_lot::{Condvar, Mutex, MutexGuard};
use rukh_llvm::{Compiler, Module, backlog};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Once, OnceLock, Weak};
use std::time::{Duration, Instant};

/// Folding follows long chains of values by recursion.
const STACK_BYTES: usize = 256 << 20;
/// The threads and LLVM's processes are let go after so long without work.
const PATIENCE: Duration = Duration::from_secs(3);
/// A compile that takes longer keeps no other waiting.
const SLOW: Duration = Duration::from_secs(2);
/// Each may take much memory, so no more slow compiles than this run beside the others.
const MOST_SLOW: usize = 3;
/// On a larger machine, a compiler for so many cores.
const CORES_PER_COMPILER: usize = 4;
const MOST_COMPILERS: usize = 8;

/// Those whose backlog is left for the cache at exit.
static QUEUES: Mutex<Vec<Weak<Queue>>> = Mutex::new(Vec::new());

pub(crate) struct Background {
    tools: Tools,
    pub cores: usize,
    /// Found when the first kernel runs.
    backend: OnceLock<Result<Arc<Backend>, String>>,
    queue: Mutex<Option<Arc<Queue>>>,
}

impl Background {
    pub fn new(tools: Tools) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { tools, cores, backend: OnceLock::new(), queue: Mutex::new(None) }
    }

    pub fn backend(&self) -> Result<&Arc<Backend>, &String> {
        self.backend.get_or_init(|| Backend::find(&self.tools).map(Arc::new)).as_ref()
    }

    /// Only the first time counts.
    pub fn submit(&self, region: &Arc<Region>) {
        if region.submitted.get().is_some() || region.submitted.set(Instant::now()).is_err() {
            return;
        }
        let backend = match self.backend() {
            Ok(backend) => backend,
            Err(reason) => return region.give_up(reason),
        };
        let mut queue = self.queue.lock();
        // A forked child has none of its parent's threads.
        std::mem::forget(queue.take_if(|queue| queue.process != std::process::id()));
        let queue = queue.get_or_insert_with(|| Queue::new(backend.clone(), self.cores));
        let mut state = queue.state.lock();
        state.waiting.push(Waiting { region: region.clone(), module: None });
        queue.call_thread(&mut state);
    }
}

struct Waiting {
    region: Arc<Region>,
    /// Once it is prepared.
    module: Option<Module>,
}

impl Waiting {
    fn urgency(&self) -> u64 {
        self.region.steps.load(Relaxed) / self.region.compile_steps()
    }
}

#[derive(Default)]
struct State {
    waiting: Vec<Waiting>,
    /// When each compile that is under way began.
    compiles: Vec<Instant>,
    /// Each has its process running.
    idle_compilers: Vec<Compiler>,
    threads: usize,
    idle_threads: usize,
}

struct Queue {
    process: u32,
    backend: Arc<Backend>,
    /// How many compiles run at once, beside the slow ones.
    compilers: usize,
    state: Mutex<State>,
    changed: Condvar,
}

impl Queue {
    fn new(backend: Arc<Backend>, cores: usize) -> Arc<Self> {
        let compilers = (cores / CORES_PER_COMPILER).clamp(2, MOST_COMPILERS).min(cores);
        let process = std::process::id();
        let queue = Arc::new(Self { process, backend, compilers, state: Mutex::default(), changed: Condvar::new() });
        static AT_EXIT: Once = Once::new();
        AT_EXIT.call_once(|| rukh_llvm::at_exit(leave_backlogs));
        // In a forked child, the lock may be held by a thread that did not come along.
        QUEUES.try_lock().into_iter().for_each(|mut queues| queues.push(Arc::downgrade(&queue)));
        queue
    }

    /// Sees to it that one more thread looks for work.
    fn call_thread(self: &Arc<Self>, state: &mut State) {
        if self.changed.notify_one() || state.idle_threads > 0 || state.threads > self.compilers + MOST_SLOW {
            return;
        }
        let queue = self.clone();
        let thread = std::thread::Builder::new().name("rukh-compile".to_owned()).stack_size(STACK_BYTES);
        match thread.spawn(move || queue.work()) {
            Ok(_) => {
                state.threads += 1;
                state.idle_threads += 1;
            }
            Err(error) if state.threads == 0 => {
                let reason = format!("cannot start a thread: {error}");
                state.waiting.drain(..).for_each(|waiting| waiting.region.give_up(&reason));
            }
            Err(_) => {}
        }
    }

    fn take(&self, state: &mut State) -> Option<Waiting> {
        let slow = state.compiles.iter().filter(|start| start.elapsed() > SLOW).count();
        let may_compile = state.compiles.len() < self.compilers + slow.min(MOST_SLOW);
        let candidates = state.waiting.iter().enumerate().filter(|(_, it)| may_compile || it.module.is_none());
        let (at, _) = candidates.rev().max_by_key(|(_, waiting)| (waiting.module.is_some(), waiting.urgency()))?;
        Some(state.waiting.remove(at))
    }

    fn work(self: Arc<Self>) {
        let mut state = self.state.lock();
        let mut last_work = Instant::now();
        while last_work.elapsed() < PATIENCE || !state.waiting.is_empty() {
            let Some(waiting) = self.take(&mut state) else {
                self.changed.wait_for(&mut state, SLOW / 4);
                continue;
            };
            state.idle_threads -= 1;
            if !state.waiting.is_empty() {
                self.call_thread(&mut state);
            }
            self.serve(waiting, &mut state);
            state.idle_threads += 1;
            last_work = Instant::now();
        }
        state.threads -= 1;
        state.idle_threads -= 1;
        let threads = state.threads;
        state.idle_compilers.truncate(threads);
    }

    /// Takes a region one step further.
    fn serve(&self, Waiting { region, module }: Waiting, state: &mut MutexGuard<'_, State>) {
        let backend = &self.backend;
        let Some(module) = module else {
            let module = MutexGuard::unlocked(state, || backend.prepare(&region));
            return state.waiting.extend(module.is_some().then_some(Waiting { region, module }));
        };
        let fresh = || Compiler::new(backend.llvm.clone(), backend.helper.clone());
        let mut compiler = state.idle_compilers.pop().unwrap_or_else(fresh);
        let start = Instant::now();
        state.compiles.push(start);
        MutexGuard::unlocked(state, || backend.compile(&region, &module, &mut compiler));
        let own = state.compiles.iter().position(|&other| other == start).expect("it was added above");
        state.compiles.swap_remove(own);
        state.idle_compilers.push(compiler);
    }
}

extern "C" fn leave_backlogs() {
    let Some(queues) = QUEUES.try_lock() else { return };
    for queue in queues.iter().filter_map(Weak::upgrade).filter(|queue| queue.process == std::process::id()) {
        let mut waiting = std::mem::take(&mut queue.state.lock().waiting);
        waiting.sort_by_cached_key(|waiting| std::cmp::Reverse(waiting.urgency()));
        let modules = waiting.iter().filter_map(|waiting| waiting.module.as_ref());
        // A cache that cannot be filled only costs time.
        let _ = backlog::leave(modules, &queue.backend.helper, &queue.backend.llvm);
        // A destructor that runs later may still launch a kernel, and must not wait for its code.
        waiting.iter().for_each(|waiting| _ = waiting.region.outcome.set(None));
    }
}
