//! A launch while it runs: hands its workgroups to the workers, and keeps those that are put aside.

mod offload;

use crate::admission::Admission;
use crate::inspection::Inspection;
use crate::module::Variant;
use crate::shuffle::Shuffle;
use crate::slots::Reservation;
use crate::spot_check::SpotCheck;
use crate::watchdog::Watchdog;
use crate::{Debuggee, Debugger, Device, Failure, Kernel, Observe, Services, Subject};
use offload::Offload;
use parking_lot::Mutex;
use rukh_check::explain::{self, Stall};
use rukh_exec::{Cause, Fault, Progress, Workgroup};
use rukh_ir::Trap;
use rukh_memory::{AddressSpace, Rules, View};
use rukh_settings::Checks;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// How long a worker stays with one workgroup or launch while others wait.
const SLICE: Duration = Duration::from_millis(2);
/// Workers take runs of workgroups, so that each walks its own stretch of memory and they rarely meet at the counter.
const LONGEST_RUN: u64 = 256;
/// To start a workgroup costs as much as to run a short one, so a turn may take in so many more.
const MOST_FOLLOWERS: u32 = 15;
/// A launch that is expected to take no longer runs on the thread that makes it.
const BRIEF: Duration = Duration::from_micros(8);
/// No launch of more workgroups is brief, so none is timed.
const MOST_BRIEF_GROUPS: u64 = 64;
/// How many threads a compute unit keeps alive at most.
const THREADS_PER_UNIT: u64 = 2560;

pub(crate) struct Worker<'s> {
    worker_count: u64,
    job_count: &'s AtomicUsize,
    /// Kept for its buffers.
    spare: Option<Workgroup>,
}

impl<'s> Worker<'s> {
    pub fn new(worker_count: usize, job_count: &'s AtomicUsize) -> Self {
        Self { worker_count: worker_count as u64, job_count, spare: None }
    }

    fn has_other_jobs(&self) -> bool {
        self.job_count.load(Relaxed) > 1
    }
}

#[derive(Clone)]
pub(crate) struct Grid {
    /// In threads. The last workgroup along an axis may be short.
    pub threads: [u32; 3],
    pub block: [u32; 3],
}

impl Grid {
    pub fn groups(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.threads[axis].div_ceil(self.block[axis]))
    }

    pub fn group_count(&self) -> Option<u64> {
        self.groups()
            .into_iter()
            .try_fold(1u64, |count, along| count.checked_mul(along.into()))
            .filter(|&count| count < 1 << 62)
    }

    /// The id and size of a workgroup.
    fn group(&self, number: u64) -> ([u32; 3], [u32; 3]) {
        let [x, y, _] = self.groups().map(u64::from);
        let id = [number % x, number / x % y, number / x / y].map(|id| id as u32);
        (id, self.size_of(id))
    }

    fn size_of(&self, id: [u32; 3]) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.block[axis].min(self.threads[axis] - id[axis] * self.block[axis]))
    }
}

/// Work that was put aside.
#[derive(Default)]
struct Aside {
    groups: VecDeque<Box<Workgroup>>,
    /// Workgroups that a worker had taken but not started, by number.
    unstarted: Vec<Range<u64>>,
    /// The last to come was waiting for something, which a workgroup that has not started may have to do.
    wants_newcomer: bool,
}

pub(crate) struct Dispatch {
    pub device: Arc<Device>,
    pub kernel: Arc<Kernel>,
    pub space: Arc<AddressSpace>,
    pub services: Option<Arc<dyn Services>>,
    pub observing: Vec<Arc<dyn Observe>>,
    pub checks: Option<Arc<rukh_check::Launch>>,
    pub spot_check: Option<SpotCheck>,
    debugging: Option<Box<(&'static dyn Debugger, Debuggee)>>,
    offload: Option<Offload>,
    variant: Arc<Variant>,
    data: Arc<[AtomicU64]>,
    reach: u64,
    rules: Rules,
    watchdog: Watchdog,
    shuffle: Option<Shuffle>,
    lds_bytes: u32,
    grid: Grid,
    count: u64,
    next: AtomicU64,
    has_aside: AtomicBool,
    aside: Mutex<Aside>,
    admission: Admission,
    /// Whether a turn has gone without the interpreter, and whether one has gone with it.
    engines: [AtomicBool; 2],
}

enum Task {
    Start(Range<u64>),
    Resume(Box<Workgroup>),
}

impl Dispatch {
    pub fn new(
        space: Arc<AddressSpace>,
        kernel: Arc<Kernel>,
        variant: Arc<Variant>,
        data: Arc<[AtomicU64]>,
        grid: Grid,
        lds_bytes: u32,
    ) -> Self {
        let device = kernel.device.clone();
        let reach = device.reach();
        let count = grid.group_count().unwrap_or(0);
        Self {
            device,
            kernel,
            space,
            services: None,
            observing: Vec::new(),
            checks: None,
            spot_check: None,
            debugging: None,
            offload: None,
            variant,
            data,
            reach,
            rules: Rules::default(),
            watchdog: Watchdog::default(),
            shuffle: None,
            lds_bytes,
            grid,
            count,
            next: AtomicU64::new(0),
            has_aside: AtomicBool::new(false),
            aside: Mutex::default(),
            admission: Admission::default(),
            engines: Default::default(),
        }
    }

