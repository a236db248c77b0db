//! The workers that run jobs, and the threads that run callbacks.

use super::waiting::{IN_CALLBACK_OF, spin_until};
use super::{Command, Job, Locked, Running, Scheduler, State};
use crate::dispatch::{Dispatch, Worker};
use crate::{Device, Done, Failure, Point, Stream, Subject};
use rukh_report::Finding;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

/// Compiled code keeps a kernel's spilled registers on the stack.
const STACK_BYTES: usize = 16 << 20;

/// One choice of a job in so many ignores priorities, since an urgent kernel may be waiting for another.
const FAIR_CHOICE: u64 = 8;

/// Only so many jobs are compared, so that a choice takes no longer when thousands of streams have work.
const MOST_CANDIDATES: usize = 64;

/// An accelerator is offered at most so many more launches together with one.
const MOST_FOLLOWERS: usize = 63;

#[derive(Default)]
pub(super) struct ThreadCounts {
    workers: usize,
    /// A worker is awake and about to look for work, so no other needs waking. At most one spins.
    has_lookout: bool,
    /// Those that are not inside a callback.
    free_callback_threads: usize,
}

impl Job {
    fn as_dispatch(&self) -> Option<&Dispatch> {
        if let Job::Dispatch(dispatch) = self { Some(dispatch) } else { None }
    }

    fn subject(&self) -> Subject<'_> {
        match self {
            Job::Dispatch(dispatch) => dispatch.subject(),
            Job::Transfer(transfer) => transfer.subject(),
            Job::Shared(work) => Subject::Library(work.name()),
        }
    }

    fn has_work(&self) -> bool {
        match self {
            Job::Dispatch(dispatch) => dispatch.has_work(),
            Job::Transfer(transfer) => transfer.has_work(),
            Job::Shared(work) => work.wants_a_thread(),
        }
    }

    fn wants_help(&self) -> bool {
        self.has_work()
            && !matches!(self, Job::Dispatch(dispatch) if dispatch.is_stepped() || dispatch.awaits_accelerator())
    }

    pub(super) fn is_brief(&self) -> bool {
        match self {
            Job::Dispatch(dispatch) => dispatch.is_brief(),
            Job::Transfer(_) => false,
            Job::Shared(work) => work.is_brief(),
        }
    }

    /// Whether a second worker would find something to do.
    fn is_worth_sharing(&self) -> bool {
        match self {
            Job::Dispatch(dispatch) => dispatch.is_worth_sharing(),
            Job::Transfer(transfer) => transfer.is_worth_sharing(),
            Job::Shared(work) => work.is_worth_sharing(),
        }
    }
}

impl State {
    /// Takes the job that a worker should go to.
    fn choose(&mut self) -> Option<Running> {
        (self.pauses == 0).then_some(())?;
        let wants_help = |running: &Running| running.job.wants_help() && !running.stream.device.is_halted();
        let has_work = |running: &Running| running.workers == 0 || wants_help(running);
        let is_fair = self.choices % FAIR_CHOICE == FAIR_CHOICE - 1;
        let open = self.jobs.iter().enumerate().filter(|(_, running)| has_work(running)).take(MOST_CANDIDATES);
        let (at, _) = open.min_by_key(|(_, running)| if is_fair { 0 } else { running.stream.priority })?;
        self.choices += 1;
        self.jobs.remove(at)
    }

    /// The launches that wait for nothing but this one and each other.
    fn followers(&self, first: &Dispatch, stream: &Stream) -> Vec<Arc<Job>> {
        let commands = self.queues.get(&stream.id).into_iter().flat_map(|queue| &queue.commands);
        let ready = commands.take(MOST_FOLLOWERS).take_while(|(_, after)| after.iter().all(Point::is_reached));
        let jobs = ready.map_while(|(command, _)| if let Command::Job(job) = command { Some(job) } else { None });
        jobs.take_while(|job| job.as_dispatch().is_some_and(|dispatch| dispatch.may_follow(first))).cloned().collect()
    }
}

fn fail_internally(device: &Device, message: String) {
    device.fail(Failure::Other, || Finding { message, device: Some(device.index), ..Finding::default() }.report());
}

impl Scheduler {
    fn spawn(self: &Arc<Self>, name: &str, run: fn(&Arc<Self>)) -> std::io::Result<()> {
        let scheduler = self.clone();
        let thread = std::thread::Builder::new().name(name.to_owned()).stack_size(STACK_BYTES);
        let body = move || {
            (scheduler.hooks.prepare)();
            run(&scheduler);
        };
        thread.spawn(body).map(drop)
    }

    /// Sees to it that one more worker looks at the jobs.
    pub(super) fn call_worker(self: &Arc<Self>, state: &mut State) {
        self.work_arrivals.fetch_add(1, Relaxed);
        if !state.threads.has_lookout {
            self.wake_worker(state);
        }
    }

    /// Starts a new one if none sleeps.
    fn wake_worker(self: &Arc<Self>, state: &mut State) {
        if self.work_appeared.wake_one() || state.threads.workers == self.most_workers {
            return;
        }
        match self.spawn("rukh-worker", Self::work) {
            Ok(()) => state.threads.workers += 1,
            Err(error) if state.threads.workers == 0 => {
                while let Some(Running { stream, .. }) = state.jobs.pop_front() {
                    fail_internally(&stream.device, format!("cannot start a thread: {error}"));
                    self.complete(state, &stream);
                }
            }
            Err(_) => {}
        }
    }

