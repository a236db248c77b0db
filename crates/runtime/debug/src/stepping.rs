//! Runs a workgroup one instruction at a time, until it should stop.

use crate::evaluate::Evaluator;
use crate::spy::{self, Seen, Spy};
use crate::target::{Bindings, Target};
use crate::thread::{Thread, read_memory};
use crate::value::Value;
use rukh_device::{Debuggee, Kernel};
use rukh_exec::{Outcome, Program, Progress, Shared, Stop, WaveState, Workgroup, lanes_of};
use rukh_object::debug_info::{DebugInfo, TypeRef};
use rukh_report::debugging::{Id, Reason, Resume};
use std::cell::RefCell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// A wave lets the others run after so many instructions.
const STEPS_PER_TURN: u64 = 2000;
/// Waves that have stopped wait so many turns for the others, which may be waiting for them.
const PATIENCE: u32 = 50;

/// Where a wave is in the source, as its user sees it. What was inlined from a header counts as its caller's.
#[derive(Clone, PartialEq)]
struct Position {
    /// The real calls, and then the inlined ones.
    depth: (usize, usize),
    line: Option<(String, u32)>,
    is_in_header: bool,
}

impl Position {
    fn of(wave: &WaveState, kernel: &Kernel) -> Self {
        let frames = kernel.frames(wave.pc.unwrap_or(0));
        let own = frames.iter().position(|frame| !frame.is_in_system_header());
        let skipped = own.unwrap_or(0);
        let line = frames.get(skipped).map(|frame| (frame.file.clone(), frame.line));
        Self { depth: (wave.calls.len(), frames.len() - skipped), line, is_in_header: own.is_none() }
    }
}

/// How far a wave is to go for one of its threads.
struct Goal {
    how: Resume,
    from: Position,
    lane: u32,
}

#[derive(Clone)]
pub struct Event {
    pub reason: Reason,
    pub lane: u32,
    pub remark: Option<String>,
}

#[derive(Default)]
pub struct WaveControl {
    pub parked: Option<Event>,
    goal: Option<Goal>,
    /// It has stopped at its pc already.
    is_leaving: bool,
    pub callers: Vec<Vec<u32>>,
}

/// An attachment of the workgroup.
#[derive(Default)]
pub struct Control {
    pub waves: Vec<WaveControl>,
    /// The thread that the user is stepping, by its wave.
    stepped_wave: Option<usize>,
    turns_waited: u32,
    /// Set while a step or a stop is under way.
    pub target: Option<Arc<Target>>,
}

pub struct Watchpoint {
    pub number: u32,
    /// Flat addresses.
    pub bytes: Range<u64>,
    pub ty: TypeRef,
    /// That of the type.
    pub kernel: Arc<Kernel>,
    /// For shared memory, the launch and the workgroup.
    pub owner: Option<(u64, Id)>,
    pub value: Option<Vec<u8>>,
}

/// A workgroup that the user has asked for, and where it is to stop.
#[derive(Clone, Copy)]
pub struct WantedBlock {
    pub launch: u64,
    pub block: Id,
    pub pc: u64,
}

/// What the user has set up, for all workgroups.
#[derive(Default)]
pub struct Wishes {
    pub watchpoints: Vec<Watchpoint>,
    pub wanted_block: Option<WantedBlock>,
    /// The number of the thread that was chosen last. It stays chosen whenever it is among those that stop.
    pub favourite: u32,
}

/// Why a workgroup stops, and for which wave.
pub struct Halt {
    pub wave: usize,
    pub event: Event,
    /// For a finding: the instruction's pc, and what it has done.
    pub undone: Option<(Option<u64>, Seen)>,
}

pub struct Turn<'t> {
    pub launch: &'t Debuggee,
    pub target: &'t Target,
    pub info: &'t DebugInfo,
    pub bindings: &'t Bindings,
    pub wishes: &'t mut Wishes,
    pub control: &'t mut Control,
}

impl Control {
    pub fn is_engaged(&self) -> bool {
        self.waves.iter().any(|wave| wave.parked.is_some() || wave.goal.is_some())
    }

    pub fn resume(&mut self, how: Resume, chosen: [u32; 2], waves: &[WaveState], kernel: &Kernel) {
        let [chosen_wave, chosen_lane] = chosen;
        self.stepped_wave = (how != Resume::Continue).then_some(chosen_wave as usize);
        self.turns_waited = 0;
        for (control, wave) in self.waves.iter_mut().zip(waves) {
            let parked_lane = control.parked.take().map(|event| event.lane);
            control.is_leaving |= parked_lane.is_some();
            // The waves that have stopped together take the step together.
            let lane = if wave.index == chosen_wave { Some(chosen_lane) } else { parked_lane };
            control.is_leaving |= wave.index == chosen_wave && how != Resume::Continue;
            control.goal = lane.filter(|_| how != Resume::Continue).map(|lane| Goal {
                how,
                from: Position::of(wave, kernel),
                lane,
            });
        }
    }
}