    pub fn inspect(&mut self, checks: Checks, inspection: &Inspection) {
        let reaches_pageable = self.kernel.device.reaches_pageable();
        self.rules = Rules { exact_bounds: checks.memory, writes_are_followed: checks.uninit, reaches_pageable };
        self.watchdog.limit = inspection.timeout;
        self.shuffle = inspection.shuffle.map(|seed| Shuffle::new(seed, self.count, self.capacity()));
    }

    pub fn debug(&mut self, debugger: &'static dyn Debugger) {
        static LAUNCHES: AtomicU64 = AtomicU64::new(0);
        let serial = LAUNCHES.fetch_add(1, Relaxed);
        let launch =
            Debuggee { kernel: self.kernel.clone(), shape: self.variant.shape, groups: self.grid.groups(), serial };
        self.debugging = Some(Box::new((debugger, launch)));
    }

    pub fn is_stepped(&self) -> bool {
        self.debugging.as_deref().is_some_and(|(debugger, launch)| debugger.steps(launch))
    }

    /// How many workgroups the device keeps alive at most.
    fn capacity(&self) -> u64 {
        let threads = u64::from(self.grid.block.iter().product::<u32>().next_multiple_of(64));
        u64::from(self.device.identity().model.compute_units) * (THREADS_PER_UNIT / threads)
    }

    pub fn subject(&self) -> Subject<'_> {
        let [was_compiled, was_interpreted] = self.engines.each_ref().map(|used| used.load(Relaxed));
        let kernel = &*self.kernel;
        let groups = self.grid.groups();
        let block = self.grid.block;
        Subject::Kernel { kernel, groups, block, was_interpreted, was_compiled, offload: self.offload_outcome() }
    }

    pub fn has_work(&self) -> bool {
        self.next.load(Relaxed) < self.count || self.has_aside.load(Relaxed)
    }

    pub fn is_worth_sharing(&self) -> bool {
        !self.awaits_accelerator() && (self.next.load(Relaxed) + 1 < self.count || self.has_aside.load(Relaxed))
    }

    /// Returns when nothing is left to take, or other jobs should have a turn.
    pub fn run_slice(&self, worker: &mut Worker<'_>) {
        let mut idle = None;
        let mut run_length = 1;
        let mut slice = Slice::default();
        while !self.device.is_halted() {
            let goes_on = match self.take(run_length, worker) {
                None => break,
                Some(Task::Resume(group)) => {
                    self.finish(*group, 0..0, worker).map(|group| idle = Some(group)).is_some()
                }
                Some(Task::Start(numbers)) => match idle.take().or_else(|| self.new_group(&mut worker.spare)) {
                    Some(group) => {
                        idle = self.run_timed(group, numbers, worker);
                        // Workgroups that wait for their neighbours must start in order.
                        let is_independent = idle.as_ref().is_some_and(|group| !group.shared.polled);
                        let is_independent = is_independent && self.shuffle.is_none();
                        run_length = if is_independent { LONGEST_RUN.min(4 * run_length) } else { 1 };
                        idle.is_some()
                    }
                    None => {
                        self.postpone(numbers);
                        false
                    }
                },
            };
            if worker.has_other_jobs() && (!goes_on || slice.is_over()) {
                break;
            }
        }
        if let Some(mut group) = idle {
            group.retire();
            worker.spare = Some(group);
        }
    }

    /// As [`Self::run_groups`], and keeps the launch's pace and its time limit.
    fn run_timed(&self, group: Workgroup, numbers: Range<u64>, worker: &Worker<'_>) -> Option<Workgroup> {
        let start = (numbers == (0..1) && self.count <= MOST_BRIEF_GROUPS).then(Instant::now);
        let finished = self.run_groups(group, numbers, worker);
        if let Some(start) = start {
            self.note_pace(finished.as_ref().map(|_| start.elapsed()));
        }
        finished.inspect(|_| self.keep_time(None))
    }

    /// Gives back workgroups for which the device has no slots. Those that have the slots must run first.
    fn postpone(&self, numbers: Range<u64>) {
        let mut aside = self.aside.lock();
        aside.unstarted.push(numbers);
        self.has_aside.store(true, Relaxed);
        drop(aside);
        std::thread::yield_now();
    }

