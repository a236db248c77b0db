//! Gives each run of a wave to compiled code where there is some, and else to another engine.

use crate::background::{Background, Policy};
use crate::calls::{WaveContext, status};
use crate::compile::{Promise, Request, Tools};
use crate::loader::{Loaded, Turn};
use crate::state::{GroupData, WaveData};
use crate::x86::Simd;
use parking_lot::RwLock;
use rukh_exec::{BARRIERS_PER_TURN, Engine, Outcome, Program, Progress, Shared, Stop, WaveState, Workgroup};
use rukh_ir::{Entry, Source};
use rustc_hash::FxHashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// After so many interpreted steps in a region, the cache is asked for it.
const WARM: u64 = 20_000;
/// After so many, which take about as long as starting LLVM, it is compiled.
const HOT: u64 = 1_000_000;
/// A workgroup that has been interpreted for so long asks for code that starts where its waves are now.
const LONG_RUNNING: u64 = 4_000_000;

pub struct Jit {
    fallback: Box<dyn Engine>,
    policy: Policy,
    background: Arc<Background>,
}

impl Jit {
    /// `helper` is an executable that calls `rukh_llvm::serve`.
    pub fn new(
        fallback: Box<dyn Engine>,
        policy: Policy,
        simd: Result<Simd, &'static str>,
        helper: PathBuf,
        cache: Option<PathBuf>,
    ) -> Self {
        Self { fallback, policy, background: Arc::new(Background::new(Tools { simd, helper, cache })) }
    }
}

impl Engine for Jit {
    fn load(&self, source: Arc<dyn Source>) -> Box<dyn Program> {
        Box::new(Tiered {
            fallback: self.fallback.load(source.clone()),
            source,
            policy: self.policy,
            background: self.background.clone(),
            launch: Region::new(Entry::Launch),
            others: boxcar::Vec::new(),
            numbers: RwLock::default(),
        })
    }
}

struct Region {
    entry: Entry,
    steps: AtomicU64,
    promise: Promise,
}

impl Region {
    fn new(entry: Entry) -> Self {
        Self { entry, steps: AtomicU64::new(0), promise: Promise::default() }
    }

    fn code(&self) -> Option<&Loaded> {
        self.promise.get()?.as_ref()
    }

    fn has_failed(&self) -> bool {
        matches!(self.promise.get(), Some(None))
    }
}

struct Tiered {
    source: Arc<dyn Source>,
    fallback: Box<dyn Program>,
    policy: Policy,
    background: Arc<Background>,
    /// Number 0. The others follow.
    launch: Region,
    others: boxcar::Vec<Region>,
    numbers: RwLock<FxHashMap<Entry, u32>>,
}

impl Tiered {
    #[inline]
    fn region(&self, number: u32) -> &Region {
        number.checked_sub(1).map_or(&self.launch, |other| &self.others[other as usize])
    }

    /// Makes the wave's pc the start of its region.
    fn enter_region(&self, wave: &mut WaveState, shared: &Shared) {
        let entry = wave.entry();
        let known = self.numbers.read().get(&entry).copied();
        let add = || self.others.push(Region::new(entry)) as u32 + 1;
        let data = WaveData::of(wave);
        data.region = known.unwrap_or_else(|| *self.numbers.write().entry(entry).or_insert_with(add));
        data.work_at_entry = shared.work;
    }

    fn request(&self, region: &Region, may_compile: bool) {
        self.background.submit(Request {
            source: self.source.clone(),
            entry: region.entry,
            may_compile,
            promise: region.promise.clone(),
        });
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

    #[cold]
    fn run_without_code(&self, region: &Region, wave: &mut WaveState, shared: &mut Shared) -> Outcome<Stop> {
        if self.policy == Policy::Always && region.entry != wave.entry() && !region.has_failed() {
            self.enter_region(wave, shared);
            return self.run_wave(wave, shared);
        }
        if self.policy == Policy::Always && region.promise.get().is_none() {
            if region.steps.swap(HOT, Relaxed) < HOT {
                self.request(region, true);
            }
            region.promise.wait();
            return self.run_wave(wave, shared);
        }
        let before = shared.work;
        let stop = self.fallback.run_wave(wave, shared)?;
        if region.steps.load(Relaxed) < HOT {
            let earlier = region.steps.fetch_add(shared.work - before, Relaxed);
            let reaches = |threshold| earlier < threshold && earlier + shared.work - before >= threshold;
            if reaches(HOT) || reaches(WARM) {
                self.request(region, reaches(HOT));
            }
        }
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
        // Waves that run as one must start together, which is too late once any has been interpreted.
        let may_start = |code: &Loaded| region.entry == wave.entry() && (code.waves_as_one == 1 || shared.work == 0);
        match region.code().filter(|code| wave.is_suspended || may_start(code)) {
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
            Some(data) => self.region(data.region).code()?.pc(data.resume_point),
            None => self.fallback.pc(wave),
        }
    }

    fn may_wait(&self) -> bool {
        self.launch.code().is_none_or(|code| code.may_wait)
    }

    /// Most waves never leave the kernel's first region, and many run for only nanoseconds between barriers.
    fn run(&self, group: &mut Workgroup) -> Outcome<Progress> {
        let followers = std::mem::take(&mut group.shared.followers);
        if let Some(code) = self.launch.code()
            && let Some((waves, shared)) = group.waves_in_step()
            && let Some(progress) = self.run_in_step(code, waves, shared, followers)?
        {
            return Ok(progress);
        }
        group.run_waves(|wave, shared| self.run_wave(wave, shared))
    }
}