    fn work(self: &Arc<Self>) {
        let mut worker = Worker::new(self.most_workers, &self.job_count);
        let mut state = self.lock();
        loop {
            let Some(mut running) = state.choose() else {
                state = self.rest(state);
                continue;
            };
            running.workers += 1;
            running.start = running.start.or_else(|| self.start_watch());
            let job = running.job.clone();
            let stream = running.stream.clone();
            state.jobs.push_back(running);
            if job.is_worth_sharing() {
                // Each worker calls two more, so that all are at work after a few rounds of waking.
                self.call_worker(&mut state);
                self.wake_worker(&mut state);
            } else if state.jobs.iter().any(|running| running.workers == 0) {
                self.call_worker(&mut state);
            }

            // A launch that is timed must run by itself.
            let leader =
                job.as_dispatch().filter(|dispatch| dispatch.awaits_accelerator() && self.hooks.watch.is_none());
            let followers = leader.map(|leader| state.followers(leader, &stream)).unwrap_or_default();
            let slice = AssertUnwindSafe(|| match &*job {
                // If it is refused, the scheduler must first learn that other workers can help.
                Job::Dispatch(dispatch) if dispatch.awaits_accelerator() => {
                    dispatch
                        .offload(&Vec::from_iter(followers.iter().filter_map(|job| job.as_dispatch())), &mut worker);
                }
                Job::Dispatch(dispatch) => dispatch.run_slice(&mut worker),
                Job::Transfer(transfer) => transfer.run(),
                Job::Shared(work) => work.join(),
            });
            state.busy_threads += 1;
            drop(state);
            catch_unwind(slice)
                .unwrap_or_else(|_| fail_internally(&stream.device, "rukh's own code failed".to_owned()));
            state = self.lock();
            state.busy_threads -= 1;

            let Some(at) = state.jobs.iter().rposition(|running| Arc::ptr_eq(&running.job, &job)) else { continue };
            state.jobs[at].workers -= 1;
            if state.jobs[at].workers == 0 && (!job.has_work() || stream.device.is_halted()) {
                self.stop_watch(&job, &stream, state.jobs[at].start);
                state.jobs.remove(at);
                self.count_jobs(&state);
                // This worker takes what comes next, and calls another if there is more.
                let had_lookout = std::mem::replace(&mut state.threads.has_lookout, true);
                self.complete(&mut state, &stream);
                state.threads.has_lookout = had_lookout;
            }
        }
    }

    /// To hand a brief job to a worker and hear back would take longer than the job. Whatever turns out not to be
    /// brief is left to the workers after all.
    pub(super) fn run_here(self: &Arc<Self>, mut state: Locked<'_>, stream: &Arc<Stream>, job: &Arc<Job>) -> Point {
        state.queue_of(stream).is_running = true;
        stream.submitted.fetch_add(1, Relaxed);
        let end = Point::end_of(stream);
        let mut spare = state.spare.take();
        state.busy_threads += 1;
        drop(state);
        let start = self.start_watch();
        (self.hooks.borrow)(&mut || {
            let run = AssertUnwindSafe(|| match &**job {
                Job::Dispatch(dispatch) => dispatch.run_briefly(&mut spare),
                Job::Shared(work) if !stream.device.is_halted() => work.join(),
                Job::Shared(_) | Job::Transfer(_) => {}
            });
            catch_unwind(run).unwrap_or_else(|_| fail_internally(&stream.device, "rukh's own code failed".to_owned()));
        });
        let state = &mut *self.lock();
        state.busy_threads -= 1;
        state.spare = spare;
        if job.has_work() && !stream.device.is_halted() {
            self.offer(state, job.clone(), stream.clone(), start);
        } else {
            self.stop_watch(job, stream, start);
            self.complete(state, stream);
        }
        end
    }

    fn start_watch(&self) -> Option<Instant> {
        self.hooks.watch.map(|_| Instant::now())
    }

    fn stop_watch(&self, job: &Job, stream: &Stream, start: Option<Instant>) {
        if let Some((watch, start)) = self.hooks.watch.zip(start) {
            watch(Done { subject: job.subject(), stream, start });
        }
    }

    /// Returns when there may be work.
    fn rest<'s>(&'s self, mut state: Locked<'s>) -> Locked<'s> {
        let seen = self.work_arrivals.load(Relaxed);
        if !std::mem::replace(&mut state.threads.has_lookout, true) {
            drop(state);
            spin_until(|| self.work_arrivals.load(Relaxed) != seen);
            state = self.lock();
            state.threads.has_lookout = false;
        }
        if self.work_arrivals.load(Relaxed) == seen { self.work_appeared.sleep(state, None) } else { state }
    }

    /// A callback may block, so each that is ready gets a thread.
    pub(super) fn call_callback_thread(self: &Arc<Self>, state: &mut State) {
        self.callback_appeared.wake_one();
        if state.threads.free_callback_threads >= state.callbacks.len() {
            return;
        }
        match self.spawn("rukh-callback", Self::run_callbacks) {
            Ok(()) => state.threads.free_callback_threads += 1,
            Err(error) => {
                let Some((_, stream)) = state.callbacks.pop_back() else { return };
                fail_internally(&stream.device, format!("cannot start a thread: {error}"));
                self.complete(state, &stream);
            }
        }
    }

    fn run_callbacks(self: &Arc<Self>) {
        let mut state = self.lock();
        loop {
            let Some((callback, stream)) = state.callbacks.pop_front() else {
                state = self.callback_appeared.sleep(state, None);
                continue;
            };
            state.threads.free_callback_threads -= 1;
            drop(state);
            IN_CALLBACK_OF.set(stream.id);
            catch_unwind(AssertUnwindSafe(|| callback(stream.device.status())))
                .unwrap_or_else(|_| fail_internally(&stream.device, "rukh's own code failed".to_owned()));
            rukh_check::streams::note_unseen_order();
            state = self.lock();
            state.threads.free_callback_threads += 1;
            self.complete(&mut state, &stream);
        }
    }
}
