//! Starts each stream's next command when its turn has come, and lets threads wait for that.

mod threads;
mod waiting;

use crate::dispatch::Dispatch;
use crate::transfer::Chunked;
use crate::{Failure, Point, Stream, Transfer, Watch};
use rukh_exec::Workgroup;
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;
use waiting::ConditionVariable;
pub use waiting::spin_until;

type Callback = Box<dyn FnOnce(Result<(), Failure>) + Send>;

/// What makes a thread fit to run kernels, and whom it tells of them.
#[derive(Clone, Copy)]
pub struct Threads {
    /// Runs first on each thread that the platform starts.
    pub prepare: fn(),
    /// Runs a closure on the program's thread as if it had been prepared, unless the thread is unfit for that.
    pub borrow: fn(&mut dyn FnMut()),
    pub watch: Option<Watch>,
}

/// Something for a stream to do.
pub struct Work(Command);

enum Command {
    Job(Arc<Job>),
    Callback(Callback),
    Instant(Box<dyn FnOnce() + Send>),
    Wait(Point),
}

/// Work that any number of workers share.
#[allow(clippy::large_enum_variant, reason = "it lies behind a pointer, and a launch must not allocate twice")]
pub(crate) enum Job {
    Dispatch(Dispatch),
    Transfer(Chunked),
    Shared(Box<dyn Shared>),
}

/// A library's work, which the device's threads do together.
pub trait Shared: Send + Sync {
    /// That of the call.
    fn name(&self) -> &'static str;
    fn is_worth_sharing(&self) -> bool;
    /// Whether the thread that makes the call may as well do the work.
    fn is_brief(&self) -> bool {
        false
    }
    fn wants_a_thread(&self) -> bool;
    /// Returns when all of the work is done.
    fn join(&self);
}

impl Work {
    pub(crate) fn dispatch(dispatch: Dispatch) -> Self {
        Self(Command::Job(Arc::new(Job::Dispatch(dispatch))))
    }

    pub fn transfer(transfer: Transfer) -> Self {
        Self(Command::Job(Arc::new(Job::Transfer(Chunked::new(transfer)))))
    }

    pub fn shared(work: impl Shared + 'static) -> Self {
        Self(Command::Job(Arc::new(Job::Shared(Box::new(work)))))
    }

    /// It runs on a thread of its own, even if the device has failed, and may block.
    pub fn callback(callback: impl FnOnce(Result<(), Failure>) + Send + 'static) -> Self {
        Self(Command::Callback(Box::new(callback)))
    }

    pub fn wait(point: Point) -> Self {
        Self(Command::Wait(point))
    }

    /// It runs as soon as its turn comes, even if the device has failed. It must be quick, and may not touch a stream.
    pub fn instant(action: impl FnOnce() + Send + 'static) -> Self {
        Self(Command::Instant(Box::new(action)))
    }
}

/// A stream that has work.
struct Queue {
    stream: Arc<Stream>,
    /// Each with the points of other streams that it comes after.
    commands: VecDeque<(Command, SmallVec<[Point; 1]>)>,
    is_running: bool,
}

struct Running {
    job: Arc<Job>,
    stream: Arc<Stream>,
    workers: usize,
    /// When a thread first took it up, if jobs are watched.
    start: Option<Instant>,
}

#[derive(Default)]
struct State {
    queues: Vec<Queue>,
    /// The one that has waited longest for a worker comes first.
    jobs: VecDeque<Running>,
    callbacks: VecDeque<(Callback, Arc<Stream>)>,
    threads: threads::ThreadCounts,
    /// How many times a worker has chosen a job.
    choices: u64,
    /// The buffers of the last launch that ran on a thread of the program.
    spare: Option<Workgroup>,
}

type Locked<'s> = MutexGuard<'s, State>;

/// Its lock is the standard library's, which keeps no list of sleeping threads that a fork could leave behind.
pub(crate) struct Scheduler {
    state: Mutex<State>,
    /// Counts the times that work has appeared.
    work_arrivals: AtomicU64,
    job_count: AtomicUsize,
    work_appeared: ConditionVariable,
    callback_appeared: ConditionVariable,
    progressed: ConditionVariable,
    pub most_workers: usize,
    hooks: Threads,
    /// In a forked child, the one that took its place.
    successor: OnceLock<Arc<Self>>,
}

