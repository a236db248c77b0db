//! Talks to `rukh debug`, and chooses which workgroups are stepped.

use crate::Result;
use crate::scene::Scene;
use crate::spy::{self, Seen};
use crate::stepping::{Control, Event, Halt, Turn, Wishes};
use crate::target::{Bindings, Target};
use parking_lot::Mutex;
use rukh_device::{Debuggee, Debugger};
use rukh_exec::{Fault, Outcome, Program, Progress, StoreLog, Workgroup};
use rukh_report::debugging::{Answer, Message, Question, Reason, Request, Resume, Settings, Stop, line_of, messages};
use rukh_report::{Finding, Site};
use rustix::process::{Signal, getpid, kill_process};
use std::collections::HashMap;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, OnceLock};

/// Each kernel is stepped for so many instructions even without a breakpoint. A small program that has a finding then
/// stops with all its values, and a large one loses a tenth of a second.
const FREE_STEPS: u64 = 500_000;

static AGENT: OnceLock<Agent> = OnceLock::new();

struct Known {
    target: Arc<Target>,
    /// `None` once the breakpoints have changed.
    bindings: Option<Arc<Bindings>>,
}

#[derive(Default)]
struct Setup {
    settings: Settings,
    /// By the address of the kernel, which the target keeps.
    kernels: HashMap<usize, Known>,
}

/// Whoever holds this may step a workgroup, and stop.
struct Stage {
    wishes: Wishes,
    requests: Receiver<Request>,
}

struct Agent {
    /// A forked child has no thread that listens.
    process: u32,
    socket: Mutex<UnixStream>,
    /// The scheduler asks for it, so it is never held while the program is stopped.
    setup: Mutex<Setup>,
    stage: Mutex<Stage>,
    is_interrupted: AtomicBool,
}

/// `None` unless the process runs under `rukh debug`. `prepare_thread` runs first on the thread that listens.
pub fn attach(prepare_thread: fn()) -> Option<&'static dyn Debugger> {
    let socket = UnixStream::connect(rukh_settings::path(rukh_settings::variable::DEBUGGER)?).ok()?;
    let mut requests = messages(socket.try_clone().ok()?);
    let Request::Configure(settings) = requests.next()? else { return None };
    let (forward, forwarded) = channel();
    let agent = AGENT.get_or_init(|| Agent {
        process: std::process::id(),
        socket: Mutex::new(socket),
        setup: Mutex::new(Setup { settings, ..Setup::default() }),
        stage: Mutex::new(Stage { wishes: Wishes::default(), requests: forwarded }),
        is_interrupted: AtomicBool::new(false),
    });
    let listen = move || {
        prepare_thread();
        for request in requests {
            match request {
                Request::Configure(settings) => agent.configure(settings),
                Request::Interrupt => agent.is_interrupted.store(true, Relaxed),
                request => _ = forward.send(request),
            }
        }
        // As under gdb, a program ends with its debugger.
        let _ = kill_process(getpid(), Signal::KILL);
    };
    std::thread::Builder::new().name("rukh-debug".into()).spawn(listen).ok()?;
    Some(agent)
}

/// Returns when the user goes on, or at once if there is no debugger.
pub fn stop_at_finding(finding: &Finding) {
    if let Some(agent) = AGENT.get().filter(|agent| agent.process == std::process::id() && !spy::collect(finding)) {
        agent.stop_without_values(
            Reason::Finding(finding.message.clone()),
            finding.kernel.clone(),
            finding.site.clone(),
        );
    }
}

impl Agent {
    fn send(&self, message: &Message) {
        // If the debugger has gone, the thread that listens ends the process.
        let _ = self.socket.lock().write_all(&line_of(message));
    }

    fn configure(&self, settings: Settings) {
        let mut setup = self.setup.lock();
        setup.settings = settings;
        setup.kernels.values_mut().for_each(|known| known.bindings = None);
    }