    pub fn is_brief(&self) -> bool {
        let expected = self.variant.group_nanoseconds.load(Relaxed).saturating_mul(self.count);
        self.count <= MOST_BRIEF_GROUPS
            && self.services.is_none()
            && self.shuffle.is_none()
            && self.spot_check.is_none()
            && self.debugging.is_none()
            && !self.awaits_accelerator()
            && expected <= BRIEF.as_nanos() as u64
    }

    /// How long a workgroup took, unless it had to pause.
    fn note_pace(&self, time: Option<Duration>) {
        self.variant.group_nanoseconds.store(time.map_or(u64::MAX, |time| time.as_nanos() as u64), Relaxed);
    }

    /// Runs workgroups before any worker knows of the launch. It stops when one pauses, or they take too long.
    pub fn run_briefly(&self, spare: &mut Option<Workgroup>) {
        let start = Instant::now();
        let Some(mut group) = self.new_group(spare) else { return };
        for number in (1..=self.count).take_while(|_| !self.device.is_halted()) {
            let (id, size) = self.grid.group(number - 1);
            self.next.store(number, Relaxed);
            group.start(id, size);
            if self.turn(&mut group) != Some(Progress::Finished) {
                self.note_pace(None);
                self.aside.lock().groups.push_back(Box::new(group));
                return self.has_aside.store(true, Relaxed);
            }
            let elapsed = start.elapsed();
            self.note_pace(Some(elapsed / number as u32));
            if elapsed > 4 * BRIEF {
                break;
            }
        }
        group.retire();
        *spare = Some(group);
    }

    /// `None` if it needs wave slots, and all are taken.
    fn new_group(&self, spare: &mut Option<Workgroup>) -> Option<Workgroup> {
        let reservation = if self.kernel.needs_wave_slots() { Some(self.reserve_slots()?) } else { None };
        let mut group = self.group_without_slots(spare);
        if let Some(reservation) = reservation {
            group.shared.inputs.placement = reservation.placement.bits();
            group.reservation = Some(Box::new(reservation));
        }
        Some(group)
    }

    fn group_without_slots(&self, spare: &mut Option<Workgroup>) -> Workgroup {
        let view = View::new(self.space.clone(), self.reach, self.data.clone()).with_rules(self.rules);
        let mut group = Workgroup::new(self.variant.header, view, self.kernel.code_map(), self.lds_bytes, spare.take());
        group.shared.observers.extend(self.observing.iter().map(|observing| observing.observer()));
        group
    }

    fn reserve_slots(&self) -> Option<Reservation> {
        let waves = self.grid.block.iter().product::<u32>().div_ceil(self.variant.header.lanes);
        self.device.wave_slots.reserve(self.device.identity().model, waves)
    }

    fn take(&self, run_length: u64, worker: &Worker<'_>) -> Option<Task> {
        if !self.has_aside.load(Relaxed) {
            return self.claim(run_length, worker).map(Task::Start);
        }
        let aside = &mut *self.aside.lock();
        let has_room = (aside.groups.len() as u64) < self.capacity();
        let newcomer = (aside.groups.is_empty() || std::mem::take(&mut aside.wants_newcomer) && has_room).then(|| {
            let earliest = aside.unstarted.iter_mut().min_by_key(|numbers| numbers.start).and_then(Iterator::next);
            aside.unstarted.retain(|numbers| !numbers.is_empty());
            earliest.map(|number| number..number + 1).or_else(|| self.claim(1, worker))
        });
        let task = newcomer.flatten().map(Task::Start).or_else(|| aside.groups.pop_front().map(Task::Resume));
        self.has_aside.store(!aside.groups.is_empty() || !aside.unstarted.is_empty(), Relaxed);
        task
    }

    /// Runs get shorter towards the end, so that the workers finish together.
    fn claim(&self, run_length: u64, worker: &Worker<'_>) -> Option<Range<u64>> {
        let left = self.count.checked_sub(self.next.load(Relaxed)).filter(|&left| left > 0)?;
        let length = (left / (4 * worker.worker_count)).clamp(1, run_length);
        let first = self.next.fetch_add(length, Relaxed);
        (first < self.count).then(|| first..self.count.min(first + length))
    }

    /// Gives the workgroup back if all have finished.
    fn run_groups(&self, mut group: Workgroup, numbers: Range<u64>, worker: &Worker<'_>) -> Option<Workgroup> {
        let mut rest = numbers;
        while !rest.is_empty() {
            // A shuffled launch takes its workgroups one at a time, so none has followers.
            group.shuffle = self.shuffle.as_ref().map(|shuffle| shuffle.waves(rest.start));
            let (id, size) =
                self.grid.group(self.shuffle.as_ref().map_or(rest.start, |shuffle| shuffle.workgroup(rest.start)));
            self.spot_check.iter().for_each(|spot_check| spot_check.choose(&mut group, rest.start, self.count));
            group.start(id, size);
            let whole_ones = (self.grid.threads[0] / self.grid.block[0]).saturating_sub(id[0] + 1);
            group.shared.followers = whole_ones.min(MOST_FOLLOWERS).min((rest.end - rest.start - 1) as u32);
            let progress = self.turn(&mut group)?;
            rest.start += 1 + u64::from(group.shared.inputs.group_id[0] - id[0]);
            if progress == Progress::Paused {
                group = self.finish(group, rest.clone(), worker)?;
            }
        }
        Some(group)
    }

