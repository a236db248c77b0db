//! Starts each stream's next command when its turn has come, and lets threads wait for that.

mod threads;

use crate::dispatch::Dispatch;
use crate::transfer::Chunked;
use crate::{Failure, Point, Stream, Transfer};
use parking_lot::{Condvar, Mutex};
use smallvec::SmallVec;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// A thread that is about to sleep looks for so long first. Waking one costs more than a short kernel.
const SPIN: Duration = Duration::from_micros(50);

type Callback = Box<dyn FnOnce(Result<(), Failure>) + Send>;

/// Something for a stream to do.
pub struct Work(Command);

enum Command {
    Job(Arc<Job>),
    Callback(Callback),
    Stamp(Arc<OnceLock<Instant>>),
    Wait(Point),
}

/// Work that any number of workers share.
pub(crate) enum Job {
    Dispatch(Dispatch),
    Transfer(Chunked),
}

impl Work {
    pub(crate) fn dispatch(dispatch: Dispatch) -> Self {
        Self(Command::Job(Arc::new(Job::Dispatch(dispatch))))
    }

    pub fn transfer(transfer: Transfer) -> Self {
        Self(Command::Job(Arc::new(Job::Transfer(Chunked::new(transfer)))))
    }

    /// It runs on a thread of its own, even if the device has failed, and may block.
    pub fn callback(callback: impl FnOnce(Result<(), Failure>) + Send + 'static) -> Self {
        Self(Command::Callback(Box::new(callback)))
    }

    pub fn wait(point: Point) -> Self {
        Self(Command::Wait(point))
    }

    pub(crate) fn stamp(time: Arc<OnceLock<Instant>>) -> Self {
        Self(Command::Stamp(time))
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
}

#[derive(Default)]
struct State {
    queues: Vec<Queue>,
    /// The one that has waited longest for a worker comes first.
    jobs: VecDeque<Running>,
    callbacks: VecDeque<(Callback, Arc<Stream>)>,
    threads: threads::Census,
}

pub(crate) struct Scheduler {
    state: Mutex<State>,
    /// Counts the times that work has appeared.
    news: AtomicU64,
    job_count: AtomicUsize,
    work_appeared: Condvar,
    callback_appeared: Condvar,
    progressed: Condvar,
    most_workers: usize,
    prepare_thread: fn(),
}

impl Scheduler {
    /// Threads start when there is work for them.
    pub fn new(most_workers: usize, prepare_thread: fn()) -> Arc<Self> {
        let (state, news, job_count, work_appeared, callback_appeared, progressed) = Default::default();
        Arc::new(Self {
            state,
            news,
            job_count,
            work_appeared,
            callback_appeared,
            progressed,
            most_workers,
            prepare_thread,
        })
    }

    pub fn submit(self: &Arc<Self>, stream: &Arc<Stream>, Work(command): Work) -> Point {
        let state = &mut *self.state.lock();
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
        self.advance(state);
        Point::end_of(stream)
    }

    /// The present ends of the chosen streams, unless they are idle.
    pub fn ends(&self, is_chosen: impl Fn(&Arc<Stream>) -> bool) -> Vec<Point> {
        self.state
            .lock()
            .queues
            .iter()
            .filter(|queue| is_chosen(&queue.stream))
            .map(|queue| Point::end_of(&queue.stream))
            .collect()
    }

    pub fn wait(&self, point: &Point) {
        if !spin_until(|| point.is_reached()) {
            self.progressed.wait_while(&mut self.state.lock(), |_| !point.is_reached());
        }
    }

    /// The stream's running command is done.
    fn complete(self: &Arc<Self>, state: &mut State, stream: &Arc<Stream>) {
        state
            .queues
            .iter_mut()
            .filter(|queue| Arc::ptr_eq(&queue.stream, stream))
            .for_each(|queue| queue.is_running = false);
        self.count_done(stream);
        self.advance(state);
    }

    fn count_done(&self, stream: &Stream) {
        stream.completed.fetch_add(1, Ordering::Release);
        self.progressed.notify_all();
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
                    state.jobs.push_front(Running { job, stream, workers: 0 });
                    self.job_count.store(state.jobs.len(), Ordering::Relaxed);
                    self.call_worker(state);
                }
                Command::Callback(callback) => {
                    queue.is_running = true;
                    state.callbacks.push_back((callback, stream));
                    self.call_callback_thread(state);
                }
                Command::Stamp(time) => {
                    let _ = time.set(Instant::now());
                    self.count_done(&stream);
                }
                Command::Job(_) | Command::Wait(_) => self.count_done(&stream),
            }
        }
        state.queues.retain(|queue| queue.is_running || !queue.commands.is_empty());
    }
}

/// Tells whether the condition came true in time.
fn spin_until(condition: impl Fn() -> bool) -> bool {
    let mut start = None;
    loop {
        for _ in 0..64 {
            if condition() {
                return true;
            }
            std::hint::spin_loop();
        }
        if start.get_or_insert_with(Instant::now).elapsed() > SPIN {
            return false;
        }
        // Whoever could make it true may be waiting for this core.
        std::thread::yield_now();
    }
}
