//! Gives each run of a wave to compiled code where there is some, and else to another engine.

use crate::background::Background;
use crate::calls::{WaveContext, status};
use crate::compile::{Region, Tools};
use crate::loader::{Loaded, Turn};
use crate::state::{GroupData, WaveData};
use parking_lot::Mutex;
use rukh_exec::{BARRIERS_PER_TURN, Engine, Outcome, Program, Progress, Shared, Stop, WaveState, Workgroup};
use rukh_ir::{Entry, Source};
use rukh_plan::Aim;
use rustc_hash::FxHashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

/// A region is compiled after so many interpreted steps, which take about as long as starting LLVM.
const HOT: u64 = 1_000_000;
/// A large one must also have cost one part in so many of what compiling it will.
const PARTS_OF_COMPILE: u64 = 16;
/// So many cores interpret a region about as quickly as one runs its code.
const CORES_THAT_KEEP_UP: u64 = 16;
/// Code is compiled again for speed once it has run for about so many times as long as its first compile took.
const COMPILES_BEFORE_BEST: u64 = 2;
const NANOSECONDS_PER_STEP: u64 = 15;
/// A workgroup that has been interpreted for so long asks for code that starts where its waves are now.
const LONG_RUNNING: u64 = 4_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    /// Interpret first, and compile in the background what proves hot.
    WhenHot,
    /// Compile every region before it first runs.
    Always,
}

pub struct Jit {
    fallback: Box<dyn Engine>,
    policy: Policy,
    background: Arc<Background>,
}

impl Jit {
    pub fn new(fallback: Box<dyn Engine>, policy: Policy, tools: Tools) -> Self {
        Self { fallback, policy, background: Arc::new(Background::new(tools)) }
    }
}

impl Engine for Jit {
    fn load(&self, source: Arc<dyn Source>) -> Box<dyn Program> {
        let aim = if self.policy == Policy::Always { Aim::Best } else { Aim::First };
        Box::new(Tiered {
            fallback: self.fallback.load(source.clone()),
            launch: recalled(Region::new(source, Entry::Launch, aim), &self.background),
            best: OnceLock::new(),
            policy: self.policy,
            background: self.background.clone(),
            others: boxcar::Vec::new(),
            numbers: Mutex::default(),
        })
    }
}

/// A new region, with its code if the cache has that.
fn recalled(region: Region, background: &Background) -> Arc<Region> {
    background.backend().iter().for_each(|backend| backend.recall(&region));
    Arc::new(region)
}

struct Tiered {
    fallback: Box<dyn Program>,
    policy: Policy,
    background: Arc<Background>,
    /// Number 0. The others follow.
    launch: Arc<Region>,
    /// The same again, if its first code may be improved.
    best: OnceLock<Arc<Region>>,
    others: boxcar::Vec<Arc<Region>>,
    numbers: Mutex<FxHashMap<Entry, u32>>,
}

impl Tiered {
    #[inline]
    fn region(&self, number: u32) -> &Arc<Region> {
        number.checked_sub(1).map_or(&self.launch, |other| &self.others[other as usize])
    }

    /// The code of a region for this workgroup, which keeps to the one that it began in.
    #[inline]
    fn code<'r>(&'r self, region: &'r Region, shared: &mut Shared) -> Option<&'r Loaded> {
        let code = region.code()?;
        if code.may_improve && GroupData::of(shared).is_in_best_code { self.best.get()?.code() } else { Some(code) }
    }

    /// Runs a workgroup of a kernel whose first code may be improved, and asks for that once it has run for long.
    fn run_improving(&self, group: &mut Workgroup) -> Outcome<Progress> {
        let best = self.best.get_or_init(|| recalled(self.launch.for_best_code(), &self.background));
        let is_new = |wave: &WaveState| wave.pc.is_none() && !wave.is_suspended && wave.blocked.is_none();
        if group.active_waves().iter().all(is_new) {
            GroupData::of(&mut group.shared).is_in_best_code = best.code().is_some();
        }
        let start = (best.submitted.get().is_none() && best.code().is_none()).then(Instant::now);
        let progress = self.run_turn(group);
        if let Some(start) = start {
            let steps = start.elapsed().as_nanos() as u64 / NANOSECONDS_PER_STEP;
            if best.steps.fetch_add(steps, Relaxed) >= COMPILES_BEFORE_BEST * best.compile_steps() {
                self.background.submit(best);
            }
        }
        progress
    }