impl Scheduler {
    /// Threads start when there is work for them.
    pub fn new(most_workers: usize, hooks: Threads) -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::default(),
            work_arrivals: AtomicU64::new(0),
            job_count: AtomicUsize::new(0),
            work_appeared: ConditionVariable::default(),
            callback_appeared: ConditionVariable::default(),
            progressed: ConditionVariable::default(),
            most_workers,
            hooks,
            successor: OnceLock::new(),
        })
    }

    pub fn latest(self: &Arc<Self>) -> &Arc<Self> {
        self.successor.get().map_or(self, Self::latest)
    }

    pub fn hand_over(&self) {
        let _ = self.successor.set(Self::new(self.most_workers, self.hooks));
    }

    /// The lock is held for moments, and a thread that sleeps on it loses far more than that.
    fn lock(&self) -> Locked<'_> {
        for round in 0..12 {
            match self.state.try_lock() {
                Ok(state) => return state,
                Err(_) if round < 4 => (0..4 << round).for_each(|_| std::hint::spin_loop()),
                Err(_) => std::thread::yield_now(),
            }
        }
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn submit(self: &Arc<Self>, stream: &Arc<Stream>, Work(command): Work) -> Point {
        let mut locked = self.lock();
        if let (true, Command::Job(job)) = (locked.queues.is_empty(), &command)
            && job.is_brief()
        {
            return self.run_here(locked, stream, job);
        }
        let state = &mut *locked;
        let others = state.queues.iter().filter(|queue| stream.is_ordered_with(&queue.stream));
        let mut after: SmallVec<_> = others.map(|queue| Point::end_of(&queue.stream)).collect();
        if let Command::Wait(point) = &command {
            after.push(point.clone());
        }
        let own = state.queues.iter().position(|queue| Arc::ptr_eq(&queue.stream, stream)).unwrap_or_else(|| {
            state.queues.push(Queue { stream: stream.clone(), commands: VecDeque::new(), is_running: false });
            state.queues.len() - 1
        });
        state.queues[own].commands.push_back((command, after));
        stream.submitted.fetch_add(1, Ordering::Relaxed);
        let end = Point::end_of(stream);
        if state.queues[own].commands.len() == 1 && !state.queues[own].is_running {
            self.advance(state);
        }
        self.hold_back(locked, &end);
        end
    }

    /// The present ends of the chosen streams, unless they are idle.
    pub fn ends(&self, is_chosen: impl Fn(&Arc<Stream>) -> bool) -> Vec<Point> {
        self.lock()
            .queues
            .iter()
            .filter(|queue| is_chosen(&queue.stream))
            .map(|queue| Point::end_of(&queue.stream))
            .collect()
    }

    /// The stream's running command is done.
    fn complete(self: &Arc<Self>, state: &mut State, stream: &Arc<Stream>) {
        let own = state.queues.iter_mut().filter(|queue| Arc::ptr_eq(&queue.stream, stream));
        own.for_each(|queue| queue.is_running = false);
        self.count_done(stream);
        self.advance(state);
    }

    fn count_done(&self, stream: &Stream) {
        self.progress(stream.completed.fetch_add(1, Ordering::Release) + 1, stream);
    }

    fn offer(self: &Arc<Self>, state: &mut State, job: Arc<Job>, stream: Arc<Stream>, start: Option<Instant>) {
        state.jobs.push_front(Running { job, stream, workers: 0, start });
        self.job_count.store(state.jobs.len(), Ordering::Relaxed);
        self.call_worker(state);
    }

    /// Starts all that can start.
    fn advance(self: &Arc<Self>, state: &mut State) {
        let can_start = |queue: &&mut Queue| {
            !queue.is_running && queue.commands.front().is_some_and(|(_, after)| after.iter().all(Point::is_reached))
        };
        while let Some(queue) = state.queues.iter_mut().find(can_start) {
            let (Some((command, _)), stream) = (queue.commands.pop_front(), queue.stream.clone()) else { break };
            match command {
                Command::Job(job) if !stream.device.is_halted() => {
                    queue.is_running = true;
                    self.offer(state, job, stream, None);
                }
                Command::Callback(callback) => {
                    queue.is_running = true;
                    state.callbacks.push_back((callback, stream));
                    self.call_callback_thread(state);
                }
                Command::Instant(action) => {
                    action();
                    self.count_done(&stream);
                }
                Command::Job(_) | Command::Wait(_) => self.count_done(&stream),
            }
        }
        state.queues.retain(|queue| queue.is_running || !queue.commands.is_empty());
    }
}