    /// The kernel and its breakpoints, if its workgroups are to be stepped.
    fn stepped(&self, launch: &Debuggee) -> Option<(Arc<Target>, Arc<Bindings>)> {
        (self.process == std::process::id()).then_some(())?;
        let Setup { settings, kernels } = &mut *self.setup.lock();
        let new = || Known { target: Arc::new(Target::new(launch.kernel.clone())), bindings: None };
        let Known { target, bindings } = kernels.entry(Arc::as_ptr(&launch.kernel) as usize).or_insert_with(new);
        let bindings = bindings.get_or_insert_with(|| {
            let bindings = target.bind(&settings.breakpoints);
            bindings.values().flatten().for_each(|it| self.send(&Message::Bound { number: it.number, line: it.line }));
            Arc::new(bindings)
        });
        let is_wanted = !bindings.is_empty()
            || !settings.watchpoints.is_empty()
            || settings.stepped_kernels.iter().any(|name| name == launch.kernel.name())
            || target.steps.load(Relaxed) < FREE_STEPS;
        is_wanted.then(|| (target.clone(), bindings.clone()))
    }

    /// Answers until the user goes on.
    fn serve(
        &self,
        requests: &Receiver<Request>,
        stop: Box<Stop>,
        mut answer: impl FnMut(Question) -> Result<Answer>,
    ) -> Resume {
        self.send(&Message::Stopped(stop));
        loop {
            match requests.recv() {
                Ok(Request::Ask(question)) => self.send(&Message::Answered(answer(question))),
                Ok(Request::Resume(how)) => return how,
                _ => return Resume::Continue,
            }
        }
    }

    fn stop_without_values(&self, reason: Reason, kernel: Option<String>, site: Site) {
        let why = match site.workgroup {
            Some(_) => "this kernel ran compiled, so its values are not known; the next `run` steps it",
            None => "no kernel's thread has stopped here",
        };
        let Site { workgroup: block, thread, stack: frames, instruction, .. } = site;
        let remark = block.map(|_| why.to_owned());
        let stop = Stop { reason, remark, kernel, block, thread, block_size: None, frames, instruction };
        self.serve(&self.stage.lock().requests, Box::new(stop), |_| Err(why.to_owned()));
    }

    fn stop(&self, stage: &mut Stage, launch: &Debuggee, group: &mut Workgroup, control: &mut Control, halt: Halt) {
        let Some(info) = launch.kernel.object().debug_info() else { return };
        let Halt { wave, event, mut undone } = halt;
        stage.wishes.wanted_block = None;
        undone.iter_mut().for_each(|(pc, seen)| exchange_effects(group, wave, pc, seen));
        let chosen = [wave as u32, event.lane];
        let mut scene =
            Scene { launch, info, group, control, wishes: &mut stage.wishes, event, chosen, culprit: chosen[0] };
        let how = self.serve(&stage.requests, scene.stop(), |question| scene.answer(question));
        let chosen = scene.chosen;
        if how != Resume::Continue {
            stage.wishes.favourite = chosen[0] * group.shared.header.lanes + chosen[1];
        }
        control.resume(how, chosen, group.active_waves(), &launch.kernel);
        undone.iter_mut().for_each(|(pc, seen)| exchange_effects(group, wave, pc, seen));
    }

    fn step(
        &self,
        launch: &Debuggee,
        target: &Target,
        bindings: &Bindings,
        group: &mut Workgroup,
        control: &mut Control,
    ) -> Outcome<Progress> {
        let Some(info) = launch.kernel.object().debug_info() else { return target.program(launch.shape).run(group) };
        let stage = &mut *self.stage.lock();
        let watched = self.setup.lock().settings.watchpoints.clone();
        stage.wishes.watchpoints.retain(|watchpoint| watched.contains(&watchpoint.number));
        let (progress, halt) =
            Turn { launch, target, info, bindings, wishes: &mut stage.wishes, control }.run(group)?;
        let interrupted = || {
            let wave = group.active_waves().iter().find(|wave| wave.blocked.is_none() && wave.pc.is_some())?;
            let lane = wave.active(&group.shared.header).trailing_zeros() % 64;
            let event = Event { reason: Reason::Interrupt, lane, remark: None };
            self.is_interrupted.swap(false, Relaxed).then_some(Halt { wave: wave.index as usize, event, undone: None })
        };
        if let Some(halt) = halt.or_else(interrupted) {
            self.stop(stage, launch, group, control, halt);
        }
        let own = (launch.serial, group.shared.inputs.group_id);
        stage
            .wishes
            .wanted_block
            .take_if(|wanted| progress == Progress::Finished && (wanted.launch, wanted.block) == own);
        Ok(progress)
    }
}