    /// Observers are told where each workgroup starts, so none has followers.
    fn run_observed(&self, group: &mut Workgroup) -> Outcome<Progress> {
        group.shared.followers = 0;
        group.shared.note_calls(&[]);
        let progress = self.run_any(group);
        if !std::mem::take(&mut group.shared.needs_restart) {
            return progress;
        }
        group.start(group.shared.inputs.group_id, group.shared.inputs.group_size);
        self.run_any(group)
    }

    #[inline]
    fn run_any(&self, group: &mut Workgroup) -> Outcome<Progress> {
        let may_improve = self.launch.code().is_some_and(|code| code.may_improve);
        if may_improve { self.run_improving(group) } else { self.run_turn(group) }
    }

    /// Most waves never leave the kernel's first region, and many run for only nanoseconds between barriers.
    fn run_turn(&self, group: &mut Workgroup) -> Outcome<Progress> {
        let followers = std::mem::take(&mut group.shared.followers);
        if !group.shared.needs_interpreter
            && let Some(code) = self.code(&self.launch, &mut group.shared)
            && let Some((waves, shared)) = group.waves_in_step()
            && let Some(progress) = self.run_in_step(code, waves, shared, followers)?
        {
            return Ok(progress);
        }
        group.run_waves(|wave, shared| self.run_wave(wave, shared))
    }

    /// Makes the wave's pc the start of its region. A worker takes the lock once for each region in a launch.
    fn enter_region(&self, wave: &mut WaveState, shared: &mut Shared) {
        let entry = wave.entry();
        let region = || recalled(Region::new(self.launch.source.clone(), entry, Aim::Best), &self.background);
        let add = || self.others.push(region()) as u32 + 1;
        let look_up = || *self.numbers.lock().entry(entry).or_insert_with(add);
        let data = WaveData::of(wave);
        data.region = *GroupData::of(shared).regions.entry(entry).or_insert_with(look_up);
        data.work_at_entry = shared.work;
    }

    /// Takes over from compiled code what it says of a wave.
    #[inline(always)]
    fn settle(&self, code: &Loaded, context: &WaveContext, wave: &mut WaveState, shared: &mut Shared) -> Outcome<Stop> {
        code.note_stop(wave, context.point);
        match context.point {
            status::FIRST_POINT.. => Ok(if context.point.is_multiple_of(2) { Stop::Barrier } else { Stop::Yield }),
            status::FINISHED => Ok(Stop::Finished),
            status::JUMP => {
                wave.jump(context.pc, shared);
                self.enter_region(wave, shared);
                Ok(Stop::Jump)
            }
            _ => Err(GroupData::of(shared).fault.take().expect("compiled code names its fault")),
        }
    }

    /// Runs all waves in one call, from barrier to barrier. `None` if one has yielded or jumped, and the turn goes on.
    #[inline(always)]
    fn run_in_step(
        &self,
        code: &Loaded,
        waves: &mut [WaveState],
        shared: &mut Shared,
        followers: u32,
    ) -> Outcome<Option<Progress>> {
        code.run(waves, shared, Turn { rounds: BARRIERS_PER_TURN, followers }, |stopped, stops, waves, shared| {
            if stops.iter().all(|context| context.point == status::FINISHED) {
                return Ok(Some(Progress::Finished));
            }
            for (at, (context, wave)) in
                stops.iter().zip(waves).enumerate().filter(|(_, (context, _))| context.point != status::START)
            {
                // Those after the one that stopped have yet to leave a barrier that is open.
                let waits = at < stopped && stopped < stops.len();
                let stop = self.settle(code, context, wave, shared)?;
                wave.blocked = (stop == Stop::Finished || stop == Stop::Barrier && waits).then_some(stop);
            }
            Ok((stopped == stops.len()).then_some(Progress::Paused))
        })
    }