impl Turn<'_> {
    pub fn run(&mut self, group: &mut Workgroup) -> Outcome<(Progress, Option<Halt>)> {
        let program = self.target.program(self.launch.shape);
        for watchpoint in &mut self.wishes.watchpoints {
            watchpoint.value = watchpoint.read(&mut group.shared);
        }
        let mut halt = None;
        group.shared.observers.push(Box::new(Spy));
        let progress = group.run_waves(|wave, shared| self.run_wave(&*program, wave, shared, &mut halt));
        group.shared.observers.pop();
        Ok((progress?, halt.or_else(|| self.settle(group.active_waves()))))
    }

    fn run_wave(
        &mut self,
        program: &dyn Program,
        wave: &mut WaveState,
        shared: &mut Shared,
        halt: &mut Option<Halt>,
    ) -> Outcome<Stop> {
        let number = wave.index as usize;
        for _ in 0..STEPS_PER_TURN {
            if halt.is_some() || self.control.waves[number].parked.is_some() {
                break;
            }
            if !std::mem::take(&mut self.control.waves[number].is_leaving) {
                self.control.waves[number].parked = self.reason_to_park(wave, shared);
                if self.control.waves[number].parked.is_some() {
                    break;
                }
            }
            let pc = wave.pc;
            let (outcome, mut seen) = spy::during(|| program.run_wave(wave, shared));
            self.target.steps.fetch_add(1, Relaxed);
            let stop = outcome.inspect_err(|_| seen.log.undo(shared))?;
            let callers = &mut self.control.waves[number].callers;
            if callers.len() + 1 == wave.calls.len() {
                callers.push(wave.registers.clone());
            }
            callers.resize(wave.calls.len(), Vec::new());
            *halt = self.halt_after(pc, seen, wave, shared);
            if stop != Stop::Yield {
                return Ok(stop);
            }
        }
        Ok(Stop::Yield)
    }

    /// For what an instruction has just done.
    fn halt_after(&mut self, pc: Option<u64>, seen: Seen, wave: &WaveState, shared: &mut Shared) -> Option<Halt> {
        let halt = |reason, lane, undone| Halt {
            wave: wave.index as usize,
            event: Event { reason, lane, remark: None },
            undone,
        };
        if let Some(finding) = &seen.finding {
            let [width, height, _] = shared.inputs.group_size;
            let thread = finding.site.thread.map(|[x, y, z]| (z * height + y) * width + x);
            let lanes = shared.header.lanes;
            let lane = thread.filter(|thread| thread / lanes == wave.index).map_or(0, |thread| thread % lanes);
            return Some(halt(Reason::Finding(finding.message.clone()), lane, Some((pc, seen))));
        }
        let own = (self.launch.serial, shared.inputs.group_id);
        for watchpoint in self.wishes.watchpoints.iter_mut().filter(|it| it.owner.is_none_or(|owner| owner == own)) {
            let overlaps =
                |bytes: &Range<u64>| bytes.start < watchpoint.bytes.end && watchpoint.bytes.start < bytes.end;
            let Some(&(lane, _)) = seen.stores.iter().rfind(|(_, bytes)| overlaps(bytes)) else { continue };
            let new = watchpoint.read(shared);
            let old = std::mem::replace(&mut watchpoint.value, new.clone());
            if old != new {
                let kernel = &watchpoint.kernel;
                let info = kernel.object().debug_info()?;
                let thread = Thread { kernel, info, wave, callers: &[], lane, shared: RefCell::new(shared) };
                let [old, new] = [old, new]
                    .map(|bytes| thread.text(&Value::of_bytes(watchpoint.ty.clone(), bytes.unwrap_or_default())));
                return Some(halt(Reason::Watchpoint { number: watchpoint.number, old, new }, lane, None));
            }
        }
        None
    }

    /// Before the instruction at the wave's pc.
    fn reason_to_park(&self, wave: &WaveState, shared: &mut Shared) -> Option<Event> {
        let pc = wave.pc?;
        let lanes = shared.header.lanes;
        // Code that saves whole registers turns on lanes that have no thread.
        let threads = shared.inputs.group_size.iter().product::<u32>() - wave.index * lanes;
        let active = wave.active(&shared.header) & u64::MAX >> (64 - threads.min(64));
        let favourite = self.wishes.favourite.wrapping_sub(wave.index * lanes);
        let is_favourite = |lane: &u32| *lane == favourite;
        let each_lane = || lanes_of(active).map(|lane| lane as u32);
        let candidates = || each_lane().filter(is_favourite).chain(each_lane().filter(|lane| !is_favourite(lane)));
        let step = |lane| Event { reason: Reason::Step, lane, remark: None };
        if let Some(wanted) = self.wishes.wanted_block.filter(|wanted| wanted.launch == self.launch.serial) {
            return candidates().next().filter(|_| (wanted.block, wanted.pc) == (shared.inputs.group_id, pc)).map(step);
        }
        let control = &self.control.waves[wave.index as usize];
        // While one thread takes a step, the breakpoints of waves that are behind must not hold it up.
        let heeds_breakpoints = self.control.stepped_wave.is_none() || control.goal.is_some();
        for binding in self.bindings.get(&pc).into_iter().flatten().filter(|_| heeds_breakpoints) {
            for lane in candidates().filter(|&lane| control.goal.as_ref().is_none_or(|goal| goal.lane == lane)) {
                let kernel = &*self.target.kernel;
                let shared = RefCell::new(&mut *shared);
                let thread = Thread { kernel, info: self.info, wave, callers: &control.callers, lane, shared };
                let frame = thread.user_frame();
                let holds = binding.condition.as_ref().map_or(Ok(true), |condition| {
                    let frame = frame.as_ref().ok_or("the code has no name")?;
                    Evaluator { frame, groups: self.launch.groups }.holds(condition.as_ref()?)
                });
                if holds != Ok(false) {
                    let remark = holds.err().map(|why| format!("its condition has no value: {why}"));
                    return Some(Event { reason: Reason::Breakpoint(binding.number), lane, remark });
                }
            }
        }
        let goal = control.goal.as_ref()?;
        let is_active = active >> goal.lane & 1 != 0;
        (goal.how == Resume::Instruction || is_active && self.is_reached(goal, wave, pc)).then(|| step(goal.lane))
    }

    fn is_reached(&self, goal: &Goal, wave: &WaveState, pc: u64) -> bool {
        let starts_statement = self.info.row_starting_at(pc).is_some_and(|row| row.starts_statement && row.line > 0);
        let has_returned = wave.calls.len() < goal.from.depth.0;
        if !starts_statement && !has_returned {
            return self.info.rows.is_empty() && goal.how != Resume::Finish;
        }
        let now = Position::of(wave, &self.target.kernel);
        let is_in_body = || self.info.scopes_at(pc).first().is_some_and(|it| pc >= self.info.after_prologue(it));
        match goal.how {
            _ if now.depth < goal.from.depth => goal.how == Resume::Finish || now.line.is_some() && !now.is_in_header,
            Resume::Finish => false,
            _ if now.depth == goal.from.depth => now.line != goal.from.line,
            how => how == Resume::Step && !now.is_in_header && is_in_body(),
        }
    }

    /// At the end of a turn. The workgroup stops once the waves that are not parked have had their chance.
    fn settle(&mut self, waves: &[WaveState]) -> Option<Halt> {
        let control = &mut *self.control;
        control.stepped_wave.take_if(|stepped| waves[*stepped].blocked == Some(Stop::Finished));
        let parked = || control.waves.iter().enumerate().filter_map(|(number, it)| Some((number, it.parked.clone()?)));
        parked().next()?;
        let is_running = |(it, wave): (&WaveControl, &WaveState)| {
            it.parked.is_none() && wave.blocked.is_none() && (control.stepped_wave.is_none() || it.goal.is_some())
        };
        if control.waves.iter().zip(waves).any(is_running) && control.turns_waited < PATIENCE {
            control.turns_waited += 1;
            return None;
        }
        let lanes = self.target.kernel.code().lanes();
        let favourite = parked().find(|(number, event)| *number as u32 * lanes + event.lane == self.wishes.favourite);
        let chosen = match control.stepped_wave {
            Some(stepped) => parked().find(|(number, _)| *number == stepped),
            None => favourite.or_else(|| parked().next()),
        };
        if chosen.is_none() {
            // The thread that takes the step may be waiting for these.
            control.turns_waited = 0;
            for (it, wave) in control.waves.iter_mut().zip(waves).filter(|(it, _)| it.parked.is_some()) {
                it.parked = None;
                it.is_leaving = true;
                it.goal.iter_mut().for_each(|goal| goal.from = Position::of(wave, &self.target.kernel));
            }
        }
        chosen.map(|(wave, event)| Halt { wave, event, undone: None })
    }
}

impl Watchpoint {
    fn read(&self, shared: &mut Shared) -> Option<Vec<u8>> {
        read_memory(shared, [0, 0], self.bytes.start, self.bytes.end - self.bytes.start)
    }
}