/// Puts back what an instruction has changed, and keeps that in `pc` and `seen`. The next call does the reverse.
fn exchange_effects(group: &mut Workgroup, wave: usize, pc: &mut Option<u64>, seen: &mut Seen) {
    let Some((registers, lds)) = &mut seen.before else { return };
    std::mem::swap(&mut group.waves[wave].pc, pc);
    std::mem::swap(&mut group.waves[wave].registers, registers);
    group.shared.lds.swap_with_slice(lds);
    let mut reverse = StoreLog::default();
    seen.log.ranges().for_each(|bytes| reverse.note(bytes, &mut group.shared));
    std::mem::replace(&mut seen.log, reverse).undo(&mut group.shared);
}

/// Runs an action with the workgroup's attachment beside it.
fn with_control<T>(group: &mut Workgroup, action: impl FnOnce(&mut Workgroup, &mut Control) -> T) -> T {
    let mut control: Control = std::mem::take(group.shared.attachments.get_or_default());
    let result = action(group, &mut control);
    *group.shared.attachments.get_or_default() = control;
    result
}

impl Debugger for Agent {
    fn steps(&self, launch: &Debuggee) -> bool {
        self.stepped(launch).is_some()
    }

    fn run(&self, launch: &Debuggee, program: &dyn Program, group: &mut Workgroup) -> Outcome<Progress> {
        let waves = group.active_waves();
        let count = waves.len();
        let is_compiled = waves.iter().any(|wave| wave.is_suspended);
        let is_new = !is_compiled && waves.iter().all(|wave| wave.pc.is_none() && wave.blocked.is_none());
        with_control(group, |group, control| {
            if is_new {
                *control = Control::default();
            }
            // A step goes on even if the last breakpoint has been deleted.
            let stepped =
                self.stepped(launch).or_else(|| control.target.clone().map(|target| (target, Arc::default())));
            if let Some((target, bindings)) = stepped.filter(|_| !is_compiled) {
                if is_new {
                    // They are another kernel's, and an engine that takes over later would not know that.
                    group.waves.iter_mut().for_each(|wave| wave.attachments = Default::default());
                }
                control.waves.resize_with(count, Default::default);
                let progress = self.step(launch, &target, &bindings, group, control);
                control.target = control.is_engaged().then_some(target);
                return progress;
            }
            *control = Control::default();
            let progress = program.run(group)?;
            if self.is_interrupted.load(Relaxed) && self.is_interrupted.swap(false, Relaxed) {
                let wave = group.active_waves().iter().find(|wave| wave.blocked.is_none());
                let site = wave.and_then(|wave| Some(launch.kernel.subject.site(program.pc(wave)?, &wave.all_calls())));
                let site = Site { workgroup: Some(group.shared.inputs.group_id), ..site.unwrap_or_default() };
                self.stop_without_values(Reason::Interrupt, Some(launch.kernel.name().to_owned()), site);
            }
            Ok(progress)
        })
    }

    fn stop_at_fault(&self, launch: &Debuggee, group: &mut Workgroup, fault: &Fault, explain: &dyn Fn(&Workgroup)) {
        with_control(group, |group, control| {
            if control.waves.is_empty() {
                return explain(group);
            }
            let ((), seen) = spy::during(|| explain(group));
            let Some(finding) = seen.finding else { return };
            let first_active = || group.waves[fault.wave as usize].active(&group.shared.header).trailing_zeros() % 64;
            let lane = fault.lane.unwrap_or_else(first_active);
            let event = Event { reason: Reason::Finding(finding.message), lane, remark: None };
            self.stop(
                &mut self.stage.lock(),
                launch,
                group,
                control,
                Halt { wave: fault.wave as usize, event, undone: None },
            );
        });
    }
}