    /// Counts interpreted steps, and asks for the region's code when that is worth it.
    ///
    /// Where cores are few, interpreting on would only slow the compile. So once a region has cost enough, the worker
    /// waits for its code, for about as long as that should take.
    fn warm_up(&self, region: &Arc<Region>, steps: u64) {
        if region.outcome.get().is_some() {
            return;
        }
        let steps = region.steps.fetch_add(steps, Relaxed) + steps;
        let compile_steps = region.compile_steps();
        if steps >= HOT.max(compile_steps / PARTS_OF_COMPILE) {
            self.background.submit(region);
        }
        let is_worth_waiting = steps >= compile_steps * self.background.cores as u64 / CORES_THAT_KEEP_UP;
        if let Some(&submitted) = region.submitted.get().filter(|_| is_worth_waiting) {
            let deadline = submitted + 2 * Duration::from_nanos(compile_steps * NANOSECONDS_PER_STEP);
            while region.outcome.get().is_none() && Instant::now() < deadline {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
    }

    #[cold]
    fn run_without_code(&self, region: &Arc<Region>, wave: &mut WaveState, shared: &mut Shared) -> Outcome<Stop> {
        if self.policy == Policy::Always && region.entry != wave.entry() && !region.has_failed() {
            self.enter_region(wave, shared);
            return self.run_wave(wave, shared);
        }
        if self.policy == Policy::Always && region.outcome.get().is_none() {
            self.background.submit(region);
            region.outcome.wait();
            return self.run_wave(wave, shared);
        }
        let before = shared.work;
        let stop = self.fallback.run_wave(wave, shared)?;
        // The first region may take in its callees, which then need no code of their own.
        let is_taken_in = self.launch.fingerprint.may_inline && self.launch.outcome.get().is_none();
        self.warm_up(if is_taken_in { &self.launch } else { region }, shared.work - before);
        let is_long_running = stop != Stop::Finished && shared.work - WaveData::of(wave).work_at_entry >= LONG_RUNNING;
        if stop == Stop::Jump || is_long_running {
            self.enter_region(wave, shared);
        }
        Ok(stop)
    }
}

impl Program for Tiered {
    #[inline(never)]
    fn run_wave(&self, wave: &mut WaveState, shared: &mut Shared) -> Outcome<Stop> {
        let region = self.region(WaveData::of(wave).region);
        if shared.needs_interpreter && !wave.is_suspended {
            return self.fallback.run_wave(wave, shared);
        }
        if shared.header.is_observed {
            shared.note_calls(&wave.calls);
        }
        let code = self.code(region, shared);
        // Waves that run as one must start together, which is too late once any has been interpreted.
        let may_start = |code: &Loaded| region.entry == wave.entry() && (code.waves_as_one == 1 || shared.work == 0);
        match code.filter(|code| wave.is_suspended || may_start(code)) {
            Some(code) if code.is_follower(wave) => Ok(Stop::Finished),
            Some(code) => {
                let turn = Turn { rounds: 1, followers: 0 };
                code.run(std::slice::from_mut(wave), shared, turn, |_, stops, waves, shared| {
                    self.settle(code, &stops[0], &mut waves[0], shared)
                })
            }
            None => self.run_without_code(region, wave, shared),
        }
    }

    fn pc(&self, wave: &WaveState) -> Option<u32> {
        match wave.attachments.get::<WaveData>().filter(|_| wave.is_suspended) {
            Some(data) => {
                let mut codes =
                    self.best.get().into_iter().chain([self.region(data.region)]).filter_map(|it| it.code());
                codes.find(|code| code.has_suspended(wave))?.pc(data.resume_point)
            }
            None => self.fallback.pc(wave),
        }
    }

    fn may_wait(&self) -> bool {
        self.launch.code().is_none_or(|code| code.may_wait)
    }

    fn run(&self, group: &mut Workgroup) -> Outcome<Progress> {
        if group.shared.header.is_observed { self.run_observed(group) } else { self.run_any(group) }
    }
}