    /// `None` if the device has stopped.
    fn turn(&self, group: &mut Workgroup) -> Option<Progress> {
        let steps = group.shared.work;
        let mut variant = &*self.variant;
        if let Some(spot_check) = &self.spot_check {
            group.shared.followers = 0;
            variant = spot_check.variant_for(group).unwrap_or(variant);
        }
        let outcome = match self.debugging.as_deref() {
            Some((debugger, launch)) => debugger.run(launch, &*variant.program, group),
            None => variant.program.run(group),
        };
        let outcome = outcome.inspect_err(|fault| self.fail(group, fault));
        let used = &self.engines[usize::from(group.shared.work != steps)];
        if !used.load(Relaxed) {
            used.store(true, Relaxed);
        }
        if outcome.as_ref().is_ok_and(|&progress| progress == Progress::Paused)
            && self.services.as_ref().is_some_and(|services| services.attend())
        {
            group.shared.polled = false;
        }
        outcome.ok().filter(|_| !self.device.is_halted())
    }

    /// Only the device's first failure is explained.
    fn fail(&self, group: &mut Workgroup, fault: &Fault) {
        let failure = match fault.cause {
            Cause::Outside { .. } => Failure::IllegalAddress,
            Cause::Trap(Trap::Requested) => Failure::Trap,
            Cause::Trap(Trap::Unsupported) => Failure::Other,
        };
        let assertion = || self.services.as_ref()?.failed_assertion();
        let explain = |group: &Workgroup| explain::fault(&self.kernel.subject, group, fault, assertion());
        self.device.fail(failure, || match self.debugging.as_deref() {
            Some((debugger, launch)) => debugger.stop_at_fault(launch, group, fault, &explain),
            None => explain(group),
        });
    }

    /// `group` is the one that has just paused.
    fn keep_time(&self, group: Option<&Workgroup>) {
        let Some(elapsed) = self.watchdog.elapsed().filter(|_| group.is_some() || !self.has_aside.load(Relaxed)) else {
            return;
        };
        let subject = &*self.kernel.subject;
        let program = &*self.variant.program;
        let all_groups = self.count;
        let started_groups = self.next.load(Relaxed).min(self.count);
        let stall = &Stall { subject, program, group, elapsed, started_groups, all_groups };
        match self.watchdog.is_over(elapsed) {
            true if group.is_some() || self.has_work() => self.device.fail(Failure::Timeout, || explain::hang(stall)),
            true => {}
            false => self.watchdog.tell(stall),
        }
    }

    /// Runs a paused workgroup to its end, unless it has to make way. Then it is put aside, and `rest` with it.
    fn finish(&self, mut group: Workgroup, rest: Range<u64>, worker: &Worker<'_>) -> Option<Workgroup> {
        let mut slice = Slice::default();
        loop {
            group.shared.polled = false;
            if self.turn(&mut group)? == Progress::Finished {
                self.admission.note_progress();
                return Some(group);
            }
            self.keep_time(Some(&group));
            let has_polled = group.shared.polled;
            if has_polled {
                // What it waits for may be up to a host thread that wants this core.
                std::thread::yield_now();
            }
            let others_are_paused = worker.has_other_jobs() || self.has_aside.load(Relaxed);
            if !others_are_paused && !self.has_work() && rest.is_empty() {
                continue;
            }
            let is_over = slice.is_over();
            let is_waiting = has_polled || is_over && self.is_stalled();
            if is_waiting || others_are_paused && (self.shuffle.is_some() || is_over) {
                let aside = &mut *self.aside.lock();
                aside.groups.push_back(Box::new(group));
                aside.unstarted.extend((!rest.is_empty()).then_some(rest));
                aside.wants_newcomer |= is_waiting;
                self.has_aside.store(true, Relaxed);
                return None;
            }
        }
    }

    /// Whether another workgroup should start, in case those that run wait for it.
    fn is_stalled(&self) -> bool {
        self.variant.program.may_wait() && self.admission.extra_groups() > self.aside.lock().groups.len()
    }
}

/// Starts when it is first asked, so that work which nothing competes with never reads the clock.
#[derive(Default)]
struct Slice(Option<Instant>);

impl Slice {
    fn is_over(&mut self) -> bool {
        self.0.get_or_insert_with(Instant::now).elapsed() >= SLICE
    }
}
