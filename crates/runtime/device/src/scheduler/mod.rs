//! Starts each stream's next command when its turn has come, and lets threads wait for that.

mod threads;
mod waiting;

use crate::dispatch::Dispatch;
use crate::ordering::{self, Reach};
use crate::transfer::Chunked;
use crate::{Failure, Point, Stream, Transfer, Watch};
use rukh_check::streams::{Effects, note_unseen_order};
use rukh_exec::Workgroup;
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BTreeMap, BinaryHeap, VecDeque};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};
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
pub struct Work {
    command: Command,
    /// The memory that it frees.
    freed: Option<Range<u64>>,
}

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
    fn of(command: Command) -> Self {
        Self { command, freed: None }
    }

    /// As [`Self::instant`], for an action after which the memory may not be used.
    pub fn freeing(memory: Range<u64>, action: impl FnOnce() + Send + 'static) -> Self {
        Self { freed: Some(memory), ..Self::instant(action) }
    }

    fn reach(&self) -> Reach {
        let effects = match (&self.command, &self.freed) {
            (_, Some(memory)) => Some(Effects::of_free(memory.clone())),
            (Command::Job(job), _) => match &**job {
                Job::Dispatch(dispatch) => dispatch.checks.as_ref().and_then(Effects::of_launch),
                Job::Transfer(chunked) => Some(chunked.transfer.effects(true)),
                Job::Shared(_) => None,
            },
            _ => return Reach::Nothing,
        };
        effects.map_or(Reach::Unknown, |effects| Reach::Known(Box::new(effects)))
    }

    pub(crate) fn dispatch(dispatch: Dispatch) -> Self {
        Self::of(Command::Job(Arc::new(Job::Dispatch(dispatch))))
    }

    pub fn transfer(transfer: Transfer) -> Self {
        Self::of(Command::Job(Arc::new(Job::Transfer(Chunked::new(transfer)))))
    }

    pub fn shared(work: impl Shared + 'static) -> Self {
        Self::of(Command::Job(Arc::new(Job::Shared(Box::new(work)))))
    }

    /// It runs on a thread of its own, even if the device has failed, and may block.
    pub fn callback(callback: impl FnOnce(Result<(), Failure>) + Send + 'static) -> Self {
        Self::of(Command::Callback(Box::new(callback)))
    }

    pub fn wait(point: Point) -> Self {
        Self::of(Command::Wait(point))
    }

    /// It runs as soon as its turn comes, even if the device has failed. It must be quick, and may not touch a stream.
    pub fn instant(action: impl FnOnce() + Send + 'static) -> Self {
        Self::of(Command::Instant(Box::new(action)))
    }
}

/// A stream that has work.
struct Queue {
    stream: Arc<Stream>,
    /// Each with the points of other streams that it comes after.
    commands: VecDeque<(Command, SmallVec<[Point; 1]>)>,
    is_running: bool,
    /// The streams whose next command waits for this one: the count that each waits for, and its id.
    waiters: BinaryHeap<Reverse<(u64, u64)>>,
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
    /// By their streams' ids.
    queues: BTreeMap<u64, Queue>,
    /// The null streams among them.
    busy_null_streams: Vec<Arc<Stream>>,
    /// The ids of the streams whose next command may be able to start.
    unblocked: VecDeque<u64>,
    /// The one that has waited longest for a worker comes first.
    jobs: VecDeque<Running>,
    callbacks: VecDeque<(Callback, Arc<Stream>)>,
    threads: threads::ThreadCounts,
    /// How many threads wait until none runs a job.
    pauses: usize,
    /// How many threads run one.
    busy_threads: usize,
    /// How many times a worker has chosen a job.
    choices: u64,
    /// The buffers of the last launch that ran on a thread of the program.
    spare: Option<Workgroup>,
}

impl State {
    fn queue_of(&mut self, stream: &Arc<Stream>) -> &mut Queue {
        self.queues.entry(stream.id).or_insert_with(|| {
            self.busy_null_streams.extend(stream.is_null().then(|| stream.clone()));
            Queue { stream: stream.clone(), commands: VecDeque::new(), is_running: false, waiters: BinaryHeap::new() }
        })
    }

    /// The ends of the other streams that new work in this one comes after.
    fn ends_before(&self, stream: &Stream) -> SmallVec<[Point; 1]> {
        let is_ordered = |other: &&Arc<Stream>| stream.is_ordered_with(other);
        match stream.is_null() {
            true => self.queues.values().map(|queue| &queue.stream).filter(is_ordered).map(Point::end_of).collect(),
            false => self.busy_null_streams.iter().filter(is_ordered).map(Point::end_of).collect(),
        }
    }

    /// The next command of a stream, if its turn has come. Otherwise the stream waits, or has no work any more.
    fn next_command(&mut self, id: u64) -> Option<(Command, Arc<Stream>)> {
        let queue = self.queues.get_mut(&id).filter(|queue| !queue.is_running)?;
        let Some((_, after)) = queue.commands.front_mut() else {
            self.queues.remove(&id);
            self.busy_null_streams.retain(|stream| stream.id != id);
            return None;
        };
        while let Some(point) = after.pop() {
            if !point.is_reached() {
                after.push(point.clone());
                self.queue_of(&point.stream).waiters.push(Reverse((point.count, id)));
                return None;
            }
        }
        let (command, _) = queue.commands.pop_front()?;
        queue.is_running = true;
        Some((command, queue.stream.clone()))
    }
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
    /// Only while races are looked for.
    pub ordering: Option<Arc<ordering::Ordering>>,
    /// In a forked child, the one that took its place.
    successor: OnceLock<Arc<Self>>,
}

impl Scheduler {
    /// Threads start when there is work for them.
    pub fn new(most_workers: usize, hooks: Threads, ordering: Option<Arc<ordering::Ordering>>) -> Arc<Self> {
        Arc::new(Self {
            state: Mutex::default(),
            work_arrivals: AtomicU64::new(0),
            job_count: AtomicUsize::new(0),
            work_appeared: ConditionVariable::default(),
            callback_appeared: ConditionVariable::default(),
            progressed: ConditionVariable::default(),
            most_workers,
            hooks,
            ordering,
            successor: OnceLock::new(),
        })
    }

    pub fn latest(self: &Arc<Self>) -> &Arc<Self> {
        self.successor.get().map_or(self, Self::latest)
    }

    pub fn hand_over(&self) {
        let _ = self.successor.set(Self::new(self.most_workers, self.hooks, self.ordering.clone()));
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

    pub fn submit(self: &Arc<Self>, stream: &Arc<Stream>, work: Work) -> Point {
        let followed = self.ordering.as_ref().map(|ordering| (ordering, work.reach()));
        let command = work.command;
        let mut locked = self.lock();
        if let Some((ordering, reach)) = followed {
            ordering.note_queued(stream, if let Command::Wait(point) = &command { Some(point) } else { None }, reach);
        }
        if let (true, Command::Job(job)) = (locked.queues.is_empty() && locked.pauses == 0, &command)
            && job.is_brief()
        {
            return self.run_here(locked, stream, job);
        }
        let state = &mut *locked;
        let mut after = state.ends_before(stream);
        if let Command::Wait(point) = &command {
            after.push(point.clone());
        }
        let queue = state.queue_of(stream);
        queue.commands.push_back((command, after));
        stream.submitted.fetch_add(1, Ordering::Relaxed);
        let end = Point::end_of(stream);
        if queue.commands.len() == 1 && !queue.is_running {
            state.unblocked.push_back(stream.id);
            self.advance(state);
        }
        self.hold_back(locked, &end);
        end
    }

    /// The present ends of the chosen streams, unless they are idle.
    pub fn ends(&self, is_chosen: impl Fn(&Arc<Stream>) -> bool) -> Vec<Point> {
        let state = self.lock();
        state.queues.values().map(|queue| &queue.stream).filter(|stream| is_chosen(stream)).map(Point::end_of).collect()
    }

    /// The present ends of the stream, unless it is idle, and of those that new work in it comes after.
    pub fn ends_with(&self, stream: &Arc<Stream>) -> SmallVec<[Point; 1]> {
        let state = self.lock();
        let mut ends = state.ends_before(stream);
        ends.extend(state.queues.contains_key(&stream.id).then(|| Point::end_of(stream)));
        ends
    }

    /// The stream's running command is done.
    fn complete(self: &Arc<Self>, state: &mut State, stream: &Arc<Stream>) {
        self.count_done(state, stream);
        self.advance(state);
    }

    fn count_done(&self, state: &mut State, stream: &Arc<Stream>) {
        // The host may learn of it as soon as it is counted.
        if let Some(ordering) = &self.ordering {
            ordering.note_done(stream, stream.completed.load(Ordering::Relaxed) + 1);
        }
        let completed = stream.completed.fetch_add(1, Ordering::Release) + 1;
        self.progress(completed, stream);
        let Some(queue) = state.queues.get_mut(&stream.id) else { return };
        queue.is_running = false;
        state.unblocked.push_back(stream.id);
        while let Some(waiter) = queue.waiters.peek_mut().filter(|waiter| waiter.0.0 <= completed) {
            let Reverse((_, id)) = PeekMut::pop(waiter);
            state.unblocked.push_back(id);
        }
    }

    fn offer(self: &Arc<Self>, state: &mut State, job: Arc<Job>, stream: Arc<Stream>, start: Option<Instant>) {
        state.jobs.push_front(Running { job, stream, workers: 0, start });
        self.count_jobs(state);
        self.call_worker(state);
    }

    /// A pause counts as a job, so that kernels end their turns for it.
    fn count_jobs(&self, state: &State) {
        self.job_count.store(state.jobs.len() + state.pauses, Ordering::Relaxed);
    }

    pub fn while_paused<T>(self: &Arc<Self>, action: impl FnOnce() -> T) -> T {
        const POLL_INTERVAL: Duration = Duration::from_micros(100);
        let mut state = self.lock();
        state.pauses += 1;
        self.count_jobs(&state);
        while state.busy_threads > 0 {
            state = self.progressed.sleep(state, Some(POLL_INTERVAL));
        }
        let result = action();
        state.pauses -= 1;
        self.count_jobs(&state);
        if !state.jobs.is_empty() {
            self.call_worker(&mut state);
        }
        result
    }

    /// Starts all that can start.
    fn advance(self: &Arc<Self>, state: &mut State) {
        while let Some(id) = state.unblocked.pop_front() {
            let Some((command, stream)) = state.next_command(id) else { continue };
            match command {
                Command::Job(job) if !stream.device.is_halted() => self.offer(state, job, stream, None),
                Command::Callback(callback) => {
                    note_unseen_order();
                    state.callbacks.push_back((callback, stream));
                    self.call_callback_thread(state);
                }
                Command::Instant(action) => {
                    action();
                    self.count_done(state, &stream);
                }
                Command::Job(_) | Command::Wait(_) => self.count_done(state, &stream),
            }
        }
    }
}
